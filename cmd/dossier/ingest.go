package main

import (
	"context"
	"os"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest/files"
	"github.com/dossier/dossier/server"
)

type ingestCmd struct {
	Paths []string `arg:"" name:"path" help:"Files and folders."`
	Allow []string `help:"Who may read them." placeholder:"PRINCIPAL"`

	Models server.ModelConfig `embed:"" group:"Models"`
}

func (c *ingestCmd) Run(ctx context.Context, s *session) error {
	s.config.Models, s.create = c.Models, true
	var batch server.Batch
	for _, root := range c.Paths {
		for file, err := range files.Walk(root) {
			if err != nil {
				return err
			}
			f, err := os.Open(file.Path)
			if err != nil {
				return err
			}
			for d, err := range files.Read(file.Name, f, files.Options{Base: corpus.Document{Access: &corpus.Label{Allow: c.Allow}}}) {
				if err != nil {
					return err
				}
				batch.Documents = append(batch.Documents, d)
			}
			_ = f.Close()
		}
	}
	return s.call(ctx, "POST /documents", batch, nil)
}
