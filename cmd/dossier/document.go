package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest"
	"github.com/dossier/dossier/mirror"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
)

type documentCmd struct {
	List   documentListCmd   `cmd:"" help:"List the documents that the key may change."`
	Show   documentShowCmd   `cmd:"" help:"Print the readable parts of a document."`
	Delete documentDeleteCmd `cmd:"" help:"Delete documents."`
}

type documentListCmd struct {
	Source string `help:"Only those of this source." placeholder:"NAME"`
}

func (*documentListCmd) Help() string { return "\tdossier document list --source handbook" }

func (c *documentListCmd) Run(ctx context.Context, s *session) error {
	api, err := s.connect(ctx)
	if err != nil {
		return err
	}
	list := server.Listing{Documents: []ingest.Summary{}}
	for d, err := range mirror.List(ctx, api, c.Source) {
		if err != nil {
			return err
		}
		list.Documents = append(list.Documents, d)
	}
	return s.print(list, func(row func(...any)) {
		row("ID", "REVISION", "VALID FROM", "SOURCE")
		for _, d := range list.Documents {
			from := "-"
			if d.ValidFrom != nil {
				from = d.ValidFrom.Format(time.RFC3339)
			}
			row(d.ID, d.Revision, from, d.Source)
		}
	})
}

type documentShowCmd struct {
	ID string `arg:"" help:"The document's id."`
}

func (*documentShowCmd) Help() string { return "\tdossier document show people/leave.md" }

func (c *documentShowCmd) Run(ctx context.Context, s *session) error {
	var reading retrieve.Reading
	if err := s.call(ctx, client.Path("GET /documents/%s", c.ID), nil, &reading); err != nil {
		return err
	}
	if s.JSON {
		return s.print(reading, nil)
	}
	return s.printText(strings.TrimSuffix(reading.Text, "\n"))
}

type documentDeleteCmd struct {
	IDs  []string `arg:"" name:"id" help:"The documents' ids."`
	From instant  `help:"Only end them on this date, and keep their past for --as-of." placeholder:"DATE"`
}

func (*documentDeleteCmd) Help() string {
	return `Past contexts can still be replayed; to remove the text itself, use erase.

	dossier document delete people/leave-2024.md`
}

func (c *documentDeleteCmd) Run(ctx context.Context, s *session) error {
	var batch server.Batch
	for _, id := range slices.Compact(slices.Sorted(slices.Values(c.IDs))) {
		batch.Documents = append(batch.Documents, corpus.Document{ID: id, Deleted: true})
	}
	// A mistyped id would otherwise pass for a deletion that had been made before.
	var written server.Written
	batch.DryRun = true
	if err := s.call(ctx, "POST /documents", batch, &written); err != nil {
		return err
	}
	for i, result := range written.Results {
		if batch.Documents[i].ValidFrom = c.From.Time; result.Status == ingest.Unchanged {
			return corpus.NoDocument(result.ID)
		}
	}
	batch.DryRun = false
	if err := s.call(ctx, "POST /documents", batch, &written); err != nil {
		return err
	}
	return s.print(written, func(row func(...any)) {
		for _, result := range written.Results {
			row(result.Status, result.ID)
		}
	})
}
