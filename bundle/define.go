package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/hub"
	"github.com/dossier/dossier/index/analyze"
)

// A Recipe asks for a bundle. What it leaves out is as the live bundle has it,
// or for the first bundle takes its default.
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

// over returns the model that r means where the present one is old. A name
// stands for a model as its files have it: another's prefixes would not suit it.
func (r Recipe) over(old corpus.Model) corpus.Model {
	if r.Name != "" {
		return r.Model
	}
	return corpus.Model{
		Name: old.Name, Dimensions: cmp.Or(r.Dimensions, old.Dimensions),
		Endpoint: cmp.Or(r.Endpoint, old.Endpoint), Tokenizer: cmp.Or(r.Tokenizer, old.Tokenizer),
		QueryPrefix: cmp.Or(r.QueryPrefix, old.QueryPrefix), PassagePrefix: cmp.Or(r.PassagePrefix, old.PassagePrefix),
	}
}

// Define loads the recipe's model and measures it. It records nothing.
func (s *Set) Define(ctx context.Context, r Recipe) (*Cutter, error) {
	base := &corpus.Bundle{Chunking: corpus.Chunking{MaxTokens: defaultChunkTokens}, Analysis: corpus.Analysis{Language: "en"}}
	live := s.Get(s.Lineup(s.ledger.Head()).Live)
	if live != nil {
		base = live.Bundle
	}
	language := cmp.Or(r.Language, base.Analysis.Language)
	if _, err := analyze.New(language); err != nil {
		return nil, err
	}

	var e embed.Embedder
	var err error
	if live != nil && r.Model == (corpus.Model{}) {
		e, err = live.Model(ctx)
	} else {
		e, err = s.models.open(ctx, r.over(base.Embedder.Model))
		if errors.Is(err, hub.ErrNoModel) || errors.Is(err, fs.ErrNotExist) { // the recipe's fault, and no outage
			err = corpus.InvalidRequest.Errorf("%w", err)
		}
	}
	if err != nil {
		return nil, err
	}
	if e.Spec().Version == base.Embedder.Version {
		// An endpoint's weights can change under one version, and the new bundle
		// would then take the stored vectors for its own.
		if err := embed.Admit(ctx, e, *base); errors.Is(err, corpus.BundleMismatch) {
			return nil, corpus.BundleMismatch.Errorf("%s has the name and settings of the live model, but gives other vectors: serve it under a new name, and migrate to that", e.Spec().Model.Name)
		} else if err != nil {
			return nil, err
		}
	}
	b, err := describe(ctx, e, cmp.Or(r.Chunking.MaxTokens, min(e.Room(), base.Chunking.MaxTokens)), language)
	if err != nil {
		return nil, err
	}
	return s.newCutter(b, e.(*model)), nil
}

func describe(ctx context.Context, e embed.Embedder, maxTokens int, language string) (_ *corpus.Bundle, err error) {
	b := &corpus.Bundle{
		Embedder: e.Spec(),
		Chunking: corpus.Chunking{Version: chunk.Version, MaxTokens: maxTokens},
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
