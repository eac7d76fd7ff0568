package ingest

import (
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// rename deletes the document's former self, and takes over its lineage. A document that is
// new or has ended takes its history too, each version with its own labels. One that is in
// use keeps its own, and rename returns the version whose labels it gets.
func (e *edit) rename(it *item, b *corpus.Bundle) (*corpus.Revision, error) {
	old := e.of(it.RenamedFrom)
	past := old.history()
	former := governing(past, e.now())
	if old.id == e.id || former == nil || old.foreign(it) {
		return nil, nil
	}
	if err := old.permit(); err != nil {
		return nil, err
	}
	top := onTop(e.history(), corpus.Forever)
	inUse := top != nil && (!top.Ending() || top.From > e.now()) && governing(e.history(), e.now()) != nil
	old.change(&ledger.Delete{RenamedTo: e.id})
	if err := e.takeLineage(old); err != nil {
		return nil, err
	}
	if inUse {
		return e.stricter(former)
	}
	// What had the id meanwhile would cut into the history, and pass on its labels.
	e.retract(past.Revisions[slices.IndexFunc(past.Revisions, stands)])
	for _, r := range past.Revisions {
		if err := e.takeRevision(r, it, b); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// takeRevision writes a revision of the item's former self again, unless it was withdrawn.
func (e *edit) takeRevision(r *corpus.Revision, it *item, b *corpus.Bundle) error {
	if r.Withdrawn != 0 {
		return nil
	}
	if r.Ending() {
		e.change(&ledger.End{From: r.From, Expired: r.Expired, Origin: r.Known()})
		return nil
	}
	text, err := e.tx.Text(r.Entry)
	if err != nil {
		return err
	}
	labels := labelsOf(r)
	entry := e.change(&ledger.Revise{Content: r.Content, Access: labels.access, Sent: labels.sent, Origin: r.Known()})
	e.store(it.work(r.Number), e.history().Revision(entry), text, b)
	return nil
}

// takeLineage puts the document in old's place among successions: a new name is not new text.
func (e *edit) takeLineage(old *edit) error {
	// A successor may take the name of what it replaced. That text stays ended.
	for _, s := range e.history().Successors {
		if s.Withdrawn == 0 && old.leadsTo(s.By) {
			e.change(&ledger.Supersede{By: s.By, Withdraw: true})
			if s.From <= e.now() && governing(e.history(), e.now()) != nil {
				e.change(&ledger.End{From: s.From})
			}
		}
	}
	for _, id := range old.history().Supersedes {
		replaced := e.of(id)
		successors := replaced.history().Successors
		replaced.change(&ledger.Supersede{By: old.id, Withdraw: true})
		for _, s := range successors {
			if s.Withdrawn == 0 && s.By == old.id {
				if err := replaced.succeed(&ledger.Supersede{By: e.id, From: s.From, Maker: s.Maker}); err != nil {
					return err
				}
			}
		}
	}
	for _, s := range old.history().Successors {
		if s.Withdrawn == 0 && s.By != e.id {
			if err := e.succeed(&ledger.Supersede{By: s.By, From: s.From, Maker: s.Maker, Origin: s.Known()}); err != nil {
				return err
			}
		}
	}
	return nil
}

// original returns the version whose labels a copy gets, or nil if it needs none.
// The text may have left the original already, in the same sync.
func (e *edit) original(it *item) (*corpus.Revision, error) {
	if it.CopiedFrom == "" {
		return nil, nil
	}
	if r := onTop(e.history(), e.contentOf(it).From); r != nil && r.Digest == it.content.Digest {
		return nil, nil // it has the text already, under labels of its own
	}
	old := e.of(it.CopiedFrom)
	if err := old.permit(); err != nil {
		return nil, err
	}
	twin := old.history().Last(func(r *corpus.Revision) bool { return r.Digest == it.content.Digest })
	switch {
	case twin == nil:
		return nil, corpus.InvalidRequest.Errorf("copied_from is %.200q, which has never had this text", old.id)
	case !restricted(twin), it.Access == nil && governing(e.history(), e.now()) == nil: // it will be private
		return nil, nil
	}
	return e.stricter(twin)
}

// stricter chooses between the labels that text brings from another document and
// this one's own, so that neither loses a restriction that was made by hand.
func (e *edit) stricter(brought *corpus.Revision) (*corpus.Revision, error) {
	own := governing(e.history(), e.now())
	switch {
	case own == nil || !restricted(own) || narrows(labelsOf(brought).access, labelsOf(own).access):
		return brought, nil
	case !restricted(brought) || narrows(labelsOf(own).access, labelsOf(brought).access):
		return own, nil
	}
	return nil, corpus.InvalidRequest.Errorf("it and the document that its text comes from have different labels, both set by hand; give them the same first")
}

// restricted reports whether a change by hand may keep out someone whom r's source admits.
func restricted(r *corpus.Revision) bool {
	l := labelsOf(r)
	if l.sent.Label.Allow == nil { // no source has shared it
		return false
	}
	return !narrows(l.sent, l.access)
}
