package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
)

// A Diff sets a past answer beside the one that its request would get today.
type Diff struct {
	Same    bool             `json:"same" doc:"Whether the two contexts are the same bytes."`
	Causes  []string         `json:"causes" doc:"What has changed for the request as a whole."`
	Changes []Change         `json:"changes"`
	Context string           `json:"context" doc:"Today's."`
	Today   []corpus.Passage `json:"passages"`
}

// A Change is a document that is not shown today as it was then.
type Change struct {
	Document string       `json:"document"`
	Change   string       `json:"change" enum:"added,removed,revised,other_text"`
	Then     *Explanation `json:"then"`
	Today    *Explanation `json:"today"`
}

// Diff makes a manifest's request again, with the same user's rights as they are
// today. The auditor must be cleared for both answers. Today's goes to no agent,
// so it has no manifest.
func (a *Auditor) Diff(ctx context.Context, c corpus.Caller, id string) (*Diff, error) {
	then, err := a.consultManifest(c, "diff", id)
	if err != nil {
		return nil, err
	}
	if err := a.cleared(c, then.Shown); err != nil {
		return nil, err
	}
	if outcome, _ := a.forgotten(then); outcome == Erased {
		return nil, errRequestErased(id)
	}
	live, now := a.retriever.Bundles.Live()
	plan, err := a.retriever.Plan(ctx, then.Caller, then.Detail.Request, live, now)
	if err != nil {
		return nil, err
	}
	answer, err := a.retriever.Run(ctx, plan)
	if err != nil {
		return nil, err
	}
	if err := a.cleared(c, answer.Manifest.Shown); err != nil {
		return nil, err
	}
	return a.diff(then, answer), nil
}

func (a *Auditor) diff(then *corpus.Manifest, answer *retrieve.Answer) *Diff {
	today := &answer.Manifest
	d := &Diff{
		Same: digests(answer.Reply.Context, then.Detail.Digest), Causes: []string{}, Changes: []Change{},
		Context: answer.Reply.Context, Today: answer.Reply.Passages,
	}
	was, is := a.rights(then.Caller, then.Moment.Seq), a.rights(then.Caller, today.Moment.Seq)
	for _, fact := range [][3]any{
		{"the bundle", then.Bundle, today.Bundle},
		{"the ranker's version", then.Ranking.Version, today.Ranking.Version},
		{"the caller's memberships", was.Names, is.Names},
		{"the caller's clearance", was.Clearance, is.Clearance},
	} {
		if fmt.Sprint(fact[1]) != fmt.Sprint(fact[2]) {
			d.Causes = append(d.Causes, fmt.Sprintf("%s: %v then, %v today", fact[:]...))
		}
	}

	seen := map[string]bool{}
	for _, shown := range slices.Concat(then.Shown, today.Shown) {
		if seen[shown.Document] {
			continue
		}
		seen[shown.Document] = true
		oldEntry, oldSpans := shownOf(then, shown.Document)
		newEntry, newSpans := shownOf(today, shown.Document)
		var change string
		switch {
		case oldEntry == 0:
			change = "added"
		case newEntry == 0:
			change = "removed"
		case oldEntry != newEntry:
			change = "revised"
		case !slices.Equal(oldSpans, newSpans):
			change = "other_text"
		default:
			continue
		}
		h := a.ledger.History(then.Caller.Tenant, shown.Document)
		if now := a.latest(h, shown.Entry); now.ID != h.ID {
			d.Causes = append(d.Causes, fmt.Sprintf("document %q has been renamed to %q", h.ID, now.ID))
		}
		d.Changes = append(d.Changes, Change{shown.Document, change, a.explain(then, h), a.explain(today, h)})
	}
	if !d.Same && len(d.Causes)+len(d.Changes) == 0 {
		d.Causes = append(d.Causes, "the same text has another order or other flags")
	}
	return d
}

// shownOf returns all that m showed of a document, in the document's order.
func shownOf(m *corpus.Manifest, document string) (entry corpus.Seq, spans []corpus.Span) {
	for _, shown := range m.Shown {
		if shown.Document == document {
			entry, spans = shown.Entry, append(spans, shown.Spans...)
		}
	}
	slices.SortFunc(spans, func(s, t corpus.Span) int { return s.Start - t.Start })
	return entry, spans
}
