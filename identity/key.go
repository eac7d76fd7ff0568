// Package identity says who a request is from, and keeps the ledger's records of
// users, groups and keys.
package identity

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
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

// A KeyRequest asks for a key.
type KeyRequest struct {
	Principal string         `json:"principal" doc:"user:ID"`
	Scopes    []corpus.Scope `json:"scopes" enum:"read,write,delegate,audit,admin,operate"`
	Owner     string         `json:"owner,omitempty" doc:"Who answers for the key."`
	Expires   *time.Time     `json:"expires,omitempty"`
	Tenant    string         `json:"tenant,omitempty" doc:"The caller's unless given. Another needs scope operate."`
	Clearance corpus.Level   `json:"clearance,omitempty" enum:"public,internal,confidential,restricted" doc:"A cap on the clearance of whoever the key acts as."`
	Sources   []string       `json:"sources,omitempty" doc:"The only sources that the key may change, or read when it does not write."`
}

// mint returns a new key's record and the key itself.
func mint(r KeyRequest) (*corpus.Key, string) {
	id := strings.ToLower(rand.Text()[:12])
	secret := keyPrefix + id + "_" + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	return &corpus.Key{
		ID: id, Tenant: r.Tenant, Principal: r.Principal, Scopes: r.Scopes, Owner: r.Owner,
		Expires: r.Expires, Clearance: r.Clearance, Sources: r.Sources, Hash: hash[:],
	}, secret
}

// CreateKey records a key, and returns it for the only time.
func CreateKey(l *ledger.Ledger, c corpus.Caller, r KeyRequest) (id, secret string, err error) {
	r.Tenant = cmp.Or(r.Tenant, c.Tenant)
	if err := cmp.Or(entitle.CheckName(r.Principal, entitle.User), corpus.CheckName("tenant", r.Tenant)); err != nil {
		return "", "", err
	}
	if len(r.Scopes) == 0 {
		return "", "", corpus.InvalidRequest.Errorf("a key needs at least one of the scopes %v", corpus.Scopes)
	}
	if !c.May(corpus.Operate) && (r.Tenant != c.Tenant || slices.Contains(r.Scopes, corpus.Operate)) {
		return "", "", corpus.Forbidden.Errorf("a key for another tenant, or with scope operate, needs scope operate")
	}
	key, secret := mint(r)
	return key.ID, secret, l.Update(c.Principal, func(tx *ledger.Tx) error {
		ledger.Keys.Put(tx, "", key.ID, key)
		return nil
	})
}

// RevokeKey ends a key for good.
func RevokeKey(l *ledger.Ledger, c corpus.Caller, id string) error {
	return l.Update(c.Principal, func(tx *ledger.Tx) error {
		key := ledger.Keys.Get(tx, "", id)
		if key == nil || key.Tenant != c.Tenant && !c.May(corpus.Operate) {
			return corpus.NotFound.Errorf("there is no key %q", id)
		}
		if revoked := *key; !revoked.Revoked {
			revoked.Revoked = true
			ledger.Keys.Put(tx, "", id, &revoked)
		}
		return nil
	})
}

// Authenticate returns the caller that a key stands for.
func Authenticate(l *ledger.Ledger, secret string) (corpus.Caller, error) {
	now := l.Now()
	id, _, _ := strings.Cut(strings.TrimPrefix(secret, keyPrefix), "_")
	key, hash := ledger.Keys.At(l, now.Seq, "", id), sha256.Sum256([]byte(secret))
	switch {
	case key == nil || subtle.ConstantTimeCompare(key.Hash, hash[:]) != 1:
		return corpus.Caller{}, corpus.Unauthenticated.Errorf("send a valid key as Authorization: Bearer KEY")
	case key.Revoked:
		return corpus.Caller{}, corpus.Unauthenticated.Errorf("key %s has been revoked", id)
	case key.Expires != nil && corpus.TimeOf(*key.Expires) <= now.Now:
		return corpus.Caller{}, corpus.Unauthenticated.Errorf("key %s has expired", id)
	}
	c := corpus.Caller{Tenant: key.Tenant, Principal: key.Principal, Key: id, Scopes: key.Scopes, Clearance: key.Clearance, Sources: key.Sources}
	return c, enabled(ledger.Principals.At(l, now.Seq, c.Tenant, c.Principal), c.Principal)
}

// Bootstrap makes the first key, unless the ledger has had one. It hands the key
// to save before recording it, so that a crash cannot lock the operator out.
func Bootstrap(l *ledger.Ledger, save func(secret string) error) error {
	for range ledger.Keys.All(l, l.Head(), "") {
		return nil
	}
	key, secret := mint(KeyRequest{Tenant: "default", Principal: "user:admin", Scopes: corpus.Scopes, Owner: "the first start"})
	if err := save(secret); err != nil {
		return err
	}
	return l.Update(corpus.System, func(tx *ledger.Tx) error {
		ledger.Principals.Put(tx, key.Tenant, key.Principal, &corpus.Principal{MemberOf: []string{}, Clearance: corpus.Restricted})
		ledger.Keys.Put(tx, "", key.ID, key)
		return nil
	})
}
