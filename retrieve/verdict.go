package retrieve

import (
	"math"
	"strings"

	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index"
)

// Likeness is a cosine on a scale from 0, for unrelated text, to 1.
const (
	akin  = 0.7  // the likeness of two chunks that may be one passage
	moved = 0.75 // the mean likeness of a document to itself under another name
	near  = 0.8  // and that are, however they are worded, if their documents have one name

	reworded = 0.5 // the share of a chunk's wording that a rewording keeps
)

func (s *shelf) likeness(cosine float32) float32 {
	zero := s.plan.Bundle.Calibration.Unrelated
	return (cosine - zero) / (1 - zero)
}

// cosine is the inverse of likeness.
func (s *shelf) cosine(likeness float32) float32 {
	zero := s.plan.Bundle.Calibration.Unrelated
	return zero + float32(likeness*(1-zero))
}

// A kinship says how far an older document is an edition of a newer.
type kinship int

const (
	unrelated kinship = iota
	partly            // some passages are; nothing is said of the others
	probably
	surely
)

// A verdict is the kinship of two texts.
type verdict struct {
	kinship
	likeness float32  // the mean, from the older one's samples to their nearest
	swapped  []string // names that make them siblings instead, to a query that has one
}

// A title is what a document is called, and its freshness.Name.
type title struct {
	text, name string
	ok         bool
	year       int // that it names, or 0
}

// titleOf returns the title of c's revision, or else a heading that is over all of it.
func (s *shelf) titleOf(c index.Chunk, whole bool) title {
	return recall(s.titles, pair{bundle: s.plan.Bundle.ID, older: c.Revision.Entry}, whole, func() title {
		t := title{text: c.Revision.Title}
		if t.text == "" {
			all := c.Spread(math.MaxInt)
			if first, last := all[0].Piece().Headings, all[len(all)-1].Piece().Headings; len(first) > 0 && len(last) > 0 && first[0] == last[0] {
				t.text = first[0]
			}
		}
		t.name, t.ok = freshness.Name(t.text)
		t.year = freshness.Year(t.text)
		return t
	})
}

func (s *shelf) verdict(e, newer *edition) verdict {
	key := pair{s.plan.Bundle.ID, e.Revision.Entry, newer.Revision.Entry}
	return recall(s.verdicts, key, e.whole && newer.whole, func() verdict { return s.compare(e, newer) })
}

// compare asks three things, the cheapest first: how much of e has a like passage
// in newer, whether the likest keeps its wording, and whether their openings are
// about the same subject.
func (s *shelf) compare(e, newer *edition) verdict {
	var best, match index.Chunk
	var v verdict
	var highest float32
	matched := 0
	for _, c := range e.sample() {
		nearest, cosine := newer.Nearest(c)
		likeness := s.likeness(cosine)
		if v.likeness += likeness / float32(len(e.sample())); likeness >= akin {
			matched++
		}
		if likeness > highest {
			best, match, highest = c, nearest, likeness
		}
	}
	named := e.name != "" && newer.name != ""
	renamed, namesakes := named && e.name != newer.name, named && e.name == newer.name
	mostly := 2*matched >= len(e.sample())
	if matched == 0 || renamed && (!mostly || v.likeness < moved) {
		return v
	}
	kept := rewords(best, match)
	if !kept && !namesakes {
		return v
	}

	differ, swapped := freshness.Contrast(e.sample()[0].Piece().Text, newer.sample()[0].Piece().Text)
	for _, name := range swapped {
		v.swapped = append(v.swapped, strings.Clone(name)) // or the memory would hold the whole chunk
	}
	switch {
	case swapped != nil && !namesakes:
	case swapped != nil || !mostly || !kept:
		v.kinship = partly
	case differ || !namesakes:
		v.kinship = probably
	default:
		v.kinship = surely
	}
	return v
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
