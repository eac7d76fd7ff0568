package retrieve

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/analyze"
)

const (
	crowd   = 16 // hits like one candidate, from which the search may have missed the newest of them
	ample   = 64 // documents among the hits, above which those unlike every candidate are passed over
	rescued = 16 // chunks that are then fetched by date
)

// A yielding says that one candidate gives way to another: an older edition to
// the newest, or an untrusted imitation to its original.
type yielding struct {
	from, to *candidate // to is nil if the newest edition has dropped the passage
	asked    bool       // the query asks for from, which so goes first after all
	imitates bool
}

// compare puts newer editions before older, and imitations after them all: an
// original may itself be an older edition, and must have its place by then.
func (y yielding) compare(z yielding) int {
	key := func(y yielding) corpus.Time {
		if y.imitates {
			return corpus.Forever
		}
		return -y.from.chunk.Revision.From
	}
	return cmp.Compare(key(y), key(z))
}

// A familySearch finds the candidates that should give way, and adds what they give way to.
type familySearch struct {
	shelf
	scope      *index.Scope
	found      index.Result
	terms      []analyze.Term
	match      func(...index.Chunk) index.TermSet
	chunks     []index.Chunk // of found.Hits; with no Revision for one that was erased
	candidates []*candidate
	yieldings  []yielding
	retired    int // candidates that are of older editions
}

// families looks for undeclared editions and for imitations among candidates.
// It returns more candidates, some with a fate or a flag, and how to order them.
func (r *Retriever) families(p *Plan, scope *index.Scope, found index.Result, terms []analyze.Term, candidates []*candidate) ([]*candidate, []yielding, error) {
	if !p.Ranking.Families {
		return candidates, nil, nil
	}
	source := r.sources(p.Caller.Tenant, p.Moment.Seq)
	untrusted := func(revision *corpus.Revision) bool { return source(revision).Untrusted }
	dated, suspect := 0, false
	for _, c := range candidates {
		if suspect = suspect || untrusted(c.chunk.Revision); c.chunk.Revision.Dated {
			dated++
		}
	}
	if dated < 2 && !suspect {
		return candidates, nil, nil
	}

	f := &familySearch{shelf: shelf{plan: p, memory: r.memory(), untrusted: untrusted}, scope: scope, found: found, terms: terms, candidates: candidates}
	f.chunks = make([]index.Chunk, len(found.Hits))
	scope.Chunks(f.chunks, found.Hits)
	if suspect {
		f.unmask()
	}
	if dated >= 2 {
		f.stock(f.pool())
		if err := f.retire(f.candidates); err != nil {
			return nil, nil, err
		}
		if err := f.retire(f.refill()); err != nil {
			return nil, nil, err
		}
	}
	return f.candidates, f.yieldings, nil
}

// unmask makes each untrusted candidate give way to a trusted hit that it imitates.
func (f *familySearch) unmask() {
	for _, c := range f.candidates {
		if !f.untrusted(c.chunk.Revision) {
			continue
		}
		var original index.Chunk
		highest := float32(akin)
		for _, hit := range f.chunks {
			if hit.Revision == nil || f.untrusted(hit.Revision) {
				continue
			}
			likeness := f.likeness(c.chunk.Cosine(hit))
			if likeness > highest || likeness == highest && original.Revision != nil && byPlace(hit, original) < 0 {
				original, highest = hit, likeness
			}
		}
		if original.Revision != nil && rewords(original, c.chunk) {
			to := f.include(original, c)
			to.inherit(c) // now, so that it passes to the original's heir
			f.yieldings = append(f.yieldings, yielding{from: c, to: to, imitates: true})
		}
	}
}

func byPlace(a, b index.Chunk) int {
	return cmp.Or(cmp.Compare(a.History.ID, b.History.ID), cmp.Compare(a.N, b.N))
}

// pool returns the chunks among whose documents heirs are sought: the candidates,
// the best hit of other documents, and any that a crowd of editions has hidden.
func (f *familySearch) pool() []index.Chunk {
	pool := make([]index.Chunk, 0, len(f.chunks))
	for _, c := range f.candidates {
		pool = append(pool, c.chunk)
	}
	best := make(map[corpus.Seq]int, len(f.chunks))
	for i, c := range f.chunks {
		if c.Revision == nil || !c.Revision.Dated {
			continue
		}
		j, seen := best[c.Revision.Entry]
		a, b := f.found.Hits[i], f.found.Hits[j]
		if !seen || cmp.Or(cmp.Compare(a.Cosine, b.Cosine), cmp.Compare(a.BM25, b.BM25), f.chunks[j].N-c.N) > 0 {
			best[c.Revision.Entry] = i
		}
	}
	typical, twins, alike := pool[len(pool)/2], 0, f.scope.Alike(pool, f.cosine(akin))
	for _, i := range best { // in any order, as each is of another document
		if c := f.chunks[i]; len(best) <= ample || alike(c) {
			if pool = append(pool, c); f.likeness(typical.Cosine(c)) >= near {
				twins++
			}
		}
	}
	if twins < crowd || !typical.Revision.Dated {
		return pool
	}
	known := len(pool)
	for _, row := range typical.Newest(rescued, f.cosine(akin)) {
		if c, ok := f.scope.Chunk(row); ok {
			pool = append(pool, c)
		}
	}
	slices.SortFunc(pool[known:], byPlace)
	return pool
}

