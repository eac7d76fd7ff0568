package stale

import (
	"slices"
	"testing"
	"time"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
)

// BenchmarkFamilies reports what the search for editions adds to a request when
// every passage of the speed corpus is a document with a date of its own.
func BenchmarkFamilies(b *testing.B) {
	c := benchtest.Load(b)
	n := len(c.Passages)
	if testing.Short() {
		n = min(n, 10_000)
	}
	w := c.World(b, n, func(i int, d *corpus.Document) { d.ValidFrom = new(time.Unix(int64(1e9+i*1000), 0)) })
	live, now := w.Bundles.Live()
	var added []time.Duration
	passages, flagged := 0, 0
	for i := 0; b.Loop(); i++ {
		p, err := w.Retriever.Plan(b.Context(), caller, corpus.Request{Query: c.Queries[i%len(c.Queries)].Text, Budget: 2000}, live, now)
		if err != nil {
			b.Fatal(err)
		}
		run := func(families bool) *retrieve.Answer {
			p.Ranking.Families = families
			a, err := w.Retriever.Run(b.Context(), p)
			if err != nil {
				b.Fatal(err)
			}
			return a
		}
		run(false) // to warm the postings for both
		without, with := run(false), run(true)
		added = append(added, with.Stages.Took[retrieve.Search]-without.Stages.Took[retrieve.Search])
		for _, passage := range with.Reply.Passages {
			if passages++; slices.Contains(passage.Flags, corpus.FlagOlderVersion) {
				flagged++
			}
		}
	}
	slices.Sort(added)
	b.ReportMetric(float64(added[len(added)/2].Microseconds()), "µs-added-p50")
	b.ReportMetric(float64(added[len(added)*95/100].Microseconds()), "µs-added-p95")
	b.ReportMetric(100*float64(flagged)/float64(max(passages, 1)), "%-flagged")
}
