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

const (
	reranked = 12 // candidates; more cost time and gained nothing

	// The weights of the two opinions. A chunk at the floor that the cross-encoder
	// rejects stays near it, since small ones reject many paraphrases.
	fusedWeight  = 0.8
	rerankWeight = 1.6
)

// rerank blends the cross-encoder's scores into those of the best candidates.
// The others are taken to score as the worst of them did, and so stay behind.
func rerank(ctx context.Context, p *Plan, candidates []*candidate) error {
	if len(candidates) == 0 {
		return nil
	}
	order(candidates)
	chunks := make([]index.Chunk, min(len(candidates), reranked))
	for i := range chunks {
		chunks[i] = candidates[i].chunk
	}
	scores, err := p.rerank(ctx, chunks)
	if err != nil {
		return err
	}
	worst := slices.Min(scores)
	for i, c := range candidates {
		score := worst
		if i < len(scores) {
			score, c.Rerank = scores[i], scores[i]
		}
		// A cross-encoder is nearly always sure. A quarter of its log odds keeps its degrees apart.
		yes, no := fourthRoot(float64(score)), fourthRoot(1-float64(score))
		c.Score = scoreOf(float64(fusedWeight*evidenceOf(c.Score)) + rerankWeight*yes/(yes+no))
	}
	order(candidates)
	return nil
}
