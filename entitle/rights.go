// Package entitle decides who may read what. It is pure.
//
// Labels only narrow: a chunk is readable when the caller passes every label
// over it. Within a label, deny wins, the caller must match an allow entry, and
// the caller's clearance must reach the classification.
package entitle

import (
	"maps"
	"slices"

	"github.com/dossier/dossier/corpus"
)

// A Directory returns the record of one tenant's user or group, or nil.
type Directory func(name string) *corpus.Principal

// Rights are what a caller amounts to, once memberships are followed.
// They are immutable.
type Rights struct {
	Tenant    string       `json:"tenant"`
	Names     []string     `json:"names" doc:"The label entries that the caller matches, sorted."`
	Dormant   []string     `json:"dormant,omitempty" doc:"Groups held only through a disabled one. They match deny lists, so disabling never widens access."`
	Clearance corpus.Level `json:"clearance"`
	Sources   []string     `json:"sources,omitempty" doc:"If any, the only sources readable."`
}

// Resolve works out a caller's rights. A disabled user has none.
//
// The clearance is the highest given to the user or to any of their groups, and
// at most the key's. A key's sources limit what it reads, unless it is a writer
// acting for itself: then they name what it may change.
func Resolve(c corpus.Caller, dir Directory) Rights {
	r := Rights{Tenant: c.Tenant, Clearance: corpus.Public}
	if user := dir(c.Principal); user != nil && user.Disabled {
		return r
	}
	roots := append([]string{c.Principal}, c.Groups...)
	active, blocked := reach(roots, dir, true)
	r.Names = append(slices.Collect(maps.Keys(active)), corpus.Everyone)
	slices.Sort(r.Names)
	if blocked {
		all, _ := reach(roots, dir, false)
		maps.DeleteFunc(all, func(name string, _ corpus.Level) bool { _, ok := active[name]; return ok })
		r.Dormant = slices.Sorted(maps.Keys(all))
	}

	var given corpus.Level
	for _, level := range active {
		if level != "" && (given == "" || level.Rank() > given.Rank()) {
			given = level
		}
	}
	r.Clearance = corpus.Levels[given.Rank()]
	if c.Clearance != "" && c.Clearance.Rank() < r.Clearance.Rank() {
		r.Clearance = c.Clearance
	}
	if c.Agent != "" || !c.May(corpus.Write) {
		r.Sources = c.Sources
	}
	return r
}

// reach returns roots and every group above them, each with the clearance given
// to it. With skipDisabled it stops at disabled groups, and reports if it did.
func reach(roots []string, dir Directory, skipDisabled bool) (found map[string]corpus.Level, blocked bool) {
	found = make(map[string]corpus.Level, len(roots))
	for todo := slices.Clone(roots); len(todo) > 0; {
		name := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if _, seen := found[name]; seen {
			continue
		}
		switch p := dir(name); {
		case p == nil:
			found[name] = ""
		case p.Disabled && skipDisabled:
			blocked = true
		default:
			found[name] = p.Clearance
			todo = append(todo, p.MemberOf...)
		}
	}
	return found, blocked
}

// CheckMembership refuses to make name a member of groups if that would be
// malformed, over the limit, or a cycle.
func CheckMembership(name string, groups []string, dir Directory) error {
	if len(groups) > corpus.MaxGroups {
		return corpus.TooLarge.Errorf("%d groups; the limit is %d groups a principal", len(groups), corpus.MaxGroups)
	}
	for _, group := range groups {
		if err := CheckName(group, Group); err != nil {
			return err
		}
	}
	above, _ := reach(groups, dir, false)
	if _, ok := above[name]; ok {
		return corpus.InvalidRequest.Errorf("%s would be a member of itself; memberships may not form a cycle", name)
	}
	return nil
}

// MayChange reports whether c may change a document with this owner and source.
func MayChange(c corpus.Caller, owner, source string) bool {
	if len(c.Sources) > 0 {
		return slices.Contains(c.Sources, source)
	}
	return c.May(corpus.Admin) || owner == c.Principal
}
