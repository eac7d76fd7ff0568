// Package ingest is the write path: it turns documents into ledger entries.
package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/dossier/dossier/bundle"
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
)

// A Result is the outcome of writing one document.
type Result struct {
	ID       string `json:"id"`
	Status   Status `json:"status" enum:"created,updated,unchanged,deleted"`
	Revision int    `json:"revision"`
	Applies  string `json:"applies,omitempty" enum:"past,future" doc:"Set if the revision's dates keep it from being the one served now."`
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
	if !slices.ContainsFunc(b.results, func(r Result) bool { return r.Status != Unchanged }) {
		return b.results, nil
	}

	var drafts []bundle.Draft
	var revised []*item
	for _, it := range b.items {
		if it.draft != nil {
			drafts, revised = append(drafts, *it.draft), append(revised, it)
		}
	}
	if len(drafts) > 0 {
		live, _ := w.Bundles.Live()
		cuts, err := live.Cut(ctx, drafts)
		if err != nil {
			return nil, err
		}
		b.bundle = live.Bundle
		for i, it := range revised {
			it.cut = cuts[i]
		}
	}
	if err := w.Ledger.Update(c.Principal, b.apply); err != nil {
		return nil, err
	}
	return b.results, nil
}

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
		id   string
		from corpus.Time
	}
	b, dated := &batch{caller: c}, make(map[slot]*item)
	for _, d := range documents {
		it, err := newItem(d)
		if err != nil {
			return nil, about(d.ID, err)
		}
		if d.ValidFrom != nil {
			if earlier := dated[slot{d.ID, it.content.From}]; earlier != nil {
				earlier.overwritten = true
			}
			dated[slot{d.ID, it.content.From}] = it
		}
		b.items = append(b.items, it)
	}
	return b, w.Ledger.Rehearse(c.Principal, b.apply)
}

func (b *batch) apply(tx *ledger.Tx) error {
	b.results = make([]Result, len(b.items))
	for i, it := range b.items {
		var err error
		if b.results[i], err = (&edit{tx, b.caller, it.ID}).write(it, b.bundle); err != nil {
			return about(it.ID, err)
		}
	}
	return nil
}

func about(id string, err error) error { return fmt.Errorf("document %.200q: %w", id, err) }
