package server

import (
	"context"
	"regexp"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
)

// traceparent matches the header of W3C Trace Context, and captures its trace id.
var traceparent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}`)

func (s *Server) mountContext(context.Context) error {
	route(s, op{"get-context", "POST /context", needs(corpus.Read), "Get the best readable passages that fit a token budget"},
		func(ctx context.Context, c corpus.Caller, in *struct {
			Traceparent string `header:"traceparent" doc:"Its trace id goes in the manifest."`
			Body        corpus.Request
		}) (*retrieve.Reply, error) {
			var trace string
			if match := traceparent.FindStringSubmatch(in.Traceparent); match != nil {
				trace = match[1]
			}
			a, err := s.Retriever.Context(ctx, c, in.Body, trace)
			if err != nil {
				return nil, err
			}
			s.served.add(a)
			return &a.Reply, nil
		})

	route(s, op{"get-document", "GET /documents/{id}", needs(corpus.Read), "Read the readable parts of a document's current revision"},
		func(_ context.Context, c corpus.Caller, in *byID) (*retrieve.Reading, error) {
			return s.Retriever.Document(c, in.ID)
		})
	return nil
}

// byID is the input of a route that takes only the id in its path.
type byID struct {
	ID string `path:"id" doc:"Percent-encoded."`
}
