package server

import (
	"context"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
)

func (s *Server) mountContext(context.Context) error {
	route(s, op{"get-context", "POST /context", needs(corpus.Read), "Get the best readable passages that fit a token budget"},
		func(ctx context.Context, c corpus.Caller, in *struct {
			Traceparent string `header:"traceparent" doc:"Its trace id goes in the manifest."`
			Body        corpus.Request
		}) (*retrieve.Reply, error) {
			return s.answer(ctx, c, in.Body)
		})

	route(s, op{"get-document", "GET /documents/{id}", needs(corpus.Read), "Read the readable parts of a document's current revision"},
		func(_ context.Context, c corpus.Caller, in *byID) (*retrieve.Reading, error) {
			return s.Retriever.Document(c, in.ID)
		})
	return nil
}

// answer gets a context, for any transport, and counts it.
func (s *Server) answer(ctx context.Context, c corpus.Caller, req corpus.Request) (*retrieve.Reply, error) {
	a, err := s.Retriever.Context(ctx, c, req, traceID(ctx))
	if err != nil {
		return nil, err
	}
	s.monitor.answered(ctx, a)
	s.served.add(a)
	return &a.Reply, nil
}

// byID is the input of a route that takes only the id in its path.
type byID struct {
	ID string `path:"id" doc:"Percent-encoded."`
}
