package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/server"
)

// A folders names where the corpus, the models and dossier's data are.
type folders struct{ Corpus, Cache, Data string }

func (f folders) read(ctx context.Context) (e embed.Embedder, c benchtest.Corpus, err error) {
	if e, err = embed.Open(ctx, corpus.Model{}, embed.Options{Cache: f.Cache, Progress: os.Stderr}); err != nil {
		return nil, c, err
	}
	c.Passages, err = benchtest.Read(filepath.Join(f.Corpus, "corpus"), e)
	return e, c, err
}

// embedCorpus leaves the corpus's vectors beside it, and the model's graph in the cache.
func embedCorpus(ctx context.Context, f folders) (passages int, err error) {
	e, c, err := f.read(ctx)
	if err == nil {
		_, err = benchtest.Read(filepath.Join(f.Corpus, "queries"), e)
	}
	return len(c.Passages), err
}

// build writes the corpus with its stored vectors, and returns how long it took to
// have it in a settled index. Passage i is for the group i%100.
func build(ctx context.Context, f folders) (seconds float64, err error) {
	e, c, err := f.read(ctx)
	if err != nil {
		return 0, err
	}
	stored := c.Stored(e)
	s, err := server.Open(ctx, f.Data, server.Config{OpenModel: func(context.Context, corpus.Model) (embed.Embedder, error) { return stored, nil }})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	admin := corpus.Caller{Tenant: "default", Principal: "user:admin", Scopes: []corpus.Scope{corpus.Write}}
	start := time.Now()
	var batch []corpus.Document
	for i := range c.Passages {
		d := c.Document(i)
		d.Access.Allow = []string{fmt.Sprint("group:", i%100)}
		if batch = append(batch, d); len(batch) == 2000 || i == len(c.Passages)-1 {
			if _, err := s.Writer.Write(ctx, admin, batch); err != nil {
				return 0, err
			}
			batch = nil
		}
	}
	live, _ := s.Bundles.Live()
	err = errors.Join(s.Ready(ctx), live.Index.Flush(ctx))
	return time.Since(start).Seconds(), err
}
