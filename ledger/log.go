package ledger

import (
	"database/sql"
	"fmt"
	"iter"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dossier/dossier/corpus"
)

// A Mark says how far the log had come after one round of sealing. Each round
// adds its new entries and then its new records, so the marks fix the order of
// all the leaves.
type Mark struct {
	Entries corpus.Seq
	Records int64
}

// Size returns the number of leaves up to m.
func (m Mark) Size() int64 { return int64(m.Entries) + m.Records }

// A Round is what one round of sealing adds to the log.
type Round struct {
	From, To   Mark
	Hashes     []tlog.Hash // in tlog's storage order
	Mentions   []Mention
	Checkpoint string
}

// Extend stores a round. It fails if another has been stored since r.From.
func (s *Store) Extend(r *Round) error {
	return s.log.write(func(tx *sql.Tx) error {
		base := tlog.StoredHashCount(r.From.Size())
		err := execEach(tx, "INSERT INTO hashes VALUES ($1, $2)", r.Hashes, func(i int, h tlog.Hash) []any { return []any{base + int64(i), h[:]} })
		if err != nil {
			return err
		}
		if err := execEach(tx, "INSERT INTO mentions VALUES ($1, $2) ON CONFLICT DO NOTHING", r.Mentions, mentionRow); err != nil {
			return err
		}
		if _, err := tx.Exec("INSERT INTO marks VALUES ($1, $2) ON CONFLICT DO NOTHING", r.To.Entries, r.To.Records); err != nil {
			return err
		}
		_, err = tx.Exec(`INSERT INTO checkpoint VALUES (1, $1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET entries = excluded.entries, records = excluded.records, note = excluded.note`,
			r.To.Entries, r.To.Records, r.Checkpoint)
		return err
	})
}

// LastMark returns the end of the log and its checkpoint, which is "" in a new log.
func (s *Store) LastMark() (Mark, string, error) {
	r, err := first(query(s.log.reader, func(r *Round) []any { return append(markFields(&r.To), &r.Checkpoint) },
		"SELECT entries, records, note FROM checkpoint"))
	if r == nil {
		return Mark{}, "", err
	}
	return r.To, r.Checkpoint, nil
}

func markFields(m *Mark) []any { return []any{(*int64)(&m.Entries), &m.Records} }

// Marks yields every mark, in order.
func (s *Store) Marks() iter.Seq2[*Mark, error] {
	return query(s.log.reader, markFields, "SELECT entries, records FROM marks ORDER BY entries, records")
}

// EntryLeaf returns the place among the leaves of an entry that has been sealed.
func (s *Store) EntryLeaf(seq corpus.Seq) (int64, error) {
	return s.leaf("SELECT records FROM marks WHERE entries < $1 ORDER BY entries DESC, records DESC LIMIT 1", int64(seq))
}

// RecordLeaf returns the place among the leaves of a record that has been sealed.
func (s *Store) RecordLeaf(seq int64) (int64, error) {
	return s.leaf("SELECT entries FROM marks WHERE records >= $1 ORDER BY records, entries LIMIT 1", seq)
}

// leaf adds to seq the leaves of the other sequence that come before it.
func (s *Store) leaf(others string, seq int64) (n int64, _ error) {
	err := s.log.reader.QueryRow(others, seq).Scan(&n)
	return n + seq - 1, unavailable(err)
}

// ReadHashes makes s a tlog.HashReader.
func (s *Store) ReadHashes(positions []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(positions))
	for i, position := range positions {
		raw, err := first(query(s.log.reader, column[[]byte], "SELECT hash FROM hashes WHERE position = $1", position))
		if err != nil {
			return nil, err
		} else if raw == nil || len(*raw) != tlog.HashSize {
			return nil, fmt.Errorf("hash %d of the log is missing", position)
		}
		hashes[i] = tlog.Hash(*raw)
	}
	return hashes, nil
}
