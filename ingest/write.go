// Package ingest is the write path: it turns documents into ledger entries.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// A Writer changes documents. It is safe for concurrent use.
type Writer struct {
	Ledger  *ledger.Ledger
	Bundles *bundle.Set
}

// A Status says what a write did to a document.
type Status string

// The statuses.
const (
	Created   Status = "created"
	Updated   Status = "updated"
	Unchanged Status = "unchanged"
	Deleted   Status = "deleted"
	Erased    Status = "erased" // and so left alone
)

// A Timing says why a revision is not the one served now. It is empty if it is.
type Timing string

// The timings.
const (
	Past   Timing = "past" // it has run out, or another is dated later
	Future Timing = "future"
)

// A Result is the outcome of writing one document.
type Result struct {
	ID       string `json:"id"`
	Status   Status `json:"status" enum:"created,updated,unchanged,deleted,erased"`
	Revision int    `json:"revision"`
	Applies  Timing `json:"applies,omitempty" enum:"past,future" doc:"Set if the revision's dates keep it from being the one served now."`
}

// Write applies documents in order, as one transaction.
//
// Embedding is too slow to do in a transaction, so the batch is rehearsed first.
// That refuses bad input before any work, and says which texts are new.
func (w *Writer) Write(ctx context.Context, c corpus.Caller, documents []corpus.Document) ([]Result, error) {
	b, err := w.rehearse(c, documents)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(b.results, func(r Result) bool { return r.Status != Unchanged && r.Status != Erased }) {
		return b.results, w.Ledger.Settle()
	}

	for {
		if err := b.embed(ctx, w.Bundles); err != nil {
			return nil, err
		}
		if err := w.Ledger.Update(c.Principal, b.apply); err == nil {
			return b.results, nil
		} else if !errors.Is(err, errCutOver) {
			return nil, err
		}
	}
}

// errCutOver sends a batch back to be embedded again. If that were left to the
// new bundle's follower, every query would wait for it.
var errCutOver = errors.New("another bundle went live meanwhile")

// Rehearse returns what Write would, and changes nothing.
func (w *Writer) Rehearse(c corpus.Caller, documents []corpus.Document) ([]Result, error) {
	b, err := w.rehearse(c, documents)
	if err != nil {
		return nil, err
	}
	return b.results, nil
}

// A batch is one call's documents, on their way into the ledger.
type batch struct {
	caller  corpus.Caller
	items   []*item
	bundle  *corpus.Bundle // that made the items' cuts
	results []Result
}

func (w *Writer) rehearse(c corpus.Caller, documents []corpus.Document) (*batch, error) {
	if err := corpus.CheckSize("documents in a batch", len(documents), corpus.MaxBatch); err != nil {
		return nil, err
	}
	type slot struct {
		id    string
		from  corpus.Time
		dated bool
	}
	b, piles := &batch{caller: c}, make(map[slot]*[]*item)
	for _, d := range documents {
		it, err := newItem(d)
		if err != nil {
			return nil, about(d.ID, err)
		}
		at := slot{d.ID, it.content.From, it.content.Dated}
		if it.pile = piles[at]; it.pile == nil {
			it.pile = new([]*item)
		}
		piles[at], *it.pile, b.items = it.pile, append(*it.pile, it), append(b.items, it)
	}
	if err := b.checkChunks(); err != nil {
		return nil, err
	}
	return b, w.Ledger.Rehearse(c.Principal, b.apply)
}

// checkChunks refuses text that is little but page breaks and headings. Each of
// those starts a chunk, which takes hundreds of times their bytes of memory.
func (b *batch) checkChunks() error {
	lines := 0
	for _, it := range b.items {
		lines += chunk.Lines(it.outline.text)
	}
	if lines <= corpus.MaxChunks {
		return nil
	}
	total := 0
	for _, it := range b.items {
		n := chunk.Breaks(it.outline.text, it.Format, corpus.MaxChunks)
		if n > corpus.MaxChunks {
			return about(it.ID, corpus.TooLarge.Errorf("its pages and headings are over the limit of %d chunks in a document; split it", corpus.MaxChunks))
		}
		if total += n; total > corpus.MaxBatchChunks {
			return corpus.TooLarge.Errorf("the pages and headings are over the limit of %d chunks in a batch; send fewer documents at once", corpus.MaxBatchChunks)
		}
	}
	return nil
}

// embed cuts the revisions that the rehearsal found to be new.
func (b *batch) embed(ctx context.Context, bundles *bundle.Set) error {
	var drafts []bundle.Draft
	var revised []*cutting
	for _, it := range b.items {
		for _, c := range append(slices.Collect(maps.Values(it.taken)), &it.own) {
			if c.draft != nil {
				drafts, revised = append(drafts, *c.draft), append(revised, c)
			}
		}
	}
	if len(drafts) == 0 {
		return nil
	}
	live, _ := bundles.Live()
	cuts, err := live.Cut(ctx, drafts)
	for i, cut := range cuts {
		revised[i].cut = cut
	}
	b.bundle = live.Bundle
	return err
}

func (b *batch) apply(tx *ledger.Tx) error {
	if b.bundle != nil && ledger.Lineups.Get(tx, "", "").Live != b.bundle.ID {
		return errCutOver
	}
	b.results = make([]Result, len(b.items))
	covered := map[*item]*corpus.Revision{}
	for i, it := range b.items {
		e := &edit{tx, b.caller, it.ID}
		if pile := *it.pile; len(pile) > 1 && it == pile[0] {
			if revisions, ok := e.resent(pile); ok {
				for j, under := range pile[:len(pile)-1] {
					covered[under] = revisions[j]
				}
			}
		}
		var err error
		if r := covered[it]; r != nil { // the top of the pile is checked for them all
			b.results[i] = Result{ID: it.ID, Status: Unchanged, Revision: r.Number, Applies: Past}
		} else if b.results[i], err = e.write(it, b.bundle); err != nil {
			return about(it.ID, err)
		}
	}
	return nil
}

func about(id string, err error) error { return fmt.Errorf("document %.200q: %w", id, err) }
