package bundle

import (
	"context"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/qdrant"
)

// Qdrant returns the store of the bundles' collections, or nil.
func (s *Set) Qdrant() *qdrant.Store { return s.options.Qdrant }

// QdrantFailure returns what is wrong with b's collection, or nil.
func (b *Loaded) QdrantFailure() error {
	if b.Collection == nil {
		return nil
	}
	return b.Collection.Failure()
}

// Covered returns the last entry that b's index and its collection both cover.
func (b *Loaded) Covered() corpus.Seq {
	if b.Collection == nil {
		return b.Index.Position()
	}
	return min(b.Index.Position(), b.Collection.Status().Confirmed)
}

// AwaitCovered is Await for b's collection too. A request need not wait for
// that, but a bundle that goes live without it would have every node scan.
func (b *Loaded) AwaitCovered(ctx context.Context, seq corpus.Seq) error {
	if err := b.Await(ctx, seq); err != nil || b.Collection == nil {
		return err
	}
	return b.Collection.Await(ctx, seq)
}
