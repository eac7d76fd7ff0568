package entitle

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/dossier/dossier/corpus"
)

// The prefixes of principals' names.
const (
	User  = "user:"
	Group = "group:"
)

// AnyGroup is dormant in the rights of a caller whose groups are not all known.
// No label can name it.
const AnyGroup = "any group"

// Denied yields the names that l shuts out.
func Denied(l *corpus.Label) iter.Seq[string] {
	return func(yield func(string) bool) {
		group := false
		for _, name := range l.Deny {
			if group = group || strings.HasPrefix(name, Group); !yield(name) {
				return
			}
		}
		if group {
			yield(AnyGroup)
		}
	}
}

// CheckName refuses a name that is not an id behind one of the prefixes.
func CheckName(name string, prefixes ...string) error {
	if len(name) > corpus.MaxNameBytes {
		return corpus.TooLarge.Errorf("a principal's name has %d bytes; the limit is %d", len(name), corpus.MaxNameBytes)
	}
	for _, prefix := range prefixes {
		id, ok := strings.CutPrefix(name, prefix)
		if ok && id != "" && id == strings.TrimSpace(id) && !strings.ContainsFunc(id, unicode.IsControl) {
			return nil
		}
	}
	return corpus.InvalidRequest.Errorf("%q must have the form %sID", name, strings.Join(prefixes, "ID or "))
}

// Normalize checks l and returns it with its lists sorted and free of repeats,
// so that labels that mean the same are Equal.
func Normalize(l corpus.Label) (corpus.Label, error) {
	if l.Classification.Rank() < 0 {
		return l, corpus.InvalidRequest.Errorf("classification %q is not one of %v", l.Classification, corpus.Levels)
	}
	for _, list := range []*[]string{&l.Allow, &l.Deny} {
		*list = slices.Clone(*list)
		slices.Sort(*list)
		*list = slices.Compact(*list)
		for _, name := range *list {
			if name == corpus.Everyone {
				continue
			}
			if err := CheckName(name, User, Group); err != nil {
				return l, err
			}
		}
	}
	return l, nil
}

// A Verdict is the outcome of checking one label, with its cause.
type Verdict struct {
	Allowed bool   `json:"allowed"`
	Cause   string `json:"cause" enum:"deny,allow,clearance,open" doc:"The part of the label that decided."`
	Entry   string `json:"entry,omitempty" doc:"The entry or classification that decided."`
}

// String explains v in words.
func (v Verdict) String() string {
	switch {
	case v.Cause == "deny":
		return "denied to " + v.Entry
	case v.Cause == "clearance":
		return fmt.Sprintf("needs %s clearance", v.Entry)
	case v.Cause == "open":
		return "adds no allow list"
	case v.Allowed:
		return "allowed to " + v.Entry
	}
	return "matches no allow entry"
}

// Judge checks one label. A label without an allow list adds only its other
// limits; a document's own label always has one.
func (r *Rights) Judge(l *corpus.Label) Verdict {
	for name := range Denied(l) {
		if has(r.Names, name) || has(r.Dormant, name) {
			return Verdict{Cause: "deny", Entry: name}
		}
	}
	verdict := Verdict{Allowed: true, Cause: "open"}
	if l.Allow != nil {
		i := slices.IndexFunc(l.Allow, func(name string) bool { return has(r.Names, name) })
		if i < 0 {
			return Verdict{Cause: "allow"}
		}
		verdict = Verdict{Allowed: true, Cause: "allow", Entry: l.Allow[i]}
	}
	if need := l.Classification.Rank(); need > r.Clearance.Rank() {
		return Verdict{Cause: "clearance", Entry: string(corpus.Levels[need])}
	}
	return verdict
}

func has(sorted []string, name string) bool {
	_, ok := slices.BinarySearch(sorted, name)
	return ok
}
