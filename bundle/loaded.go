package bundle

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/index"
)

// A Loaded is a bundle whose index follows the ledger.
type Loaded struct {
	*corpus.Bundle
	Index *index.Index

	set      *Set
	embedder atomic.Pointer[embed.Embedder]
	failure  atomic.Pointer[error] // why the follower is stuck, if it is
	stop     context.CancelFunc
	stopped  sync.WaitGroup
}

func (s *Set) load(b *corpus.Bundle) (*Loaded, error) {
	x, err := index.Open(filepath.Join(s.dir, b.ID), s.ledger, b, s.options.Index)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	loaded := &Loaded{Bundle: b, Index: x, set: s, stop: stop}
	loaded.stopped.Go(func() { loaded.follow(ctx) })
	return loaded, nil
}

func (b *Loaded) close() error {
	b.stop()
	b.stopped.Wait()
	return b.Index.Close()
}

// Model returns b's embedder, loading it on first use: replay and most
// administration never need it.
func (b *Loaded) Model(ctx context.Context) (embed.Embedder, error) {
	if e := b.embedder.Load(); e != nil {
		return *e, nil
	}
	e, err := b.set.model(ctx, b.Bundle, b.Embedder.Model)
	if err == nil {
		b.embedder.Store(&e)
	}
	return e, err
}

// Failure returns what keeps b's index from advancing, or nil.
func (b *Loaded) Failure() error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// patience is how long a request waits for the index to catch up.
const patience = 30 * time.Second

// Await returns once b's index covers seq, or refuses with IndexBehind.
func (b *Loaded) Await(ctx context.Context, seq corpus.Seq) error {
	if b.Index.Position() >= seq {
		return nil
	}
	if cause := b.Failure(); cause != nil {
		return corpus.IndexBehind.Errorf("the index is stuck at entry %d of %d: %v", b.Index.Position(), seq, cause)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := b.Index.Await(ctx, seq)
	if errors.Is(err, context.DeadlineExceeded) {
		return corpus.IndexBehind.Errorf("the index is at entry %d of %d; retry shortly", b.Index.Position(), seq)
	}
	return err
}

// Device returns where b's embedder runs, or "" if it is not loaded.
func (b *Loaded) Device() string {
	if e := b.embedder.Load(); e != nil {
		return (*e).Device()
	}
	return ""
}
