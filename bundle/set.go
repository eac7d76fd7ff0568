// Package bundle keeps the bundles in use loaded: each one's embedder, and its
// index, which follows the ledger.
//
// A bundle that is being migrated to is one more follower. Edits, deletions and
// revocations reach it because it reads the same entries as the live one.
package bundle

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/ledger"
)

// Options are the settings of a Set.
type Options struct {
	// Recipe makes the first bundle of a new ledger. Later, whatever it names
	// must agree with the live bundle.
	Recipe Recipe
	Open   func(context.Context, corpus.Model) (embed.Embedder, error)
	Index  index.Options
	Log    *slog.Logger
}

// A Set is the bundles of the ledger's lineup. It is safe for concurrent use.
type Set struct {
	dir     string
	ledger  *ledger.Ledger
	options Options

	mu     sync.RWMutex
	loaded map[string]*Loaded

	modelsMu sync.Mutex                // held while a model loads, which requests to loaded ones must not wait for
	models   map[string]embed.Embedder // by version; bundles that differ only in chunking share one
}

// Open loads the lineup's indexes from folders under dir. It loads a model only
// to make the first bundle, or to check one that the options name.
func Open(ctx context.Context, dir string, l *ledger.Ledger, o Options) (*Set, error) {
	o.Index.Log = o.Log
	s := &Set{dir: dir, ledger: l, options: o, loaded: map[string]*Loaded{}, models: map[string]embed.Embedder{}}
	var err error
	if lineup := s.Lineup(l.Head()); lineup.Live == "" {
		err = s.begin(ctx)
	} else {
		err = s.check(ctx, ledger.Bundles.At(l, l.Head(), "", lineup.Live))
	}
	if err == nil {
		err = s.Reconcile()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// begin records the first bundle.
func (s *Set) begin(ctx context.Context) error {
	b, err := s.Define(ctx, s.options.Recipe)
	if err != nil {
		return err
	}
	return s.ledger.Update(corpus.System, func(tx *ledger.Tx) error {
		ledger.Bundles.Put(tx, "", b.ID, b)
		ledger.Lineups.Put(tx, "", "", &corpus.Lineup{Live: b.ID})
		return nil
	})
}

// check refuses options that name something other than the live bundle.
func (s *Set) check(ctx context.Context, live *corpus.Bundle) error {
	want := s.options.Recipe
	if want.Language != "" && want.Language != live.Analysis.Language || want.Chunking.MaxTokens != 0 && want.Chunking.MaxTokens != live.Chunking.MaxTokens {
		return corpus.BundleMismatch.Errorf("bundle %s has language %s and chunks of %d tokens: start with those, or change them with `dossier migrate run`",
			live.ID, live.Analysis.Language, live.Chunking.MaxTokens)
	}
	if want.Model == (corpus.Model{}) {
		return nil
	}
	_, err := s.model(ctx, live, want.Model)
	return err
}

// Lineup returns the bundles that were in use at seq.
func (s *Set) Lineup(seq corpus.Seq) corpus.Lineup {
	if lineup := ledger.Lineups.At(s.ledger, seq, "", ""); lineup != nil {
		return *lineup
	}
	return corpus.Lineup{}
}

// Get returns a bundle of the present lineup, or nil.
func (s *Set) Get(id string) *Loaded {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.loaded[id]
}

// Live returns the present moment and the bundle that serves at it.
func (s *Set) Live() (*Loaded, corpus.Moment) {
	for {
		now := s.ledger.Now()
		// A bundle is loaded before it goes live and unloaded after it leaves
		// the lineup, so a miss means that the moment is already out of date.
		if b := s.Get(s.Lineup(now.Seq).Live); b != nil {
			return b, now
		}
	}
}

// Reconcile loads the bundles that have joined the lineup, and frees the indexes
// of those that have left it.
func (s *Set) Reconcile() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := s.ledger.Head()
	lineup := s.Lineup(head)
	for _, id := range []string{lineup.Live, lineup.Standby} {
		if id == "" || s.loaded[id] != nil {
			continue
		}
		b, err := s.load(ledger.Bundles.At(s.ledger, head, "", id))
		if err != nil {
			return err
		}
		s.loaded[id] = b
	}

	folders, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, folder := range folders {
		id := folder.Name()
		if id == lineup.Live || id == lineup.Standby {
			continue
		}
		if b := s.loaded[id]; b != nil {
			delete(s.loaded, id)
			err = errors.Join(err, b.close())
		}
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, id)))
	}
	return err
}

// Close stops the followers, writes out the indexes and frees the models.
func (s *Set) Close() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var err error
	for _, b := range s.loaded {
		err = errors.Join(err, b.close())
	}
	s.modelsMu.Lock()
	defer s.modelsMu.Unlock()
	for _, e := range s.models {
		err = errors.Join(err, e.Close())
	}
	return err
}

// model returns an embedder that has been admitted to b, opening it from the
// given place unless one of its version is loaded.
func (s *Set) model(ctx context.Context, b *corpus.Bundle, from corpus.Model) (embed.Embedder, error) {
	s.modelsMu.Lock()
	defer s.modelsMu.Unlock()
	if e := s.models[b.Embedder.Version]; e != nil {
		return e, nil
	}
	e, err := s.options.Open(ctx, from)
	if err != nil {
		return nil, err
	}
	if err := embed.Admit(ctx, e, *b); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	s.models[b.Embedder.Version] = e
	return e, nil
}
