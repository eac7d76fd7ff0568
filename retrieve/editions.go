package retrieve

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index"
)

// Likeness is a cosine on a scale from 0, for unrelated text, to 1.
const (
	akin = 0.7  // the likeness of two chunks that may be one passage
	twin = 0.85 // and that are, if their documents have one name

	reworded = 0.5 // the share of a chunk's wording that a rewording keeps
	samples  = 4   // chunks that stand for a whole document
	tries    = 3   // newer documents that one is compared with in full
)

// A shelf is the dated documents among the hits of one search, and works out
// which are editions of which. It reads text only when vectors say that it may pay.
type shelf struct {
	plan      *Plan
	query     freshness.Subject
	untrusted func(*corpus.Revision) bool

	editions map[corpus.Seq]*edition
	lines    map[string][]*edition // by name, newest first; "" has the untitled
	newest   []*edition            // all, newest first
	wordings map[place]*freshness.Wording
}

// A place names a chunk.
type place struct {
	entry corpus.Seq
	n     int
}

func placeOf(c index.Chunk) place { return place{c.Revision.Entry, c.N} }

// An edition is a dated document, as far as the caller may read it.
type edition struct {
	index.Chunk // that matches the query best
	name        string

	judged bool
	heir   *edition // the newest edition of the same document, unless this is it
	sure   bool     // of heir

	spread  []index.Chunk
	opening *opening
}

// An opening is a document's first chunk, which tends to say what it is about.
type opening struct {
	heading string
	text    string
	subject *freshness.Subject
}

// stock fills the shelf from chunks, which are best first.
func (s *shelf) stock(chunks []index.Chunk) {
	type named struct {
		name string
		ok   bool
	}
	names := map[string]named{}
	s.editions, s.lines, s.wordings = map[corpus.Seq]*edition{}, map[string][]*edition{}, map[place]*freshness.Wording{}
	for _, c := range chunks {
		r := c.Revision
		if !r.Dated || s.editions[r.Entry] != nil {
			continue
		}
		n, seen := names[r.Title]
		if !seen {
			n.name, n.ok = freshness.Name(r.Title)
			names[r.Title] = n
		}
		if n.ok {
			e := &edition{Chunk: c, name: n.name}
			s.editions[r.Entry], s.newest = e, append(s.newest, e)
		}
	}
	slices.SortFunc(s.newest, func(a, b *edition) int {
		if a.Revision.From != b.Revision.From {
			return cmp.Compare(b.Revision.From, a.Revision.From)
		}
		return cmp.Compare(a.History.ID, b.History.ID)
	})
	for _, e := range s.newest {
		s.lines[e.name] = append(s.lines[e.name], e)
	}
}

// judge finds e's heir, if it has one. Editions drift, so where e is too unlike
// the newest, one between them may be the link.
func (s *shelf) judge(e *edition) {
	if e.judged {
		return
	}
	e.judged = true
	for _, newer := range s.suspects(e) {
		if related, sure := s.compare(e, newer); related {
			s.judge(newer)
			e.heir, e.sure = cmp.Or(newer.heir, newer), sure
			if newer.heir != nil && !newer.sure {
				e.sure = false
			}
			return
		}
	}
}

// suspects returns a few newer documents that may be editions of e: of its own
// name the newest and the next, and then those that may bear its new name.
//
// A change of name is believed only if the old name ends before the new begins,
// and one of them has had editions. Names that overlap in time are two documents.
func (s *shelf) suspects(e *edition) (suspects []*edition) {
	newer := func(n *edition) bool {
		return n.Revision.From > e.Revision.From && (!s.untrusted(n.Revision) || s.untrusted(e.Revision))
	}
	line := s.lines[e.name]
	var next *edition
	for _, n := range line {
		if n.Revision.From <= e.Revision.From {
			break
		}
		if newer(n) && (e.name != "" && len(line) <= 4*tries || s.likeness(e.Cosine(n.Chunk)) >= akin) {
			if next = n; len(suspects) < tries-1 {
				suspects, next = append(suspects, n), nil
			}
		}
	}
	if next != nil {
		suspects = append(suspects, next)
	}
	if e.name == "" || line[0] != e {
		return suspects
	}
	for _, n := range slices.Backward(s.newest) {
		theirs := s.lines[n.name]
		if len(suspects) < tries && n.name != "" && n == theirs[len(theirs)-1] && len(line)+len(theirs) > 2 && newer(n) {
			if _, cosine := n.Nearest(e.Chunk); s.likeness(cosine) >= akin {
				suspects = append(suspects, n)
			}
		}
	}
	return suspects
}

