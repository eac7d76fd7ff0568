package ledger

import (
	"database/sql"
	"errors"
	"slices"

	"github.com/dossier/dossier/corpus"
)

// dropBatch is how many cuts DropCuts deletes at once, while writes wait.
const dropBatch = 200

// DropCuts deletes a retired bundle's cuts, and the vectors that only they refer
// to. A cut and its vectors go together, so a second call finishes one that was
// cut short. Writing may go on: following has each bundle that may store a cut
// meanwhile, and the entry up to which it has stored them all.
func (l *Ledger) DropCuts(bundle string, following map[string]corpus.Seq) error {
	var entries []corpus.Seq
	for entry, err := range query(l.entries.reader, func(e *corpus.Seq) []any { return []any{(*int64)(e)} }, "SELECT entry FROM cuts WHERE bundle = $1 ORDER BY entry", bundle) {
		if err != nil {
			return err
		}
		entries = append(entries, *entry)
	}
	if len(entries) == 0 {
		return nil
	}
	shared := make(map[corpus.VectorKey]bool)
	keep := func(key corpus.VectorKey) error {
		shared[key] = true
		return nil
	}
	if err := l.eachKey(keep, "bundle <> $1", bundle); err != nil {
		return err
	}
	for batch := range slices.Chunk(entries, dropBatch) {
		const inBatch = "bundle = $1 AND entry BETWEEN $2 AND $3"
		args := []any{bundle, batch[0], batch[len(batch)-1]}
		err := l.entries.write(func(tx *sql.Tx) error {
			for other, stored := range following {
				if err := l.eachKey(keep, "bundle = $1 AND entry > $2", other, stored); err != nil {
					return err
				}
			}
			err := l.eachKey(func(key corpus.VectorKey) (err error) {
				if !shared[key] {
					_, err = tx.Exec("DELETE FROM vectors WHERE key = $1", key[:])
				}
				return err
			}, inBatch, args...)
			if err == nil {
				_, err = tx.Exec("DELETE FROM cuts WHERE "+inBatch, args...)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachKey visits the vector keys of the committed cuts that meet a condition.
func (l *Ledger) eachKey(visit func(corpus.VectorKey) error, where string, args ...any) error {
	for body, err := range query(l.entries.reader, func(b *[]byte) []any { return []any{b} }, "SELECT body FROM cuts WHERE "+where, args...) {
		if err != nil {
			return err
		}
		cut, err := decodeCut(*body)
		if err != nil {
			return err
		}
		for _, key := range cut.Keys {
			if err := visit(key); err != nil {
				return err
			}
		}
	}
	return nil
}

// A Census counts a bundle's chunks by the state of their stored vectors.
type Census struct {
	Chunks    int `json:"chunks"`
	Mistagged int `json:"mistagged" doc:"Chunks whose vector is from another embedder, or of another width."`
	Missing   int `json:"missing" doc:"Chunks whose vector is gone."`
}

// CheckVectors reads the vector of every chunk of b.
func (l *Ledger) CheckVectors(b *corpus.Bundle) (c Census, err error) {
	err = l.eachKey(func(key corpus.VectorKey) error {
		c.Chunks++
		switch vector, err := l.Vector(&b.Embedder, key); {
		case errors.Is(err, corpus.BundleMismatch):
			c.Mistagged++
		case err != nil:
			return err
		case vector == nil:
			c.Missing++
		}
		return nil
	}, "bundle = $1", b.ID)
	return c, err
}
