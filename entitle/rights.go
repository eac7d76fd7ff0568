// Package entitle decides who may read what. It is pure.
//
// Labels only narrow: a chunk is readable when the caller passes every label
// over it. Within a label, deny wins, the caller must match an allow entry, and
// the caller's clearance must reach the classification.
package entitle

import (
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
	Dormant   []string     `json:"dormant,omitempty" doc:"Groups that match only deny lists: those held through a disabled one, so that disabling never widens access, and 'any group' for a caller whose groups are not all known."`
	Clearance corpus.Level `json:"clearance"`
	Sources   []string     `json:"sources,omitempty" doc:"If any, the only sources readable."`
}

// Resolve works out a caller's rights. A disabled user has none.
//
// The clearance is the highest given to the user or to any of their groups, and
// at most the key's. A key's sources cap its reading when it acts for another
// user, or cannot write. For a writer they name only what it may change, so that
// an agent can read the corpus and keep notes with one key.
func Resolve(c corpus.Caller, dir Directory) Rights {
	r := Rights{Tenant: c.Tenant, Clearance: corpus.Public}
	if user := dir(c.Principal); user != nil && user.Disabled {
		return r
	}
	roots := append([]string{corpus.Everyone, c.Principal}, c.Groups...)
	active := climb(roots, dir, true)
	if r.Names = active.names; c.Agent != "" || !c.May(corpus.Write) {
		r.Sources = c.Sources
	}
	given := active.clearance
	if active.blocked {
		all := climb(roots, dir, false)
		r.Dormant = without(all.names, active.names)
		if given == "" && all.lowered { // else disabling would raise it to the default
			given = corpus.Public
		}
	}
	if c.GroupsUnknown {
		r.Dormant = merge(r.Dormant, []string{AnyGroup})
	}
	r.Clearance = corpus.Levels[given.Rank()]
	if !Clears(c, r.Clearance) {
		r.Clearance = c.Clearance
	}
	return r
}

// An ancestry is some principals and every group above them.
type ancestry struct {
	names     []string     // sorted
	clearance corpus.Level // the highest given to any of them, if any was
	lowered   bool         // whether any was given less than the default
	blocked   bool         // whether a disabled group was left out
}

// climb follows memberships up from roots, a generation at a time. It runs on
// every request. Records keep their groups sorted, so merging them is much
// cheaper than collecting names in a set and sorting those.
func climb(roots []string, dir Directory, skipDisabled bool) (a ancestry) {
	for generation := slices.Clone(roots); len(generation) > 0; {
		slices.Sort(generation)
		names := without(slices.Compact(generation), a.names)
		records := make([]*corpus.Principal, len(names))
		for i, name := range names { // in a loop of their own, their cache misses overlap
			records[i] = dir(name)
		}
		found, parents := names[:0], []string(nil)
		for i, p := range records {
			if p != nil && p.Disabled && skipDisabled {
				a.blocked = true
				continue
			}
			if found = append(found, names[i]); p == nil {
				continue
			}
			if p.Clearance != "" && (a.clearance == "" || p.Clearance.Rank() > a.clearance.Rank()) {
				a.clearance = p.Clearance
			}
			a.lowered = a.lowered || p.Clearance == corpus.Public
			parents = append(parents, p.MemberOf...)
		}
		if !slices.IsSorted(parents) {
			parents = distinct(parents) // many groups have few parents between them
		}
		a.names, generation = merge(a.names, found), parents
	}
	return a
}

// distinct removes repeats from names, in place.
func distinct(names []string) []string {
	seen := make(map[string]bool)
	return slices.DeleteFunc(names, func(name string) bool {
		n := len(seen)
		seen[name] = true
		return len(seen) == n
	})
}

// without removes from names, in place, those that are in sorted.
func without(names, sorted []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return has(sorted, name) })
}

// merge adds the sorted list b to the sorted list a, in place.
func merge(a, b []string) []string {
	i := len(a) - 1
	a = append(a, b...)
	for j := len(b) - 1; j >= 0; {
		if i >= 0 && a[i] > b[j] {
			a[i+j+1] = a[i]
			i--
		} else {
			a[i+j+1] = b[j]
			j--
		}
	}
	return a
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
	if has(climb(groups, dir, false).names, name) {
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

// MayRevise is MayChange for a document that has a version. The agents of many users
// keep notes in one source, so a key's sources do not reach another user's notes.
func MayRevise(c corpus.Caller, owner string, version *corpus.Content) bool {
	return MayChange(c, owner, version.Source) && (!corpus.IsNote(version.Meta) || owner == c.Principal || c.May(corpus.Admin))
}

// Clears reports whether c's key, if it caps clearance, reaches level.
func Clears(c corpus.Caller, level corpus.Level) bool {
	return c.Clearance == "" || level.Rank() <= c.Clearance.Rank()
}

// ClearsAll is Clears for every label of a revision.
func ClearsAll(c corpus.Caller, a *corpus.Access) bool {
	return Clears(c, a.Label.Classification) &&
		!slices.ContainsFunc(a.Sections, func(rule corpus.Rule) bool { return !Clears(c, rule.Access.Classification) })
}
