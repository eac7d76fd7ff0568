package retrieve

import (
	"slices"
	"strings"
	"time"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
)

// A Reading is what one caller may read of a document.
type Reading struct {
	ID        string            `json:"id"`
	Revision  int               `json:"revision"`
	Title     string            `json:"title,omitempty"`
	Source    string            `json:"source,omitempty"`
	URI       string            `json:"uri,omitempty"`
	Meta      map[string]string `json:"meta,omitempty"`
	ValidFrom *time.Time        `json:"valid_from,omitempty"`
	Flags     []corpus.Flag     `json:"flags,omitempty" doc:"overdue and untrusted, as on its passages."`
	Text      string            `json:"text" doc:"Parts that the caller may not read are left out, with no mark."`
}

// Document returns the readable parts of a document's current revision.
func (r *Retriever) Document(c corpus.Caller, id string) (*Reading, error) {
	now := r.Ledger.Now()
	h := r.Ledger.History(c.Tenant, id)
	if h == nil {
		return nil, corpus.NoDocument(id)
	}
	revision, standing := freshness.Applies(h, now)
	if standing < freshness.Superseded {
		return nil, corpus.NoDocument(id)
	}
	rights, guard := entitle.Resolve(c, r.Ledger.Directory(c.Tenant, now.Seq)), entitle.GuardOf(h, revision, nil, now.Seq)
	if !rights.Reads(guard, nil) {
		return nil, corpus.NoDocument(id)
	}
	if standing == freshness.Superseded {
		return nil, corpus.NotFound.Errorf("document %.200q has been superseded", id)
	}
	text, err := r.Ledger.Text(revision.Entry)
	if err != nil {
		return nil, err
	}
	if !guard.Uniform() {
		var readable strings.Builder
		for _, region := range chunk.Regions(text, revision.Format, guard.Own.Sections) {
			if rights.Reads(guard, &region) {
				readable.WriteString(region.Of(text))
			}
		}
		text = readable.String()
	}
	flags := flagsOf(revision, r.sources(c.Tenant, now.Seq)(revision), now.AsOf)
	return &Reading{id, revision.Number, revision.Title, revision.Source, revision.URI, revision.Meta, revision.ValidFrom(), flags, text}, nil
}

// Everywhere reports whether test holds, under the labels at m, for a revision
// and for every region of it that spans touch.
func (r *Retriever) Everywhere(h *corpus.History, revision *corpus.Revision, spans []corpus.Span, m corpus.Moment, test func(entitle.Guard, *corpus.Chunk) bool) (bool, error) {
	guard := entitle.GuardOf(h, revision, freshness.Today(h, m), m.Seq)
	if passes := test(guard, nil); !passes || guard.Uniform() || len(spans) == 0 {
		return passes, nil
	}
	text, err := r.Ledger.Text(revision.Entry)
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(chunk.Regions(text, revision.Format, guard.Own.Sections), func(region corpus.Chunk) bool {
		return slices.ContainsFunc(spans, region.Overlaps) && !test(guard, &region)
	}), nil
}
