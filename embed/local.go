package embed

import (
	"context"
	"errors"
	"fmt"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed/bert"
)

// local is an embedder that runs in this process.
type local struct {
	reader
	network
	width, workers int
}

func openLocal(ctx context.Context, model corpus.Model, o Options) (*local, error) {
	if model.Tokenizer != "" {
		return nil, corpus.InvalidRequest.Errorf("a separate tokenizer goes only with an endpoint")
	}
	f, err := openFiles(ctx, model.Name, o)
	if err != nil {
		return nil, err
	}
	model.Name = f.Name
	pooling, err := f.pooling(ctx)
	if err != nil {
		return nil, err
	}
	e := &local{width: f.config.Hidden, workers: o.Workers}
	if e.network, err = f.load(ctx, pooling, o); err != nil {
		return nil, err
	}
	if e.reader, err = f.reader(ctx, model, e.weights); err == nil {
		err = e.identify(e.width, e.version)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.spec.Pooling = string(pooling)
	return e, nil
}

func (e *local) Device() string { return string(e.device) }

func (e *local) Query(ctx context.Context, text string) (v []float32, err error) {
	ids := e.Append(make([]int32, 0, 32), e.queryPrefix+text)
	err = cores().query(ctx, func(ctx context.Context) (err error) {
		v, err = e.vector(ctx, ids[:min(len(ids), e.limit())])
		return err
	})
	return v, failure(ctx, e.spec.Model.Name, err)
}

func (e *local) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	err := each(ctx, len(texts), e.workers, func(ctx context.Context, i int) error {
		return cores().bulk(ctx, func(ctx context.Context) error {
			ids, err := e.passage(texts[i])
			if err == nil {
				vectors[i], err = e.vector(ctx, ids)
			}
			return err
		})
	})
	if err != nil {
		return nil, failure(ctx, e.spec.Model.Name, err)
	}
	return vectors, nil
}

func (e *local) vector(ctx context.Context, tokens []int32) ([]float32, error) {
	ids, segments := e.Frame(tokens)
	states, err := e.Run(ctx, ids, segments)
	if err != nil {
		return nil, err
	}
	// A compiled graph has pooled already; an exported one gives every token's state.
	if len(states) != e.width && len(states) != len(ids)*e.width {
		return nil, fmt.Errorf("it returned %d numbers for %d tokens of width %d", len(states), len(ids), e.width)
	}
	if e.spec.Pooling == string(bert.Mean) {
		for i, x := range states[e.width:] {
			states[i%e.width] += x
		}
	}
	return unit(states, e.spec.Dimensions)
}
