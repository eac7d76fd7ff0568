package ingest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
)

// A Summary is what a sync needs to know of a stored document.
type Summary struct {
	ID         string     `json:"id"`
	Source     string     `json:"source,omitempty"`
	Revision   int        `json:"revision"`
	Digest     string     `json:"digest" doc:"SHA-256 of the text, in hexadecimal."`
	ValidFrom  *time.Time `json:"valid_from,omitempty"`
	Relabelled bool       `json:"relabelled,omitempty" doc:"Its labels have been changed by hand."`
	Tightened  bool       `json:"tightened,omitempty" doc:"That change plainly admits no new reader."`
	Mark       string     `json:"mark,omitempty" doc:"An opaque digest of all that was last sent, by which dossier ingest knows what not to send again."`
}

// List returns up to limit of the documents that c may change, in order of id,
// starting after the given one. An empty source means any. A document is listed
// with its latest version, unless it has been deleted. One that was sent within
// the key's clearance and raised by hand stays listed, so that a sync keeps its
// copies restricted.
func (w *Writer) List(c corpus.Caller, source, after string, limit int) []Summary {
	now := w.Ledger.Now()
	page := []Summary{}
	for h := range w.Ledger.Listed(c.Tenant, after) {
		if len(page) == limit {
			break
		}
		r, standing := freshness.Applies(h, now)
		if standing == freshness.Ended && r.To > now.Now {
			r = nil // by a dated deletion
		}
		for r = range freshness.Scheduled(h, now) {
		}
		if r == nil || source != "" && r.Source != source || !entitle.MayRevise(c, h.Owner, &lastGoverning(h, now.Now).Content) {
			continue
		}
		if l := labelsOf(r); entitle.ClearsAll(c, &l.access) || entitle.ClearsAll(c, &l.sent) {
			page = append(page, summarize(h, r, now.Now))
		}
	}
	return page
}

func summarize(h *corpus.History, r *corpus.Revision, now corpus.Time) Summary {
	sent := *r.Sent
	sent.Label = owned(sent.Label, h.Owner)
	s := Summary{
		ID: h.ID, Source: r.Source, Revision: r.Number, Digest: hex.EncodeToString(r.Digest[:]), ValidFrom: r.ValidFrom(),
		Relabelled: !labelsOf(r).access.Equal(sent),
	}
	s.Tightened = s.Relabelled && narrows(labelsOf(r).access, sent)
	// With anything before or behind it, only a write can tell what sending it would do.
	if r.From <= now && now < r.To && len(following(h, r, now)) == 0 {
		s.Mark = mark(r.Content, *r.Sent, h.Supersedes)
	}
	return s
}

// Marks returns the Digest and Mark that d would have in a Summary. If a stored
// document has that Mark, writing d changes nothing. The converse does not hold.
func Marks(d corpus.Document) (digest, whole string, err error) {
	it, err := newItem(d)
	if err != nil {
		return "", "", err
	}
	sent := corpus.Access{Label: *cmp.Or(it.Access, &corpus.Label{}), Sections: it.Sections}
	if whole = mark(it.content, sent, d.Supersedes); d.Deleted || d.RenamedFrom != "" {
		whole = "" // neither is part of what is stored
	}
	return hex.EncodeToString(it.content.Digest[:]), whole, nil
}

var canonical, _ = cbor.CoreDetEncOptions().EncMode() // the library's own options are valid

func mark(c corpus.Content, sent corpus.Access, supersedes []string) string {
	if !c.Dated {
		c.From = 0
	}
	encoded, _ := canonical.Marshal([]any{c, sent, slices.Compact(slices.Sorted(slices.Values(supersedes)))}) // it has nothing that can fail
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}
