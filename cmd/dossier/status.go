package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/dossier/dossier/server"
)

type statusCmd struct {
	Check bool `help:"Scan for vectors with the wrong tags, and run the probes on each model. Exits 1 on a problem."`
}

func (*statusCmd) Help() string { return `	dossier status --check` }

func (c *statusCmd) Run(ctx context.Context, s *session) error {
	var status server.Status
	if err := s.call(ctx, fmt.Sprint("GET /status?check=", c.Check), nil, &status); err != nil {
		return err
	}
	err := s.print(status, func(row func(...any)) {
		b := status.Bundle
		row("bundle", b.ID)
		row("model", fmt.Sprintf("%s (%d dimensions, up to %d tokens)", b.Embedder.Model.Name, b.Embedder.Dimensions, b.Embedder.MaxTokens))
		if status.Device != "" {
			row("device", status.Device)
		}
		row("chunking", fmt.Sprintf("up to %d tokens", b.Chunking.MaxTokens))
		row("language", b.Analysis.Language)
		row("documents", status.Documents)
		row("chunks", fmt.Sprintf("%d (%d in the overlay, %d in history)", status.Index.Chunks, status.Index.Overlay, status.Index.History))
		if q := status.Qdrant; q != nil {
			row("qdrant", fmt.Sprintf("collection %s, at entry %d", q.Collection, q.Confirmed))
			if q.Cause != "" {
				row("", q.Cause)
			}
			for _, name := range q.Abandoned {
				row("", name+" is abandoned: drop it, unless the original of this ledger still runs")
			}
		}
		row("entries", status.Entries)
		row("records", status.Records)
		freshnessRows(status.Freshness, row)
		if status.Outdated != "" && !c.Check {
			row("outdated", status.Outdated)
		}
		if m := status.Migration; m != nil {
			progressRows(m, row)
		}
		for _, check := range status.Checks {
			row("check", fmt.Sprintf("bundle %s: %d chunks, %d problems", check.Bundle, check.Chunks, len(check.Problems)))
			for _, problem := range check.Problems {
				row("", problem)
			}
		}
	})
	if err == nil && slices.ContainsFunc(status.Checks, func(c server.BundleCheck) bool { return len(c.Problems) > 0 }) {
		return exitFailed
	}
	return err
}
