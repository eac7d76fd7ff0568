package index

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/fxamacker/cbor/v2"

	"github.com/dossier/dossier/assemble"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/vec"
)

// A segment is an immutable list of rows, on disk or in memory. The rows of one
// revision are a run: adjacent, in the order of its chunks.
//
// The columns of a segment on disk are mapped, and unmapped once the segment is
// garbage. Whoever reads them keeps the segment alive, and copies what they keep.
type segment struct {
	columns
	*lineage
	terms dictionary
	upto  corpus.Seq // the index's position when the last row came
	file  *file      // nil in memory
}

// A lineage is what the snapshots of one overlay share. They differ only by rows
// at the end, so a mask of one is a start on the mask of the next.
type lineage struct {
	id    int64
	view  atomic.Pointer[view]
	spent atomic.Int64 // runs that a fresher view would have saved checking
}

var lastLineage atomic.Int64

func newLineage() *lineage { return &lineage{id: lastLineage.Add(1)} }

// columns hold a segment's rows, apart from their terms.
type columns struct {
	entries []corpus.Seq // by run: its revision
	ends    []uint32     // by run: the row after its last
	order   []uint32     // the runs in order of entry, which a merge may not have kept

	lengths  []uint32  // by row: its length in terms
	dates    []uint32  // by row: its revision's date in seconds since 1970, or 0 if undated
	scales   []float32 // by row: the scale of its code
	offsets  []uint64  // by row: the end of its piece
	codes    []byte
	sketches []byte
	pieces   []byte
}

// A span is the rows [start, end) of a segment.
type span struct{ start, end uint32 }

func (c *columns) rows() int { return len(c.lengths) }

func (c *columns) run(i int) span {
	if i == 0 {
		return span{0, c.ends[0]}
	}
	return span{c.ends[i-1], c.ends[i]}
}

// runOf returns the run that holds row.
func (c *columns) runOf(row uint32) int {
	i, _ := slices.BinarySearch(c.ends, row+1)
	return i
}

// find returns the run of the revision recorded at entry, if c has it.
func (c *columns) find(entry corpus.Seq) (int, bool) {
	i, ok := slices.BinarySearchFunc(c.order, entry, func(run uint32, entry corpus.Seq) int { return cmp.Compare(c.entries[run], entry) })
	if !ok {
		return 0, false
	}
	return int(c.order[i]), true
}

// storedPiece is an assemble.Piece in the pieces column. Its text is there so that a
// request reads nothing from the ledger's database.
type storedPiece struct {
	_                      struct{} `cbor:",toarray"`
	Start, LeadStart, Page int
	Tokens                 int
	Headings               []string
	Text, LeadText         string
}

var pieceDecoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // the options are valid

func encodePiece(c corpus.Chunk, text string) []byte {
	encoded, _ := cbor.Marshal(storedPiece{ // integers and strings always encode
		Start: c.Start, LeadStart: c.Lead.Start, Page: c.Page, Headings: c.Headings, Text: c.Of(text), LeadText: c.Lead.Of(text),
		Tokens: assemble.Precount(c.Of(text)),
	})
	return encoded
}

func (c *columns) encodedPiece(row uint32) []byte {
	if row == 0 {
		return c.pieces[:c.offsets[0]]
	}
	return c.pieces[c.offsets[row-1]:c.offsets[row]]
}

func (c *columns) piece(row uint32) assemble.Piece {
	var p storedPiece
	if err := pieceDecoding.Unmarshal(c.encodedPiece(row), &p); err != nil {
		panic(err) // the file's checksum held
	}
	return assemble.Piece{
		Chunk: corpus.Chunk{
			Span:     corpus.Span{Start: p.Start, End: p.Start + len(p.Text)},
			Lead:     corpus.Span{Start: p.LeadStart, End: p.LeadStart + len(p.LeadText)},
			Headings: p.Headings, Page: p.Page,
		},
		Text: p.Text, LeadText: p.LeadText, Tokens: p.Tokens,
	}
}

func (c *columns) code(row uint32, dims int) []byte {
	stride := vec.Stride(dims)
	return c.codes[int(row)*stride:][:stride]
}

// sketch sets a row's sketch from its code, which is all that a merge has of its
// vector. signs is scratch, one for each dimension.
func sketch(sketches []byte, row int, code []byte, signs []float32) {
	for i := range signs {
		signs[i] = float32(int8(code[i]))
	}
	vec.Sketch(sketches, len(signs), row, signs)
}
