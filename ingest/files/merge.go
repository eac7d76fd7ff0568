package files

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
)

// merge lays what the caller gave over what a file says of itself.
func merge(base, own corpus.Document) (doc corpus.Document, err error) {
	doc = own
	doc.ID = cmp.Or(base.ID, own.ID)
	doc.ValidFrom = cmp.Or(base.ValidFrom, own.ValidFrom)
	doc.IfRevision = cmp.Or(base.IfRevision, own.IfRevision)
	if own.Deleted {
		return corpus.Document{ID: doc.ID, ValidFrom: doc.ValidFrom, IfRevision: doc.IfRevision, Deleted: true}, nil
	}
	doc.Title = cmp.Or(base.Title, own.Title)
	doc.Format = cmp.Or(base.Format, own.Format)
	doc.Source = cmp.Or(base.Source, own.Source)
	doc.URI = cmp.Or(base.URI, own.URI)
	doc.ValidTo = cmp.Or(base.ValidTo, own.ValidTo)
	doc.RenamedFrom = cmp.Or(base.RenamedFrom, own.RenamedFrom)
	if base.Supersedes != nil {
		doc.Supersedes = base.Supersedes
	}
	if own.Meta == nil {
		doc.Meta = base.Meta
	} else {
		maps.Copy(doc.Meta, base.Meta)
	}
	// An empty list removes a document's rules, so only the caller may send one.
	doc.Sections = base.Sections
	if len(own.Sections) > 0 {
		doc.Sections = slices.Concat(base.Sections, own.Sections)
	}
	doc.Access, err = narrow(base.Access, own.Access)
	return doc, err
}

// narrow returns a label that admits only callers whom both labels admit.
//
// Who belongs to which group is not known here, and changes. So an allow entry
// survives only if the other list has it too, or has everyone. Where given has
// no allow list the result has none either: it is private to its writer.
func narrow(given, own *corpus.Label) (*corpus.Label, error) {
	if own == nil {
		return given, nil
	}
	l := *cmp.Or(given, &corpus.Label{})
	l.Deny = slices.Concat(l.Deny, own.Deny)
	if own.Classification != "" && own.Classification.Rank() > l.Classification.Rank() {
		l.Classification = own.Classification
	}
	switch {
	case l.Allow == nil || own.Allow == nil || slices.Contains(own.Allow, corpus.Everyone):
	case slices.Contains(l.Allow, corpus.Everyone) || len(own.Allow) == 0:
		l.Allow = own.Allow
	default:
		l.Allow = slices.DeleteFunc(slices.Clone(l.Allow), func(name string) bool { return !slices.Contains(own.Allow, name) })
		if len(l.Allow) == 0 && len(given.Allow) > 0 {
			return nil, fmt.Errorf("it allows %s, but was ingested for %s; a file can only narrow that list, so it must keep one of its entries",
				strings.Join(own.Allow, ", "), strings.Join(given.Allow, ", "))
		}
	}
	l, err := entitle.Normalize(l)
	return &l, err
}

// A range counted in the file would cover other words in the text read from it.
var errRange = errors.New("a section rule for a file must name a heading: reading moves the bytes that a range counts")

func hasRange(r corpus.Rule) bool { return r.Range != nil }
