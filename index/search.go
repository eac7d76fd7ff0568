package index

import (
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/analyze"
	"github.com/dossier/dossier/index/vec"
)

// A Query asks both legs for candidates. A leg without its input does not run.
type Query struct {
	Terms  []analyze.Term
	Vector vec.Query
	Among  Shortlist // if not empty, the only chunks for the vector leg
	Depth  int       // candidates from each leg
	Recent int       // further ones: the newest of those that score nearly the best
	K1, B  float32   // BM25's parameters

	// Stats, if set, are used instead of the scope's own. A rerun needs that
	// once some unrelated chunk has been erased.
	Stats *corpus.Statistics
}

// A Hit is a candidate of either leg, with its score in both.
type Hit struct {
	Row    Row
	BM25   float32
	Cosine float32
	Exact  float32 // the sum of the Weights of the exact terms that the chunk has
	Recent bool    // it is among the newest near the top of a leg
}

// A Result holds the candidates of a search, in no order.
type Result struct {
	Hits    []Hit
	Stats   corpus.Statistics
	Weights []float32 // for each term, its weight times its inverse document frequency
}

// nearly is the share of a leg's best score that makes a chunk nearly as good.
const nearly = 0.8

// Search runs q inside s.
func (s *Scope) Search(q Query) (Result, error) {
	search, err := s.Begin(q)
	if err != nil {
		return Result{}, err
	}
	return search.Finish(q.Vector, q.Among), nil
}

// A Search is one whose lexical leg has run. That needs no vector, so it can run
// while the query is being embedded.
type Search struct {
	scope        *Scope
	query        Query
	work         *workspace
	result       Result
	lists        [][][]posting
	rows, recent []uint32 // the lexical leg's candidates
}

// Begin runs the lexical leg of q.
func (s *Scope) Begin(q Query) (*Search, error) {
	defer runtime.KeepAlive(s)
	w := workspaces.Get().(*workspace)
	lists, stats, err := s.gather(q.Terms, w)
	if err != nil {
		return nil, err
	}
	if q.Stats != nil {
		stats = *q.Stats
	}
	b := &Search{scope: s, query: q, work: w, lists: lists, result: Result{Stats: stats, Weights: weigh(q.Terms, stats)}}
	if s.count > 0 && len(q.Terms) > 0 {
		s.scoreBM25(lists, b.result.Weights, stats, q, w)
		w.leg = w.leg[:0]
		for _, row := range w.matched {
			w.leg = append(w.leg, w.scores[row])
		}
		b.rows, b.recent = s.choose(q, w.matched, w.leg)
	}
	return b, nil
}

// Finish runs the vector leg, with these in place of the query's Vector and
// Among. It may be called once.
func (b *Search) Finish(vector vec.Query, among Shortlist) Result {
	s, q, w, result, rows, recent := b.scope, b.query, b.work, b.result, b.rows, b.recent
	defer runtime.KeepAlive(s)
	defer w.release()
	if vector != nil {
		near := s.listed(among)
		if len(among) == 0 {
			near = s.scan(vector, q.Depth, w)
		}
		w.leg = s.cosines(vector, near, w.leg)
		nearest, newest := s.choose(q, near, w.leg)
		rows, recent = append(rows, nearest...), append(recent, newest...)
	}
	rows = append(rows, recent...)
	slices.Sort(rows)
	slices.Sort(recent)
	rows = slices.Compact(rows)

	if vector != nil {
		w.leg = s.cosines(vector, rows, w.leg)
	}
	result.Hits = make([]Hit, len(rows))
	for i, row := range rows {
		hit := &result.Hits[i]
		hit.Row = Row(row)
		_, hit.Recent = slices.BinarySearch(recent, row)
		if len(w.matched) > 0 {
			hit.BM25 = w.scores[row]
			hit.Exact = s.exact(hit.Row, q.Terms, b.lists, result.Weights)
		}
		if vector != nil {
			hit.Cosine = w.leg[i]
		}
	}
	return result
}

// choose returns one leg's candidates: the rows with the best scores, and
// the newest of those that come near the very best.
func (s *Scope) choose(q Query, rows []uint32, scores []float32) (top, recent []uint32) {
	leaders := newBest[float32](q.Depth, -math.MaxFloat32)
	for i, score := range scores {
		if score >= leaders.least {
			leaders.offer(score, Row(rows[i]))
		}
	}
	var highest float32
	for _, f := range leaders.prune() {
		top, highest = append(top, uint32(f.row)), max(highest, f.key)
	}
	if q.Recent == 0 || highest == 0 {
		return top, nil
	}

	newest := newBest[uint64](q.Recent, 1<<32) // dated rows only
	consider := func(score float32, row Row) {
		p, local := s.locate(row)
		if key := uint64(p.dates[local])<<32 | uint64(math.Float32bits(score)); key >= newest.least {
			newest.offer(key, row)
		}
	}
	if near := nearly * highest; near >= leaders.least { // as is usual, the leaders have them all
		for _, f := range leaders.found {
			if f.key >= near {
				consider(f.key, f.row)
			}
		}
	} else {
		for i, score := range scores {
			if score >= near {
				consider(score, Row(rows[i]))
			}
		}
	}
	for _, f := range newest.prune() {
		recent = append(recent, uint32(f.row))
	}
	return top, recent
}

// A workspace is the memory of one search, kept for the next.
type workspace struct {
	postings []posting
	scores   []float32 // BM25 by row: 0 but for those in matched, so a search never visits them all
	matched  []uint32
	rows     []uint32
	leg      []float32 // the scores of some list of rows
}

func (w *workspace) release() {
	for _, row := range w.matched {
		w.scores[row] = 0
	}
	w.matched = w.matched[:0]
	workspaces.Put(w)
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}