// compare reports whether newer seems to be an edition of e, and whether that is sure.
func (s *shelf) compare(e, newer *edition) (related, sure bool) {
	// The best chunk may be one that was rewritten or dropped, so others vote too.
	best, match := e.Chunk, index.Chunk{}
	var highest float32
	probes, matched := append([]index.Chunk{e.Chunk}, e.sample()...), 0
	for i, c := range probes {
		nearest, cosine := newer.Nearest(c)
		likeness := s.likeness(cosine)
		if likeness >= akin {
			matched++
		}
		if i == 0 || likeness > highest && highest < twin {
			best, match, highest = c, nearest, likeness
		}
	}
	if 2*matched < len(probes) {
		return false, false
	}
	namesakes := e.name == newer.name && e.name != ""
	rewords := s.rewords(best, match)
	if !rewords && (!namesakes || highest < twin) {
		return false, false
	}
	ours, theirs := e.open(), newer.open()
	if e.name == "" && ours.heading != "" && theirs.heading != "" {
		a, ok := freshness.Name(ours.heading)
		if b, _ := freshness.Name(theirs.heading); !ok || a != b {
			return false, false
		}
	}
	if swapped := ours.swapped(theirs); swapped != nil {
		return namesakes && !slices.ContainsFunc(swapped, s.query.Mentions), false
	}
	return true, namesakes && rewords && sameKeeper(e, newer)
}

// sameKeeper reports whether two documents come from one place and writer, and
// are filed alike. Otherwise one must not be able to hide the other.
func sameKeeper(a, b *edition) bool {
	return a.Revision.Source == b.Revision.Source && a.History.Owner == b.History.Owner &&
		maps.EqualFunc(a.Revision.Meta, b.Revision.Meta, func(x, y string) bool {
			if x == y {
				return true
			}
			x, _ = freshness.Name(x)
			y, _ = freshness.Name(y)
			return x == y
		})
}

func (s *shelf) likeness(cosine float32) float32 {
	unrelated := s.plan.Bundle.Calibration.Unrelated
	return (cosine - unrelated) / (1 - unrelated)
}

// rewords reports whether much of c's wording is in match. Chunks end in other
// places in another edition, so the rest may be on either side of it.
func (s *shelf) rewords(c, match index.Chunk) bool {
	ours := s.wording(c)
	if ours.Within(s.wording(match)) >= reworded {
		return true
	}
	var around freshness.Wording
	for _, near := range match.Around() {
		around.Join(s.wording(near))
	}
	return ours.Within(&around) >= reworded
}

func (s *shelf) wording(c index.Chunk) *freshness.Wording {
	w := s.wordings[placeOf(c)]
	if w == nil {
		w = new(freshness.Wording)
		w.Add(c.Piece().Text)
		s.wordings[placeOf(c)] = w
	}
	return w
}

// sample returns chunks from all over e, starting with its opening.
func (e *edition) sample() []index.Chunk {
	if e.spread == nil {
		e.spread = e.Spread(samples)
	}
	return e.spread
}

func (e *edition) open() *opening {
	if e.opening == nil {
		piece := e.sample()[0].Piece()
		e.opening = &opening{text: piece.Text}
		if len(piece.Headings) > 0 {
			e.opening.heading = piece.Headings[0]
		}
	}
	return e.opening
}

// swapped returns the names that two openings have in each other's place.
func (o *opening) swapped(p *opening) []string {
	if o.text == p.text {
		return nil
	}
	for _, each := range [...]*opening{o, p} {
		if each.subject == nil {
			each.subject = new(freshness.SubjectOf(each.text))
		}
	}
	return o.subject.Swapped(*p.subject)
}
