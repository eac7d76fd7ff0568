package ingest

import (
	"cmp"
	"slices"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/ledger"
)

// An edit is one caller's work on one document, inside a transaction.
type edit struct {
	tx     *ledger.Tx
	caller corpus.Caller
	id     string
}

func (e *edit) history() *corpus.History { return e.tx.History(e.caller.Tenant, e.id) }

func (e *edit) change(c ledger.Change) corpus.Seq { return e.tx.Change(e.caller.Tenant, e.id, c) }

// of returns the same caller's edit of another document.
func (e *edit) of(id string) *edit { return &edit{e.tx, e.caller, id} }

// write applies an item. If it has a cut, b is the bundle that made it.
func (e *edit) write(it *item, b *corpus.Bundle) (Result, error) {
	h, before := e.history(), e.tx.Now().Seq
	if err := e.permit(); err != nil {
		return Result{}, err
	}
	existed := e.governing(e.tx.Now().Now) != nil
	last := h.Written
	if !existed {
		last = 0
	}
	if it.IfRevision != nil && *it.IfRevision != last {
		return Result{}, corpus.Conflict.Errorf("if_revision is %d, but the last revision is %d", *it.IfRevision, last)
	}

	result := Result{ID: e.id, Status: Deleted, Revision: h.Written}
	if it.Deleted {
		e.delete(it)
	} else {
		r, err := e.revise(it, b)
		if err != nil {
			return Result{}, err
		}
		result = Result{ID: e.id, Status: Updated, Revision: r.Number, Applies: e.timing(r)}
		if !existed {
			result.Status = Created
		}
	}
	if e.tx.Now().Seq == before {
		result.Status = Unchanged
	}
	return result, nil
}

// permit refuses a caller who may not change the document.
func (e *edit) permit() error {
	if h := e.history(); h.Owner != "" && h.Erased == 0 && !entitle.MayChange(e.caller, h.Owner, sourceOf(h, e.tx.Now())) {
		return corpus.Forbidden.Errorf("%q belongs to another writer or source", e.id)
	}
	return nil
}

// sourceOf returns the source that a document has, or had last.
func sourceOf(h *corpus.History, now corpus.Moment) string {
	if r := cmp.Or(freshness.Today(h, now), lastVersion(h)); r != nil {
		return r.Source
	}
	return ""
}

// lastVersion returns the version written last, even if it has been deleted.
func lastVersion(h *corpus.History) (last *corpus.Revision) {
	for _, r := range h.Revisions {
		if !r.Ending() && (last == nil || r.Entry > last.Entry) {
			last = r
		}
	}
	return last
}

// governing returns the version whose labels hold at t, or if none has begun by
// then the first to come. It is nil if the document is new or deleted.
func (e *edit) governing(t corpus.Time) *corpus.Revision {
	m := e.tx.Now()
	m.AsOf = t
	if r, _ := freshness.Applies(e.history(), m); r != nil {
		return r
	}
	for r := range freshness.Scheduled(e.history(), m) {
		return r
	}
	return nil
}

func (e *edit) timing(r *corpus.Revision) string {
	now := e.tx.Now()
	switch applies, standing := freshness.Applies(e.history(), now); {
	case r.From > now.Now:
		return "future"
	case applies.Entry != r.Entry || standing == freshness.Ended:
		return "past"
	}
	return ""
}

// repeated returns the revision that writing c would only repeat, or nil.
// For a deletion c has only its date.
func (e *edit) repeated(it *item, c *corpus.Content) *corpus.Revision {
	for _, r := range slices.Backward(e.history().Revisions) {
		if r.Withdrawn != 0 || r.From > c.From {
			continue
		}
		if c.Dated && r.From != c.From {
			return nil
		}
		if r.Ending() == it.Deleted && (it.Deleted || same(&r.Content, c)) {
			return r
		}
		if !it.overwritten { // else the batch itself puts another on top of it
			return nil
		}
	}
	return nil
}

func (e *edit) delete(it *item) {
	switch h := e.history(); {
	case h.Erased != 0:
	case !it.content.Dated:
		if slices.ContainsFunc(h.Revisions, func(r *corpus.Revision) bool { return r.Withdrawn == 0 }) {
			e.change(&ledger.Delete{})
		}
	case e.repeated(it, &it.content) == nil:
		e.claim()
		e.change(&ledger.End{From: it.content.From})
	}
}

// revise makes the item's version stand, with its labels and lineage, and returns it.
func (e *edit) revise(it *item, b *corpus.Bundle) (*corpus.Revision, error) {
	if e.history().Erased != 0 {
		return nil, corpus.Conflict.Errorf("it was erased, and its id cannot be used again; remove it from its source")
	}
	now, content := e.tx.Now(), it.content
	if !content.Dated {
		content.From = now.Now
	}
	content.Source = cmp.Or(content.Source, sourceOf(e.history(), now))
	if sources := e.caller.Sources; len(sources) == 1 && content.Source == "" {
		content.Source = sources[0]
	} else if len(sources) > 0 && !slices.Contains(sources, content.Source) {
		return nil, corpus.Forbidden.Errorf("this key writes only to the sources %q", sources)
	}

	e.claim()
	former, err := e.rename(it.RenamedFrom)
	if err != nil {
		return nil, err
	}
	r := e.repeated(it, &content)
	base := cmp.Or(r, e.governing(max(content.From, now.Now)), former)
	labels, err := e.inherit(base, it)
	if err != nil {
		return nil, err
	}
	if r == nil {
		entry := e.change(&ledger.Revise{Content: content, Access: labels.access, Sent: labels.sent})
		r = e.history().Revision(entry)
		e.store(it, r, b)
	} else {
		e.relabel(r, labels)
	}
	if base != nil && e.timing(r) != "past" {
		if err := e.carryForward(r, labelsOf(base).access, labels); err != nil {
			return nil, err
		}
	}
	return r, e.supersede(r, it.Supersedes)
}

// store keeps a new revision's text, and its cut if the rehearsal foresaw it.
// If another write has come between, the bundle's follower makes the cut.
func (e *edit) store(it *item, r *corpus.Revision, b *corpus.Bundle) {
	e.tx.PutText(r.Entry, *it.Text)
	draft := bundle.DraftOf(e.caller.Tenant, r, *it.Text)
	if it.cut != nil && slices.Equal(draft.Bounds, it.draft.Bounds) {
		e.tx.PutCut(b, r.Entry, it.cut)
	}
	it.draft = &draft
}
