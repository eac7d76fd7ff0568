package index

import (
	"context"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/vec"
)

// A Revision is what an index needs of one version of a document.
type Revision struct {
	*corpus.Revision
	Text string
	Cut  *corpus.Cut
}

// maxFrozen bounds the full overlays that wait for the disk.
const maxFrozen = 16

// Append adds the revisions between Position and upto, in order of entry, and
// moves Position there. It waits if the disk is far behind.
func (x *Index) Append(ctx context.Context, revisions []Revision, upto corpus.Seq) error {
	for _, r := range revisions {
		for _, v := range r.Cut.Vectors {
			if want := x.bundle.Embedder.Dimensions; len(v) != want {
				return corpus.BundleMismatch.Errorf("a vector has %d dimensions, and bundle %s has %d", len(v), x.bundle.ID, want)
			}
		}
	}
	if err := x.await(ctx, func(s *state) bool { return len(s.frozen()) < maxFrozen }); err != nil {
		return err
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	o := x.overlay
	first := o.rows()
	for _, r := range revisions {
		// Purge takes x.mu after the tombstone, so it finds whatever passes here.
		if _, kept := x.ledger.Revision(r.Entry); kept != nil && len(r.Cut.Chunks) > 0 {
			x.add(r)
		}
	}
	if o.rows() > first {
		o.sketchFrom(first)
	}
	segments := slices.Clone(x.state.Load().segments)
	segments[len(segments)-1] = o.snapshot(upto)
	x.publish(upto, segments)
	if o.rows() >= x.options.OverlayRows {
		x.freeze()
		x.nudge()
	}
	return nil
}

// freeze starts a new overlay. The caller holds x.mu.
func (x *Index) freeze() {
	if s := x.state.Load(); x.overlay.rows() > 0 {
		x.overlay = newOverlay(x.overlay.dims)
		x.publish(s.position, append(slices.Clip(s.segments), x.overlay.snapshot(s.position)))
	}
}

// frozen returns the former overlays that are not yet on disk.
func (s *state) frozen() []*segment {
	first := slices.IndexFunc(s.segments, func(seg *segment) bool { return seg.file == nil })
	return s.segments[first : len(s.segments)-1]
}

// An overlay only grows, so a snapshot of it is a prefix of each column.
type overlay struct {
	columns
	*lineage
	dims int

	mu    sync.RWMutex
	lists map[string]*[]posting
}

func newOverlay(dims int) *overlay {
	return &overlay{lineage: newLineage(), dims: dims, lists: make(map[string]*[]posting)}
}

func (o *overlay) snapshot(upto corpus.Seq) *segment {
	return &segment{columns: o.columns, lineage: o.lineage, terms: overlayTerms{o, uint32(o.rows())}, upto: upto}
}

// add appends a run to the overlay.
func (x *Index) add(r Revision) {
	o := x.overlay
	var date uint32
	if r.Dated {
		date = uint32(min(max(r.From.UTC().Unix(), 1), math.MaxUint32))
	}
	for i, c := range r.Cut.Chunks {
		row := uint32(o.rows())
		o.mu.Lock()
		length := x.analyzer.Text(chunk.Input(r.Title, r.Text, c), func(term []byte) { o.post(term, row) })
		o.mu.Unlock()

		o.codes = append(o.codes, make([]byte, vec.Stride(o.dims))...)
		o.scales = append(o.scales, vec.Encode(o.code(row, o.dims), r.Cut.Vectors[i]))
		o.lengths = append(o.lengths, uint32(length))
		o.dates = append(o.dates, date)
		o.pieces = append(o.pieces, encodePiece(c, r.Text)...)
		o.offsets = append(o.offsets, uint64(len(o.pieces)))
	}
	o.order = append(o.order, uint32(len(o.entries)))
	o.entries = append(o.entries, r.Entry)
	o.ends = append(o.ends, uint32(o.rows()))
}

// sketchFrom sketches the newest rows. It copies the older sketches, since
// readers may be in the block that gains rows.
func (o *overlay) sketchFrom(first int) {
	sketches, signs := make([]byte, vec.SketchSize(o.dims, o.rows())), make([]float32, o.dims)
	copy(sketches, o.sketches)
	for row := first; row < o.rows(); row++ {
		sketch(sketches, row, o.code(uint32(row), o.dims), signs)
	}
	o.sketches = sketches
}

// post counts one occurrence of term in the last row.
func (o *overlay) post(term []byte, row uint32) {
	list := o.lists[string(term)]
	if list == nil {
		list = new([]posting)
		o.lists[string(term)] = list
	}
	if n := len(*list); n > 0 && (*list)[n-1].row == row {
		(*list)[n-1].count++
	} else {
		*list = append(*list, posting{row, 1})
	}
}

// overlayTerms is the dictionary of the first rows of an overlay.
type overlayTerms struct {
	*overlay
	upto uint32
}

func (t overlayTerms) postings(term string) ([]posting, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	list := t.lists[term]
	if list == nil {
		return nil, nil
	}
	return (*list)[:sort.Search(len(*list), func(i int) bool { return (*list)[i].row >= t.upto })], nil
}
