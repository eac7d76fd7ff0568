package assemble

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dossier/dossier/corpus"
)

const (
	tag        = "passage"
	closing    = "\n</" + tag + ">\n"
	escapedLT  = "&lt;"
	ellipsis   = "…"
	headingSep = " › "
)

// A detail says how much a frame tells. The rank and the flags are always told.
type detail struct {
	id, title int // the most bytes of the id, and of the title and heading each
}

// details lists the kinds of frame, fullest first. The id stays whole while it
// can, since a model has nothing else to fetch the document by.
var details = [...]detail{{id: corpus.MaxNameBytes, title: 120}, {id: corpus.MaxNameBytes, title: 32}, {id: 48, title: 32}, {id: 32}, {}}

// chooseFrame returns the fullest frame for c that takes at most a third of the
// budget, and its tokens.
func (p *plan) chooseFrame(c *Candidate) (d detail, tokens int) {
	passage := c.Passage
	passage.Heading, passage.Page = headingOf(passage.Title, &c.Piece), c.Page
	for _, d = range details {
		opening := appendOpening(make([]byte, 0, 256), &passage, d)
		if tokens = p.Counter.Count(string(append(opening, closing[1:]...))) + 1; tokens <= p.Budget/3 {
			break
		}
	}
	return d, tokens
}

// headingOf returns the path of headings over piece, less one that repeats the title.
func headingOf(title string, piece *Piece) string {
	path := piece.Headings
	if len(path) > 0 && path[0] == title {
		path = path[1:]
	}
	return strings.Join(path, headingSep)
}

// appendOpening appends the line that opens the frame of passage.
func appendOpening(b []byte, passage *corpus.Passage, d detail) []byte {
	b = append(b, "<"+tag...)
	b = appendAttribute(b, "n", strconv.Itoa(passage.N))
	if d.id > 0 {
		b = appendAttribute(b, "doc", shorten(passage.Document, d.id))
		if d.title > 0 {
			if passage.Title != passage.Document {
				b = appendAttribute(b, "title", shorten(passage.Title, d.title))
			}
			b = appendAttribute(b, "heading", shorten(passage.Heading, d.title))
		}
		if passage.Page > 0 {
			b = appendAttribute(b, "page", strconv.Itoa(passage.Page))
		}
		if passage.ValidFrom != nil {
			b = appendAttribute(b, "date", passage.ValidFrom.UTC().Format(time.DateOnly))
		}
	}
	flags := ""
	for _, flag := range passage.Flags {
		flags += " " + string(flag)
	}
	b = appendAttribute(b, "flags", strings.TrimSpace(flags))
	return append(b, ">\n"...)
}

// appendAttribute appends name="value", unless value is empty. Nothing in value
// can end the attribute, the tag or the line.
func appendAttribute(b []byte, name, value string) []byte {
	if value == "" {
		return b
	}
	b = append(append(append(b, ' '), name...), `="`...)
	for _, r := range value {
		switch {
		case r > '>' && r < unicode.MaxASCII:
			b = append(b, byte(r))
		case r == '"':
			b = append(b, "&quot;"...)
		case r == '<':
			b = append(b, escapedLT...)
		case r == '>':
			b = append(b, "&gt;"...)
		case unicode.IsSpace(r) || unicode.IsControl(r):
			b = append(b, ' ')
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}

// shorten cuts the middle out of s if it is over limit bytes. The end of a path
// or a heading says as much as its start.
func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return s[:runeStart(s, limit/2)] + ellipsis + s[runeStart(s, len(s)-limit/2):]
}

// runeStart returns the start of the character that holds s[i].
func runeStart(s string, i int) int {
	for back := i; back >= 0 && back > i-utf8.UTFMax; back-- {
		if utf8.RuneStart(s[back]) {
			return back
		}
	}
	return i
}

// forgeries returns the offset of each "<" in text that a reader could take for
// the start of a frame's tag. Only those are escaped, so that code and markup
// reach the model as written.
func forgeries(text string) (offsets []int) {
	for at := 0; ; at++ {
		i := strings.IndexByte(text[at:], '<')
		if i < 0 {
			return offsets
		}
		if at += i; spellsTag(text[at+1:]) {
			offsets = append(offsets, at)
		}
	}
}

// spellsTag reports whether s starts with the tag's name in any case, after any
// slashes and spaces, and ignoring characters that do not show.
func spellsTag(s string) bool {
	want := tag
	for _, r := range s {
		switch {
		case unicode.ToUpper(r) == unicode.ToUpper(rune(want[0])):
			if want = want[1:]; want == "" {
				return true
			}
		case want == tag && (r == '/' || r == '\\' || unicode.IsSpace(r)):
		case !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Mn):
			return false
		}
	}
	return false
}

// A counted is a text and its exact number of tokens.
type counted struct {
	text   string
	tokens int
}

// shown returns text as a frame would show it, without white space at its end.
func shown(text string) string { return strings.TrimRightFunc(text, unicode.IsSpace) }

func (p *plan) measure(text string) counted {
	return counted{shown(text), p.Counter.Count(shown(text))}
}

// cost estimates the tokens that c takes once it is escaped.
func (c counted) cost() int { return c.tokens + 2*len(forgeries(c.text)) }

// countFrame returns the exact tokens of g's frame. The middle of a chunk that
// it shows verbatim is not counted again. The counts of frames add, since
// a pre-token never runs from a line's end into a "<".
func (p *plan) countFrame(frame string, g *group) int {
	count, total := p.Counter.Count, 0
	for _, k := range g.picks {
		text := k.own.text
		if at := strings.Index(frame, text); at >= 0 {
			if from, to := seams(text); from < to {
				total += count(frame[:at+from]) + k.own.tokens - count(text[:from]) - count(text[to:])
				frame = frame[at+to:]
			}
		}
	}
	return total + count(frame)
}

// withExcerpt returns a copy of flags, never nil, with FlagExcerpt if cut.
func withExcerpt(flags []corpus.Flag, cut bool) []corpus.Flag {
	flags = append([]corpus.Flag{}, flags...)
	if cut && !slices.Contains(flags, corpus.FlagExcerpt) {
		flags = append(flags, corpus.FlagExcerpt)
	}
	return flags
}
