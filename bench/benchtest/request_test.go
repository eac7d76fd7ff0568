package benchtest_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// A band is the readers of every nth passage.
type band struct {
	name string
	nth  int
}

func (b band) caller() corpus.Caller {
	return corpus.Caller{Tenant: "default", Principal: "user:" + b.name}
}

var bands = []band{{"100%", 1}, {"20%", 5}, {"1%", 100}, {"0.01%", 10_000}}

// BenchmarkCorpus loads the whole corpus once, and measures requests against it.
// Each query is asked once in each benchmark, so run it with -benchtime 1x.
func BenchmarkCorpus(b *testing.B) {
	c := benchtest.Load(b)
	n := len(c.Passages)
	if testing.Short() {
		n = 10_000
	}
	label := func(i int, d *corpus.Document) {
		d.Access.Allow = nil
		for _, band := range bands {
			if i%band.nth == 0 {
				d.Access.Allow = append(d.Access.Allow, "group:"+band.name)
			}
		}
	}
	w := c.World(b, n, label)
	readers := map[string]servertest.User{}
	for _, band := range bands {
		readers[band.name] = w.Reader(band.name, band.name)
	}

	for _, band := range bands {
		b.Run("Search/"+band.name, func(b *testing.B) { search(b, w, band, c.Queries) })
		b.Run("Stages/"+band.name, func(b *testing.B) { stages(b, w, band, c.Queries) })
		b.Run("Recall/"+band.name, func(b *testing.B) { recall(b, w, c, n, band) })
	}
	web := httptest.NewServer(w.Server)
	defer web.Close()
	reader := &client.Client{URL: web.URL, Key: readers["100%"].Key, HTTP: web.Client()}
	b.Run("HTTP", func(b *testing.B) { overHTTP(b, reader, c.Queries).Report(b, "") })
	b.Run("Throughput", func(b *testing.B) {
		var clients sync.WaitGroup
		for share := range slices.Chunk(c.Queries, len(c.Queries)/8) {
			clients.Go(func() { overHTTP(b, reader, share) })
		}
		clients.Wait()
		b.ReportMetric(float64(len(c.Queries))/b.Elapsed().Seconds(), "requests/s")
	})
	b.Run("UnderWrites", func(b *testing.B) { underWrites(b, w, reader, c, label) })
}

// stages reports the median time of each stage of a request, with no transport.
func stages(b *testing.B, w *servertest.World, band band, queries []benchtest.Text) {
	var whole benchtest.Latencies
	took := map[retrieve.Stage]benchtest.Latencies{}
	for _, q := range queries {
		whole.Time(func() {
			a, err := w.Retriever.Context(b.Context(), band.caller(), corpus.Request{Query: q.Text, Budget: 2000}, "")
			if err != nil {
				b.Fatal(err)
			}
			for stage, d := range a.Stages.Took {
				took[retrieve.Stage(stage)] = append(took[retrieve.Stage(stage)], d)
			}
		})
	}
	whole.Report(b, "")
	for stage, latencies := range took {
		b.ReportMetric(latencies.Quantile(0.5), stage.String()+"-ms")
	}
}

// search reports the time of the mask, both legs and fusion, one after another on
// one core, with the query's vector given.
func search(b *testing.B, w *servertest.World, band band, queries []benchtest.Text) {
	var took benchtest.Latencies
	live, now := w.Bundles.Live()
	for _, q := range queries {
		plan, err := w.Retriever.Plan(b.Context(), band.caller(), corpus.Request{Query: q.Text, Budget: 2000}, live, now)
		if err != nil {
			b.Fatal(err)
		}
		a, err := w.Retriever.Run(b.Context(), plan)
		if err != nil {
			b.Fatal(err)
		}
		took = append(took, a.Stages.Took[retrieve.Mask]+a.Stages.Took[retrieve.Search])
	}
	took.Report(b, "")
}

// recall compares the vector leg's ten best with an exact search of the floats.
func recall(b *testing.B, w *servertest.World, c *benchtest.Corpus, n int, band band) {
	live, now := w.Bundles.Live()
	rights := entitle.Resolve(band.caller(), w.Ledger.Directory("default", now.Seq))
	scope, err := live.Index.Scope(index.Gate{Moment: now, Rights: &rights})
	if err != nil {
		b.Fatal(err)
	}
	type scored struct {
		id     string
		cosine float32
	}
	top := func(all []scored) []scored {
		slices.SortFunc(all, func(a, b scored) int { return cmp.Compare(b.cosine, a.cosine) })
		return all[:min(10, len(all))]
	}
	found, wanted := 0, 0
	for _, q := range c.Queries[:300] {
		var exact, got []scored
		for i := 0; i < n; i += band.nth {
			var cosine float32
			for k, x := range c.Passages[i].Vector {
				cosine += x * q.Vector[k]
			}
			if exact = append(exact, scored{c.Passages[i].ID, cosine}); len(exact) > 200 {
				exact = top(exact)
			}
		}
		result, err := scope.Search(index.Query{Vector: vec.Quantize(q.Vector), Depth: 10})
		if err != nil {
			b.Fatal(err)
		}
		for _, hit := range result.Hits {
			chunk, _ := scope.Chunk(hit.Row)
			got = append(got, scored{chunk.History.ID, hit.Cosine})
		}
		for _, want := range top(exact) {
			if wanted++; slices.ContainsFunc(top(got), func(s scored) bool { return s.id == want.id }) {
				found++
			}
		}
	}
	b.ReportMetric(float64(found)/float64(wanted), "recall@10")
}

func overHTTP(b *testing.B, reader *client.Client, queries []benchtest.Text) (all benchtest.Latencies) {
	for _, q := range queries {
		all.Time(func() {
			if err := reader.Call(b.Context(), "POST", "/context", corpus.Request{Query: q.Text, Budget: 2000}, nil); err != nil {
				b.Error(err)
			}
		})
	}
	return all
}

// underWrites asks while 50 documents a second are revised, each with a vector
// that is already stored, and the overlay is rebuilt every five seconds.
func underWrites(b *testing.B, w *servertest.World, reader *client.Client, c *benchtest.Corpus, label func(int, *corpus.Document)) {
	quiet := overHTTP(b, reader, c.Queries)
	ctx, stop := context.WithCancel(b.Context())
	var background sync.WaitGroup
	var writes, rebuilds atomic.Int64
	every := func(period time.Duration, count *atomic.Int64, do func(i int) error) {
		background.Go(func() {
			for tick := time.Tick(period); ctx.Err() == nil; <-tick {
				if err := do(int(count.Add(1))); err != nil && ctx.Err() == nil {
					b.Error(err)
				}
			}
		})
	}
	every(time.Second/50, &writes, func(i int) error {
		d := c.Document(i)
		d.Meta = map[string]string{"edit": fmt.Sprint(i)}
		label(i, &d)
		return w.Try("POST /documents", server.Batch{Documents: []corpus.Document{d}}, nil)
	})
	live, _ := w.Bundles.Live()
	every(5*time.Second, &rebuilds, func(int) error { return live.Index.Flush(ctx) })

	var busy benchtest.Latencies
	start := time.Now()
	for rebuilds.Load() < 6 {
		busy = append(busy, overHTTP(b, reader, c.Queries)...)
	}
	b.ReportMetric(float64(writes.Load())/time.Since(start).Seconds(), "writes/s")
	stop()
	background.Wait()
	quiet.Report(b, "quiet-")
	busy.Report(b, "busy-")
	b.ReportMetric(busy.Quantile(0.95)/quiet.Quantile(0.95), "p95-ratio")
}
