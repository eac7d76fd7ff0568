// Package chunk divides a document's text into spans that fit the embedder.
//
// Headings, page breaks and the caller's cuts divide the text into regions, and
// each region is chunked with no regard to the others. So an edit leaves the
// other regions their vectors, and restricted text does not shape the chunks
// around it. Within a region, chunks end between paragraphs if they can, then
// between sentences or rows, lines, words and at last runes.
//
// Time is linear in the text. Ordinary text is counted about twice: a sentence
// at a time to choose the boundaries, and a chunk at a time to be sure.
package chunk

import (
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/dossier/dossier/corpus"
)

// Version changes whenever Split or Input would give another result.
const Version = 1

// maxBytes bounds a chunk even where tokens do not, as in a run of spaces.
const maxBytes = 8000

// Options say how to split a text.
type Options struct {
	Count     func(string) int // the embedder's tokens in a text
	MaxTokens int              // must have room for any one rune
	Format    corpus.Format
	Cuts      []int // byte offsets that no chunk may cross; one inside a rune moves to its start
}

// A Piece is a chunk and the text that is embedded for it.
type Piece struct {
	corpus.Chunk
	Input string // at most MaxTokens: the title, path and header may be shortened, the text never
}

// Split returns the chunks of text, in order. Every byte that is neither white
// space nor part of a heading is in exactly one.
//
// A heading is found through the chunks under it; one with nothing under it is
// its own chunk. Likewise a title with no text gets one chunk, with an empty
// span. No other chunk is blank. Chunks of one section share their Headings.
func Split(title, text string, o Options) []Piece {
	outline := outlineOf(text, o.Format, len(text))
	s := &splitter{Options: o, text: text, blocks: outline.blocks, overhead: o.Count("")}
	s.findCuts()
	title = oneLine(title)
	shortTitle := s.shorten(title)

	// Each turn chunks the text up to the next heading.
	sections := outline.sections
	body := corpus.Span{Start: len(text) - len(strings.TrimPrefix(text, byteOrderMark))}
	var open []Section
	for i := 0; ; i++ {
		body.End = len(text)
		if i < len(sections) {
			body.End = sections[i].Line.Start
		}
		if i > 0 {
			own := sections[i-1]
			if own.Line.Len() > maxHeadingBytes || isBlank(text[body.Start:own.Span.End]) && own.Heading != "" {
				body.Start = own.Line.Start
			}
		}
		if !isBlank(body.Of(text)) {
			s.headings = nil
			for _, section := range open {
				s.headings = append(s.headings, section.Heading)
			}
			s.headings = slices.Clip(s.headings)
			s.names = join(shortTitle, s.shortPath(pathUnder(title, s.headings)))
			s.section(body)
		}
		if i == len(sections) {
			break
		}
		open = append(slices.DeleteFunc(open, func(o Section) bool { return o.Level >= sections[i].Level }), sections[i])
		body.Start = sections[i].Line.End
	}
	if len(s.pieces) == 0 && shortTitle != "" {
		return []Piece{{Input: join(shortTitle)}}
	}
	return s.pieces
}

// A splitter holds the state of one call to Split.
type splitter struct {
	Options
	text     string
	blocks   []block
	pages    []int // where each page after the first starts
	overhead int   // the tokens of an empty input, if Count adds any
	pieces   []Piece

	headings []string // of the current section
	names    string   // its title and path, as they begin each Input
	start    int      // of the current region

	lead   corpus.Span // the last table header used
	header string      // the same, as it appears in an Input
}

// tokens returns what text adds to an input.
func (s *splitter) tokens(text string) int { return s.Count(text) - s.overhead }

// findCuts finds the pages, and makes s.Cuts a sorted list of the caller's cuts
// and the page breaks. A chunk stays on one page so that its citation is right.
func (s *splitter) findCuts() {
	end := 0
	for page := range strings.SplitAfterSeq(s.text, "\f") {
		if end += len(page); strings.HasSuffix(page, "\f") {
			s.pages = append(s.pages, end)
		}
	}
	cuts := slices.Clone(s.pages)
	for _, cut := range s.Cuts {
		if 0 < cut && cut < len(s.text) {
			cuts = append(cuts, runeStart(s.text, cut))
		}
	}
	slices.Sort(cuts)
	s.Cuts = cuts
}

