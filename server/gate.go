package server

import (
	"context"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
)

// AccessConfig says who may call, and how much.
type AccessConfig struct{}

type gate struct{}

func (s *Server) mountGate(context.Context) error { return nil }

// A visit is one request of a known caller.
type visit struct {
	caller  corpus.Caller
	problem *Problem // if it was refused
}

type visitKey struct{}

func callerOf(ctx context.Context) (c corpus.Caller) {
	if v, ok := ctx.Value(visitKey{}).(*visit); ok {
		c = v.caller
	}
	return c
}

// noted returns p, having noted it as the outcome of the visit in ctx.
func noted(ctx context.Context, p *Problem) *Problem {
	if v, ok := ctx.Value(visitKey{}).(*visit); ok {
		v.problem = p
	}
	return p
}

// guard admits a request to o before its body is read.
func (s *Server) guard(o op) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		caller, err := identity.Authenticate(s.Ledger, strings.TrimPrefix(ctx.Header("Authorization"), "Bearer "))
		if err == nil && !slices.ContainsFunc(o.scopes, caller.May) {
			err = corpus.Forbidden.Errorf("%s needs scope %s", o.pattern, o.scopes[0])
		}
		if err != nil {
			s.echoProblem(err, humaecho.UnwrapV4(ctx))
			return
		}
		next(huma.WithValue(ctx, visitKey{}, &visit{caller: caller}))
	}
}
