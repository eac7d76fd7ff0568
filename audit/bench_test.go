package audit_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// library returns a server whose documents have long ids, titles, headings and
// dates, all of which a manifest repeats.
func library(tb testing.TB, r *rand.Rand) *servertest.World {
	w := servertest.New(tb)
	var batch []corpus.Document
	for range 60 {
		name := strings.ReplaceAll(prose(r, 3), " ", "-")
		d := doc(fmt.Sprintf("wiki/%s%016x.md", name, r.Uint64()), fmt.Sprintf("## %s\n\n%s", prose(r, 4), prose(r, 20)))
		d.Title, d.ValidFrom = prose(r, 6), new(w.Time().Add(-time.Duration(r.IntN(900))*day))
		batch = append(batch, d)
	}
	w.Put(batch...)
	return w
}

// recordBytes returns the size of the records, their index and the log, at rest.
func recordBytes(w *servertest.World) int64 {
	w.Stop()
	defer w.Start()
	return must(os.Stat(filepath.Join(w.Dir, "records.db"))).Size() + must(os.Stat(filepath.Join(w.Dir, "log.db"))).Size()
}

func TestManifestTakesAtMost4KB(t *testing.T) {
	const n = 300
	r := rand.New(rand.NewPCG(1, 0))
	w := library(t, r)
	alice, before := w.Reader("alice"), recordBytes(w)
	for range n {
		reply := alice.Ask(prose(r, 10), noFloor)
		if m := must(w.Retriever.Own(corpus.Caller{Tenant: "default", Principal: "user:alice"}, reply.Manifest)); len(m.Shown) != 8 || len(m.Candidates) < 24 {
			t.Fatalf("%d passages and %d candidates are not a full manifest", len(m.Shown), len(m.Candidates))
		}
	}
	each := (recordBytes(w) - before) / n
	if t.Logf("%d bytes each", each); each > 4000 {
		t.Error("that is over 4 KB")
	}
}

// BenchmarkRecord sets the cost of recording a manifest beside that of the
// smallest durable commit.
func BenchmarkRecord(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	w := library(b, r)
	m := must(w.Retriever.Own(admin, w.Ask(prose(r, 10), noFloor).Manifest))
	var manifest, commit benchtest.Latencies
	for b.Loop() {
		manifest.Time(func() { must(0, w.Ledger.AppendManifest(m)) })
		commit.Time(func() { must(w.Ledger.Append("default", audit.KindRead, audit.Read{}, nil)) })
	}
	manifest.Report(b, "manifest-")
	commit.Report(b, "commit-")
}

// BenchmarkMillion fills a ledger with copies of a real manifest, for 10,000
// users and 100,000 documents. DOSSIER_BENCH_MANIFESTS sets how many; the million
// takes about 10 GB of disk at its peak.
func BenchmarkMillion(b *testing.B) {
	n := must(strconv.Atoi(cmp.Or(os.Getenv("DOSSIER_BENCH_MANIFESTS"), "1000000")))
	r := rand.New(rand.NewPCG(1, 0))
	w := library(b, r)
	model, before := must(w.Retriever.Own(admin, w.Ask(prose(r, 10), noFloor).Manifest)), recordBytes(w)
	user := func(r *rand.Rand) string { return fmt.Sprint("user:u", r.IntN(10_000)) }
	document := func(r *rand.Rand) string { return fmt.Sprintf("wiki/page-%d.md", r.IntN(100_000)) }
	const writers = 100
	var filling sync.WaitGroup
	for i := range uint64(writers) {
		filling.Go(func() {
			r, m := rand.New(rand.NewPCG(2, i)), *model
			m.Shown = slices.Clone(m.Shown)
			for range n / writers {
				m.Caller.Principal, m.Caller.Agent = user(r), "user:agent"
				for i := range m.Shown {
					m.Shown[i].Document = document(r)
				}
				must(0, w.Ledger.AppendManifest(&m))
			}
		})
	}
	filling.Wait()
	each := float64(recordBytes(w)-before) / float64(n)

	for _, search := range []struct {
		name  string
		query func() string
	}{
		{"principal", func() string { return "principal=" + user(r) }},
		{"document", func() string { return "document=" + document(r) }},
		{"agent", func() string { return "agent=user:agent" }},
		{"document and agent", func() string { return "agent=user:agent&document=" + document(r) }},
		{"unknown", func() string { return "document=never" }},
	} {
		b.Run("search by "+search.name, func(b *testing.B) {
			var took benchtest.Latencies
			for b.Loop() {
				took.Time(func() { must(0, w.Try("GET /manifests?"+search.query(), nil, new(server.ManifestPage))) })
			}
			took.Report(b, "")
		})
	}
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			b.ReportMetric(heapGrowth(func() { intact(b, w.Dir) })/1e6, "live-heap-MB")
		}
		b.ReportMetric(each, "disk-B/manifest")
	})
	b.Run("erase a principal", func(b *testing.B) {
		for b.Loop() {
			must(w.Auditor.Erase(b.Context(), admin, audit.Subject{Principal: user(r)}))
		}
	})
}

// heapGrowth returns the most by which the live heap grew while fn ran.
func heapGrowth(fn func()) float64 {
	live := func() float64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return float64(sample[0].Value.Uint64())
	}
	runtime.GC()
	start, done := live(), make(chan struct{})
	go func() { defer close(done); fn() }()
	for peak := start; ; peak = max(peak, live()) {
		select {
		case <-done:
			return peak - start
		case <-time.After(10 * time.Millisecond):
		}
	}
}
