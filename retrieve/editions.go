package retrieve

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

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
	plan *Plan
	*memory
	untrusted func(*corpus.Revision) bool

	editions map[corpus.Seq]*edition
	lines    map[string][]*edition // by name, newest first; "" has the untitled
	newest   []*edition            // all, newest first
	named    [][]*edition          // the lines that have a name, in a fixed order
}

func placeOf(c index.Chunk) index.Place { return index.Place{Entry: c.Revision.Entry, N: c.N} }

// An edition is a dated document, as far as the caller may read it.
type edition struct {
	index.Chunk // that matches the query best
	title
	whole bool // it has no section rules

	judged  bool
	heir    *edition // the newest edition of the same document, unless this is it
	kinship kinship  // with heir

	spread []index.Chunk
}

// stock fills the shelf from chunks, which are best first.
func (s *shelf) stock(chunks []index.Chunk) {
	s.editions, s.lines = make(map[corpus.Seq]*edition, len(chunks)), map[string][]*edition{}
	for _, c := range chunks {
		if r := c.Revision; r.Dated && s.editions[r.Entry] == nil {
			whole := c.Guard().Uniform()
			if t := s.titleOf(c, whole); t.ok {
				e := &edition{Chunk: c, title: t, whole: whole}
				s.editions[r.Entry], s.newest = e, append(s.newest, e)
			}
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
	for _, e := range s.newest {
		if line := s.lines[e.name]; e.name != "" && e == line[0] {
			s.named = append(s.named, line)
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
		k, heir := s.relate(e, newer), newer
		if k == unrelated {
			continue
		}
		if s.judge(newer); newer.heir != nil {
			if k == partly && newer.kinship == surely && e.name == newer.name && s.verdict(e, newer).swapped == nil {
				k = probably // the name is that of a document which gets reissued
			}
			k, heir = min(k, newer.kinship), newer.heir
		}
		if k > e.kinship {
			e.kinship, e.heir = k, heir
		}
		if k == surely {
			return
		}
	}
}

// follows reports whether n may take e's place. Untrusted text never takes that of
// trusted, nor next year's edition that of this year's.
func (s *shelf) follows(n, e *edition) bool {
	early := e.year != 0 && n.year > max(e.year, s.plan.Moment.AsOf.UTC().Year())
	return n.Revision.From > e.Revision.From && !early && (!s.untrusted(n.Revision) || s.untrusted(e.Revision))
}

// split divides a line into the editions dated after e, and the rest.
func split(line []*edition, e *edition) (after, rest []*edition) {
	i := sort.Search(len(line), func(i int) bool { return line[i].Revision.From <= e.Revision.From })
	return line[:i], line[i:]
}

// suspects returns a few newer documents that may be editions of e: of its own
// name the newest and the next, or else those that may bear its new name. A
// document without a name may go with any.
func (s *shelf) suspects(e *edition) (suspects []*edition) {
	after, _ := split(s.lines[e.name], e)
	few := e.name != "" && 0 < len(after) && len(after) <= 4*tries
	if e.name == "" {
		after, _ = split(s.newest, e)
	} else if len(after) == 0 {
		if suspects = s.renamings(e); len(suspects) == 0 {
			after, _ = split(s.lines[""], e)
		}
	}
	likely := func(n *edition) bool { return s.follows(n, e) && (few || s.glance(e, n)) }
	for len(after) > 0 && len(suspects) < tries-1 {
		if likely(after[0]) {
			suspects = append(suspects, after[0])
		}
		after = after[1:]
	}
	for _, n := range slices.Backward(after) {
		if likely(n) {
			return append(suspects, n)
		}
	}
	return suspects
}

// glance reports whether two documents are alike where they match the query, or where they begin.
func (s *shelf) glance(e, n *edition) bool {
	return s.likeness(e.Cosine(n.Chunk)) >= akin || s.likeness(e.sample()[0].Cosine(n.sample()[0])) >= akin
}

// renamings returns the documents that may carry e on under another name.
//
// Two names are two documents, unless their history says otherwise: one ends
// before a like one begins, and one of them has had editions; or one fills a gap
// in the other, and its text leads up to what follows the gap.
func (s *shelf) renamings(e *edition) (suspects []*edition) {
	ours := s.lines[e.name]
	for _, theirs := range s.named {
		if len(ours)+len(theirs) < 3 || theirs[0].Revision.From <= e.Revision.From || len(suspects) == tries {
			continue
		}
		after, before := split(theirs, e)
		n := after[len(after)-1]
		if !s.follows(n, e) || !s.glance(e, n) {
			continue
		}
		if len(before) == 0 && freshness.Resembles(e.text, n.text) ||
			len(before) > 0 && before[0].Revision.From < ours[len(ours)-1].Revision.From && s.verdict(e, n).likeness > s.verdict(before[0], n).likeness {
			suspects = append(suspects, n)
		}
	}
	return suspects
}

// coexisted reports whether newer already had an edition that was not e's when
// e was written. They are then two documents that share a name.
func (s *shelf) coexisted(e, newer *edition) bool {
	_, rest := split(s.lines[newer.name], e)
	return slices.ContainsFunc(rest[:min(len(rest), tries)], func(o *edition) bool {
		return o != e && s.verdict(o, newer).kinship == surely && s.verdict(o, e).kinship < probably
	})
}

// relate returns the kinship of e and newer, to this query.
func (s *shelf) relate(e, newer *edition) kinship {
	v := s.verdict(e, newer)
	asked := func(name string) bool { return freshness.Mentions(strings.ToLower(s.plan.Request.Query), name) }
	switch {
	case slices.ContainsFunc(v.swapped, asked), v.kinship == partly && e.name != "" && s.coexisted(e, newer):
		return unrelated
	case v.kinship == surely && !sameKeeper(e, newer):
		return probably
	}
	return v.kinship
}

// sameKeeper reports whether two documents come from one place and writer, and
// are filed alike. Otherwise one must not be able to hide the other.
func sameKeeper(a, b *edition) bool {
	return a.Revision.Source == b.Revision.Source && a.History.Owner == b.History.Owner && !freshness.FiledApart(a.History.ID, b.History.ID) &&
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