// retire flags those of candidates that are of older editions, or leaves them
// out, and adds the same passages of the newest.
func (f *familySearch) retire(candidates []*candidate) (err error) {
	for _, c := range candidates {
		e := f.editions[c.Entry]
		if e == nil {
			continue
		}
		if f.judge(e); e.heir == nil {
			continue
		}
		if f.match == nil {
			if f.match, err = f.scope.Matcher(f.terms); err != nil {
				return err
			}
		}
		successor, cosine := e.heir.Nearest(c.chunk)
		likeness := f.likeness(cosine)
		if e.kinship == partly && likeness < near && (likeness < akin || !rewords(c.chunk, successor)) {
			continue
		}
		kept := f.match(successor.Around()...)
		lost := f.match(c.chunk).Without(kept)
		y := yielding{from: c, asked: f.asked(e, lost, kept)}
		if likeness >= akin {
			y.to = f.include(successor, c)
		}
		if f.retired++; e.kinship == surely && y.to != nil && !y.asked && lost.Len() == 0 {
			c.Fate = corpus.OlderVersion
			y.to.inherit(c)
		} else {
			c.flags, f.yieldings = append(c.flags, corpus.FlagOlderVersion), append(f.yieldings, y)
		}
	}
	return nil
}

// asked reports whether the query asks for e rather than its heir: by a year in
// which e applied, by an identifier that the passage has lost, or by words that
// say what e is about and that its heir lacks. kept are the terms of the heir's passage.
func (f *familySearch) asked(e *edition, lost, kept index.TermSet) bool {
	for i, term := range f.terms {
		if term.Exact && lost.Has(i) {
			return true
		}
		if len(term.Text) != len("2026") || kept.Has(i) {
			continue
		}
		if year, err := strconv.Atoi(term.Text); err == nil && f.applied(e, year) {
			return true
		}
	}
	ours := f.subject(e).Without(kept)
	if ours.Len() == 0 {
		return false
	}
	against := f.subject(e.heir).Without(f.subject(e)).Len()
	return ours.Without(f.match(e.heir.Spread(math.MaxInt)...)).Len() > against
}

// subject returns the query's terms that are in e's opening and, unless e is
// short, further on as well. A title's are, since every chunk is indexed with it.
func (f *familySearch) subject(e *edition) index.TermSet {
	terms := f.match(e.sample()[0])
	if len(e.sample()) < samples {
		return terms
	}
	return terms.Without(terms.Without(f.match(e.sample()[1:]...)))
}

// applied reports whether e was the last of its name at the end of a year, and its heir came later.
func (f *familySearch) applied(e *edition, year int) bool {
	by := func(n *edition) bool { return n.Revision.From.UTC().Year() <= year }
	if !by(e) || by(e.heir) {
		return false
	}
	return !slices.ContainsFunc(f.lines[e.name], func(n *edition) bool {
		if n.Revision.From <= e.Revision.From || !by(n) {
			return false
		}
		f.judge(n)
		return n.heir == e.heir
	})
}

// include returns the candidate for a chunk, adding it on the strength of another if need be.
func (f *familySearch) include(chunk index.Chunk, by *candidate) *candidate {
	at := placeOf(chunk)
	if i := slices.IndexFunc(f.candidates, func(c *candidate) bool { return placeOf(c.chunk) == at }); i >= 0 {
		return f.candidates[i]
	}
	c := &candidate{chunk: chunk, Candidate: corpus.Candidate{Entry: at.Entry, Chunk: at.N, Score: by.Score}}
	if i := slices.IndexFunc(f.chunks, func(hit index.Chunk) bool { return hit.Revision != nil && placeOf(hit) == at }); i >= 0 {
		c.BM25, c.Cosine = f.found.Hits[i].BM25, f.found.Hits[i].Cosine
	}
	f.candidates = append(f.candidates, c)
	return c
}

// refill gives the places that older editions took to the next best hits, and
// returns the new candidates.
func (f *familySearch) refill() []*candidate {
	known := len(f.candidates)
	room := 2*f.plan.Request.MaxPassages - (known - f.retired)
	if f.retired == 0 || room <= 0 {
		return nil
	}
	crowded := map[string]bool{}
	for _, e := range f.newest {
		if e.heir != nil && e.name != "" {
			crowded[e.name] = true
		}
	}
	taken := make(map[index.Place]bool, len(f.candidates))
	for _, c := range f.candidates {
		taken[placeOf(c.chunk)] = true
	}
	rest := f.found
	rest.Hits = make([]index.Hit, 0, len(f.chunks))
	for i, c := range f.chunks {
		if c.Revision == nil {
			continue
		}
		if e := f.editions[c.Revision.Entry]; e == nil || e.heir == nil && (!crowded[e.name] || e.judged || e == f.lines[e.name][0]) {
			rest.Hits = append(rest.Hits, f.found.Hits[i])
		}
	}
	for _, c := range fuse(f.plan, f.scope, rest) {
		if !taken[placeOf(c.chunk)] && len(f.candidates) < known+room {
			f.candidates = append(f.candidates, c)
		}
	}
	return f.candidates[known:]
}
