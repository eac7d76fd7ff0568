package ingest

import (
	"cmp"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// labels are those that a revision has, and those that writes last asked for.
// They differ after a change by hand, which asking for the same again must not undo.
type labels struct{ access, sent corpus.Access }

func labelsOf(r *corpus.Revision) labels { return labels{*r.Access[len(r.Access)-1].Value, *r.Sent} }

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
		for _, each := range append([]*corpus.Revision{r}, scheduledAfter(e.history(), r, e.now())...) {
			next := labelsOf(each)
			if label != nil {
				next.access.Label = e.owned(*label)
			}
			if rules != nil {
				if next.access.Sections, err = e.refit(rules, r, each); err != nil {
					return err
				}
			}
			if err := e.cleared(next.access); err != nil {
				return err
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
	if r := governing(e.history(), now.Now); r != nil {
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
func (e *edit) inherit(base *corpus.Revision, it *item) (next labels, err error) {
	// A document that returns after deletion has the labels that it had, if it
	// asks for any. Unasked, it is private again.
	private := base == nil && it.Access == nil
	if owner := e.history().Owner; base == nil && owner != "" && owner != e.caller.Principal && (private || it.Access.Allow == nil) {
		return next, corpus.Forbidden.Errorf("the id was first another writer's, and with no allow list it would be private to them; give one, or choose another id")
	}
	if base == nil {
		base = lastGoverning(e.history(), e.now())
	}
	if base != nil {
		next = labelsOf(base)
	}
	if private {
		next.access.Label, next.sent.Label = e.owned(corpus.Label{}), corpus.Label{}
	} else if it.Access != nil {
		label := e.owned(*it.Access)
		next.access.Label, next.sent.Label = amend(next.access.Label, next.sent.Label, label), label
	}

	var asked []corpus.Rule
	carried := next.access.Sections
	if it.Sections != nil {
		if asked, err = it.outline.fit(it.Sections); err != nil {
			return next, err
		}
		sent := next.sent.Sections
		if next.sent.Sections = asked; sameRules(asked, sent) && !sameRules(asked, carried) {
			asked = nil // they were changed by hand, and the source has nothing new to say
		} else { // the rules made by hand stay, beside the source's
			carried = slices.DeleteFunc(slices.Clone(carried), func(r corpus.Rule) bool {
				return slices.ContainsFunc(sent, r.Equal) || slices.ContainsFunc(asked, r.Equal)
			})
		}
	}
	if len(carried) > 0 {
		if carried, err = it.outline.carry(carried, base.Digest == it.content.Digest); err != nil {
			return next, err
		}
	}
	next.access.Sections = slices.Concat(asked, carried)
	// A version that arrives late, or again after a refusal, also follows the one before its date.
	for _, r := range slices.Compact([]*corpus.Revision{base, onTop(e.history(), e.contentOf(it).From)}) {
		if r != nil && !r.Ending() && r.Digest != it.content.Digest {
			if err := e.contain(r, labelsOf(r).access.Sections, &it.outline, next.access.Sections); err != nil {
				return next, err
			}
		}
	}
	return next, nil
}

// amend makes to a label the change that its source has made, from sent to asked,
// and no other. So a source that adds a denial does not undo a tightening by hand.
func amend(l, sent, asked corpus.Label) corpus.Label {
	if l.Equal(sent) {
		return asked
	}
	if sent.Allow == nil || !slices.Equal(asked.Allow, sent.Allow) {
		l.Allow = asked.Allow
	}
	if !slices.Equal(asked.Deny, sent.Deny) {
		byHand := slices.DeleteFunc(slices.Clone(l.Deny), func(name string) bool { return has(sent.Deny, name) })
		l.Deny = slices.Compact(slices.Sorted(slices.Values(append(byHand, asked.Deny...))))
	}
	level, was, is := l.Classification.Rank(), sent.Classification.Rank(), asked.Classification.Rank()
	if is != was && (level <= was || is > level) {
		l.Classification = asked.Classification
	}
	return l
}

// meet returns a label that admits only those whom both of two documents' labels do.
func meet(a, b corpus.Label) corpus.Label {
	if has(a.Allow, corpus.Everyone) {
		a.Allow = b.Allow
	} else if !has(b.Allow, corpus.Everyone) {
		a.Allow = slices.DeleteFunc(slices.Clone(a.Allow), func(name string) bool { return !has(b.Allow, name) })
	}
	a.Deny = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Deny, b.Deny))))
	if b.Classification.Rank() > a.Classification.Rank() {
		a.Classification = b.Classification
	}
	return a
}

