package ledger

import (
	"slices"

	"github.com/dossier/dossier/corpus"
)

// A Removal asks for an entry's words to be removed, by the order of a later entry.
type Removal struct{ Entry, Cause corpus.Seq }

// Worded returns the entries that hold or held a document's words: its
// revisions and their labels.
func (s *Store) Worded(tenant, id string) ([]corpus.Seq, error) {
	return s.selectSeqs("SELECT seq FROM entries WHERE tenant = $1 AND subject = $2 AND kind IN ($3, $4)", tenant, id, KindRevision, KindAccess)
}

func (s *Store) selectSeqs(statement string, args ...any) (seqs []corpus.Seq, err error) {
	err = each(s.entries.reader, column[int64], func(seq *int64) error { seqs = append(seqs, corpus.Seq(*seq)); return nil }, statement, args...)
	return seqs, err
}

// Overdue returns the removals that expiries have ordered and Purge has yet to make.
func (s *Store) Overdue() ([]Removal, error) {
	var removals []Removal
	// All that is overdue is purged at once, so only expiries after the last one carried out remain.
	expiries, err := selectEntries(s.entries.reader, `WHERE kind = $1 AND seq > (SELECT coalesce(max(e.purged), 0) FROM entries e
		JOIN entries cause ON cause.seq = e.purged WHERE e.purged > 0 AND cause.kind = $1)`, KindExpiry)
	if err != nil {
		return nil, err
	}
	for _, e := range expiries {
		var expiry Expire
		if err := e.Open(&expiry); err != nil {
			return nil, unavailable(err)
		}
		for _, entry := range expiry.Entries {
			removals = append(removals, Removal{entry, e.Seq})
		}
	}
	return removals, nil
}

// Purge removes, in one transaction, the bodies of entries that the fold has
// forgotten, with their texts, every bundle's cuts of them, and the vectors that
// no other cut uses. Doing it twice does no harm.
func (s *Store) Purge(removals []Removal) error {
	doomed := make(map[corpus.Seq]bool, len(removals))
	for _, r := range removals {
		doomed[r.Entry] = true
	}
	return s.entries.write(func(tx txn) error {
		for _, r := range removals {
			tx.exec("DELETE FROM texts WHERE entry = $1", r.Entry)
			tx.exec("UPDATE entries SET body = NULL, purged = $1 WHERE seq = $2 AND body IS NOT NULL", r.Cause, r.Entry)
		}
		return purgeCuts(tx, doomed)
	})
}

// purgeCuts finds the vectors' last references by reading every cut, which is
// cheaper over a ledger's life than counting references at each write.
func purgeCuts(tx txn, doomed map[corpus.Seq]bool) error {
	type row struct {
		bundle string
		entry  int64
		body   []byte
	}
	var gone []*row
	unused := map[corpus.VectorKey]bool{}
	for _, removing := range []bool{true, false} {
		err := each(tx, func(r *row) []any { return []any{&r.bundle, &r.entry, &r.body} }, func(r *row) error {
			if doomed[corpus.Seq(r.entry)] != removing {
				return nil
			}
			cut, err := decodeCut(r.body)
			if err != nil {
				return err
			}
			for _, key := range cut.Keys {
				if removing {
					unused[key] = true
				} else {
					delete(unused, key)
				}
			}
			if removing {
				gone = append(gone, r)
			}
			return nil
		}, "SELECT bundle, entry, body FROM cuts")
		if err != nil {
			return err
		}
	}
	for _, r := range gone {
		tx.exec("DELETE FROM cuts WHERE bundle = $1 AND entry = $2", r.bundle, r.entry)
	}
	for key := range unused {
		tx.exec("DELETE FROM vectors WHERE key = $1", key[:])
	}
	return nil
}

// PurgeDetails removes the details of records, by the order of the entry cause.
func (s *Store) PurgeDetails(records []int64, cause corpus.Seq) error {
	return s.purgeRecords("UPDATE records SET detail = NULL, purged = $1 WHERE seq = $2 AND detail IS NOT NULL", records, cause)
}

// PurgeRecords removes their bodies too.
func (s *Store) PurgeRecords(records []int64, cause corpus.Seq) error {
	return s.purgeRecords("UPDATE records SET body = NULL, detail = NULL, purged = $1 WHERE seq = $2", records, cause)
}

func (s *Store) purgeRecords(statement string, records []int64, cause corpus.Seq) error {
	for few := range slices.Chunk(records, 256) { // replies wait for each transaction
		err := s.records.write(func(tx txn) error {
			for _, seq := range few {
				tx.exec(statement, cause, seq)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
