package ingest

import (
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
)

// A Summary is what a sync needs to know of a stored document.
type Summary struct {
	ID        string     `json:"id"`
	Source    string     `json:"source,omitempty"`
	Revision  int        `json:"revision"`
	Digest    string     `json:"digest" doc:"SHA-256 of the text, in hexadecimal."`
	ValidFrom *time.Time `json:"valid_from,omitempty"`
}

// List returns up to limit of the documents that c may change, in order of id,
// starting after the given one. A nil source means any. A document is listed with
// its latest version, unless it has been deleted.
func (w *Writer) List(c corpus.Caller, source *string, after string, limit int) []Summary {
	now := w.Ledger.Now()
	type listed struct {
		id string
		*corpus.Revision
	}
	var found []listed
	for _, h := range w.Ledger.Histories() {
		if h.Tenant != c.Tenant || h.ID <= after {
			continue
		}
		r, standing := freshness.Applies(h, now)
		if standing == freshness.Ended && r.To > now.Now {
			r = nil // by a dated deletion
		}
		for r = range freshness.Scheduled(h, now) {
		}
		if r != nil && (source == nil || r.Source == *source) && entitle.MayChange(c, h.Owner, sourceOf(h, now)) {
			found = append(found, listed{h.ID, r})
		}
	}
	slices.SortFunc(found, func(a, b listed) int { return cmp.Compare(a.id, b.id) })
	page := make([]Summary, min(limit, len(found)))
	for i := range page {
		r := found[i]
		page[i] = Summary{r.id, r.Source, r.Number, hex.EncodeToString(r.Digest[:]), r.ValidFrom()}
	}
	return page
}
