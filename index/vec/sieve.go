package vec

import (
	"math/bits"
	"slices"
)

// A Sieve finds the rows whose sketches best match a query. A row's score is
// the weight of the query's dimensions whose sign it shares, so the query keeps
// its precision though the row has one bit. A Sieve serves one search, on one
// goroutine.
//
// Signs say little for a model whose vectors all point much the same way. For
// one of those, subtract a fixed centre from what Sketch and NewSieve are
// given: neither needs unit length.
type Sieve struct {
	tables []table
	keep   int

	// Rows that score under floor are out: keep others are known to beat them.
	floor  uint16
	hits   []hit    // all rows at or above floor, and some that it has since passed
	counts []uint32 // hits by score
	alive  int      // hits at or above floor
}

type hit struct {
	row   uint32
	score uint16
}

// A table scores four dimensions of a row, by their sign bits.
type table [16]uint8

// maxEntry bounds a table's entries, so that four of them add up within a byte
// and those of MaxDims within 16 bits.
const maxEntry = 63

// A batch is a kernel's report on a run of blocks, few enough that it stays in
// the first cache and that the floor rises early.
type batch struct {
	scores [batchBlocks][Block]uint16 // meaningful for rows that passed
	passed [batchBlocks]uint64        // rows in the mask that reach the floor
}

const batchBlocks = 16

// NewSieve returns a sieve for the keep best rows, and at least one.
func NewSieve(q Query, keep int) *Sieve {
	s := &Sieve{tables: tablesOf(q), keep: max(keep, 1)}
	s.counts = make([]uint32, len(s.tables)*maxEntry+1)
	s.hits = make([]hit, 0, 3*min(s.keep, 1<<14)+batchBlocks*Block)
	return s
}

// tablesOf returns two tables for each line of a block, all on one scale.
func tablesOf(q Query) []table {
	weights := make([][16]uint32, 2*lines(len(q)))
	for i, x := range q {
		w, bit := &weights[i/4], 1<<(i%4)
		for signs := range bit {
			w[signs|bit] = w[signs] + uint32(max(int32(x), 0))
			w[signs] += uint32(max(-int32(x), 0))
		}
	}
	peak := uint32(1)
	for i := range weights {
		peak = max(peak, slices.Max(weights[i][:]))
	}
	tables := make([]table, len(weights))
	for i := range weights {
		for signs, w := range &weights[i] {
			tables[i][signs] = uint8((w*maxEntry + peak/2) / peak)
		}
	}
	return tables
}

// Scan offers the sieve those rows of one segment that are in mask: row r if
// bit r%64 of mask[r/64] is set, under the number base+r. It reads the whole of
// each block that has such a row, and no other. The mask may have fewer words
// than there are blocks, but not more.
func (s *Sieve) Scan(sketches []byte, mask []uint64, base uint32) {
	size := len(s.tables) / 2 * Block
	if len(sketches) < len(mask)*size {
		panic("vec: mask is longer than the sketches")
	}
	var b batch
	for words := range slices.Chunk(mask, batchBlocks) {
		if cap(s.hits)-len(s.hits) < len(words)*Block && len(s.hits) > 2*s.alive {
			s.prune()
		}
		sift(&b, s.tables, sketches, words, s.floor)
		for i, passed := range b.passed[:len(words)] {
			for ; passed != 0; passed &= passed - 1 {
				r := bits.TrailingZeros64(passed)
				score := b.scores[i][r]
				s.hits = append(s.hits, hit{base + uint32(r), score})
				s.counts[score]++
				s.alive++
			}
			base += Block
		}
		for s.alive-int(s.counts[s.floor]) >= s.keep {
			s.alive -= int(s.counts[s.floor])
			s.floor++
		}
		sketches = sketches[len(words)*size:]
	}
}

// prune drops the hits that are under the floor. The loop is written so that it
// needs no branch, since none could be predicted.
func (s *Sieve) prune() {
	hits, floor, n := s.hits, s.floor, 0
	for _, h := range hits {
		var stays int
		if h.score >= floor {
			stays = 1
		}
		hits[n] = h
		n += stays
	}
	s.hits = hits[:n]
}

// Rows returns, in ascending order, the keep best rows so far and all that tie
// with the last of them. The set therefore depends neither on the order of the
// rows nor on how they were split into segments.
func (s *Sieve) Rows() []uint32 {
	s.prune()
	rows := make([]uint32, len(s.hits))
	for i, h := range s.hits {
		rows[i] = h.row
	}
	slices.Sort(rows)
	return rows
}
