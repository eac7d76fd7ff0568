package identity

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// A PrincipalChange sets some fields of a user or a group.
type PrincipalChange struct {
	MemberOf  []string      `json:"member_of,omitzero" doc:"Replaces the list of groups."`
	Join      []string      `json:"join,omitempty" doc:"Groups to add to the list."`
	Leave     []string      `json:"leave,omitempty" doc:"Groups to take off the list."`
	Clearance *corpus.Level `json:"clearance,omitempty" enum:"public,internal,confidential,restricted," doc:"Empty removes it."`
	Disabled  *bool         `json:"disabled,omitempty"`
}

// applyTo returns p as changed.
func (change PrincipalChange) applyTo(p corpus.Principal) corpus.Principal {
	if change.MemberOf != nil {
		p.MemberOf = change.MemberOf
	}
	leave := set(change.Leave)
	p.MemberOf = slices.DeleteFunc(set(slices.Concat(p.MemberOf, change.Join)), func(group string) bool {
		_, left := slices.BinarySearch(leave, group)
		return left
	})
	if change.Clearance != nil {
		p.Clearance = *change.Clearance
	}
	if change.Disabled != nil {
		p.Disabled = *change.Disabled
	}
	return p
}

// set returns a sorted copy of items, without repeats and never nil.
func set[T cmp.Ordered](items []T) []T {
	sorted := append([]T{}, items...)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

// PutPrincipal creates or changes a user or a group, and returns its record.
func PutPrincipal(l *ledger.Ledger, c corpus.Caller, name string, change PrincipalChange) (next corpus.Principal, err error) {
	err = entitle.CheckName(name, entitle.User, entitle.Group)
	for _, group := range change.Leave { // misspelt, it would pass for a revocation
		err = cmp.Or(err, entitle.CheckName(group, entitle.Group))
	}
	if err != nil {
		return next, err
	}
	err = l.Update(c.Principal, func(tx *ledger.Tx) error {
		record := ledger.Principals.Get(tx, c.Tenant, name)
		old := cmp.Or(record, new(corpus.Principal))
		next = change.applyTo(*old)
		// Leaving a group can lift a denial, so only disabling is sure to narrow.
		mayWiden := !slices.Equal(old.MemberOf, next.MemberOf) || old.Clearance != next.Clearance || old.Disabled && !next.Disabled
		switch {
		case mayWiden && c.Capped():
			return corpus.Forbidden.Errorf("memberships and clearances reach beyond this key's clearance or sources; it can only disable a principal")
		case next.Disabled && name == c.Principal:
			return corpus.Conflict.Errorf("%s cannot disable itself; use another administrator's key", name)
		case next.Disabled && !old.Disabled && !c.May(corpus.Operate) && operates(tx, c.Tenant, name):
			return corpus.Forbidden.Errorf("%s has a key with scope operate; disabling them needs that scope", name)
		case record != nil && !mayWiden && old.Disabled == next.Disabled:
			return nil
		}
		if err := entitle.CheckMembership(name, next.MemberOf, tx.Directory(c.Tenant)); err != nil {
			return err
		}
		ledger.Principals.Put(tx, c.Tenant, name, &next)
		return nil
	})
	return next, err
}

// operates reports whether a user has a working key with scope operate.
func operates(tx *ledger.Tx, tenant, name string) bool {
	for _, key := range ledger.Keys.List(tx, "") {
		if key.Tenant == tenant && key.Principal == name && slices.Contains(key.Scopes, corpus.Operate) && usable(key, tx.Now().Now) == nil {
			return true
		}
	}
	return false
}

// A Member is a principal's record, with its name.
type Member struct {
	ID string `json:"id"`
	corpus.Principal
}

// A Profile is a principal's record, and what it amounts to.
type Profile struct {
	Member
	Rights entitle.Rights `json:"rights"`
}

// Describe returns the profile of one of a tenant's users or groups.
func Describe(l *ledger.Ledger, tenant, name string) (Profile, error) {
	dir := l.Directory(tenant, l.Head())
	record := dir(name)
	if record == nil {
		return Profile{}, corpus.NotFound.Errorf("there is no record of %.200q; names have the form user:ID or group:ID", name)
	}
	return Profile{Member{name, *record}, entitle.Resolve(corpus.Caller{Tenant: tenant, Principal: name}, dir)}, nil
}

// Suppose returns the rights that a principal would have with a token that
// vouches for these groups. Without any, a user must be known.
func Suppose(l *ledger.Ledger, tenant, name string, groups []string) (entitle.Rights, error) {
	dir := l.Directory(tenant, l.Head())
	err := entitle.CheckName(name, entitle.User, entitle.Group)
	for _, group := range groups {
		err = cmp.Or(err, entitle.CheckName(group, entitle.Group))
	}
	if err == nil && len(groups) == 0 && strings.HasPrefix(name, entitle.User) && dir(name) == nil {
		err = unknown(name)
	}
	return entitle.Resolve(corpus.Caller{Tenant: tenant, Principal: name, Groups: groups}, dir), err
}

// Members returns up to limit of a tenant's principals in order of name, starting
// after the given one. With a group, it returns only that group's direct members.
func Members(l *ledger.Ledger, tenant, group, after string, limit int) []Member {
	page := []Member{}
	for name, p := range ledger.Principals.All(l, l.Head(), tenant) {
		if name > after && (group == "" || slices.Contains(p.MemberOf, group)) {
			if page = append(page, Member{name, *p}); len(page) == limit {
				break
			}
		}
	}
	return page
}

// Delegate returns c acting for a user, with that user's rights at seq, capped
// by c's key. With no name it returns c.
func Delegate(l *ledger.Ledger, c corpus.Caller, name string, seq corpus.Seq) (corpus.Caller, error) {
	if name == "" {
		return c, nil
	}
	if !c.May(corpus.Delegate) {
		return c, corpus.Forbidden.Errorf("on_behalf_of needs scope delegate")
	}
	if err := entitle.CheckName(name, entitle.User); err != nil {
		return c, err
	}
	user := ledger.Principals.At(l, seq, c.Tenant, name)
	if user == nil {
		return c, unknown(name)
	}
	c.Agent, c.Principal, c.Groups, c.GroupsUnknown = c.Principal, name, nil, c.TokenGroups
	return c, enabled(user, name)
}

func unknown(name string) error {
	return corpus.UnknownPrincipal.Errorf("%s is not known; create it with `dossier principal set` or PUT /principals/{id}", name)
}

func enabled(user *corpus.Principal, name string) error {
	if user != nil && user.Disabled {
		return corpus.Forbidden.Errorf("%s is disabled", name)
	}
	return nil
}
