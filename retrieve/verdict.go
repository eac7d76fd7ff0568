package retrieve

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index"
)

// Likeness is a cosine on a scale from 0, for unrelated text, to 1.
const (
	akin = 0.7  // the likeness of two chunks that may be one passage
	near = 0.78 // that may be, though their documents have different names
	twin = 0.85 // that are, however they are worded, if their documents have one name

	reworded = 0.5 // the share of a chunk's wording that a rewording keeps
)

func (s *shelf) likeness(cosine float32) float32 {
	unrelated := s.plan.Bundle.Calibration.Unrelated
	return (cosine - unrelated) / (1 - unrelated)
}

// A verdict says whether the text of one document is an edition of another's.
type verdict struct {
	related, sure bool
	swapped       []string // names that make them siblings instead, to a query that has one
}

// A pair is an older and a newer revision, as one bundle cuts them.
type pair struct {
	bundle       string
	older, newer corpus.Seq
}

// remembered returns the verdicts on pairs that every reader sees whole.
func (r *Retriever) remembered() *lru.Cache[pair, verdict] {
	r.once.Do(func() { r.verdicts, _ = lru.New[pair, verdict](1 << 16) }) // fails only for a size below 1
	return r.verdicts
}

// verdict is compare, remembered. With section rules the verdict depends on what
// the caller may read, so it is neither kept nor looked up.
func (s *shelf) verdict(e, newer *edition) verdict {
	if !e.Guard().Uniform() || !newer.Guard().Uniform() {
		return s.compare(e, newer)
	}
	key := pair{s.plan.Bundle.ID, e.Revision.Entry, newer.Revision.Entry}
	v, ok := s.verdicts.Get(key)
	if !ok {
		v = s.compare(e, newer)
		s.verdicts.Add(key, v)
	}
	return v
}

// compare asks three things, the cheapest first: whether most of e has a like
// passage in newer, whether the likest keeps its wording, and whether their
// openings are about the same subject.
func (s *shelf) compare(e, newer *edition) verdict {
	namesakes, least := e.name == newer.name && e.name != "", float32(akin)
	if e.name != newer.name {
		least = near
	}
	var best, match index.Chunk
	var highest float32
	matched := 0
	for _, c := range e.sample() {
		nearest, cosine := newer.Nearest(c)
		likeness := s.likeness(cosine)
		if likeness >= least {
			matched++
		}
		if likeness > highest {
			best, match, highest = c, nearest, likeness
		}
	}
	if 2*matched < len(e.sample()) {
		return verdict{}
	}
	kept := rewords(best, match)
	if !kept && (!namesakes || highest < twin) {
		return verdict{}
	}

	ours, theirs := e.sample()[0].Piece(), newer.sample()[0].Piece()
	if e.name == "" && len(ours.Headings) > 0 && len(theirs.Headings) > 0 {
		a, ok := freshness.Name(ours.Headings[0])
		if b, _ := freshness.Name(theirs.Headings[0]); !ok || a != b {
			return verdict{}
		}
	}
	differ, swapped := freshness.Contrast(ours.Text, theirs.Text)
	for i, name := range swapped {
		swapped[i] = strings.Clone(name) // or the cache would hold the whole chunk
	}
	return verdict{related: namesakes || swapped == nil, sure: namesakes && kept && !differ, swapped: swapped}
}

// rewords reports whether much of c's wording is in match. Chunks end in other
// places in another edition, so the rest may be on either side of it.
func rewords(c, match index.Chunk) bool {
	var ours, theirs freshness.Wording
	ours.Add(c.Piece().Text)
	if theirs.Add(match.Piece().Text); ours.Within(&theirs) >= reworded {
		return true
	}
	for _, beside := range match.Around() {
		if beside.N != match.N {
			theirs.Add(beside.Piece().Text)
		}
	}
	return ours.Within(&theirs) >= reworded
}
