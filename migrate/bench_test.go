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
// with the backfill paused and running, so that both see the same machine.
func BenchmarkQueriesDuringBackfill(b *testing.B) {
	c := benchtest.Load(b)
	w := &world{World: c.World(b, len(c.Passages), nil)}
	m := w.start(reembed)
	asked := 0
	ask := func(into *benchtest.Latencies) {
		for range 100 {
			into.Time(func() { w.Ask(c.Queries[asked%len(c.Queries)].Text) })
			asked++
			time.Sleep(10 * time.Millisecond)
		}
	}
	ask(new(benchtest.Latencies))

	var quiet, during benchtest.Latencies
	for b.Loop() {
		for range 5 {
			ask(&during)
			done := m.take("pause", nil).Done
			eventually(b, "the step in hand", func() bool { return m.status().Done > done })
			ask(&quiet)
			if m.take("resume", nil).State != migrate.Backfilling {
				b.Fatal("the corpus is too small: the backfill is over")
			}
		}
	}
	quiet.Report(b, "quiet-")
	during.Report(b, "backfill-")
	b.ReportMetric(during.Quantile(0.95)/quiet.Quantile(0.95), "p95-ratio")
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
