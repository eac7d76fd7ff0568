package server

import (
	"context"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index"
)

// Status describes a deployment.
type Status struct {
	Version   string          `json:"version"`
	Bundle    *corpus.Bundle  `json:"bundle"`
	Device    string          `json:"device,omitempty" doc:"Where the embedder really runs; absent until it is loaded."`
	Documents int             `json:"documents" doc:"Current ones, of all tenants."`
	Entries   corpus.Seq      `json:"entries"`
	Records   int64           `json:"records" doc:"Manifests, refusals and auditors' reads."`
	Index     index.Stats     `json:"index"`
	Freshness FreshnessStatus `json:"freshness"`
}

// Health is the reply of a server that is well.
type Health struct {
	Status string `json:"status"`
}

func (s *Server) mountStatus(context.Context) error {
	route(s, op{"get-health", "GET /healthz", nil, "Whether the process is alive"},
		func(context.Context, corpus.Caller, *struct{}) (Health, error) { return Health{"ok"}, nil })

	route(s, op{"get-readiness", "GET /readyz", nil, "Whether the index has caught up with the ledger"},
		func(ctx context.Context, _ corpus.Caller, _ *struct{}) (Health, error) {
			ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
			defer cancel()
			if live, now := s.Bundles.Live(); live.Await(ctx, now.Seq) != nil {
				return Health{}, corpus.IndexBehind.Errorf("the index is catching up with the ledger")
			}
			return Health{"ready"}, nil
		})

	route(s, op{"get-status", "GET /status", needs(corpus.Operate), "The live bundle, its device, counts and freshness"},
		func(_ context.Context, c corpus.Caller, _ *struct{}) (Status, error) {
			live, now := s.Bundles.Live()
			status := Status{
				Version: Version, Bundle: live.Bundle, Device: live.Device(), Entries: now.Seq, Records: s.Ledger.LastRecord(),
				Index: live.Index.Stats(), Freshness: s.freshnessStatus(c),
			}
			for _, h := range s.Ledger.Histories() {
				if _, standing := freshness.Applies(h, now); standing == freshness.Current {
					status.Documents++
				}
			}
			return status, nil
		})
	return nil
}
