package assemble

import (
	"cmp"
	"slices"
)

// Sizes, in tokens.
const (
	leastExcerpt = 8  // below which an excerpt says nothing
	longSentence = 80 // above which a sentence may be divided
	flagTokens   = 5  // of flags="excerpt"
	gapTokens    = 1  // of an ellipsis
)

// What a sentence is worth, where 1 is the best match for the query.
const (
	unmatched   = 0.3 // with no term of the query: the search may have found it by meaning
	termBefore  = 0.4 // the share of a term in the sentence before, to which it may refer
	termFollows = 0.2 // and in the sentence after
)

// excerpt spends the rest of the room on the most telling sentences of picks.
// A sentence is worth its pick's prior times the square of its match.
func (p *plan) excerpt(picks []*pick) {
	spare := p.room - picks[0].group.unpaid() - flagTokens - 2*gapTokens
	if spare < leastExcerpt {
		return
	}
	var all []*sentence
	best := 0.0
	for _, k := range picks {
		own := p.sentences(k, spare)
		p.match(own)
		for _, s := range p.unheld(own) {
			all, best = append(all, s), max(best, s.match)
		}
	}
	for _, s := range all {
		match := unmatched + s.match/cmp.Or(best, 1)
		s.worth = p.prior(s.pick) * match * match
	}
	slices.SortStableFunc(all, func(a, b *sentence) int { return cmp.Compare(b.worth, a.worth) })

	// The best pick has first choice. A pick whose best sentence does not fit
	// is left out, rather than shown by a worse one.
	p.take(all[slices.IndexFunc(all, func(s *sentence) bool { return s.pick == picks[0] })])
	closed := make(map[*pick]bool)
	for _, s := range all {
		if !s.taken && !closed[s.pick] && !p.take(s) {
			closed[s.pick] = len(s.pick.quotes) == 0
		}
	}
}

// prior returns how likely k is to hold the answer, where 1 is the best pick.
func (p *plan) prior(k *pick) float64 {
	ratio := 1.0
	if top := p.Candidates[p.picks[0].rank].Passage.Score; top > 0 {
		ratio = min(max(p.Candidates[k.rank].Passage.Score/top, 0), 1)
	}
	return ratio * ratio / float64(1+slices.Index(p.picks, k))
}

// match says how well each of one pick's sentences matches the query. A term
// counts for less the more of them have it.
func (p *plan) match(own []*sentence) {
	if p.Match == nil {
		return
	}
	var weights []float64 // a row for each sentence, a column for each term
	for _, s := range own {
		weights = append(weights, p.Match(s.text)...)
	}
	terms := len(weights) / len(own)
	for term := range terms {
		weight := func(i int) float64 {
			if i < 0 || i == len(own) {
				return 0
			}
			return weights[i*terms+term]
		}
		spread := 1.0
		for i := range own {
			if weight(i) > 0 {
				spread++
			}
		}
		for i, s := range own {
			s.match += max(weight(i), termBefore*weight(i-1), termFollows*weight(i+1)) / spread
		}
	}
}

// unheld drops the sentences that an earlier excerpt showed, so that asking
// again reads on. It keeps them if that would leave none.
func (p *plan) unheld(own []*sentence) []*sentence {
	fresh := slices.DeleteFunc(slices.Clone(own), func(s *sentence) bool { return p.holds(s.pick.group.best.Entry, s.quote) })
	if len(fresh) == 0 {
		return own
	}
	return fresh
}

// take shows s and what it is under, if there is room.
func (p *plan) take(s *sentence) bool {
	k, g := s.pick, s.pick.group
	cost := s.tokens + s.under.owed() + g.unpaid()
	if !g.excerpt {
		cost += flagTokens
	}
	// Taking s splits a gap in two, shortens it or closes it.
	if len(k.quotes) > 0 {
		cost -= gapTokens
	}
	for _, beside := range [...]*sentence{s.prev, s.next} {
		if beside != nil && !beside.taken {
			cost += gapTokens
		}
	}
	if cost > p.room {
		return false
	}
	p.room -= cost
	g.paid, g.excerpt = true, true
	for ; s != nil && !s.taken; s = s.under {
		s.taken, k.quotes = true, append(k.quotes, s.quote)
	}
	return true
}
