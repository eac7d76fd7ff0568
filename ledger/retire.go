package ledger

import (
	"slices"

	"github.com/dossier/dossier/corpus"
)

// dropBatch is how many cuts DropCuts deletes at once, while writes wait.
const dropBatch = 200

// DropCuts deletes a retired bundle's cuts, and the vectors that only they refer
// to. A cut and its vectors go together, so a second call finishes one that was
// cut short. Writing may go on: stored has, for the bundles in use, an entry up
// to which all their cuts are stored. It stops if the bundle comes back into use.
func (l *Ledger) DropCuts(bundle string, stored map[string]corpus.Seq) error {
	entries, err := l.selectSeqs("SELECT entry FROM cuts WHERE bundle = $1 ORDER BY entry", bundle)
	if len(entries) == 0 || err != nil {
		return err
	}
	shared := make(map[corpus.VectorKey]bool)
	keep := func(key corpus.VectorKey) { shared[key] = true }
	if err := eachKey(l.entries.reader, keep, "bundle <> $1", bundle); err != nil {
		return err
	}
	for batch := range slices.Chunk(entries, dropBatch) {
		const inBatch = "bundle = $1 AND entry BETWEEN $2 AND $3"
		args := []any{bundle, batch[0], batch[len(batch)-1]}
		err := l.writeLevel(func(tx txn) error {
			for _, other := range l.inUse() {
				if other == bundle {
					return nil
				} else if err := eachKey(tx, keep, "bundle = $1 AND entry > $2", other, stored[other]); err != nil {
					return err
				}
			}
			var keys []corpus.VectorKey
			if err := eachKey(tx, func(key corpus.VectorKey) { keys = append(keys, key) }, inBatch, args...); err != nil {
				return err
			}
			for _, key := range keys {
				if !shared[key] {
					tx.exec("DELETE FROM vectors WHERE key = $1", key[:])
				}
			}
			tx.exec("DELETE FROM cuts WHERE "+inBatch, args...)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachKey visits the vector keys of the cuts that meet a condition.
func eachKey(db querier, visit func(corpus.VectorKey), where string, args ...any) error {
	return each(db, column[[]byte], func(body *[]byte) error {
		cut, err := decodeCut(*body)
		if err != nil {
			return err
		}
		for _, key := range cut.Keys {
			visit(key)
		}
		return nil
	}, "SELECT body FROM cuts WHERE "+where, args...)
}

// A Census counts a bundle's chunks by the state of their stored vectors.
type Census struct {
	Chunks    int `json:"chunks"`
	Mistagged int `json:"mistagged" doc:"Chunks whose vector is from another embedder, or of another width."`
	Missing   int `json:"missing" doc:"Chunks whose vector is gone."`
}

// CheckVectors reads the vector of every chunk of b.
func (l *Ledger) CheckVectors(b *corpus.Bundle) (c Census, _ error) {
	var keys []corpus.VectorKey
	if err := eachKey(l.entries.reader, func(key corpus.VectorKey) { keys = append(keys, key) }, "bundle = $1", b.ID); err != nil {
		return c, err
	}
	for few := range slices.Chunk(keys, vectorsAtOnce) {
		stored, err := l.vectors(few)
		if err != nil {
			return c, err
		}
		for _, key := range few {
			c.Chunks++
			if vector, err := stored[key].decode(&b.Embedder); err != nil {
				c.Mistagged++
			} else if vector == nil {
				c.Missing++
			}
		}
	}
	return c, nil
}
