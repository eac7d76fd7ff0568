package retrieve

import (
	"context"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
)

// A Reranker scores passages against a query, each from 0 to 1.
type Reranker interface {
	Version() string
	Score(ctx context.Context, query string, passages []string) ([]float32, error)
}

// scoreWith is the only way from the index to a reranker. It takes index.Chunks,
// which nothing but a mask can make.
func scoreWith(r Reranker, query string) func(context.Context, []index.Chunk) ([]float32, error) {
	return func(ctx context.Context, chunks []index.Chunk) ([]float32, error) {
		passages := make([]string, len(chunks))
		for i, c := range chunks {
			piece := c.Piece()
			passages[i] = strings.TrimSpace(strings.Join(slices.Concat([]string{c.Revision.Title}, piece.Headings, []string{piece.LeadText + piece.Text}), "\n"))
		}
		return r.Score(ctx, query, passages)
	}
}

// scoreFrom stands in for the reranker with the scores that it gave before.
func scoreFrom(recorded []corpus.Candidate) func(context.Context, []index.Chunk) ([]float32, error) {
	return func(_ context.Context, chunks []index.Chunk) ([]float32, error) {
		scores := make([]float32, len(chunks))
		for i, c := range chunks {
			if j := slices.IndexFunc(recorded, func(r corpus.Candidate) bool { return r.Entry == c.Revision.Entry && r.Chunk == c.N }); j >= 0 {
				scores[i] = recorded[j].Rerank
			}
		}
		return scores, nil
	}
}

// rerank blends the cross-encoder's scores into the candidates'.
func rerank(ctx context.Context, p *Plan, candidates []*candidate) error {
	chunks := make([]index.Chunk, len(candidates))
	for i, c := range candidates {
		chunks[i] = c.chunk
	}
	scores, err := p.rerank(ctx, chunks)
	if err != nil {
		return err
	}
	for i, c := range candidates {
		c.Rerank, c.Score = scores[i], (c.Score+scores[i])/2
	}
	order(candidates)
	return nil
}
