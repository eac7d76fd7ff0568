package server

import "context"

type migrations struct{}

func (s *Server) mountMigrations(context.Context) error { return nil }
