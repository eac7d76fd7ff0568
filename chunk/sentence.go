package chunk

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dossier/dossier/corpus"
)

// Sentences divides text into sentences, list items, table rows and other
// units that can be read alone. The spans touch and cover the text. White space
// goes with the sentence before it, except for the indentation of a line.
// A single line break ends nothing, since prose is often wrapped.
func Sentences(text string) []corpus.Span {
	return slices.Collect(parts(text, corpus.Span{End: len(text)}, firstSentence))
}

// Units is Sentences for one chunk, with its fenced code kept whole and its rows
// apart even if they have no bars at their ends.
func Units(text string) []corpus.Span {
	return slices.Collect(parts(text, corpus.Span{End: len(text)}, firstUnit))
}

func firstUnit(s string) int {
	end := firstLine(s)
	line, rest := strings.TrimSpace(s[:end]), s[end:]
	if isFence(line) {
		for next := range parts(s, corpus.Span{Start: end, End: len(s)}, firstLine) {
			if closing := strings.TrimSpace(next.Of(s)); isFence(closing) && strings.Trim(closing, line[:1]) == "" {
				return next.End
			}
		}
	} else if strings.Contains(line, "|") && strings.Contains(rest[:firstLine(rest)], "|") {
		return end
	}
	return firstSentence(s)
}

// Item returns the indentation of a sentence, and whether it starts an item of a list.
func Item(sentence string) (indent int, ok bool) {
	s := strings.TrimLeft(sentence, " \t")
	return len(sentence) - len(s), isItem(s)
}

// parts divides s into touching spans. first returns the length of the first
// part of its argument, which is never empty.
func parts(text string, s corpus.Span, first func(string) int) iter.Seq[corpus.Span] {
	return func(yield func(corpus.Span) bool) {
		for start := s.Start; start < s.End; {
			end := start + first(text[start:s.End])
			if !yield(corpus.Span{Start: start, End: end}) {
				return
			}
			start = end
		}
	}
}

// mayEnd marks the bytes at which a sentence may end: ASCII stops, line ends,
// and the first byte of any rune from U+0580, below which no script has its own stop.
var mayEnd = func() (set [256]bool) {
	for b := range set {
		set[b] = b >= 0xd6 || strings.IndexByte(".!?\n\r\f", byte(b)) >= 0
	}
	return set
}()

