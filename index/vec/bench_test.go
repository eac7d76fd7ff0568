package vec

import (
	"cmp"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

var folder = flag.String("vectors", "", "a `folder` with corpus.f32 and queries.f32 for BenchmarkSearch: "+
	"unit vectors of 384 little-endian float32s")

const benchDims, benchRows = 384, 100_000

func BenchmarkEncode(b *testing.B) {
	v, code := randomVectors(seeded(0), 1, benchDims)[0], make([]byte, Stride(benchDims))
	for b.Loop() {
		Encode(code, v)
	}
}

func BenchmarkSketch(b *testing.B) {
	v, sketches := randomVectors(seeded(0), 1, benchDims)[0], make([]byte, SketchSize(benchDims, 1))
	for b.Loop() {
		Sketch(sketches, benchDims, 0, v)
	}
}

// BenchmarkKernels times each kernel of each path on 100,000 rows.
func BenchmarkKernels(b *testing.B) {
	r := seeded(0)
	q := Quantize(randomVectors(r, 1, benchDims)[0])
	codes, scales := randomBytes(r, benchRows*benchDims), fill(benchRows, r.Float32)
	sketches, tables := randomBytes(r, SketchSize(benchDims, benchRows)), tablesOf(q)
	mask, _ := randomMask(r, benchRows, 1)
	scattered := fill(benchRows, func() uint32 { return r.Uint32N(benchRows) })
	out := make([]float32, benchRows)
	for _, p := range paths {
		run := func(name string, rows int, kernel func()) {
			b.Run(name+"/"+p.name, func(b *testing.B) {
				for b.Loop() {
					kernel()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
		run("cosines-scattered", benchRows, func() { p.cosines(out, q, codes, scales, scattered) })
		run("cosines-cached", 1000, func() { p.cosines(out, q, codes, scales, scattered[:1000]) })
		run("dot", 1, func() { p.dot(codes[:benchDims], codes[benchDims:2*benchDims]) })
		var scored batch
		run("sift", benchRows, func() {
			for i := 0; i < len(mask); i += batchBlocks {
				words := mask[i:min(i+batchBlocks, len(mask))]
				p.sift(&scored, tables, sketches[SketchSize(benchDims, i*Block):], words, 4000)
			}
		})
	}
}

// BenchmarkSearch times the sieve with rescoring, and as keep=all the plain scan
// of codes, under masks of several sizes. It reports recall@10 against exact
// search too, if -vectors names real ones: random vectors have no neighbours.
func BenchmarkSearch(b *testing.B) {
	r := seeded(0)
	var vectors, queries [][]float32
	if *folder == "" {
		vectors, queries = randomVectors(r, benchRows, benchDims), randomVectors(r, 1000, benchDims)
	} else {
		vectors, queries = readVectors(b, "corpus.f32"), readVectors(b, "queries.f32")
		queries = queries[:min(len(queries), 1000)]
	}
	s, out := segmentOf(benchDims, vectors), make([]float32, len(vectors))
	for _, percent := range []float64{100, 20, 5, 1, 0.01} {
		mask, readable := randomMask(r, len(vectors), percent/100)
		var exact [][]uint32
		for _, keep := range []int{250, 500, 1000, 2000, len(readable)} {
			if keep > len(readable) {
				continue
			}
			name := fmt.Sprint(keep)
			if keep == len(readable) {
				name = "all"
			}
			search := func(v []float32) []uint32 {
				q, rows := Quantize(v), readable
				if keep < len(rows) {
					sieve := NewSieve(q, keep)
					sieve.Scan(s.sketches, mask, 0)
					rows = sieve.Rows()
				}
				q.Cosines(out, s.codes, s.scales, rows)
				return rows
			}
			b.Run(fmt.Sprintf("mask=%v%%/keep=%s", percent, name), func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					search(queries[i%len(queries)])
				}
				if *folder == "" || len(readable) == 0 {
					return
				}
				found, wanted := 0, 0
				for i, v := range queries {
					if i == len(exact) {
						exact = append(exact, topTen(readable, func(j int) float64 { return exactDot(v, vectors[readable[j]]) }))
					}
					for _, row := range topTen(search(v), func(j int) float64 { return float64(out[j]) }) {
						if wanted++; slices.Contains(exact[i], row) {
							found++
						}
					}
				}
				b.ReportMetric(float64(found)/float64(wanted), "recall@10")
			})
		}
	}
}

// topTen returns the best of rows, where rows[i] scores score(i).
func topTen(rows []uint32, score func(i int) float64) []uint32 {
	var best []uint32
	var scores []float64 // descending
	for i, row := range rows {
		x := score(i)
		if at, _ := slices.BinarySearchFunc(scores, x, func(a, b float64) int { return cmp.Compare(b, a) }); at < 10 {
			n := min(len(best)+1, 10)
			best, scores = slices.Insert(best, at, row)[:n], slices.Insert(scores, at, x)[:n]
		}
	}
	return best
}

func readVectors(b *testing.B, name string) [][]float32 {
	data, err := os.ReadFile(filepath.Join(*folder, name))
	if err != nil {
		b.Fatal(err)
	}
	floats := make([]float32, len(data)/4)
	if _, err := binary.Decode(data, binary.LittleEndian, floats); err != nil {
		b.Fatal(err)
	}
	return slices.Collect(slices.Chunk(floats, benchDims))
}
