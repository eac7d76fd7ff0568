package ledger

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"math"

	"github.com/dossier/dossier/corpus"
)

// PutText stores the text of the revision that tx added at entry.
func (tx *Tx) PutText(entry corpus.Seq, text string) {
	if tx.texts == nil {
		tx.texts = make(map[corpus.Seq]string)
	}
	tx.texts[entry] = text
	tx.writes = append(tx.writes, func(db *sql.Tx) error {
		_, err := db.Exec("INSERT INTO texts VALUES ($1, $2)", entry, []byte(text))
		return err
	})
}

// Text returns the text of a revision that is committed, or that tx added.
func (tx *Tx) Text(entry corpus.Seq) (string, error) {
	if text, ok := tx.texts[entry]; ok {
		return text, nil
	}
	if entry > tx.draft.l.Head() {
		return "", corpus.Conflict.Errorf("the document is being written; try again")
	}
	return tx.draft.l.Text(entry)
}

// Text returns the text of the revision recorded at entry, or NotFound.
func (s *Store) Text(entry corpus.Seq) (string, error) {
	var text string
	err := s.entries.reader.QueryRow("SELECT text FROM texts WHERE entry = $1", entry).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		return "", corpus.NotFound.Errorf("the text of entry %d is no longer stored", entry)
	}
	return text, unavailable(err)
}

// storedCut is the body of a row of cuts.
type storedCut struct {
	_      struct{} `cbor:",toarray"`
	Chunks []storedChunk
}

type storedChunk struct {
	_                  struct{} `cbor:",toarray"`
	Start, End         int
	LeadStart, LeadEnd int
	Headings           []string
	Page               int
	Key                corpus.VectorKey
}

// PutCut stores a bundle's cut of the revision that tx added at entry.
func (tx *Tx) PutCut(b *corpus.Bundle, entry corpus.Seq, cut *corpus.Cut) {
	tx.writes = append(tx.writes, func(db *sql.Tx) error { return insertCut(db, b, entry, cut) })
}

// PutCuts stores a bundle's cuts of committed revisions, apart from any that
// were erased meanwhile. It does not wait for a transaction's turn.
func (l *Ledger) PutCuts(b *corpus.Bundle, cuts map[corpus.Seq]*corpus.Cut) error {
	return l.entries.write(func(db *sql.Tx) error {
		for entry, cut := range cuts {
			if _, r := l.Revision(entry); r == nil {
				continue
			}
			if err := insertCut(db, b, entry, cut); err != nil {
				return err
			}
		}
		return nil
	})
}

func insertCut(db *sql.Tx, b *corpus.Bundle, entry corpus.Seq, cut *corpus.Cut) error {
	var stored storedCut
	var vector []byte
	for i, c := range cut.Chunks {
		stored.Chunks = append(stored.Chunks, storedChunk{
			Start: c.Start, End: c.End, LeadStart: c.Lead.Start, LeadEnd: c.Lead.End,
			Headings: c.Headings, Page: c.Page, Key: cut.Keys[i],
		})
		vector = must(binary.Append(vector[:0], binary.LittleEndian, cut.Vectors[i]))
		_, err := db.Exec("INSERT INTO vectors VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", cut.Keys[i][:], b.Embedder.Version, vector)
		if err != nil {
			return err
		}
	}
	_, err := db.Exec("INSERT INTO cuts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", b.ID, entry, must(encoding.Marshal(stored)))
	return err
}

// Cut returns a bundle's cut of a revision, or nil if it has made none.
func (l *Ledger) Cut(b *corpus.Bundle, entry corpus.Seq) (*corpus.Cut, error) {
	cut, err := l.Outline(b.ID, entry)
	if cut == nil {
		return nil, err
	}
	for _, key := range cut.Keys {
		vector, err := l.Vector(&b.Embedder, key)
		if err != nil {
			return nil, err
		} else if vector == nil {
			return nil, corpus.LedgerUnavailable.Errorf("a vector of entry %d is missing", entry)
		}
		cut.Vectors = append(cut.Vectors, vector)
	}
	return cut, nil
}

// Outline is Cut without the vectors.
func (s *Store) Outline(bundle string, entry corpus.Seq) (*corpus.Cut, error) {
	body, err := first(query(s.entries.reader, column[[]byte], "SELECT body FROM cuts WHERE bundle = $1 AND entry = $2", bundle, entry))
	if body == nil {
		return nil, err
	}
	return decodeCut(*body)
}

// decodeCut returns a cut without its vectors.
func decodeCut(body []byte) (*corpus.Cut, error) {
	var stored storedCut
	if err := decoding.Unmarshal(body, &stored); err != nil {
		return nil, unavailable(err)
	}
	cut := new(corpus.Cut)
	for _, c := range stored.Chunks {
		cut.Keys = append(cut.Keys, c.Key)
		cut.Chunks = append(cut.Chunks, corpus.Chunk{
			Span: corpus.Span{Start: c.Start, End: c.End}, Lead: corpus.Span{Start: c.LeadStart, End: c.LeadEnd},
			Headings: c.Headings, Page: c.Page,
		})
	}
	return cut, nil
}

// Vector returns a stored vector, or nil. It refuses one that e did not make.
func (l *Ledger) Vector(e *corpus.Embedder, key corpus.VectorKey) ([]float32, error) {
	var tag string
	var raw []byte
	err := l.entries.reader.QueryRow("SELECT embedder, vector FROM vectors WHERE key = $1", key[:]).Scan(&tag, &raw)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, unavailable(err)
	case tag != e.Version || len(raw) != 4*e.Dimensions:
		return nil, corpus.BundleMismatch.Errorf("a stored vector is from embedder %s with %d dimensions, not from %s with %d",
			tag, len(raw)/4, e.Version, e.Dimensions)
	}
	vector := make([]float32, e.Dimensions)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:]))
	}
	return vector, nil
}
