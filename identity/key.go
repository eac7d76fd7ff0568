// Package identity says who a request is from, by a key or an issuer's token, and
// keeps the ledger's records of users, groups and keys.
//
// Scope admin is all of a tenant, and operate all of a deployment. What bounds an
// administrator's key (tenant, clearance, sources, expiry, limits) bounds every
// key that it makes.
package identity

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// A key is "dossier_ID_SECRET". The prefix lets scanners find a leaked one. The
// secret has 130 random bits, so a fast hash protects it as well as a slow one.
const keyPrefix = "dossier_"

// The holder of a data folder's own key.
const (
	firstTenant = "default"
	firstUser   = "user:admin"
)

// A KeyRequest asks for a key. A bound that it leaves out is the maker's.
type KeyRequest struct {
	Principal string         `json:"principal" doc:"user:ID"`
	Scopes    []corpus.Scope `json:"scopes" enum:"read,write,delegate,audit,admin,operate"`
	Owner     string         `json:"owner,omitempty" doc:"Who answers for the key."`
	Expires   *time.Time     `json:"expires,omitempty"`
	Tenant    string         `json:"tenant,omitempty" doc:"The caller's unless given. Another needs scope operate."`
	Clearance corpus.Level   `json:"clearance,omitempty" enum:"public,internal,confidential,restricted" doc:"A cap on the clearance of whoever the key acts as."`
	Sources   []string       `json:"sources,omitzero" doc:"The only sources that the key may change, or read for another user. Without scope write, the only ones that it reads at all."`
	Limits    corpus.Limits  `json:"limits,omitzero"`
}

func (r KeyRequest) check(now corpus.Time) error {
	err := cmp.Or(
		entitle.CheckName(r.Principal, entitle.User), corpus.CheckName("tenant", r.Tenant),
		corpus.CheckSize("bytes in the owner", len(r.Owner), corpus.MaxNameBytes),
		corpus.CheckSize("sources of a key", len(r.Sources), corpus.MaxRules),
	)
	for _, source := range r.Sources {
		err = cmp.Or(err, corpus.CheckName("source", source))
	}
	switch {
	case len(r.Scopes) == 0:
		return corpus.InvalidRequest.Errorf("a key needs at least one of the scopes %v", corpus.Scopes)
	case r.Sources != nil && len(r.Sources) == 0: // whoever sends this means none, and would get all
		return corpus.InvalidRequest.Errorf("sources is empty; name at least one, or leave it out for all")
	case r.Expires != nil && corpus.TimeOf(*r.Expires) <= now:
		return corpus.InvalidRequest.Errorf("expires is %s, which has passed", r.Expires.Format(time.RFC3339))
	}
	return err
}

// confine gives r the bounds of its maker, or refuses it for going beyond them.
// own is the maker's key, which is empty for a token.
func (r *KeyRequest) confine(c corpus.Caller, own *corpus.Key) error {
	r.Clearance, r.Expires, r.Limits = cmp.Or(r.Clearance, c.Clearance), cmp.Or(r.Expires, own.Expires), r.Limits.Within(own.Limits)
	if r.Sources == nil {
		r.Sources = c.Sources
	}
	forbidden := corpus.Forbidden.Errorf
	switch {
	case !c.May(corpus.Operate) && (r.Tenant != c.Tenant || slices.Contains(r.Scopes, corpus.Operate)):
		return forbidden("a key for another tenant, or with scope operate, needs scope operate")
	case c.Capped() && !subset(r.Scopes, c.Scopes):
		return forbidden("a key with a clearance or sources can give only its own scopes, %v", c.Scopes)
	case !entitle.Clears(c, r.Clearance):
		return forbidden("this key is capped at %s, and cannot make one that is cleared higher", c.Clearance)
	case len(c.Sources) > 0 && !subset(r.Sources, c.Sources):
		return forbidden("this key can give only its own sources, %q", c.Sources)
	case len(c.Sources) > 0 && (r.Tenant != c.Tenant || r.Principal != c.Principal) && subset([]corpus.Scope{corpus.Read, corpus.Write}, r.Scopes):
		return forbidden("a key with sources cannot give another user both read and write, which together read beyond them")
	case own.Expires != nil && r.Expires.After(*own.Expires):
		return forbidden("this key expires at %s, and cannot make one that lasts longer", own.Expires.Format(time.RFC3339))
	}
	return nil
}

func subset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

// newSecret returns a key, and the id in it.
func newSecret() (id, secret string) {
	id = strings.ToLower(rand.Text()[:12])
	return id, keyPrefix + id + "_" + rand.Text()
}