// firstSentence returns the length of the first sentence of s.
func firstSentence(s string) int {
	begin := len(s) - len(strings.TrimLeftFunc(s, unicode.IsSpace))
	row := begin < len(s) && s[begin] == '|'
	oneLine := row || isFence(s[begin:]) || isHeading(s[begin:])
	for i := begin; i < len(s); {
		if !mayEnd[s[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case isLineEnd(r):
			g := gapAt(s, i)
			if oneLine || g.lines > 1 || opensBlock(s[g.next:]) {
				return g.cut
			}
			i = g.next
		case !oneLine && isStop(r):
			end := i + size + closers(s[i+size:])
			stop := s[i:end]
			end += footnotes(s[end:])
			if g := gapAt(s, end); endsSentence(s[begin:i], stop, g.next > end, s[g.next:]) {
				return g.cut
			}
			i = end
		default:
			i += size
		}
	}
	return len(s)
}

// A gap is a run of white space.
type gap struct {
	cut   int // where to divide the text: after the last line end, or else at next
	next  int // the first byte after the gap
	lines int // the line ends in it; a form feed counts as a blank line
}

func gapAt(s string, i int) gap {
	var g gap
	for i < len(s) {
		r, size := utf8.DecodeRuneInString(s[i:])
		if !unicode.IsSpace(r) {
			break
		}
		i += size
		if r == '\f' {
			g.lines++
		}
		if isLineEnd(r) && (r != '\r' || !strings.HasPrefix(s[i:], "\n")) {
			g.lines++
			g.cut = i
		}
	}
	if g.next = i; g.lines == 0 || i == len(s) {
		g.cut = i
	}
	return g
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' || r == '\f' }

func isStop(r rune) bool {
	if 0x3003 <= r && r < 0xa000 { // kana and ideographs, spared the search
		return false
	}
	return r == '.' || r == '…' || unicode.Is(unicode.Sentence_Terminal, r)
}

// closers returns the length of the further stops, quotation marks, brackets
// and emphasis with which s begins.
func closers(s string) int {
	return len(s) - len(strings.TrimLeftFunc(s, func(r rune) bool {
		return r != ' ' && (strings.ContainsRune(`"'*_`, r) || isStop(r) || unicode.In(r, unicode.Pe, unicode.Pf))
	}))
}

// footnotes returns the length of the marks such as [12] with which s begins.
func footnotes(s string) int {
	rest := s
	for strings.HasPrefix(rest, "[") {
		after, closed := strings.CutPrefix(strings.TrimLeft(rest[1:], "^"+digits), "]")
		if !closed {
			break
		}
		rest = after
	}
	return len(s) - len(rest)
}

const digits = "0123456789"

// endsSentence reports whether stop, with its closers, ends the sentence before
// it. after is the text that follows, past any white space.
func endsSentence(before, stop string, spaced bool, after string) bool {
	next, _ := utf8.DecodeRuneInString(after)
	switch mark, _ := utf8.DecodeRuneInString(stop); {
	case mark == '．':
		return spaced || !unicode.IsDigit(next)
	case mark >= utf8.RuneSelf && mark != '…':
		return true
	case !spaced:
		return mark != '.' && mark != '…' && unicode.Is(unicode.Han, next)
	case stop == "?" || stop == "!":
		return true
	case stop != ".":
		return !unicode.IsLower(next)
	}

	word := before[len(strings.TrimRightFunc(before, func(r rune) bool {
		return r == '.' || unicode.IsLetter(r) || unicode.IsDigit(r)
	})):]
	first, size := utf8.DecodeRuneInString(word)
	switch {
	case word == "" || len(word) > longestAbbreviation:
		return true
	case unicode.IsDigit(first): // unless it numbers an item
		return len(word) < len(before) && !unicode.IsLower(next)
	case size == len(word): // an initial
		return false
	case len(word) > 2 && word[len(word)-2] == '.' && unicode.IsLetter(rune(word[len(word)-1])): // e.g., U.S., Ph.D.
		return false
	case unicode.IsLower(next): // a short word is taken for an abbreviation that we do not know
		return len(word) > 4 && abbreviations[strings.ToLower(word)] == 0
	}
	kind := abbreviations[strings.ToLower(word)]
	return kind == 0 || kind == beforeNumber && !unicode.IsDigit(next) && next != '('
}

// The kinds of abbreviation, by what may follow one within a sentence.
const (
	beforeAnything = 1 + iota
	beforeNumber
)

const longestAbbreviation = len("approx")

var abbreviations = func() map[string]int {
	kinds := make(map[string]int)
	for kind, words := range map[int]string{
		beforeAnything: "mr mrs ms dr prof st mt rev hon gen col capt lt sgt sen rep gov messrs mme mlle sra " +
			"vs cf viz eg ie approx incl excl resp bzw vgl ggf",
		beforeNumber: "no nos nr fig figs eq eqs ref refs vol vols pp ch chap sec sect art para tab ver ed al ca est " +
			"tel ext abs inc ltd co corp dept jan feb mar apr jun jul aug sep sept oct nov dec",
	} {
		for word := range strings.FieldsSeq(words) {
			kinds[word] = kind
		}
	}
	return kinds
}()

// opensBlock reports whether a line that begins with s starts something new:
// a list item, a table row, a heading or a code fence.
func opensBlock(s string) bool {
	return s == "" || s[0] == '|' || isFence(s) || isHeading(s) || isItem(s)
}

func isItem(s string) bool {
	if marker, size := utf8.DecodeRuneInString(s); strings.ContainsRune("-*+•◦▪‣", marker) {
		return startsBlank(s[size:])
	}
	rest := strings.TrimLeft(s, digits)
	n := len(s) - len(rest) // four digits would be a year that ends a wrapped sentence
	return 0 < n && n < 4 && rest != "" && (rest[0] == '.' || rest[0] == ')') && startsBlank(rest[1:])
}

func isFence(s string) bool { return strings.HasPrefix(s, "```") || strings.HasPrefix(s, "~~~") }

func isHeading(s string) bool {
	return strings.HasPrefix(s, "#") && startsBlank(strings.TrimLeft(s, "#"))
}

func startsBlank(s string) bool { return s != "" && (s[0] == ' ' || s[0] == '\t') }

// firstLine returns the length of the first line of s that is not blank, with
// the blank lines around it.
func firstLine(s string) int {
	begin := gapAt(s, 0).next
	end := strings.IndexAny(s[begin:], "\n\r\f")
	if end < 0 {
		return len(s)
	}
	return gapAt(s, begin+end).cut
}

// firstWords returns the length of the longest run of whole words that begins s
// and fits in limit bytes. Failing that it cuts between runes, and keeps at least one.
func firstWords(s string, limit int) int {
	if len(s) <= limit {
		return len(s)
	}
	if i := strings.LastIndexAny(s[:limit], " \t\n"); i > 0 && !isBlank(s[:i]) {
		return i + 1
	}
	if i := runeStart(s, limit); i > 0 {
		return i
	}
	_, size := utf8.DecodeRuneInString(s)
	return size
}

// runeStart returns the start of the rune that holds s[i].
func runeStart(s string, i int) int {
	for j := i; j >= 0 && j > i-utf8.UTFMax; j-- {
		if utf8.RuneStart(s[j]) {
			return j
		}
	}
	return i
}

func isBlank(s string) bool { return strings.TrimLeftFunc(s, unicode.IsSpace) == "" }
