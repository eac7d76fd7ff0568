package ingest

import (
	"cmp"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/ledger"
)

// labels are those that a revision has, and those that writes last asked for.
// They differ after a change by hand, which asking for the same again must not undo.
type labels struct{ access, sent corpus.Access }

func labelsOf(r *corpus.Revision) labels { return labels{*r.Access[len(r.Access)-1].Value, r.Sent} }

// SetAccess changes a document's label, its section rules or both, by hand. It
// holds for the present revision and for all that are scheduled. A nil argument
// leaves that part as it is.
func (w *Writer) SetAccess(c corpus.Caller, id string, label *corpus.Label, rules []corpus.Rule) (result corpus.Access, err error) {
	if label, rules, err = normalize(label, rules); err != nil {
		return result, err
	}
	err = w.Ledger.Update(c.Principal, func(tx *ledger.Tx) error {
		e := &edit{tx, c, id}
		r, err := e.locate()
		if err != nil {
			return err
		}
		for _, each := range append([]*corpus.Revision{r}, e.after(r)...) {
			next := labelsOf(each)
			if label != nil {
				next.access.Label = e.owned(*label)
			}
			if rules != nil {
				if next.access.Sections, err = e.refit(rules, r, each); err != nil {
					return err
				}
			}
			if e.relabel(each, next); each == r {
				result = next.access
			}
		}
		return nil
	})
	return result, err
}

// locate returns the governing revision of a document that the caller may change.
func (e *edit) locate() (*corpus.Revision, error) {
	now := e.tx.Now()
	if r := e.governing(now.Now); r != nil {
		err := e.permit()
		if err == nil {
			return r, nil
		}
		rights := entitle.Resolve(e.caller, e.tx.Directory(e.caller.Tenant))
		if rights.Reads(entitle.GuardOf(e.history(), r, nil, now.Seq), nil) {
			return nil, err
		}
	}
	return nil, corpus.NoDocument(e.id)
}

// inherit returns the labels of the item's version, given the version that it
// follows or repeats. base is nil if there is none.
func (e *edit) inherit(base *corpus.Revision, it *item) (labels, error) {
	var next labels
	if base == nil {
		// A document that returns after deletion has the labels that it had, if
		// it asks for what it did before. Unasked, it is private again.
		if base = lastVersion(e.history()); base != nil {
			next = labelsOf(base)
		}
		if it.Access == nil {
			next.access.Label, next.sent.Label = e.owned(corpus.Label{}), corpus.Label{}
		}
	} else {
		next = labelsOf(base)
	}
	if it.Access != nil {
		if label := e.owned(*it.Access); !label.Equal(next.sent.Label) {
			next.access.Label, next.sent.Label = label, label
		}
	}

	if it.Sections != nil {
		rules, err := it.outline.fit(it.Sections)
		if err != nil {
			return next, err
		}
		equal := func(a, b []corpus.Rule) bool { return slices.EqualFunc(a, b, corpus.Rule.Equal) }
		if !equal(rules, next.sent.Sections) || equal(rules, next.access.Sections) {
			next.access.Sections, next.sent.Sections = rules, rules
			return next, nil
		}
	}
	var err error
	if len(next.access.Sections) > 0 {
		next.access.Sections, err = it.outline.carry(next.access.Sections, base.Digest == it.content.Digest)
	}
	return next, err
}

// owned makes a document's label without an allow list private to its writer.
func (e *edit) owned(l corpus.Label) corpus.Label {
	if l.Allow == nil {
		l.Allow = []string{cmp.Or(e.history().Owner, e.caller.Principal)}
	}
	return l
}

func (e *edit) relabel(r *corpus.Revision, next labels) {
	if now := labelsOf(r); !now.access.Equal(next.access) || !now.sent.Equal(next.sent) {
		e.change(&ledger.Relabel{Revision: r.Entry, Access: next.access, Sent: next.sent})
	}
}

// after returns the versions that are scheduled to follow r.
func (e *edit) after(r *corpus.Revision) []*corpus.Revision {
	return slices.DeleteFunc(slices.Collect(freshness.Scheduled(e.history(), e.tx.Now())), func(s *corpus.Revision) bool { return s.From <= r.From })
}

// carryForward gives r's new labels to the scheduled versions that shared its
// old ones. Otherwise a tightening would lapse on the day that they begin.
func (e *edit) carryForward(r *corpus.Revision, old corpus.Access, now labels) (err error) {
	for _, each := range e.after(r) {
		next := labelsOf(each)
		if next.access.Label.Equal(old.Label) {
			next.access.Label = now.access.Label
		}
		if slices.EqualFunc(next.access.Sections, old.Sections, corpus.Rule.Equal) && !slices.EqualFunc(old.Sections, now.access.Sections, corpus.Rule.Equal) {
			if next.access.Sections, err = e.refit(now.access.Sections, r, each); err != nil {
				return err
			}
		}
		e.relabel(each, next)
	}
	return nil
}

// refit returns rules, which were written for the text of one revision, as they
// apply to another's.
func (e *edit) refit(rules []corpus.Rule, written, to *corpus.Revision) ([]corpus.Rule, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	text, err := e.tx.Text(to.Entry)
	if err != nil {
		return nil, err
	}
	rules, err = (&outline{text: text, format: to.Format}).carry(rules, written.Digest == to.Digest)
	if err != nil && written != to {
		return nil, corpus.UnmatchedSection.Errorf("revision %d, which is scheduled: %w", to.Number, err)
	}
	return rules, err
}
