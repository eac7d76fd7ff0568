package server

import (
	"context"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
)

type served struct{}

func (*served) add(*retrieve.Answer) {}

// FreshnessStatus says how current the served text is.
type FreshnessStatus struct{}

func (s *Server) freshnessStatus(corpus.Caller) FreshnessStatus { return FreshnessStatus{} }

func (s *Server) mountFreshness(context.Context) error { return nil }
