package retrieve

import (
	"cmp"
	"math"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/ledger"
)

// discount is the most of a passage's score that what gives way to it keeps.
// Each further one keeps that much of the last, so a crowd soon makes room.
const discount = 0.8

// freshen applies the floor, weighs and flags candidates by their age, and puts
// those that give way in their place. The floor comes first so that age never
// makes an answer irrelevant.
func (r *Retriever) freshen(p *Plan, candidates []*candidate, yieldings []yielding) {
	for _, y := range yieldings {
		if y.to != nil {
			y.to.inherit(y.from)
		}
	}
	sourceOf := r.sources(p.Caller.Tenant, p.Moment.Seq)
	for _, c := range candidates {
		if c.Score < p.Ranking.Floor && (!c.exact || p.Request.MinRelevance != nil) {
			c.Fate = corpus.BelowFloor
		}
		revision := c.chunk.Revision
		source := sourceOf(revision)
		c.Score *= freshness.Prior(revision, source, p.Moment.AsOf, p.Ranking.Recency)
		c.flags = append(c.flags, flagsOf(revision, source, p.Moment.AsOf)...)
	}
	giveWay(yieldings)
	order(candidates)
}

// flagsOf returns the flags that all of a revision has, whatever the query.
func flagsOf(revision *corpus.Revision, source corpus.Source, now corpus.Time) (flags []corpus.Flag) {
	if freshness.Overdue(revision, source, now) {
		flags = append(flags, corpus.FlagOverdue)
	}
	if source.Untrusted {
		flags = append(flags, corpus.FlagUntrusted)
	}
	return flags
}

// inherit makes c as relevant as the candidate that it stands for.
func (c *candidate) inherit(from *candidate) {
	c.Score, c.exact = max(c.Score, from.Score), c.exact || from.exact
}

// giveWay changes scores so that each yielding holds.
func giveWay(yieldings []yielding) {
	if len(yieldings) == 0 {
		return
	}
	slices.SortStableFunc(yieldings, yielding.compare)
	ceilings, overtaken := map[*candidate]float32{}, map[*candidate]bool{}
	for _, y := range yieldings {
		switch {
		case y.to == nil && y.asked:
		case y.to == nil:
			y.from.Score *= discount
		case y.asked && !overtaken[y.to]: // of several that the query asks for, only the newest goes first
			overtaken[y.to] = true
			y.from.Score = max(y.from.Score, y.to.Score)
			y.to.Score = min(y.to.Score, math.Nextafter32(y.from.Score, 0))
		default:
			ceilings[y.to] = discount * cmp.Or(ceilings[y.to], y.to.Score)
			y.from.Score = min(y.from.Score, ceilings[y.to])
		}
	}
}

// sources returns a function that gives the settings of a revision's source.
func (r *Retriever) sources(tenant string, seq corpus.Seq) func(*corpus.Revision) corpus.Source {
	var last *corpus.Revision // most neighbours in a list share a source
	var source corpus.Source
	return func(revision *corpus.Revision) corpus.Source {
		if last == nil || last.Source != revision.Source {
			last, source = revision, corpus.Source{}
			if set := ledger.Sources.At(r.Ledger, seq, tenant, revision.Source); set != nil {
				source = *set
			}
		}
		settings := source
		settings.Untrusted = settings.Untrusted || corpus.IsNote(revision.Meta)
		return settings
	}
}
