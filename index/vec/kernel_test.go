package vec

import (
	"math"
	"math/rand/v2"
	"testing"
)

// A path is one processor's set of kernels.
type path struct {
	name    string
	cosines func(out []float32, q Query, codes []byte, scales []float32, rows []uint32)
	dot     func(a, b []byte) int32
	sift    func(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16)
}

// paths holds those that this processor can run.
var paths = []path{{"go", cosinesGo, dotGo, siftGo}}

// allDims lie on and beside every boundary of the two layouts.
var allDims = []int{1, 3, 4, 8, 9, 16, 17, 63, 64, 65, 100, 384, 1000, MaxDims - 1, MaxDims}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func fill[T any](n int, next func() T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = next()
	}
	return s
}

func randomBytes(r *rand.Rand, n int) []byte {
	return fill(n, func() byte { return byte(r.Uint32()) })
}

// randomMask admits each of n rows with probability share.
func randomMask(r *rand.Rand, n int, share float64) (mask []uint64, rows []uint32) {
	mask = make([]uint64, (n+63)/64)
	for row := range n {
		if r.Float64() < share {
			mask[row/64] |= 1 << (row % 64)
			rows = append(rows, uint32(row))
		}
	}
	return mask, rows
}

// Any bits at all give the same answer everywhere, even those that overflow.
func TestCodeKernels(t *testing.T) {
	const n = 20
	for _, dims := range allDims {
		r, stride := seeded(dims), Stride(dims)
		q := fill(stride, func() int16 { return int16(r.Uint32()) })
		codes, scales := randomBytes(r, n*stride), fill(n, r.Float32)
		for j, x := range q {
			codes[j] = byte(x>>15) ^ 127 // the greatest product
		}
		rows := append(fill(r.IntN(2*n), func() uint32 { return r.Uint32N(n) }), 0)
		for _, p := range paths {
			out := make([]float32, len(rows))
			p.cosines(out, q, codes, scales, rows)
			for i, row := range rows {
				code := codes[int(row)*stride:][:stride]
				var withQuery, withFirst int64
				for j, c := range code {
					withQuery += int64(int8(c)) * int64(q[j])
					withFirst += int64(int8(c)) * int64(int8(codes[j]))
				}
				want := float32(float32(int32(withQuery))*scales[row]) / 4096
				if math.Float32bits(out[i]) != math.Float32bits(want) {
					t.Fatalf("%s, %d dims: cosine with row %d = %v, want %v", p.name, dims, row, out[i], want)
				}
				if got := p.dot(code, codes[:stride]); int64(got) != withFirst {
					t.Fatalf("%s, %d dims: dot of row %d = %d, want %d", p.name, dims, row, got, withFirst)
				}
			}
		}
	}
}

func TestSiftKernels(t *testing.T) {
	for seed := range 8 * len(allDims) {
		r, dims := seeded(seed), allDims[seed/8]
		blocks, least := 1+r.IntN(batchBlocks), seed%2*(maxEntry-1) // high entries fill the accumulators
		tables := fill(2*lines(dims), func() table {
			return table(fill(16, func() uint8 { return uint8(least + r.IntN(maxEntry+1-least)) }))
		})
		sketches := randomBytes(r, SketchSize(dims, blocks*Block))
		mask, rows := randomMask(r, blocks*Block, []float64{1, 0.5, 0.01}[seed%3])

		var want batch
		floor := uint16(len(tables) * (least + maxEntry) / 2)
		for _, row := range rows {
			block, side, lane := int(row/64), int(row%64/32), int(row%32)
			score := &want.scores[block][row%64]
			for i, table := range tables {
				*score += uint16(table[sketches[(block*lines(dims)+i/2)*64+2*lane+side]>>(i%2*4)&15])
			}
			if *score >= floor {
				want.passed[block] |= 1 << (row % 64)
			}
		}
		for _, p := range paths {
			got := batch{passed: [batchBlocks]uint64(fill(batchBlocks, r.Uint64))}
			p.sift(&got, tables, sketches, mask, floor)
			for row := range blocks * Block {
				i, j := row/64, row%64
				if got.passed[i] != want.passed[i] || want.passed[i]>>j&1 == 1 && got.scores[i][j] != want.scores[i][j] {
					t.Fatalf("%s, seed %d: row %d scores %d with %#x passed, want %d with %#x",
						p.name, seed, row, got.scores[i][j], got.passed[i], want.scores[i][j], want.passed[i])
				}
			}
		}
	}
}
