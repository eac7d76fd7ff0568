package retrieve

import (
	"cmp"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
)

// recentCandidates is how many chunks each leg adds for being the newest near its top.
const recentCandidates = 4

func defaultRanking(b *corpus.Bundle, req corpus.Request) corpus.Ranking {
	r := corpus.Ranking{Version: Version, Depth: max(100, 2*req.MaxPassages), K1: 1.2, B: 0.75, Lexical: 0.5, Floor: b.Calibration.Floor, Recency: 0.1, Families: true}
	switch req.Mode {
	case corpus.Lexical:
		r.Lexical = 1
	case corpus.Vector:
		r.Lexical = 0
	}
	if req.MinRelevance != nil {
		r.Floor = float32(*req.MinRelevance)
	}
	return r
}

// A candidate is a chunk on its way to a fate.
type candidate struct {
	corpus.Candidate
	chunk index.Chunk
	exact bool // it has an identifier that the query names
	flags []corpus.Flag
}

// fuse scores the hits of both legs on one scale, from 0 to 1, and returns the
// best of them, and the recent ones, in order.
func fuse(p *Plan, scope *index.Scope, found index.Result) []*candidate {
	var weight float32
	for _, w := range found.Weights {
		weight += w
	}
	scale := p.Bundle.Calibration
	scores := make([]float32, len(found.Hits))
	for i, hit := range found.Hits {
		lexical := hit.BM25 / (max(weight, 1e-6) * (p.Ranking.K1 + 1) * 0.7)
		semantic := (hit.Cosine - scale.Unrelated) / (1 - scale.Unrelated)
		scores[i] = min(max(float32(p.Ranking.Lexical*lexical)+float32((1-p.Ranking.Lexical)*semantic), 0), 1)
	}

	keep := max(24, 3*p.Request.MaxPassages)
	var least float32
	if len(scores) > keep {
		least = slices.Sorted(slices.Values(scores))[len(scores)-keep]
	}
	var candidates []*candidate
	recent := map[*candidate]bool{}
	for i, hit := range found.Hits {
		if scores[i] < least && !hit.Recent {
			continue
		}
		if chunk, ok := scope.Chunk(hit.Row); ok {
			c := &candidate{chunk: chunk, exact: hit.Exact > 0}
			c.Candidate = corpus.Candidate{Entry: chunk.Revision.Entry, Chunk: chunk.N, BM25: hit.BM25, Cosine: hit.Cosine, Score: scores[i]}
			candidates, recent[c] = append(candidates, c), hit.Recent
		}
	}
	order(candidates)
	kept := candidates[:min(keep, len(candidates))]
	for _, c := range candidates[len(kept):] {
		if recent[c] && len(kept) < keep+2*recentCandidates {
			kept = append(kept, c)
		}
	}
	return kept
}

// order puts the best first. Ties go to the later date, and then by name and
// place, never by when something was written.
func order(candidates []*candidate) {
	date := func(c *candidate) corpus.Time {
		if r := c.chunk.Revision; r.Dated {
			return r.From
		}
		return -corpus.Forever
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		if a.Score != b.Score {
			return cmp.Compare(b.Score, a.Score)
		}
		return cmp.Or(cmp.Compare(date(b), date(a)), cmp.Compare(a.chunk.History.ID, b.chunk.History.ID), cmp.Compare(a.Chunk, b.Chunk))
	})
}
