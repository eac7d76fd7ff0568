package ledger

import (
	"context"
	"fmt"
	"iter"
	"math"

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
	return entriesIn(s.entries.reader, after, upto)
}

func entriesIn(db querier, after, upto corpus.Seq) iter.Seq2[*Entry, error] {
	return paged(&Entry{Seq: after}, func(last *Entry) ([]*Entry, error) {
		return selectEntries(db, "WHERE seq > $1 AND seq <= $2 ORDER BY seq"+onePage, last.Seq, upto)
	})
}

// entriesAfter goes on until a read finds no more, so it ends where a transaction does.
func entriesAfter(db querier, after corpus.Seq) iter.Seq2[*Entry, error] {
	return entriesIn(db, after, math.MaxInt64)
}

func selectEntries(db querier, clauses string, args ...any) ([]*Entry, error) {
	return all(db, func(e *Entry) []any {
		return []any{(*int64)(&e.Seq), (*int64)(&e.Recorded), &e.Tenant, &e.Actor, &e.Kind, &e.Subject, &e.Body, &e.Digest, (*int64)(&e.Purged)}
	}, "SELECT seq, recorded, tenant, actor, kind, subject, body, digest, purged FROM entries "+clauses, args...)
}

// Entry returns a stored entry, or nil.
func (s *Store) Entry(seq corpus.Seq) (*Entry, error) {
	return only(selectEntries(s.entries.reader, "WHERE seq = $1", seq))
}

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

func (e *Entry) insert(tx txn) {
	tx.exec("INSERT INTO entries VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0)",
		e.Seq, e.Recorded, e.Tenant, e.Actor, e.Kind, e.Subject, e.Body, e.Digest)
}

// follow folds a stored entry, which must be the next.
func (d *draft) follow(e *Entry) error {
	if want := d.seq() + 1; e.Seq != want {
		return fmt.Errorf("entry %d is missing", want)
	}
	if err := d.apply(e); err != nil {
		return fmt.Errorf("entry %d: %w", e.Seq, err)
	}
	raise(&d.l.latest, int64(e.Recorded))
	return nil
}

// load folds the stored entries. Reading them costs about as much as folding
// them, so the two overlap.
func (l *Ledger) load() error {
	batches := make(chan []*Entry, 8)
	g, ctx := errgroup.WithContext(context.Background())
	g.Go(func() error {
		defer close(batches)
		for after := corpus.Seq(0); ctx.Err() == nil; {
			batch, err := selectEntries(l.entries.reader, "WHERE seq > $1 ORDER BY seq"+onePage, after)
			if len(batch) == 0 || err != nil {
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
				if err := d.follow(e); err != nil {
					return err
				}
			}
		}
		d.publish()
		return nil
	})
	return g.Wait()
}
