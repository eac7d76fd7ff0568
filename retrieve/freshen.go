package retrieve

import (
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/ledger"
)

// freshen applies the floor, and then weighs and flags candidates by their age.
// The floor comes first so that age never makes an answer irrelevant.
func (r *Retriever) freshen(p *Plan, candidates []*candidate) []*candidate {
	for _, c := range candidates {
		if c.Score < p.Ranking.Floor && (!c.exact || p.Request.MinRelevance != nil) {
			c.Fate = corpus.BelowFloor
		}
		revision := c.chunk.Revision
		source := ledger.Sources.At(r.Ledger, p.Moment.Seq, p.Caller.Tenant, revision.Source)
		if source == nil {
			continue
		}
		c.Score *= freshness.Prior(revision, *source, p.Moment.AsOf, p.Ranking.Recency)
		if freshness.Overdue(revision, *source, p.Moment.AsOf) {
			c.flags = append(c.flags, corpus.FlagOverdue)
		}
		if source.Untrusted {
			c.flags = append(c.flags, corpus.FlagUntrusted)
		}
	}
	order(candidates)
	return candidates
}
