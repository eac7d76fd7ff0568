package ingest

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// An edit is one caller's work on one document, inside a transaction.
type edit struct {
	tx     *ledger.Tx
	caller corpus.Caller
	id     string
}

func (e *edit) history() *corpus.History { return e.tx.History(e.caller.Tenant, e.id) }

func (e *edit) now() corpus.Time { return e.tx.Now().Now }

func (e *edit) change(c ledger.Change) corpus.Seq { return e.tx.Change(e.caller.Tenant, e.id, c) }

// of returns the same caller's edit of another document.
func (e *edit) of(id string) *edit { return &edit{e.tx, e.caller, id} }

// write applies an item. If it has a cut, b is the bundle that made it.
func (e *edit) write(it *item, b *corpus.Bundle) (Result, error) {
	h, before := e.history(), e.tx.Now().Seq
	switch erased := h.Erased != 0 || e.of(it.RenamedFrom).history().Erased != 0; {
	case erased && it.Deleted:
		return Result{ID: e.id, Status: Unchanged}, nil
	case erased && it.SkipErased:
		return Result{ID: e.id, Status: Erased}, nil
	case erased:
		return Result{}, corpus.Conflict.Errorf("it was erased, and cannot come back; remove it from its source")
	}
	if err := e.permit(); err != nil {
		return Result{}, err
	}
	existed, last := governing(h, e.now()) != nil, 0
	if existed {
		last = h.Written
	}
	if it.IfRevision != nil && *it.IfRevision != last {
		return Result{}, corpus.Conflict.Errorf("if_revision is %d, but the last revision is %d", *it.IfRevision, last)
	}
	if e.foreign(it) {
		return Result{}, corpus.Conflict.Errorf("the source %q has a document of this id", sourceOf(h, e.now()))
	}

	result := Result{ID: e.id, Status: Deleted, Revision: h.Written}
	if it.Deleted {
		e.delete(it)
	} else {
		content := e.contentOf(it)
		if err := e.enter(&content); err != nil {
			return Result{}, err
		}
		if it.SkipErased && e.revives(it, &content) {
			return Result{ID: e.id, Status: Erased}, nil
		}
		e.claim()
		former, err := e.rename(it, b)
		if err != nil {
			return Result{}, err
		}
		result = Result{ID: e.id, Status: Updated, Applies: Past}
		// A history that is sent again would undo retention, and under today's labels.
		if top := onTop(e.history(), content.From); top == nil || !top.Expired || top.From != content.From || it.Latest {
			r, err := e.revise(it, former, b)
			if err != nil {
				return Result{}, err
			}
			result.Revision, result.Applies = r.Number, timing(e.history(), r, e.now())
		}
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
	h := e.history()
	r := lastGoverning(h, e.now())
	switch {
	case h.Owner == "" || h.Erased != 0:
	case r == nil && h.Owner == e.caller.Principal: // only a dated deletion has come, and that has no source
	case r == nil && !entitle.MayChange(e.caller, h.Owner, ""), r != nil && !entitle.MayRevise(e.caller, h.Owner, &r.Content):
		return corpus.Forbidden.Errorf("%q belongs to another writer or source", e.id)
	case r != nil:
		return e.cleared(labelsOf(r).access)
	}
	return nil
}

// cleared refuses labels above the key's clearance. A key that could change
// those could lower them, and then read the text.
func (e *edit) cleared(access corpus.Access) error {
	if !entitle.ClearsAll(e.caller, &access) {
		return corpus.Forbidden.Errorf("%q is classified above this key's clearance", e.id)
	}
	return nil
}

// foreign reports whether the document exists in a source that the item does not expect.
func (e *edit) foreign(it *item) bool {
	r := governing(e.history(), e.now())
	return r != nil && it.IfSource != nil && !slices.Contains(it.IfSource, r.Source)
}

// contentOf returns the item's content, with what it leaves to the ledger filled in.
func (e *edit) contentOf(it *item) corpus.Content {
	c := it.content
	if !c.Dated {
		c.From = e.now()
	}
	if c.Source = cmp.Or(c.Source, sourceOf(e.history(), e.now())); c.Source == "" && len(e.caller.Sources) == 1 {
		c.Source = e.caller.Sources[0]
	}
	return c
}

// says reports whether writing the item on top of r, which may be nil, would only repeat it.
func (e *edit) says(r *corpus.Revision, it *item) bool {
	c := e.contentOf(it)
	return r != nil && r.Withdrawn == 0 && (!c.Dated || r.From == c.From) &&
		r.Ending() == it.Deleted && (it.Deleted || same(&r.Content, &c))
}

// repeated returns the revision that writing the item would only repeat, or nil.
func (e *edit) repeated(it *item) *corpus.Revision {
	if r := onTop(e.history(), e.contentOf(it).From); e.says(r, it) {
		return r
	}
	return nil
}

// resent reports whether a pile, the items of a batch that share an id and a
// start, is in the ledger already. Each would cover the one before, so one at a
// time they would all look new. If so it returns their revisions.
func (e *edit) resent(pile []*item) (revisions []*corpus.Revision, ok bool) {
	below, _ := divide(e.history(), e.contentOf(pile[0]).From)
	revisions = make([]*corpus.Revision, len(pile))
	for i, it := range slices.Backward(pile) {
		if i+1 < len(pile) && !e.says(below[len(below)-1], it) { // two alike made one revision
			below = below[:len(below)-1]
		}
		if len(below) == 0 || it.Deleted && !it.content.Dated {
			return nil, false
		}
		r := below[len(below)-1]
		if revisions[i] = r; !e.says(r, it) || i+1 < len(pile) && !e.asksAgain(r, it) {
			return nil, false
		}
	}
	return revisions, true
}

func (e *edit) delete(it *item) {
	switch {
	case !it.content.Dated:
		if onTop(e.history(), corpus.Forever) != nil {
			e.change(&ledger.Delete{})
		}
	case e.repeated(it) == nil:
		e.claim()
		e.change(&ledger.End{From: it.content.From})
	}
	if present := governing(e.history(), e.now()); it.Latest && present != nil {
		e.retract(onTop(e.history(), it.content.From))
		e.carryBack(labelsOf(present))
	}
}

// revise makes the item's version stand, with its labels and lineage, and returns it.
// former, unless nil, has the labels that a rename brought.
func (e *edit) revise(it *item, former *corpus.Revision, b *corpus.Bundle) (*corpus.Revision, error) {
	original, err := e.original(it)
	if err != nil {
		return nil, err
	}
	content, r := e.contentOf(it), e.repeated(it)
	fresh, present := r == nil, governing(e.history(), max(content.From, e.now()))
	twin := r // the version that has had this text from this start, whatever else was said of it
	if top := onTop(e.history(), content.From); top != nil && top.From == content.From && top.Digest == content.Digest {
		twin = top
	}
	base := cmp.Or(original, former, twin, present)
	if it.Latest { // an old version that returns must not bring its old labels back
		base = cmp.Or(original, former, present)
	}
	labels, err := e.inherit(base, it)
	if err != nil {
		return nil, err
	}
	// A version that a later one has replaced can only be narrowed: what it has
	// that today's text lacks may have been removed so that the rest could be shared.
	replaced := present != nil && content.From < present.From && present.From <= e.now() && !it.Latest
	if replaced && twin != nil && !narrows(labels.access, labelsOf(twin).access) {
		labels = labelsOf(twin)
	}
	if err := e.cleared(labels.access); err != nil {
		return nil, err
	}

	if fresh {
		entry := e.change(&ledger.Revise{Content: content, Access: labels.access, Sent: labels.sent})
		r = e.history().Revision(entry)
		e.store(&it.own, r, *it.Text, b)
	} else {
		e.relabel(r, labels)
	}
	if it.Latest {
		e.retract(r)
		e.carryBack(labels)
	}
	if base != nil && !replaced {
		if err := e.carryForward(r, labelsOf(base).access, labels.access); err != nil {
			return nil, err
		}
	}
	return r, e.supersede(r, it.Supersedes, fresh)
}

// store keeps a new revision's text, and its cut if the rehearsal foresaw it.
// If another write has come between, the bundle's follower makes the cut.
func (e *edit) store(c *cutting, r *corpus.Revision, text string, b *corpus.Bundle) {
	e.tx.PutText(r.Entry, text)
	draft := bundle.DraftOf(e.caller.Tenant, r, text)
	if c.cut != nil && reflect.DeepEqual(&draft, c.draft) {
		e.tx.PutCut(b, r.Entry, c.cut)
	}
	c.draft = &draft
}

// retract withdraws whatever could be served in r's place. What a withdrawn
// version was going to replace, r replaces from its own start.
func (e *edit) retract(r *corpus.Revision) {
	for _, other := range following(e.history(), r, e.now()) {
		e.change(&ledger.Retract{Revision: other.Entry})
		if other.From > e.now() {
			e.reschedule(other.From, r.From)
		}
	}
}
