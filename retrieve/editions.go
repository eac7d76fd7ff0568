package retrieve

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index"
)

const (
	samples = 5 // chunks that stand for a whole document
	tries   = 3 // newer documents that one is compared with
)

// A shelf is the dated documents among the hits of one search, and works out
// which are editions of which.
type shelf struct {
	plan      *Plan
	verdicts  *lru.Cache[pair, verdict]
	untrusted func(*corpus.Revision) bool

	editions map[corpus.Seq]*edition
	lines    map[string][]*edition // by name, newest first; "" has the untitled
	newest   []*edition            // all, newest first
	firsts   []*edition            // the oldest of each name, oldest first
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

	spread []index.Chunk
}

// stock fills the shelf from chunks, which are best first.
func (s *shelf) stock(chunks []index.Chunk) {
	type named struct {
		name string
		ok   bool
	}
	names := map[string]named{}
	s.editions, s.lines = make(map[corpus.Seq]*edition, len(chunks)), map[string][]*edition{}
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
	for _, e := range slices.Backward(s.newest) {
		if line := s.lines[e.name]; e.name != "" && e == line[len(line)-1] {
			s.firsts = append(s.firsts, e)
		}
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
		if related, sure := s.relate(e, newer); related {
			s.judge(newer)
			e.heir, e.sure = cmp.Or(newer.heir, newer), sure && (newer.heir == nil || newer.sure)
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
	for _, n := range s.firsts {
		if len(suspects) < tries && len(line)+len(s.lines[n.name]) > 2 && newer(n) {
			if s.likeness(n.sample()[0].Cosine(e.sample()[0])) >= akin && freshness.Resembles(e.Revision.Title, n.Revision.Title) {
				suspects = append(suspects, n)
			}
		}
	}
	return suspects
}

// relate reports whether newer seems to be an edition of e, and whether that is sure.
func (s *shelf) relate(e, newer *edition) (related, sure bool) {
	v := s.verdict(e, newer)
	asked := func(name string) bool { return freshness.Mentions(strings.ToLower(s.plan.Request.Query), name) }
	return v.related && !slices.ContainsFunc(v.swapped, asked), v.sure && sameKeeper(e, newer)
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

// sample returns chunks from all over e, starting with its opening.
func (e *edition) sample() []index.Chunk {
	if e.spread == nil {
		e.spread = e.Spread(samples)
	}
	return e.spread
}
