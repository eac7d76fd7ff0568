package migrate_test

import (
	"testing"
	"time"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// reembed keeps the model's cost and changes its version, so that no vector is reused.
var reembed = bundle.Recipe{Model: corpus.Model{Dimensions: 383}}

// BenchmarkQueriesDuringBackfill times whole requests from one client, in turns
// with the backfill paused and running, so that both see the same machine. Steady
// queries keep a core reserved; sparse ones must take it from the backfill each time.
func BenchmarkQueriesDuringBackfill(b *testing.B) {
	c := benchtest.Load(b)
	w := &world{World: c.World(b, len(c.Passages), nil)}
	m := w.start(reembed)
	asked := 0
	ask := func(into *benchtest.Latencies, n int, gap time.Duration) {
		for range n {
			time.Sleep(gap)
			into.Time(func() { w.Ask(c.Queries[asked%len(c.Queries)].Text) })
			asked++
		}
	}
	ask(new(benchtest.Latencies), 100, 0)

	for _, load := range []struct {
		name string
		n    int
		gap  time.Duration
	}{{"steady", 100, 10 * time.Millisecond}, {"sparse", 20, 250 * time.Millisecond}} {
		b.Run(load.name, func(b *testing.B) {
			w.T = b
			var quiet, during benchtest.Latencies
			for b.Loop() {
				for range 5 {
					ask(&during, load.n, load.gap)
					m.take("pause", nil)
					time.Sleep(2 * time.Second) // for the step in hand
					ask(&quiet, load.n, load.gap)
					if m.take("resume", nil).State != migrate.Backfilling {
						b.Fatal("the corpus is too small: the backfill is over")
					}
				}
			}
			quiet.Report(b, "quiet-")
			during.Report(b, "backfill-")
			b.ReportMetric(during.Quantile(0.95)/quiet.Quantile(0.95), "p95-ratio")
		})
	}
	w.T = b
}

// BenchmarkBackfillAgainstIngest embeds the same passages both ways, on an idle server.
func BenchmarkBackfillAgainstIngest(b *testing.B) {
	const passages, batch = 3000, 1000
	c := benchtest.Load(b)
	var ingest, backfill time.Duration
	for b.Loop() {
		w := &world{World: servertest.New(b, func(config *server.Config) { config.OpenModel = nil })}
		began := time.Now()
		var documents []corpus.Document
		for i := range passages {
			if documents = append(documents, c.Document(i)); len(documents) == batch {
				w.Put(documents...)
				documents = nil
			}
		}
		if err := w.Ready(b.Context()); err != nil {
			b.Fatal(err)
		}
		ingest += time.Since(began)

		m := w.start(reembed)
		began = time.Now() // as with ingest, the model is loaded
		if err := w.Bundles.Get(m.status().To).Index.Await(b.Context(), w.Ledger.Head()); err != nil {
			b.Fatal(err)
		}
		backfill += time.Since(began)
		w.Stop()
	}
	b.ReportMetric(float64(passages*b.N)/ingest.Seconds(), "ingest-passages/s")
	b.ReportMetric(float64(passages*b.N)/backfill.Seconds(), "backfill-passages/s")
	b.ReportMetric(ingest.Seconds()/backfill.Seconds(), "speed-ratio")
}