// narrows reports whether a plainly admits nobody whom b does not.
func narrows(a, b corpus.Access) bool {
	within := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(name string) bool { return !has(all, name) })
	}
	dropped := func(r corpus.Rule) bool { return !slices.ContainsFunc(a.Sections, r.Equal) }
	return (has(b.Label.Allow, corpus.Everyone) || within(a.Label.Allow, b.Label.Allow)) && within(b.Label.Deny, a.Label.Deny) &&
		a.Label.Classification.Rank() >= b.Label.Classification.Rank() && !slices.ContainsFunc(b.Sections, dropped)
}

func has(sorted []string, name string) bool {
	_, ok := slices.BinarySearch(sorted, name)
	return ok
}

func sameRules(a, b []corpus.Rule) bool { return slices.EqualFunc(a, b, corpus.Rule.Equal) }

// asksAgain reports whether the item asks for no labels but those sent with r,
// nor for those of a document that it renames.
func (e *edit) asksAgain(r *corpus.Revision, it *item) bool {
	return (it.Access == nil || e.owned(*it.Access).Equal(r.Sent.Label)) && (it.Sections == nil || sameRules(it.Sections, r.Sent.Sections)) &&
		governing(e.of(it.RenamedFrom).history(), e.now()) == nil
}

func (e *edit) owned(l corpus.Label) corpus.Label {
	return owned(l, cmp.Or(e.history().Owner, e.caller.Principal))
}

// owned makes a document's label without an allow list private to its writer.
func owned(l corpus.Label, writer string) corpus.Label {
	if l.Allow == nil {
		l.Allow = []string{writer}
	}
	return l
}

func (e *edit) relabel(r *corpus.Revision, next labels) {
	if now := labelsOf(r); !now.access.Equal(next.access) || !now.sent.Equal(next.sent) {
		e.change(&ledger.Relabel{Revision: r.Entry, Access: next.access, Sent: next.sent})
	}
}

// carryForward gives r's new labels to the scheduled versions that shared its
// old ones. Otherwise a tightening would lapse on the day that they begin.
func (e *edit) carryForward(r *corpus.Revision, old, now corpus.Access) (err error) {
	if old.Equal(now) {
		return nil
	}
	for _, each := range scheduledAfter(e.history(), r, e.now()) {
		next := labelsOf(each)
		if next.access.Label.Equal(old.Label) {
			next.access.Label = now.Label
		}
		if sameRules(next.access.Sections, old.Sections) && !sameRules(old.Sections, now.Sections) {
			if next.access.Sections, err = e.refit(now.Sections, r, each); err != nil {
				return err
			}
		}
		e.relabel(each, next)
	}
	return nil
}

// carryBack narrows the present version by the label of a later one. A tightening would
// otherwise wait for the day that that begins, or lapse when it is withdrawn.
func (e *edit) carryBack(later labels) {
	r := governing(e.history(), e.now())
	if r == nil {
		return
	}
	next := labelsOf(r)
	if label := meet(next.access.Label, later.access.Label); !label.Equal(next.access.Label) {
		next.access.Label, next.sent.Label = label, meet(e.owned(next.sent.Label), e.owned(later.sent.Label))
		e.relabel(r, next)
	}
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
	o := &outline{text: text, format: to.Format}
	if rules, err = o.carry(rules, written.Digest == to.Digest); err == nil && written.Digest != to.Digest {
		err = e.contain(written, rules, o, rules)
	}
	if err != nil && written != to {
		return nil, corpus.UnmatchedSection.Errorf("revision %d, which is scheduled: %w", to.Number, err)
	}
	return rules, err
}
