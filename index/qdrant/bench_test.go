package qdrant_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	pb "github.com/qdrant/go-client/qdrant"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/qdrant"
	"github.com/dossier/dossier/index/qdrant/qdranttest"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/server"
)

// BenchmarkCorpus loads the whole corpus into Qdrant, and measures its size and
// the recall of readers of every nth passage. Run it with -benchtime 1x.
func BenchmarkCorpus(b *testing.B) {
	c, q, shares := benchtest.Load(b), qdranttest.New(b), []int{1, 2, 4, 20}
	n := len(c.Passages)
	if testing.Short() {
		n = 20_000
	}
	w := &world{c.World(b, n, func(i int, d *corpus.Document) {
		d.Access.Allow = nil
		for _, nth := range shares {
			if i%nth == 0 { // readers hold 25 groups, so that no one group's links in the graph serve them
				d.Access.Allow = append(d.Access.Allow, fmt.Sprintf("group:%d-%d", nth, i/nth%25))
			}
		}
	}, func(config *server.Config) { config.Qdrant = qdrant.Config{URL: q.URL, ScanBelow: 1} }), q}
	live, now := w.Bundles.Live()
	w.must(live.Collection.Await(b.Context(), now.Seq))
	name := w.status().Collection
	info, err := q.Client.GetCollectionInfo(b.Context(), name)
	for ; err == nil && info.GetStatus() != pb.CollectionStatus_Green; time.Sleep(time.Second) {
		info, err = q.Client.GetCollectionInfo(b.Context(), name)
	}
	w.must(err)
	w.level()

	b.Run("Size", func(b *testing.B) {
		points := float64(w.points(name))
		b.ReportMetric(points, "points")
		b.ReportMetric(float64(info.GetIndexedVectorsCount()), "in-graphs")
		if q.Dir != "" {
			b.ReportMetric(diskBytes(b, q.Dir+"/*/segments")/points, "B/chunk")
			b.ReportMetric(diskBytes(b, q.Dir+"/*/segments/*")/points, "largest-segment-B/chunk")
		}
	})
	for _, nth := range shares {
		rights := entitle.Rights{Tenant: "default", Clearance: corpus.Internal}
		for group := range 25 {
			rights.Names = append(rights.Names, fmt.Sprintf("group:%d-%d", nth, group))
		}
		slices.Sort(rights.Names)
		scope, err := live.Index.Scope(index.Gate{Moment: now, Rights: &rights})
		w.must(err)
		b.Run(fmt.Sprintf("Recall/%d%%", 100/nth), func(b *testing.B) { recall(b, scope, c.Queries[:200]) })
	}
}

// recall compares the vector leg, with Qdrant's help, to a scan of every code.
func recall(b *testing.B, scope *index.Scope, queries []benchtest.Text) {
	const depth = 100
	var took benchtest.Latencies
	found := map[int]float64{10: 0, depth: 0}
	for _, query := range queries {
		vector := vec.Quantize(query.Vector)
		var list index.Shortlist
		var err error
		took.Time(func() { list, err = scope.Shortlist(b.Context(), vector, depth) })
		got, err2 := scope.Search(index.Query{Vector: vector, Among: list, Depth: depth})
		want, err3 := scope.Search(index.Query{Vector: vector, Depth: scope.Count()}) // too deep for the sieve
		if err := cmp.Or(err, err2, err3); err != nil {
			b.Fatal(err)
		}
		slices.SortFunc(want.Hits, func(x, y index.Hit) int { return cmp.Compare(y.Cosine, x.Cosine) })
		for k := range found {
			good := slices.DeleteFunc(slices.Clone(got.Hits), func(h index.Hit) bool { return h.Cosine < want.Hits[k-1].Cosine })
			found[k] += float64(min(len(good), k)) / float64(k*len(queries))
		}
	}
	took.Report(b, "")
	for k, share := range found {
		b.ReportMetric(share, fmt.Sprint("recall@", k))
	}
}

// diskBytes returns the disk taken by the largest folder that matches pattern.
// The engine's files are sparse.
func diskBytes(b *testing.B, pattern string) (most float64) {
	dirs, err := filepath.Glob(pattern)
	for _, dir := range dirs {
		var bytes float64
		err = cmp.Or(err, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				bytes += 512 * float64(info.Sys().(*syscall.Stat_t).Blocks)
			}
			return err
		}))
		most = max(most, bytes)
	}
	if err != nil {
		b.Fatal(err)
	}
	return most
}
