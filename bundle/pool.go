package bundle

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"weak"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
)

// A model is an embedder that is closed once nothing refers to it. A request
// that outlives its bundle's retirement thus keeps the model, and needs no lock.
type model struct{ embed.Embedder }

func (m *model) Query(ctx context.Context, text string) ([]float32, error) {
	defer runtime.KeepAlive(m)
	return m.Embedder.Query(ctx, text)
}

func (m *model) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	defer runtime.KeepAlive(m)
	return m.Embedder.Passages(ctx, texts)
}

// A pool knows the open models, so that bundles which differ only in chunking or
// analysis share one. Its lock is never held while a model loads.
type pool struct {
	load func(context.Context, corpus.Model) (embed.Embedder, error)

	mu      sync.Mutex
	models  []weak.Pointer[model]
	closers []func() error // each works once
}

// open loads a model anew.
func (p *pool) open(ctx context.Context, from corpus.Model) (*model, error) {
	e, err := p.load(ctx, from)
	if err != nil {
		return nil, err
	}
	m, closer := &model{e}, sync.OnceValue(e.Close)
	runtime.AddCleanup(m, func(closer func() error) { _ = closer() }, closer) // close reports it
	p.mu.Lock()
	defer p.mu.Unlock()
	p.models, p.closers = append(p.models, weak.Make(m)), append(p.closers, closer)
	return m, nil
}

// admit returns a model that may serve b: an open one, or else the one at from.
func (p *pool) admit(ctx context.Context, b *corpus.Bundle, from corpus.Model) (*model, error) {
	p.mu.Lock()
	models := p.models
	p.mu.Unlock()
	for _, each := range models {
		if m := each.Value(); m != nil && embed.Admit(ctx, m, *b) == nil {
			return m, nil
		}
	}
	m, err := p.open(ctx, from)
	if err != nil {
		return nil, err
	}
	if err := embed.Admit(ctx, m, *b); err != nil {
		runtime.GC() // the collector cannot see a model's size, and a follower retries
		return nil, err
	}
	return m, nil
}

func (p *pool) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, closer := range p.closers {
		err = errors.Join(err, closer())
	}
	return err
}
