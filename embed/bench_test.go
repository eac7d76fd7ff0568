package embed

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
)

// fullPassages returns texts of about 200 tokens.
func fullPassages(n int) []string { return texts(n, 140, 140) }

func inEachPrecision(b *testing.B, run func(*testing.B, Embedder)) {
	for _, precision := range []string{"int8", "fp32"} {
		b.Run(precision, func(b *testing.B) { run(b, open(b, corpus.Model{}, Options{Precision: precision})) })
	}
}

// timeQueries reports the latency of lone queries of 14 tokens, with a pause before each.
func timeQueries(b *testing.B, e Embedder, pause time.Duration) {
	var times []time.Duration
	for b.Loop() {
		time.Sleep(pause)
		start := time.Now()
		must(e.Query(b.Context(), probeQuery))
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
}

func BenchmarkQuery(b *testing.B) {
	inEachPrecision(b, func(b *testing.B, e Embedder) { timeQueries(b, e, 0) })
}

func BenchmarkPassages(b *testing.B) {
	passages := fullPassages(64)
	inEachPrecision(b, func(b *testing.B, e Embedder) {
		for b.Loop() {
			must(e.Passages(b.Context(), passages))
		}
		b.ReportMetric(float64(b.N*len(passages))/b.Elapsed().Seconds(), "passages/s")
		b.ReportMetric(float64(b.N*e.Count(strings.Join(passages, " ")))/b.Elapsed().Seconds(), "tokens/s")
	})
}

// Steady queries find a core reserved. Sparse ones must each take one from the backfill.
func BenchmarkQueryDuringBackfill(b *testing.B) {
	e, other, passages := open(b, corpus.Model{}, Options{}), open(b, corpus.Model{Name: e5Model}, Options{}), fullPassages(64)
	for _, traffic := range []struct {
		name  string
		pause time.Duration
	}{{"steady", 5 * time.Millisecond}, {"sparse", 250 * time.Millisecond}} {
		b.Run(traffic.name+"/quiet", func(b *testing.B) { timeQueries(b, e, traffic.pause) })
		b.Run(traffic.name+"/backfill", func(b *testing.B) {
			go func(ctx context.Context) {
				for err := error(nil); err == nil; {
					_, err = other.Passages(ctx, passages)
				}
			}(b.Context())
			timeQueries(b, e, traffic.pause)
		})
	}
}

func BenchmarkRerank(b *testing.B) {
	r, passages := must(OpenReranker(b.Context(), "", Options{})), fullPassages(20)
	defer func() { _ = r.Close() }()
	for b.Loop() {
		must(r.Score(b.Context(), probeQuery, passages))
	}
	b.ReportMetric(float64(b.N*len(passages))/b.Elapsed().Seconds(), "pairs/s")
}

func BenchmarkOpenFromCache(b *testing.B) {
	open(b, corpus.Model{}, Options{})
	for b.Loop() {
		_ = must(Open(b.Context(), corpus.Model{}, Options{})).Close()
	}
}
