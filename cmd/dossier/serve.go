package main

import (
	"context"
	"log/slog"

	"github.com/dossier/dossier/server"
)

type serveCmd struct {
	server.ListenConfig
	server.Config
}

func (*serveCmd) Help() string {
	return `The first start writes a key with every scope to admin.key in the data folder.

	dossier serve --data data --listen 127.0.0.1:7700
	dossier serve --listen :7700 --tls-cert chain.pem --tls-key key.pem`
}

func (c *serveCmd) Run(ctx context.Context, s *session) error {
	s.config = c.Config
	if err := s.open(ctx, slog.LevelInfo); err != nil {
		return err
	}
	return s.opened.Serve(ctx, c.ListenConfig, func(string) {})
}
