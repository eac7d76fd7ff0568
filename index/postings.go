package index

import (
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	bleve "github.com/blevesearch/bleve_index_api"
	zapapi "github.com/blevesearch/scorch_segment_api/v2"
	zap "github.com/blevesearch/zapx/v17"
)

// A posting says how often a row has a term.
type posting struct{ row, count uint32 }

// A dictionary finds the postings of a term, in order of row.
type dictionary interface {
	postings(term string) ([]posting, error)
}

type termKey struct {
	lineage int64
	term    string
}

// postingsOf returns the postings of term in seg. Those from disk are decoded
// once and kept, which is safe because segments never change.
func (x *Index) postingsOf(seg *segment, term string) ([]posting, error) {
	if seg.file == nil {
		return seg.terms.postings(term)
	}
	key := termKey{seg.id, term}
	list, ok := x.postings.get(key)
	if ok {
		return list, nil
	}
	list, err := seg.terms.postings(term)
	if err != nil {
		return nil, fmt.Errorf("reading segment %s: %w", seg.file.Name, err)
	}
	x.postings.put(key, list, 8*len(list)+len(term))
	return list, nil
}

// termField is the zap field that holds a row's terms. A row is zap's document
// of the same number.
const termField = "t"

var zapPlugin zap.ZapPlugin

// zapTerms is the dictionary of a segment on disk.
type zapTerms struct{ zapapi.Segment }

func (z zapTerms) postings(term string) ([]posting, error) {
	terms, err := z.Dictionary(termField) // not safe to share between goroutines
	if err != nil {
		return nil, err
	}
	list, err := terms.PostingsList([]byte(term), nil, nil)
	if err != nil {
		return nil, err
	}
	found := make([]posting, 0, list.Count())
	for each := list.Iterator(true, false, false, nil); ; {
		p, err := each.Next()
		if p == nil || err != nil {
			return found, err
		}
		found = append(found, posting{uint32(p.Number()), uint32(p.Frequency())})
	}
}

// writeTerms writes the postings of segments, less the dropped rows of each, as
// one zap file. It gives up when stop is closed.
func writeTerms(path string, segments []*segment, drops []*roaring.Bitmap, stop chan struct{}) error {
	inputs := make([]zapapi.Segment, len(segments))
	for i, seg := range segments {
		switch terms := seg.terms.(type) {
		case zapTerms:
			inputs[i] = terms.Segment
		case overlayTerms:
			built, _, err := zapPlugin.New(terms.documents())
			if err != nil {
				return err
			}
			defer func() { _ = built.Close() }() // it is only memory
			inputs[i] = built
		}
	}
	if whole, ok := inputs[0].(*zap.SegmentBase); ok && len(inputs) == 1 && drops[0].IsEmpty() {
		return whole.Persist(path)
	}
	_, _, err := zapPlugin.Merge(inputs, drops, path, stop, nil)
	if errors.Is(err, zapapi.ErrClosed) {
		return errStopped
	}
	return err
}

// documents turns a frozen overlay's postings back into rows, as zap wants them.
func (t overlayTerms) documents() []bleve.Document {
	sizes := make([]int, t.upto)
	for _, list := range t.lists {
		for _, p := range *list {
			sizes[p.row]++
		}
	}
	rows := make([]zapRow, t.upto)
	documents := make([]bleve.Document, t.upto)
	for i := range rows {
		rows[i].terms = make(bleve.TokenFrequencies, sizes[i])
		documents[i] = &rows[i]
	}
	var counts []*bleve.TokenFreq // zap only reads them, so equal ones are shared
	for term, list := range t.lists {
		for _, p := range *list {
			for len(counts) <= int(p.count) {
				counts = append(counts, new(bleve.TokenFreq))
				counts[len(counts)-1].SetFrequency(len(counts) - 1)
			}
			rows[p.row].terms[term] = counts[p.count]
		}
	}
	return documents
}

// A zapRow is a row as a bleve document. zap calls only the methods below.
type zapRow struct {
	bleve.Document
	terms bleve.TokenFrequencies
}

func (*zapRow) VisitComposite(bleve.CompositeFieldVisitor) {}

func (r *zapRow) VisitFields(visit bleve.FieldVisitor) {
	visit(zapField{name: "_id", options: bleve.StoreField}) // zap requires one
	visit(zapField{name: termField, options: bleve.IndexField, terms: r.terms})
}

type zapField struct {
	bleve.Field
	name    string
	options bleve.FieldIndexingOptions
	terms   bleve.TokenFrequencies
}

func (f zapField) Name() string                                     { return f.name }
func (f zapField) Options() bleve.FieldIndexingOptions              { return f.options }
func (f zapField) AnalyzedTokenFrequencies() bleve.TokenFrequencies { return f.terms }
func (zapField) AnalyzedLength() int                                { return 1 } // lengths are a column of ours
func (zapField) Value() []byte                                      { return nil }
func (zapField) ArrayPositions() []uint64                           { return nil }
func (zapField) EncodedFieldType() byte                             { return 't' }
