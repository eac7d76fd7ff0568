package retrieve

import (
	"math"
	"slices"

	"github.com/dossier/dossier/assemble"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/analyze"
	"github.com/dossier/dossier/ledger"
)

// pack spends the budget on the candidates that have no fate yet, and gives each one.
func (r *Retriever) pack(p *Plan, scope *index.Scope, candidates []*candidate, match func(string) []float64) (assemble.Result, []corpus.Shown, error) {
	counter, err := assemble.Tokenizer(p.Request.Tokenizer)
	if err != nil {
		return assemble.Result{}, nil, err
	}
	held, err := r.held(p)
	if err != nil {
		return assemble.Result{}, nil, err
	}
	req := assemble.Request{Budget: p.Request.Budget, MaxPassages: p.Request.MaxPassages, Counter: counter, Match: match, Held: held}
	read := map[corpus.Seq][]corpus.Chunk{} // every chunk that packing has seen
	req.Neighbour = func(entry corpus.Seq, n int) (assemble.Piece, bool) {
		row, ok := scope.Find(entry, n)
		stale := func(c *candidate) bool { return c.Entry == entry && c.Chunk == n && c.Fate == corpus.OlderVersion }
		if !ok || slices.ContainsFunc(candidates, stale) {
			return assemble.Piece{}, false
		}
		chunk, ok := scope.Chunk(row)
		if !ok {
			return assemble.Piece{}, false
		}
		piece := chunk.Piece()
		read[entry] = append(read[entry], piece.Chunk)
		return assemble.Piece(piece), true
	}
	var offered []int
	for i, c := range candidates {
		if c.Fate != "" {
			continue
		}
		piece, revision := c.chunk.Piece(), c.chunk.Revision
		read[c.Entry], offered = append(read[c.Entry], piece.Chunk), append(offered, i)
		req.Candidates = append(req.Candidates, assemble.Candidate{Piece: assemble.Piece(piece), Entry: c.Entry, N: c.Chunk, Passage: corpus.Passage{
			Document: c.chunk.History.ID, Revision: revision.Number, Title: revision.Title, Source: revision.Source, URI: revision.URI,
			ValidFrom: revision.ValidFrom(), Score: math.Round(float64(c.Score)*1e4) / 1e4, Flags: c.flags,
		}})
	}

	packed, err := assemble.Pack(req)
	if err != nil {
		return packed, nil, err
	}
	for i, fate := range packed.Fates {
		candidates[offered[i]].Fate = fate
	}
	shown := make([]corpus.Shown, len(packed.Passages))
	for i, passage := range packed.Passages {
		from := offered[packed.From[i]]
		c := candidates[from]
		shown[i] = corpus.Shown{
			Document: passage.Document, Revision: passage.Revision, Entry: c.Entry, Spans: packed.Shown[i], Flags: passage.Flags,
			Level: levelOver(c.chunk, read[c.Entry], packed.Shown[i]), Candidate: from,
		}
	}
	return packed, shown, nil
}

// levelOver returns the highest classification over the chunks that spans show.
func levelOver(best index.Chunk, chunks []corpus.Chunk, spans []corpus.Span) corpus.Level {
	guard := best.Guard()
	rank := guard.Level(nil).Rank()
	for _, c := range chunks {
		if !guard.Uniform() && slices.ContainsFunc(spans, c.Overlaps) {
			rank = max(rank, guard.Level(&c).Rank())
		}
	}
	return corpus.Levels[rank]
}

// matcher returns the weight of each of the query's terms that a text has.
// Without BM25's weights, as in vector mode, it uses the terms' own.
func matcher(a *analyze.Analyzer, terms []analyze.Term, weights []float32) func(string) []float64 {
	places, matched := make(map[string]int, len(terms)), make([]float64, len(terms))
	for i, term := range terms {
		places[term.Text] = i
		if len(weights) == i {
			weights = append(weights, term.Weight)
		}
	}
	return func(text string) []float64 {
		clear(matched)
		a.Text(text, func(term []byte) {
			if i, ok := places[string(term)]; ok {
				matched[i] = float64(weights[i])
			}
		})
		return matched
	}
}

// held returns a test for text that the request's excluded manifests showed.
func (r *Retriever) held(p *Plan) (func(corpus.Seq, corpus.Span, string) bool, error) {
	if len(p.Request.ExcludeManifests) == 0 {
		return nil, nil
	}
	shown := map[corpus.Seq][]corpus.Span{}
	for _, id := range p.Request.ExcludeManifests {
		m, err := r.Own(p.Caller, id)
		if err != nil {
			return nil, err
		}
		for _, passage := range m.Shown {
			shown[passage.Entry] = append(shown[passage.Entry], passage.Spans...)
		}
	}
	return func(entry corpus.Seq, span corpus.Span, _ string) bool {
		return slices.ContainsFunc(shown[entry], func(s corpus.Span) bool { return s.Start <= span.Start && span.End <= s.End })
	}, nil
}

// Own returns the manifest of an answer that was given to c, or through c to a user.
func (r *Retriever) Own(c corpus.Caller, id string) (*corpus.Manifest, error) {
	record, err := r.Ledger.Record(c.Tenant, ledger.KindManifest, id)
	if err != nil {
		return nil, err
	}
	m, err := record.Manifest()
	if err == nil && m.Caller.Principal != c.Principal && m.Caller.Agent != c.Principal {
		return nil, ledger.NoRecord(ledger.KindManifest, id)
	}
	return m, err
}
