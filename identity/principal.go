package identity

import (
	"reflect"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// A PrincipalChange sets some fields of a user or a group.
type PrincipalChange struct {
	MemberOf  []string      `json:"member_of,omitzero" doc:"Replaces the list of groups."`
	Clearance *corpus.Level `json:"clearance,omitempty" enum:"public,internal,confidential,restricted"`
	Disabled  *bool         `json:"disabled,omitempty"`
}

// PutPrincipal creates or changes a user or a group, and returns its record.
func PutPrincipal(l *ledger.Ledger, c corpus.Caller, name string, change PrincipalChange) (corpus.Principal, error) {
	next := corpus.Principal{MemberOf: []string{}}
	if err := entitle.CheckName(name, entitle.User, entitle.Group); err != nil {
		return next, err
	}
	err := l.Update(c.Principal, func(tx *ledger.Tx) error {
		old := ledger.Principals.Get(tx, c.Tenant, name)
		if old != nil {
			next = *old
		}
		if change.MemberOf != nil {
			if err := entitle.CheckMembership(name, change.MemberOf, tx.Directory(c.Tenant)); err != nil {
				return err
			}
			next.MemberOf = slices.Clone(change.MemberOf)
			slices.Sort(next.MemberOf)
			next.MemberOf = slices.Compact(next.MemberOf)
		}
		if change.Clearance != nil {
			next.Clearance = *change.Clearance
		}
		if change.Disabled != nil {
			next.Disabled = *change.Disabled
		}
		if !reflect.DeepEqual(old, &next) {
			ledger.Principals.Put(tx, c.Tenant, name, &next)
		}
		return nil
	})
	return next, err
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
		return c, corpus.UnknownPrincipal.Errorf("%s is not known; create it with PUT /principals/{id}", name)
	}
	c.Agent, c.Principal, c.Groups = c.Principal, name, nil
	return c, enabled(user, name)
}

func enabled(user *corpus.Principal, name string) error {
	if user != nil && user.Disabled {
		return corpus.Forbidden.Errorf("%s is disabled", name)
	}
	return nil
}
