package index

import (
	"cmp"
	"math"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/analyze"
)

// gather returns the postings inside s, by part and then term, and the
// statistics that they give.
func (s *Scope) gather(terms []analyze.Term, w *workspace) ([][][]posting, corpus.Statistics, error) {
	stats := corpus.Statistics{Chunks: s.count, Length: s.length, Frequencies: make([]int, len(terms))}
	lists := make([][][]posting, len(s.parts))
	w.postings = w.postings[:0]
	for i, p := range s.parts {
		lists[i] = make([][]posting, len(terms))
		for t, term := range terms {
			list, err := s.x.postingsOf(p.segment, term.Text)
			if err != nil {
				return nil, stats, err
			}
			if p.mask.count < p.rows() {
				list = w.keep(list, p.mask.bitmap)
			}
			lists[i][t] = list
			stats.Frequencies[t] += len(list)
		}
	}
	return lists, stats, nil
}

// keep returns the postings whose rows are in b. It has no branch to mispredict.
func (w *workspace) keep(list []posting, b bitmap) []posting {
	start := len(w.postings)
	w.postings = slices.Grow(w.postings, len(list))
	kept, n := w.postings[start:start+len(list)], 0
	for _, p := range list {
		kept[n] = p
		n += int(b[p.row/64] >> (p.row % 64) & 1)
	}
	w.postings = w.postings[:start+n]
	return kept[:n]
}

// weigh returns each term's weight times its inverse document frequency.
func weigh(terms []analyze.Term, stats corpus.Statistics) []float32 {
	weights := make([]float32, len(terms))
	for t, term := range terms {
		frequency := float64(stats.Frequencies[t])
		weights[t] = term.Weight * float32(math.Log(1+(float64(stats.Chunks)-frequency+0.5)/(frequency+0.5)))
	}
	return weights
}

// scoreBM25 sets w.scores for every row of s that has a term, and lists those rows
// in w.matched. A row's score is
//
//	the sum over terms of weight · count · (k1+1) / (count + k1 · (1 - b + b · length/average))
//
// Each row's sum is taken in the order of the terms, and the conversions keep
// multiplications from being fused, so a score is the same bits everywhere.
func (s *Scope) scoreBM25(lists [][][]posting, weights []float32, stats corpus.Statistics, q Query, w *workspace) {
	last := s.parts[len(s.parts)-1]
	if size := int(last.base) + last.rows(); len(w.scores) < size {
		w.scores = make([]float32, size+size/8)
	}
	fixed := float32(q.K1 * (1 - q.B))
	perTerm := q.K1 * q.B * float32(float64(stats.Chunks)/float64(max(stats.Length, 1)))
	for i, p := range s.parts {
		scores, lengths := w.scores[p.base:], p.lengths
		for t, list := range lists[i] {
			weight, n := weights[t]*(q.K1+1), len(w.matched)
			matched := slices.Grow(w.matched, len(list))[:n+len(list)]
			for _, at := range list {
				count, sum := float32(at.count), scores[at.row]
				scores[at.row] = sum + weight*count/(count+fixed+float32(perTerm*float32(lengths[at.row])))
				matched[n] = p.base + at.row
				n += int((uint64(math.Float32bits(sum)) - 1) >> 63) // 1 if the sum was 0, with no branch
			}
			w.matched = matched[:n]
		}
	}
}

// exact returns the weight of the exact terms that row has.
func (s *Scope) exact(row Row, terms []analyze.Term, lists [][][]posting, weights []float32) (sum float32) {
	for t, term := range terms {
		if !term.Exact {
			continue
		}
		i := s.partOf(row)
		_, has := slices.BinarySearchFunc(lists[i][t], uint32(row)-s.parts[i].base, func(p posting, row uint32) int { return cmp.Compare(p.row, row) })
		if has {
			sum += weights[t]
		}
	}
	return sum
}
