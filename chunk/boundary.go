package chunk

import (
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/dossier/dossier/corpus"
)

// What it costs to end a chunk at each kind of place, and to leave one short.
// A chunk costs emptyCost times the cube of its unused share, so that even
// sizes are cheapest. The figures are integers so that every machine agrees.
const (
	emptyCost = 1200
	scrapCost = 500 // more, for a chunk under a fifth full

	paragraphCost = 0
	sentenceCost  = 500 // also a row of a table or a line of code
	lineCost      = 1000
	wordCost      = 2000
	headerCost    = 3000 // between a table's header and its first row

	// Each place costs up to this much more, by a hash of the text before it.
	// Some places are then better than their neighbours whatever came earlier,
	// so boundaries fall back into step soon after an edit.
	jitter = 400
)

// Neighbouring atoms that together fill no more than one part in grain of a
// chunk are merged. That bounds the atoms in a chunk, and so the work for each.
const grain = 32

// An atom is a span that fits in a chunk and is not divided: a sentence, as a
// rule. It starts where the one before it ends.
type atom struct {
	end    int32
	tokens int32
	lead   int32 // the tokens of the table header that a chunk starting here needs
	cost   int32 // of ending a chunk here
}

// An atomizer divides a region into atoms.
type atomizer struct {
	*splitter
	room  int // the tokens that a chunk has for its text
	lead  int // as in atom, for the current block
	atoms []atom
	last  int // where the last atom starts
}

func (s *splitter) atoms(r corpus.Span, room int) []atom {
	a := atomizer{splitter: s, room: room}
	for _, b := range s.blocksFrom(r.Start) {
		if b.Start >= r.End {
			break
		}
		start := max(b.Start, r.Start)
		a.prose(corpus.Span{Start: r.Start, End: start})
		end := min(b.End, r.End)
		if g := gapAt(s.text[:r.End], end); g.lines > 0 {
			end = g.cut
		}
		a.block(b, corpus.Span{Start: start, End: end})
		r.Start = end
	}
	a.prose(r)
	return a.atoms
}

func (a *atomizer) prose(span corpus.Span) {
	for sentence := range parts(a.text, span, firstSentence) {
		text := sentence.Of(a.text)
		words := strings.TrimRightFunc(text, unicode.IsSpace)
		cost := sentenceCost
		// A paragraph that ends in a colon introduces what follows.
		if (sentence.End == span.End || gapAt(text, len(words)).lines > 1) && !strings.HasSuffix(words, ":") {
			cost = paragraphCost
		}
		a.divide(sentence, cost)
	}
}

// block adds the lines of span, which is all or part of b.
func (a *atomizer) block(b block, span corpus.Span) {
	lead := a.tokens(a.headerOf(b.leadAt(b.End)))
	for line := range parts(a.text, span, firstLine) {
		if line.Start > b.Start {
			a.lead = lead
		}
		text := line.Of(a.text)
		switch {
		case line.End == span.End:
			a.divide(line, paragraphCost)
		case line.End <= b.header.End:
			a.divide(line, headerCost)
		case strings.HasSuffix(text, "\n\n") || strings.HasSuffix(text, "\n\r\n"):
			a.divide(line, sentenceCost/2)
		default:
			a.divide(line, sentenceCost)
		}
	}
	a.lead = 0
}

// divide adds span, whose end has the given cost, as one atom if it fits, or
// else as lines, or else as a few words at a time.
func (a *atomizer) divide(span corpus.Span, cost int) {
	text := span.Of(a.text)
	if len(text) <= maxBytes {
		if n := a.tokens(text); n+a.lead <= a.room || firstWords(text, 1) == len(text) {
			a.push(span, n, cost+int(crc32.ChecksumIEEE([]byte(strings.TrimSpace(text)))%jitter))
			return
		}
	}
	first, inner := firstLine, lineCost
	if firstLine(text) == len(text) {
		// Few tokens are shorter than a byte, so these nearly always fit.
		limit := max(min(a.room-a.lead, len(text), maxBytes/4)/2, 1)
		first, inner = func(s string) int { return firstWords(s, limit) }, wordCost
	}
	for part := range parts(a.text, span, first) {
		if part.End == span.End {
			inner = cost
		}
		a.divide(part, inner)
	}
}

func (a *atomizer) push(span corpus.Span, tokens, cost int) {
	next := atom{int32(span.End), int32(tokens), int32(a.lead), int32(cost)}
	if n := len(a.atoms); n > 0 && span.End-a.last <= maxBytes/grain {
		if last := &a.atoms[n-1]; last.lead == next.lead && int(last.tokens)+tokens <= a.room/grain {
			next.tokens += last.tokens
			*last = next
			return
		}
	}
	a.atoms, a.last = append(a.atoms, next), span.Start
}

// boundaries returns the ends of the cheapest chunks into which atoms, which
// begin at start, can be grouped. It is the shortest path that Knuth and Plass
// use to break paragraphs into lines.
func boundaries(atoms []atom, start, room int) []int {
	offset := func(i int) int { // of atom i
		if i == 0 {
			return start
		}
		return int(atoms[i-1].end)
	}
	// The best way to group the first i atoms costs total[i], and its last
	// chunk begins with atom from[i].
	total, from := make([]int64, len(atoms)+1), make([]int32, len(atoms)+1)
	const unit = 1 << 16 // a full chunk
	perToken := unit * unit / int64(room)
	for i := 1; i <= len(atoms); i++ {
		best, tokens := int64(math.MaxInt64), 0
		for j := i - 1; j >= 0; j-- {
			tokens += int(atoms[j].tokens)
			used, size := tokens+int(atoms[j].lead), offset(i)-offset(j)
			if j < i-1 && (tokens > room || size > maxBytes) {
				break
			} else if j < i-1 && used > room {
				continue
			}
			empty := unit - max(int64(used)*perToken/unit, int64(size)*unit/maxBytes)
			cost := total[j] + emptyCost*empty*empty*empty/(unit*unit*unit)
			if empty > unit*4/5 {
				cost += scrapCost
			}
			if cost < best {
				best, from[i] = cost, int32(j)
			}
		}
		total[i] = best + int64(atoms[i-1].cost)
	}
	var ends []int
	for i := len(atoms); i > 0; i = int(from[i]) {
		ends = append(ends, offset(i))
	}
	slices.Reverse(ends)
	return ends
}
