package retrieve_test

import (
	"testing"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
)

// BenchmarkRun measures a request from its plan to its context, on a corpus small
// enough that fusing and packing show in a profile.
func BenchmarkRun(b *testing.B) {
	c := benchtest.Load(b)
	w := c.World(b, 5000, nil)
	live, now := w.Bundles.Live()
	var plans []*retrieve.Plan
	for _, q := range c.Queries[:300] {
		req := corpus.Request{Query: q.Text, Budget: 2000, MinRelevance: new(0.0)}
		plan, err := w.Retriever.Plan(b.Context(), corpus.Caller{Tenant: "default", Principal: "user:admin"}, req, live, now)
		if err != nil {
			b.Fatal(err)
		}
		plans = append(plans, plan)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := w.Retriever.Run(b.Context(), plans[i%len(plans)]); err != nil {
			b.Fatal(err)
		}
	}
}
