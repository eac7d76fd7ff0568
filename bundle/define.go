package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/index/analyze"
)

// A Recipe asks for a bundle. What it leaves out takes its default.
type Recipe struct {
	corpus.Model
	Chunking corpus.Chunking `json:"chunking,omitzero"`
	Language string          `json:"language,omitempty" doc:"The language of stems and stop words, as an ISO 639 code."`
}

// The bounds of a chunk's size, in tokens. Longer chunks blur their vectors and
// fit budgets badly, so the default stays short even if the model takes more.
const (
	defaultChunkTokens = 256
	minChunkTokens     = 16
)

// Define loads the recipe's model and measures it. It records nothing.
func (s *Set) Define(ctx context.Context, r Recipe) (*corpus.Bundle, error) {
	language := cmp.Or(r.Language, "en")
	if _, err := analyze.New(language); err != nil {
		return nil, err
	}
	e, err := s.options.Open(ctx, r.Model)
	if err != nil {
		return nil, err
	}
	b, err := measure(ctx, e, r.Chunking.MaxTokens, language)

	s.modelsMu.Lock()
	defer s.modelsMu.Unlock()
	if err != nil || s.models[b.Embedder.Version] != nil {
		return b, errors.Join(err, e.Close())
	}
	s.models[b.Embedder.Version] = e
	return b, nil
}

func measure(ctx context.Context, e embed.Embedder, maxTokens int, language string) (_ *corpus.Bundle, err error) {
	b := &corpus.Bundle{
		Embedder: e.Spec(),
		Chunking: corpus.Chunking{Version: chunk.Version, MaxTokens: cmp.Or(maxTokens, min(e.Room(), defaultChunkTokens))},
		Analysis: corpus.Analysis{Version: analyze.Version, Language: language},
	}
	if n := b.Chunking.MaxTokens; n < minChunkTokens || n > e.Room() {
		return nil, corpus.InvalidRequest.Errorf("chunks of %d tokens do not suit %s, which takes from %d to %d", n, b.Embedder.Model.Name, minChunkTokens, e.Room())
	}
	id := sha256.Sum256(fmt.Append(nil, b.Embedder.Version, b.Chunking, b.Analysis))
	b.ID = fmt.Sprintf("%.6x", id)
	// Only for this model has the sieve's recall been measured.
	b.Sieve = b.Embedder.Model == corpus.Model{Name: embed.DefaultModel}
	if b.Probes, err = embed.Probe(ctx, e); err != nil {
		return nil, err
	}
	b.Calibration, err = calibrate(ctx, e)
	return b, err
}
