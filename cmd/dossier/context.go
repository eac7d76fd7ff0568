package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/dossier/dossier/assemble"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
)

type contextCmd struct {
	Query        string   `arg:"" help:"The question."`
	Budget       int      `default:"2000" help:"The most tokens that the context may take."`
	As           string   `help:"Use this user's rights." placeholder:"user:ID"`
	Filter       []string `sep:"none" help:"Only documents with this source or metadata." placeholder:"source=V|meta.K=V"`
	AsOf         instant  `help:"Search the text that applied then." placeholder:"DATE"`
	KnownAt      instant  `help:"Ignore text recorded after then." placeholder:"DATE"`
	MaxPassages  int      `help:"The most passages." placeholder:"8"`
	MinRelevance *float64 `help:"Leave out passages that score less, from 0 to 1." placeholder:"SCORE"`
	Mode         string   `default:"hybrid" enum:"hybrid,lexical,vector" help:"How to search: hybrid, lexical or vector." placeholder:"hybrid"`
	Rerank       bool     `help:"Order the candidates with a cross-encoder."`
	Tokenizer    string   `default:"o200k_base" enum:"o200k_base,cl100k_base" help:"What the budget is counted in: o200k_base or cl100k_base." placeholder:"o200k_base"`
	Exclude      []string `help:"Leave out what these manifests showed." placeholder:"ID"`

	Models server.ModelConfig `embed:""`
}

func (*contextCmd) Help() string {
	return `The context goes to standard output, and its manifest's id to standard error.

	dossier context "how long is parental leave?" --budget 500 --as user:alice`
}

func (c *contextCmd) Validate() error {
	for _, filter := range c.Filter {
		if !strings.Contains(filter, "=") {
			return fmt.Errorf("--filter %q must be source=VALUE or meta.NAME=VALUE", filter)
		}
	}
	return nil
}

func (c *contextCmd) Run(ctx context.Context, s *session) error {
	s.config.Models = c.Models
	req := corpus.Request{
		Query: c.Query, Budget: c.Budget, OnBehalfOf: c.As, Filter: corpus.Filter{}, AsOf: c.AsOf.Time, KnownAt: c.KnownAt.Time,
		MaxPassages: c.MaxPassages, MinRelevance: c.MinRelevance, Mode: corpus.Mode(c.Mode), Rerank: c.Rerank,
		Tokenizer: c.Tokenizer, ExcludeManifests: c.Exclude,
	}
	for _, filter := range c.Filter {
		field, value, _ := strings.Cut(filter, "=")
		req.Filter[field] = append(req.Filter[field], value)
	}
	if _, err := s.connect(ctx); err != nil {
		return err
	}
	if s.opened != nil {
		go func() { _, _ = assemble.Tokenizer(c.Tokenizer) }() // it loads beside the model, and the request waits for it
	}
	var reply retrieve.Reply
	if err := s.call(ctx, "POST /context", req, &reply); err != nil {
		return err
	}
	switch {
	case s.JSON:
		return s.print(reply, nil)
	case len(reply.Passages) == 0:
		s.notef("nothing relevant; manifest %s", reply.Manifest)
		return nil
	}
	defer s.notef("%d of %d tokens; manifest %s", reply.Tokens, c.Budget, reply.Manifest)
	return s.printText(reply.Context)
}
