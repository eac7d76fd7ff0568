package benchtest_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/ledger/ledgertest"
	"github.com/dossier/dossier/server/servertest"
)

// BenchmarkLedgers loads the corpus into an embedded ledger and into Postgres on
// loopback, and compares the two. Run it with -benchtime 1x.
func BenchmarkLedgers(b *testing.B) {
	c, url := benchtest.Load(b), ledgertest.New(b).Database()
	n := len(c.Passages)
	if testing.Short() {
		n = 5000
	}
	embedded, shared := c.World(b, n, nil), c.World(b, n, nil, servertest.Postgres(url))
	b.Run("Bytes", func(b *testing.B) { bytesPerChunk(b, shared, url) })
	for _, mode := range []corpus.Mode{corpus.Hybrid, corpus.Lexical} {
		b.Run("Request/"+string(mode), func(b *testing.B) { requestOnEach(b, c.Queries, mode, embedded, shared) })
	}

	r, err := embedded.Ledger.RecordAt(1)
	if err != nil || r == nil {
		b.Skip("a request has to make the manifest")
	}
	m, err := r.Manifest()
	if err != nil {
		b.Fatal(err)
	}
	nodes := []*ledger.Ledger{shared.Ledger}
	for range 2 {
		l, err := ledger.Open(b.TempDir(), ledger.Options{Postgres: url})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = l.Close() })
		nodes = append(nodes, l)
	}
	b.Run("Manifests/embedded", func(b *testing.B) { mostManifests(b, m, embedded.Ledger) })
	b.Run("Manifests/postgres", func(b *testing.B) { mostManifests(b, m, shared.Ledger) })
	b.Run("Manifests/postgres-3-nodes", func(b *testing.B) {
		mostManifests(b, m, nodes...)
		var size float64
		ledgertest.Exec(b, url, `SELECT sum(pg_total_relation_size(t))::float8 / (SELECT max(seq) FROM records)
			FROM unnest('{records,mentions,hashes,marks}'::regclass[]) t`, &size)
		b.ReportMetric(size, "B/manifest")
	})
}

func bytesPerChunk(b *testing.B, w *servertest.World, url string) {
	live, _ := w.Bundles.Live()
	index := live.Index.Stats()
	for _, table := range []string{"entries", "texts", "cuts", "vectors"} {
		var size float64
		ledgertest.Exec(b, url, fmt.Sprintf("SELECT pg_total_relation_size('%s')::float8", table), &size)
		b.ReportMetric(size/float64(index.Chunks), table+"-B/chunk")
	}
	b.ReportMetric(float64(index.Bytes)/float64(index.Chunks), "index-B/chunk")
	b.ReportMetric(float64(index.Chunks), "chunks")

	before := liveHeap()
	peer := w.Peer()
	peer.Restart() // so that its index is all on disk
	peer.Ask("package", func(r *corpus.Request) { r.Mode = corpus.Lexical })
	b.ReportMetric((liveHeap()-before)/float64(index.Chunks), "heap-B/chunk")
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// requestOnEach asks each query of both servers over HTTP, in alternate order.
func requestOnEach(b *testing.B, queries []benchtest.Text, mode corpus.Mode, worlds ...*servertest.World) {
	var clients [2]*client.Client
	var took [2]benchtest.Latencies
	for i, w := range worlds {
		web := httptest.NewServer(w.Server)
		defer web.Close()
		clients[i] = &client.Client{URL: web.URL, Key: w.Key, HTTP: web.Client()}
	}
	for n, q := range queries {
		for turn := range clients {
			i := (n + turn) % len(clients)
			took[i].Time(func() {
				if err := clients[i].Call(b.Context(), "POST", "/context", corpus.Request{Query: q.Text, Budget: 2000, Mode: mode}, nil); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
	took[0].Report(b, "embedded-")
	took[1].Report(b, "postgres-")
	b.ReportMetric(took[1].Quantile(0.5)/took[0].Quantile(0.5), "ratio")
}

// mostManifests has many clients on each node check the head and record m, as
// requests do. The time includes sealing them all into the log.
func mostManifests(b *testing.B, m *corpus.Manifest, nodes ...*ledger.Ledger) {
	const clients, total = 128, 30_000
	var taken atomic.Int64
	var work sync.WaitGroup
	began := time.Now()
	for i := range clients {
		work.Go(func() {
			for l, own := nodes[i%len(nodes)], *m; taken.Add(1) <= total; {
				if err := errors.Join(l.Sync(), l.AppendManifest(&own)); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	work.Wait()
	b.ReportMetric(total/time.Since(began).Seconds(), "durable/s")
	last, err := nodes[0].AwaitRecords()
	for end := (ledger.Mark{}); err == nil && end.Records < last; time.Sleep(10 * time.Millisecond) {
		end, _, err = nodes[0].LastMark()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(total/time.Since(began).Seconds(), "sealed/s")
}
