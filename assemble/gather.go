package assemble

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/dossier/dossier/corpus"
)

// widened is the number of passages that may gain a neighbour on each side.
const widened = 3

// A pick is a chunk that may be shown.
type pick struct {
	*Piece
	rank   int // its place among the candidates; neighbours come after them all
	group  *group
	own    counted // its text
	tokens int     // that it takes whole, with its lead
	quotes []quote // what it shows, in any order
}

// A group is a run of picks that touch, and so share a frame.
type group struct {
	best    *Candidate
	picks   []*pick // in the order of the text
	first   int     // the chunk number of picks[0]
	detail  detail
	frame   int  // tokens, without FlagExcerpt
	paid    bool // whether room has been spent on the frame
	excerpt bool // and on FlagExcerpt
}

// A Wording is equal in exact duplicates. The same words under other headings
// or another table header may state another fact.
type Wording struct{ heading, lead, text string }

// gather picks candidates in order until the cap is reached, or even glimpses
// of them would overflow. It returns the least room that each pick needs.
func (p *plan) gather() (needs []int) {
	p.fates = make([]corpus.Fate, len(p.Candidates))
	p.seen = make(map[Wording]bool, min(len(p.Candidates), p.MaxPassages+2*widened))
	groups, needed := 0, 0
	for i := range p.Candidates {
		if p.fates[i] = p.beyond; p.beyond != "" {
			continue
		}
		c := &p.Candidates[i]
		if p.Read != nil {
			c.Piece = p.Read(i)
		}
		if p.fates[i] = p.redundant(c, &c.Piece); p.fates[i] != "" {
			continue
		}
		before, after := p.adjoining(c, c.N, &c.Piece)
		if before == nil && after == nil && groups == p.MaxPassages {
			p.beyond, p.fates[i] = corpus.OverCap, corpus.OverCap
			continue
		}

		p.fates[i] = corpus.OverBudget // until it is written
		k := p.newPick(&c.Piece, i)
		need := min(k.tokens, glimpse)
		if before == nil && after == nil {
			groups++
			k.group = &group{best: c, first: c.N, picks: []*pick{k}}
			k.group.detail, k.group.frame = p.chooseFrame(c)
			need += k.group.frame
		} else if join(before, k, after) {
			groups--
		}
		p.add(k)
		needs = append(needs, need)
		if needed += need; needed > p.room {
			p.beyond = corpus.OverBudget
		}
	}
	return needs
}

// redundant returns why piece, of c's revision, would tell the agent nothing new, or "".
func (p *plan) redundant(c *Candidate, piece *Piece) corpus.Fate {
	switch {
	case p.holds(c.Entry, quote{Span: piece.Span, text: piece.Text}):
		return corpus.AlreadyHeld
	case p.seen[WordingOf(c.Passage.Title, piece)]:
		return corpus.Duplicate
	}
	return ""
}

func (p *plan) holds(entry corpus.Seq, q quote) bool {
	if p.Held == nil {
		return false
	}
	text := strings.TrimSpace(q.text)
	start := q.Start + strings.Index(q.text, text)
	return p.Held(entry, corpus.Span{Start: start, End: start + len(text)}, text)
}

// WordingOf returns the wording of a piece of the document with this title.
func WordingOf(title string, piece *Piece) Wording {
	w := Wording{heading: headingOf(title, piece), lead: piece.LeadText, text: strings.TrimSpace(piece.Text)}
	if w.text == "" {
		w.heading = title // which is all that the document says
	}
	return w
}

// Digest is equal in equal wordings, and seldom in others. An index stores it.
func (w Wording) Digest() uint32 {
	return uint32(xxhash.Sum64String(w.heading) + 3*xxhash.Sum64String(w.lead) + 5*xxhash.Sum64String(w.text))
}

func (p *plan) newPick(piece *Piece, rank int) *pick {
	own := counted{shown(piece.Text), piece.Tokens}
	if own.tokens == 0 || p.Counter.Name() != DefaultTokenizer {
		own = p.measure(piece.Text)
	}
	return &pick{Piece: piece, rank: rank, own: own, tokens: p.measure(piece.LeadText).cost() + own.cost()}
}

func (p *plan) add(k *pick) {
	p.picks = append(p.picks, k)
	p.seen[WordingOf(k.group.best.Passage.Title, k.Piece)] = true
}

// adjoining returns the groups that end just before and start just after piece,
// which is chunk n of c's revision. A frame must be true of all its text, so
// text with other flags, headings or page does not adjoin.
func (p *plan) adjoining(c *Candidate, n int, piece *Piece) (before, after *group) {
	for _, k := range p.picks {
		g := k.group
		if g.best.Entry != c.Entry || k.Page != piece.Page || !slices.Equal(k.Headings, piece.Headings) ||
			!slices.Equal(g.best.Passage.Flags, c.Passage.Flags) {
			continue
		}
		if g.first+len(g.picks) == n && g.picks[len(g.picks)-1].End == piece.Start {
			before = g
		}
		if g.first == n+1 && g.picks[0].Start == piece.End {
			after = g
		}
	}
	return before, after
}

// join adds k to the groups beside it, one of which may be nil, and reports
// whether two became one.
func join(before *group, k *pick, after *group) (merged bool) {
	switch {
	case after == nil:
		k.group, before.picks = before, append(before.picks, k)
	case before == nil:
		k.group, after.picks = after, slices.Insert(after.picks, 0, k)
		after.first--
	default:
		before.picks = slices.Concat(before.picks, []*pick{k}, after.picks)
		for _, k := range before.picks {
			k.group = before
		}
	}
	return before != nil && after != nil
}

// widen spends spare room on the chunks that continue the best passages.
// It goes no further, however large the budget: the rest would be filler.
func (p *plan) widen() {
	leaders := p.leaders()
	for _, leader := range leaders[:min(widened, len(leaders))] {
		if g := leader.group; !slices.Contains(g.best.Passage.Flags, corpus.FlagOlderVersion) {
			previous, next := g.first-1, g.first+len(g.picks)
			p.extend(g.best, next)
			p.extend(g.best, previous)
		}
	}
}

// extend adds chunk n of c's revision, if it continues a passage and fits.
func (p *plan) extend(c *Candidate, n int) {
	if n < 0 || p.room < glimpse {
		return
	}
	piece, ok := p.Neighbour(c.Entry, n)
	if !ok || p.redundant(c, &piece) != "" {
		return
	}
	before, after := p.adjoining(c, n, &piece)
	if before == nil && after == nil {
		return
	}
	rank := len(p.Candidates) // unless it is a candidate that gather did not reach
	for i := range p.Candidates {
		if other := &p.Candidates[i]; other.Entry == c.Entry && other.N == n {
			if rank = i; !slices.Equal(other.Passage.Flags, c.Passage.Flags) {
				return
			}
			break
		}
	}
	if k := p.newPick(&piece, rank); k.tokens <= p.room {
		join(before, k, after)
		p.add(k)
		p.takeWhole(k)
	}
}
