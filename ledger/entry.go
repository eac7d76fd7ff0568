package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/dossier/dossier/corpus"
)

// An Entry is one change, as it is stored. Its Kind is one of those in fold.go,
// whose Subject is a document's id, or a Register's, whose Subject is a name.
type Entry struct {
	Seq      corpus.Seq  `json:"seq"`
	Recorded corpus.Time `json:"recorded"`
	Tenant   string      `json:"tenant"`
	Actor    string      `json:"actor"` // the principal that made the change
	Kind     string      `json:"kind"`
	Subject  string      `json:"subject"`
	Sealed
	Purged corpus.Seq `json:"-"` // the entry that ordered the Body removed, if it is
}

// Entries yields the stored entries in (after, upto], in order.
func (s *Store) Entries(after, upto corpus.Seq) iter.Seq2[*Entry, error] {
	return s.selectEntries("WHERE seq > $1 AND seq <= $2 ORDER BY seq", after, upto)
}

func (s *Store) selectEntries(clauses string, args ...any) iter.Seq2[*Entry, error] {
	return query(s.entries.reader, func(e *Entry) []any {
		return []any{(*int64)(&e.Seq), (*int64)(&e.Recorded), &e.Tenant, &e.Actor, &e.Kind, &e.Subject, &e.Body, &e.Digest, (*int64)(&e.Purged)}
	}, "SELECT seq, recorded, tenant, actor, kind, subject, body, digest, purged FROM entries "+clauses, args...)
}

// Entry returns a stored entry, or nil.
func (s *Store) Entry(seq corpus.Seq) (*Entry, error) { return first(s.Entries(seq-1, seq)) }

// Fingerprint identifies entry seq among all ledgers, or is nil if there is no
// such entry. Derived files keep one, to notice that their ledger was replaced.
func (s *Store) Fingerprint(seq corpus.Seq) ([]byte, error) {
	e, err := s.Entry(seq)
	if e == nil {
		return nil, err
	}
	return e.Digest, nil
}

// Leaf returns what the log holds of e: its header and its salted digest.
func (e *Entry) Leaf() []byte {
	return must(encoding.Marshal([]any{"entry", e.Seq, e.Recorded, e.Tenant, e.Actor, e.Kind, e.Subject, e.Digest}))
}

func (e *Entry) insert(tx *sql.Tx) error {
	_, err := tx.Exec("INSERT INTO entries VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0)",
		e.Seq, e.Recorded, e.Tenant, e.Actor, e.Kind, e.Subject, e.Body, e.Digest)
	return err
}

// load folds the stored entries. Reading them costs about as much as folding
// them, so the two overlap.
func (l *Ledger) load() error {
	const batchSize = 512
	batches := make(chan []*Entry, 4)
	g, ctx := errgroup.WithContext(context.Background())
	g.Go(func() error {
		defer close(batches)
		for after := corpus.Seq(0); ctx.Err() == nil; {
			batch, err := collect(l.selectEntries("WHERE seq > $1 ORDER BY seq LIMIT $2", after, batchSize))
			if len(batch) == 0 {
				return err
			}
			after = batch[len(batch)-1].Seq
			select {
			case batches <- batch:
			case <-ctx.Done():
			}
		}
		return nil
	})
	g.Go(func() error {
		d := l.newDraft()
		d.loading = true
		for batch := range batches {
			for _, e := range batch {
				if want := d.seq() + 1; e.Seq != want {
					return fmt.Errorf("entry %d is missing", want)
				}
				if err := d.apply(e); err != nil {
					return fmt.Errorf("entry %d: %w", e.Seq, err)
				}
				l.latest.Store(max(l.latest.Load(), int64(e.Recorded)))
			}
		}
		d.publish()
		return nil
	})
	return g.Wait()
}
