package vec

import (
	"math"
	"slices"
	"testing"
)

// slowScore is the one-bit estimate from its definition: for each four
// dimensions, the weight of those that agree in sign, in 63rds of the heaviest four.
func slowScore(q Query, v []float32) (score int) {
	agreed, heaviest := make([]float64, (len(q)+3)/4), 1.0
	for g := range agreed {
		all := 0.0
		for i := 4 * g; i < min(4*g+4, len(q)); i++ {
			all += math.Abs(float64(q[i]))
			if q[i] > 0 == (v[i] > 0) {
				agreed[g] += math.Abs(float64(q[i]))
			}
		}
		heaviest = max(heaviest, all)
	}
	for _, weight := range agreed {
		score += int(math.Round(weight * 63 / heaviest))
	}
	return score
}

// However rows are split into segments, and in whatever order those are
// scanned, the sieve returns what sorting the rows of the mask would.
func TestSieveMatchesSorting(t *testing.T) {
	for seed := range 12 * len(allDims) {
		r, dims := seeded(seed), allDims[seed/12]
		vectors := randomVectors(r, 1+r.IntN(min(5000, 300_000/dims)), dims)
		q := Quantize(vectors[0])
		if seed%11 == 0 {
			clear(q) // everything ties
		}
		keep, share := 1+r.IntN(1<<r.IntN(10)), []float64{1, 0.2, 0.01}[seed%3]

		sieve, scores := NewSieve(q, keep), map[uint32]int{}
		var want []uint32
		var ranked []int
		parts := slices.Collect(slices.Chunk(vectors, 1+r.IntN(len(vectors))))
		for _, i := range r.Perm(len(parts)) {
			base := uint32(i * len(parts[0]))
			mask, rows := randomMask(r, len(parts[i]), share)
			sieve.Scan(segmentOf(dims, parts[i]).sketches, mask, base)
			for _, row := range rows {
				scores[base+row] = slowScore(q, parts[i][row])
				want, ranked = append(want, base+row), append(ranked, scores[base+row])
			}
		}
		slices.Sort(want)
		slices.Sort(ranked)
		want = slices.DeleteFunc(want, func(row uint32) bool { return scores[row] < ranked[max(len(ranked)-keep, 0)] })
		if got := sieve.Rows(); !slices.Equal(got, want) {
			t.Fatalf("seed %d, %d dims, keep %d: rows = %v, want %v", seed, dims, keep, got, want)
		}
	}
}