// put records the key that r asks for.
func (r KeyRequest) put(tx *ledger.Tx, maker, id, secret string) *corpus.Key {
	hash := sha256.Sum256([]byte(secret))
	key := &corpus.Key{
		ID: id, Tenant: r.Tenant, Principal: r.Principal, Scopes: r.Scopes, Owner: r.Owner, Expires: r.Expires,
		Clearance: r.Clearance, Sources: r.Sources, Limits: r.Limits, Created: tx.Now().Now.UTC(), Maker: maker, Hash: hash[:],
	}
	ledger.Keys.Put(tx, "", id, key)
	return key
}

// CreateKey records a key, and returns its secret for the only time.
// Its user is known from then on.
func CreateKey(l *ledger.Ledger, c corpus.Caller, r KeyRequest) (key *corpus.Key, secret string, err error) {
	r.Tenant = cmp.Or(r.Tenant, c.Tenant)
	id, secret := newSecret()
	err = l.Update(c.Principal, func(tx *ledger.Tx) error {
		now, own := tx.Now().Now, cmp.Or(ledger.Keys.Get(tx, "", c.Key), new(corpus.Key))
		// A request that was under way must not leave a revoked key an heir.
		if err := cmp.Or(usable(own, now), r.check(now), r.confine(c, own)); err != nil {
			return err
		}
		if ledger.Principals.Get(tx, r.Tenant, r.Principal) == nil {
			ledger.Principals.Put(tx, r.Tenant, r.Principal, &corpus.Principal{MemberOf: []string{}})
		}
		key = r.put(tx, c.Principal, id, secret)
		return nil
	})
	return key, secret, err
}

// Keys returns the records of a tenant's keys, oldest first. The tenant is c's
// unless given.
func Keys(l *ledger.Ledger, c corpus.Caller, tenant string) ([]*corpus.Key, error) {
	if tenant = cmp.Or(tenant, c.Tenant); tenant != c.Tenant && !c.May(corpus.Operate) {
		return nil, corpus.Forbidden.Errorf("another tenant's keys need scope operate")
	}
	keys := []*corpus.Key{}
	for _, key := range ledger.Keys.All(l, l.Head(), "") {
		if key.Tenant == tenant {
			keys = append(keys, key)
		}
	}
	slices.SortStableFunc(keys, func(a, b *corpus.Key) int { return a.Created.Compare(b.Created) })
	return keys, nil
}

// RevokeKey ends a key for good.
func RevokeKey(l *ledger.Ledger, c corpus.Caller, id string) error {
	return l.Update(c.Principal, func(tx *ledger.Tx) error {
		key := ledger.Keys.Get(tx, "", id)
		switch {
		case key == nil || key.Tenant != c.Tenant && !c.May(corpus.Operate):
			return corpus.NotFound.Errorf("there is no key with that id; `dossier key list` or GET /keys has the ids")
		case slices.Contains(key.Scopes, corpus.Operate) && !c.May(corpus.Operate):
			return corpus.Forbidden.Errorf("key %s has scope operate; revoking it needs that scope", id)
		}
		revoke(tx, *key)
		return nil
	})
}

func revoke(tx *ledger.Tx, key corpus.Key) {
	if !key.Revoked {
		key.Revoked = true
		ledger.Keys.Put(tx, "", key.ID, &key)
	}
}

// usable refuses a key that has been revoked or has expired.
func usable(key *corpus.Key, now corpus.Time) error {
	switch {
	case key.Revoked:
		return corpus.Unauthenticated.Errorf("key %s has been revoked", key.ID)
	case key.Expires != nil && corpus.TimeOf(*key.Expires) <= now:
		return corpus.Unauthenticated.Errorf("key %s has expired", key.ID)
	}
	return nil
}

// Bootstrap makes the data folder's key, unless the ledger has had one.
func Bootstrap(l *ledger.Ledger, save func(secret string) error) error {
	for range ledger.Keys.All(l, l.Head(), "") {
		return nil
	}
	return Recover(l, save)
}

// Recover gives the data folder a new key with every scope, and revokes the one
// that it had. It hands the key to save before recording it, so that a crash
// cannot leave a working key that nobody holds.
func Recover(l *ledger.Ledger, save func(secret string) error) error {
	id, secret := newSecret()
	if err := save(secret); err != nil {
		return err
	}
	return l.Update(corpus.System, func(tx *ledger.Tx) error {
		for _, key := range ledger.Keys.List(tx, "") {
			if key.Maker == corpus.System {
				revoke(tx, *key)
			}
		}
		user := *cmp.Or(ledger.Principals.Get(tx, firstTenant, firstUser), &corpus.Principal{MemberOf: []string{}})
		user.Clearance, user.Disabled = corpus.Restricted, false
		ledger.Principals.Put(tx, firstTenant, firstUser, &user)
		KeyRequest{Tenant: firstTenant, Principal: firstUser, Scopes: corpus.Scopes, Owner: "the data folder"}.put(tx, corpus.System, id, secret)
		return nil
	})
}
