package index

import (
	"slices"

	"github.com/dossier/dossier/index/vec"
)

// scan returns, in order, the rows whose cosine with q is worth taking: all of a
// small scope, and of a large one those that the sieve keeps.
func (s *Scope) scan(q vec.Query, depth int, w *workspace) []uint32 {
	keep := max(survivors(s.count), 4*depth)
	if s.x.bundle.Sieve && s.count > 8*keep {
		sieve := vec.NewSieve(q, keep)
		for _, p := range s.parts {
			sieve.Scan(p.sketches, p.mask.bitmap, p.base)
		}
		return sieve.Rows()
	}
	w.rows = w.rows[:0]
	for _, p := range s.parts {
		for row := range p.mask.all() {
			w.rows = append(w.rows, p.base+row)
		}
	}
	return w.rows
}

// survivors returns how many of n rows the sieve keeps. Of 100,000, 500 already
// hold as many of the ten nearest as the codes can tell apart.
func survivors(n int) int { return 600 + n/700 }

// cosines returns the cosine of q with each of rows, which are in order.
func (s *Scope) cosines(q vec.Query, rows []uint32, buffer []float32) []float32 {
	out := slices.Grow(buffer[:0], len(rows))[:len(rows)]
	var local [256]uint32
	for done := 0; done < len(rows); {
		p, _ := s.locate(Row(rows[done]))
		n := 0
		for _, row := range rows[done:min(done+len(local), len(rows))] {
			if int(row-p.base) >= p.rows() {
				break
			}
			local[n] = row - p.base
			n++
		}
		q.Cosines(out[done:done+n], p.codes, p.scales, local[:n])
		done += n
	}
	return out
}
