package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
)

// A searchJob measures dossier in process, for each of several readers.
type searchJob struct {
	Cache, Data string
	Readers     []reader
}

type reader struct {
	Key           string
	Vectors       [][]float32      // to find the nearest passages of
	Warm          []corpus.Request // not timed
	Search, Whole []corpus.Request // timed with the vector given, and from the text
}

// A searchResult holds one reader's times, in milliseconds.
type searchResult struct {
	Nearest [][]string           `json:"nearest"`
	Search  []float64            `json:"search"`
	Whole   []float64            `json:"whole"`
	Stages  map[string][]float64 `json:"stages"` // of Whole
}

func search(ctx context.Context, j searchJob) (results []searchResult, err error) {
	var config server.Config
	config.Models.Cache = j.Cache
	s, err := server.Open(ctx, j.Data, config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.Ready(ctx); err != nil {
		return nil, err
	}
	for _, r := range j.Readers {
		holder, err := identity.Authenticate(ctx, s.Ledger, nil, r.Key)
		if err != nil {
			return nil, err
		}
		as := session{s, holder.Caller}
		var result searchResult
		if result.Nearest, err = as.nearest(r.Vectors); err != nil {
			return nil, err
		}
		if _, err = as.search(ctx, r.Warm); err != nil {
			return nil, err
		}
		if result.Search, err = as.search(ctx, r.Search); err != nil {
			return nil, err
		}
		if result.Whole, result.Stages, err = as.whole(ctx, r.Whole); err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

type session struct {
	*server.Server
	caller corpus.Caller
}

// nearest returns the ten best documents of the vector leg, for each of vectors.
func (s session) nearest(vectors [][]float32) ([][]string, error) {
	live, now := s.Bundles.Live()
	rights := entitle.Resolve(s.caller, s.Ledger.Directory(s.caller.Tenant, now.Seq))
	scope, err := live.Index.Scope(index.Gate{Moment: now, Rights: &rights})
	if err != nil {
		return nil, err
	}
	ids := make([][]string, len(vectors))
	for i, vector := range vectors {
		found, err := scope.Search(index.Query{Vector: vec.Quantize(vector), Depth: 10})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(found.Hits, func(a, b index.Hit) int { return cmp.Compare(b.Cosine, a.Cosine) })
		for _, hit := range found.Hits[:min(10, len(found.Hits))] {
			chunk, _ := scope.Chunk(hit.Row) // nothing is erased
			ids[i] = append(ids[i], chunk.History.ID)
		}
	}
	return ids, nil
}

// search times all that lies between a query's vector and its packed passages.
func (s session) search(ctx context.Context, requests []corpus.Request) (took []float64, err error) {
	live, now := s.Bundles.Live()
	plans := make([]*retrieve.Plan, len(requests))
	for i, req := range requests {
		if plans[i], err = s.Retriever.Plan(ctx, s.caller, req, live, now); err != nil {
			return nil, err
		}
	}
	for _, plan := range plans {
		start := time.Now()
		if _, err := s.Retriever.Run(ctx, plan); err != nil {
			return nil, err
		}
		took = append(took, milliseconds(time.Since(start)))
	}
	return took, nil
}

// whole times requests from their text to their durable manifest.
func (s session) whole(ctx context.Context, requests []corpus.Request) (took []float64, stages map[string][]float64, err error) {
	stages = map[string][]float64{}
	for _, req := range requests {
		start := time.Now()
		a, err := s.Retriever.Context(ctx, s.caller, req, "")
		if err != nil {
			return nil, nil, err
		}
		took = append(took, milliseconds(time.Since(start)))
		for stage, d := range a.Stages.Took {
			if name := retrieve.Stage(stage).String(); d > 0 {
				stages[name] = append(stages[name], milliseconds(d))
			}
		}
	}
	return took, stages, nil
}