// section chunks the text between two headings, without the blank lines at either end.
func (s *splitter) section(body corpus.Span) {
	start := body.Start
	if g := gapAt(s.text[:body.End], start); g.lines > 0 {
		start = g.cut
	}
	for ; len(s.Cuts) > 0 && s.Cuts[0] < body.End; s.Cuts = s.Cuts[1:] {
		if cut := s.Cuts[0]; cut > start {
			s.region(corpus.Span{Start: start, End: cut})
			start = cut
		}
	}
	s.region(corpus.Span{Start: start, End: start + len(strings.TrimRightFunc(s.text[start:body.End], unicode.IsSpace))})
}

// region chunks a span in which a boundary may fall anywhere.
func (s *splitter) region(r corpus.Span) {
	const usualToken = 5 // bytes; a region any longer than this suggests is not worth trying whole
	if isBlank(r.Of(s.text)) || r.Len() <= s.MaxTokens*usualToken && s.add(r) {
		return
	}
	s.start = r.Start
	room := max(s.MaxTokens-s.Count(s.names), 1)
	start := r.Start
	for _, end := range boundaries(s.atoms(r, room), r.Start, room) {
		s.fit(corpus.Span{Start: start, End: end})
		start = end
	}
}

// fit adds span as one chunk, or as several if it has more tokens than its
// parts had between them, which some tokenizers allow.
func (s *splitter) fit(span corpus.Span) {
	text := span.Of(s.text)
	if isBlank(text) { // the chunk before takes it if it can, so as to touch the next
		if n := len(s.pieces); n > 0 {
			last := &s.pieces[n-1]
			if last.End == span.Start && last.Len()+span.Len() <= maxBytes && span.Start > s.start {
				last.End = span.End
			}
		}
		return
	}
	if s.add(span) {
		return
	}
	if half := firstWords(text, len(text)/2); half < len(text) {
		s.fit(corpus.Span{Start: span.Start, End: span.Start + half})
		s.fit(corpus.Span{Start: span.Start + half, End: span.End})
		return
	}
	s.pieces = append(s.pieces, Piece{s.chunk(span), text}) // one rune, with no room for more
}

// add adds span as one chunk if it fits.
func (s *splitter) add(span corpus.Span) bool {
	c := s.chunk(span)
	input := join(s.names, s.headerOf(c.Lead), span.Of(s.text))
	if span.Len() > maxBytes || s.Count(input) > s.MaxTokens {
		return false
	}
	s.pieces = append(s.pieces, Piece{c, input})
	return true
}

func (s *splitter) chunk(span corpus.Span) corpus.Chunk {
	c := corpus.Chunk{Span: span, Headings: s.headings}
	if blocks := s.blocksFrom(span.Start); len(blocks) > 0 {
		c.Lead = blocks[0].leadAt(span.Start)
	}
	if len(s.pages) > 0 {
		c.Page = 1 + sort.SearchInts(s.pages, span.Start+1)
	}
	return c
}

// blocksFrom returns the blocks that end after offset.
func (s *splitter) blocksFrom(offset int) []block {
	return s.blocks[sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].End > offset }):]
}

// leadAt returns as much of b's header as comes before offset. A header too
// large to be a chunk is too large to repeat.
func (b block) leadAt(offset int) corpus.Span {
	if b.header.Len() == 0 || b.header.Len() > maxBytes || offset <= b.Start {
		return corpus.Span{}
	}
	return corpus.Span{Start: b.Start, End: min(b.header.End, offset)}
}

// headerOf returns a chunk's lead as it appears in the Input.
func (s *splitter) headerOf(lead corpus.Span) string {
	if lead != s.lead {
		s.lead, s.header = lead, s.shorten(headerRow(s.text, lead))
	}
	return s.header
}
