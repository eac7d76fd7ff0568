package ledger

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/dossier/dossier/corpus"
)

// fingerprints has the id of each erased document, by the fingerprint of its last version.
var fingerprints = Register[string]{"fingerprint"}

// fingerprint is all that an erasure keeps of a text. Nothing can be read from
// it, but whoever guesses the source, the title and every byte can confirm that.
func fingerprint(c *corpus.Content) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(must(encoding.Marshal([]any{c.Source, c.Title, c.Digest}))))
}

// Erase adds a document's tombstone. That knows it only by its id, so one that
// has a source also leaves a fingerprint, by which a sync knows its file if renamed.
func (tx *Tx) Erase(tenant, id string, after corpus.Seq) {
	last := tx.History(tenant, id).Last(func(r *corpus.Revision) bool { return r.Entry > after })
	if last != nil && last.Source != "" {
		fingerprints.Put(tx, tenant, fingerprint(&last.Content), &id)
	}
	tx.Change(tenant, id, &Erase{After: after})
}

// WasErased reports whether c was the last version of a document that has been erased.
func (tx *Tx) WasErased(tenant string, c *corpus.Content) bool {
	return fingerprints.Get(tx, tenant, fingerprint(c)) != nil
}

// purgeBatch is about how many rows one transaction removes, while other writers wait.
const purgeBatch = 64

// A Removal asks for an entry's words to be removed, by the order of a later entry.
type Removal struct{ Entry, Cause corpus.Seq }

// Worded returns the entries that hold or held a document's words: its
// revisions and their labels.
func (s *Store) Worded(tenant, id string) (seqs []corpus.Seq, err error) {
	err = each(s.entries.reader, column[int64], func(seq *int64) error { seqs = append(seqs, corpus.Seq(*seq)); return nil },
		"SELECT seq FROM entries WHERE subject = $1 AND tenant = $2 AND kind IN ($3, $4)", id, tenant, KindRevision, KindAccess)
	return seqs, err
}

// Overdue returns the removals that expiries have ordered and Purge has yet to make.
func (s *Store) Overdue() ([]Removal, error) {
	var removals []Removal
	// Expiries are carried out whole and in order, so only those after the last one remain.
	expiries, err := selectEntries(s.entries.reader, `WHERE kind = $1 AND seq > (SELECT coalesce(max(e.purged), 0) FROM entries e
		JOIN entries cause ON cause.seq = e.purged WHERE e.purged > 0 AND cause.kind = $1) ORDER BY seq`, KindExpiry)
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

// Purge removes what the fold has forgotten: every bundle's cuts of some entries,
// the vectors that no other cut uses, and last their texts and bodies, in order
// and with those of one cause together. Doing it twice does no harm.
func (l *Ledger) Purge(removals []Removal, stored Progress) error {
	doomed := make(map[corpus.Seq]bool, len(removals))
	for _, r := range removals {
		doomed[r.Entry] = true
	}
	// A transaction that began before they were forgotten may yet store a cut of one.
	if err := l.writeLevel(func(txn) error { return nil }); err != nil {
		return err
	}
	err := l.dropCuts(stored, func(c *keyedCut) bool { return doomed[corpus.Seq(c.entry)] })
	for len(removals) > 0 && err == nil {
		n := min(purgeBatch, len(removals))
		for n < len(removals) && removals[n].Cause == removals[n-1].Cause {
			n++
		}
		err = l.entries.write(func(tx txn) error {
			for _, r := range removals[:n] {
				tx.exec("DELETE FROM texts WHERE entry = $1", r.Entry)
				tx.exec("UPDATE entries SET body = NULL, purged = $1 WHERE seq = $2 AND body IS NOT NULL", r.Cause, r.Entry)
			}
			return nil
		})
		removals = removals[n:]
	}
	return err
}

// PurgeDetails removes the details of records, by the order of the entry cause.
func (s *Store) PurgeDetails(records []int64, cause corpus.Seq) error {
	return purgeRecords(s, records, func(tx txn, few []int64) {
		for _, seq := range few {
			tx.exec("UPDATE records SET detail = NULL, purged = $1 WHERE seq = $2 AND detail IS NOT NULL", cause, seq)
		}
	})
}

// PurgeRecords removes their bodies too. It deletes the rows and inserts what is
// left of them, since SQLite frees no page for rows that only shrink.
func (s *Store) PurgeRecords(records []*Record, cause corpus.Seq) error {
	return purgeRecords(s, records, func(tx txn, few []*Record) {
		for _, r := range few {
			tx.exec("DELETE FROM records WHERE seq = $1", r.Seq)
		}
		for _, r := range few {
			tx.exec("INSERT INTO records VALUES ($1, $2, $3, $4, $5, $6, NULL, NULL, $7)", r.Seq, r.Recorded, r.Tenant, r.Kind, r.Body.Digest, r.Detail.Digest, cause)
		}
	})
}

func purgeRecords[T any](s *Store, records []T, purge func(txn, []T)) error {
	for few := range slices.Chunk(records, purgeBatch) {
		if err := s.records.write(func(tx txn) error { purge(tx, few); return nil }); err != nil {
			return err
		}
		s.records.checkpoint() // each may have dirtied a page, which an answer would wait for
	}
	return nil
}
