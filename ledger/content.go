package ledger

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/dossier/dossier/corpus"
)

// PutText stores the text of the revision that tx added at entry.
func (tx *Tx) PutText(entry corpus.Seq, text string) {
	if tx.texts == nil {
		tx.texts = make(map[corpus.Seq]string)
	}
	tx.texts[entry] = text
	tx.writes = append(tx.writes, func(db txn) { db.exec("INSERT INTO texts VALUES ($1, $2)", entry, []byte(text)) })
}

// Text returns the text of a revision that is committed, or that tx added.
func (tx *Tx) Text(entry corpus.Seq) (string, error) {
	if text, ok := tx.texts[entry]; ok {
		return text, nil
	}
	if entry > tx.draft.l.Head() {
		return "", corpus.Conflict.Errorf("the document is being written; try again")
	}
	return tx.draft.l.Store.Text(entry)
}

// Text is Store.Text. If the text has been purged, the fold then knows why.
func (l *Ledger) Text(entry corpus.Seq) (string, error) {
	text, err := l.Store.Text(entry)
	if errors.Is(err, corpus.NotFound) {
		err = cmp.Or(l.Sync(), err)
	}
	return text, err
}

// Text returns the text of the revision recorded at entry, or NotFound.
func (s *Store) Text(entry corpus.Seq) (string, error) {
	text, err := first(s.entries.reader, column[[]byte], "SELECT text FROM texts WHERE entry = $1", entry)
	if text == nil {
		return "", cmp.Or(err, noText(entry))
	}
	return string(*text), nil
}

func noText(entry corpus.Seq) error {
	return corpus.NotFound.Errorf("the text of entry %d is no longer stored", entry)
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
	tx.writes = append(tx.writes, func(db txn) { insertCut(db, b, entry, cut) })
}

// PutCuts stores a bundle's cuts of committed revisions, unless they were erased
// or it was retired meanwhile. It does not wait for a transaction's turn.
func (l *Ledger) PutCuts(b *corpus.Bundle, cuts map[corpus.Seq]*corpus.Cut) error {
	return l.writeLevel(func(db txn) error {
		for entry, cut := range cuts {
			if _, r := l.Revision(entry); r != nil && slices.Contains(l.inUse(), b.ID) {
				insertCut(db, b, entry, cut)
			}
		}
		return nil
	})
}

// inUse returns the bundles of the present lineup.
func (l *Ledger) inUse() []string {
	lineup := cmp.Or(Lineups.At(l, l.Head(), "", ""), new(corpus.Lineup))
	return []string{lineup.Live, lineup.Standby}
}

func insertCut(db txn, b *corpus.Bundle, entry corpus.Seq, cut *corpus.Cut) {
	var stored storedCut
	for i, c := range cut.Chunks {
		stored.Chunks = append(stored.Chunks, storedChunk{
			Start: c.Start, End: c.End, LeadStart: c.Lead.Start, LeadEnd: c.Lead.End,
			Headings: c.Headings, Page: c.Page, Key: cut.Keys[i],
		})
		vector := must(binary.Append(nil, binary.LittleEndian, cut.Vectors[i]))
		db.exec("INSERT INTO vectors VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", cut.Keys[i][:], b.Embedder.Version, vector)
	}
	db.exec("INSERT INTO cuts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", b.ID, entry, must(encoding.Marshal(stored)))
}

// Cut returns a bundle's cut of a revision, or nil if it has made none.
func (l *Ledger) Cut(b *corpus.Bundle, entry corpus.Seq) (*corpus.Cut, error) {
	cut, err := l.Outline(b.ID, entry)
	if cut == nil {
		return nil, err
	}
	stored, err := l.vectors(cut.Keys)
	if err == nil {
		err = fill(cut, b, entry, stored)
	}
	if err != nil {
		return nil, err
	}
	return cut, nil
}

// fill gives the cut of an entry its vectors.
func fill(cut *corpus.Cut, b *corpus.Bundle, entry corpus.Seq, stored map[corpus.VectorKey]*storedVector) error {
	for _, key := range cut.Keys {
		vector, err := stored[key].decode(&b.Embedder)
		if vector == nil {
			return cmp.Or(err, corpus.LedgerUnavailable.Errorf("a vector of entry %d is missing", entry))
		}
		cut.Vectors = append(cut.Vectors, vector)
	}
	return nil
}

// Outline is Cut without the vectors.
func (s *Store) Outline(bundle string, entry corpus.Seq) (*corpus.Cut, error) {
	body, err := first(s.entries.reader, column[[]byte], "SELECT body FROM cuts WHERE bundle = $1 AND entry = $2", bundle, entry)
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
	stored, err := l.vectors([]corpus.VectorKey{key})
	if err != nil {
		return nil, err
	}
	return stored[key].decode(e)
}

type storedVector struct {
	key, raw []byte
	embedder string
}

// vectorsAtOnce is how many vectors one statement reads at most.
const vectorsAtOnce = 64

// vectors returns those of keys that are stored.
func (l *Ledger) vectors(keys []corpus.VectorKey) (map[corpus.VectorKey]*storedVector, error) {
	stored := make(map[corpus.VectorKey]*storedVector, len(keys))
	for few := range slices.Chunk(keys, vectorsAtOnce) {
		args := make([]any, 1<<bits.Len(uint(len(few)-1))) // a power of two, so that few statements are prepared
		for i := range args {
			args[i] = few[i%len(few)][:]
		}
		err := each(l.entries.reader, func(v *storedVector) []any { return []any{&v.key, &v.embedder, &v.raw} },
			func(v *storedVector) error { stored[corpus.VectorKey(v.key)] = v; return nil },
			"SELECT key, embedder, vector FROM vectors WHERE key IN ("+places(1, len(args))+")", args...)
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// decode returns nil if v is, and refuses a vector that e did not make.
func (v *storedVector) decode(e *corpus.Embedder) ([]float32, error) {
	if v == nil {
		return nil, nil
	}
	if v.embedder != e.Version || len(v.raw) != 4*e.Dimensions {
		return nil, corpus.BundleMismatch.Errorf("a stored vector is from embedder %s with %d dimensions, not from %s with %d",
			v.embedder, len(v.raw)/4, e.Version, e.Dimensions)
	}
	vector := make([]float32, e.Dimensions)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(v.raw[4*i:]))
	}
	return vector, nil
}
