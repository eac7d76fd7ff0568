package main

import (
	"context"
	"fmt"

	"github.com/dossier/dossier/server"
)

type statusCmd struct{}

func (c *statusCmd) Run(ctx context.Context, s *session) error {
	var status server.Status
	if err := s.call(ctx, "GET /status", nil, &status); err != nil {
		return err
	}
	return s.print(status, func(row func(...any)) {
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
		row("entries", status.Entries)
		row("records", status.Records)
		freshnessRows(status.Freshness, row)
	})
}
