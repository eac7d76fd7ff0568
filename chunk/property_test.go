package chunk

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dossier/dossier/corpus"
)

// subwords counts like WordPiece, for which a very long word is one unknown token.
func subwords(s string) (n int) {
	for word := range strings.FieldsSeq(s) {
		if n++; len(word) <= 100 {
			n += len(word) / 4
		}
	}
	return n
}

var counters = []func(string) int{
	words,
	subwords,
	func(s string) int { return len(s) + 2 }, // with special tokens
	func(s string) int { n := words(s); return n + n*n/20 + len(s)/9 }, // more than the sum of its parts
}

// check splits text and verifies all that Split promises of one result.
func check(t *testing.T, title, text string, o Options) []Piece {
	t.Helper()
	pieces, sections := Split(title, text, o), Sections(text, o.Format)
	if len(pieces) == 1 && pieces[0].Len() == 0 && !isBlank(title) {
		return pieces
	}
	uncovered := []byte(strings.Replace(text, byteOrderMark, "   ", 1))
	var open []Section
	end, next, page, valid := 0, 0, 1, utf8.ValidString(text)
	paged := strings.Contains(text, "\f")
	for i, p := range pieces {
		fail := func(why string) {
			t.Helper()
			t.Fatalf("chunk %d %v, %.200q, %s; limit %d, cuts %v, text %.2000q", i, p.Chunk, p.Input, why, o.MaxTokens, o.Cuts, text)
		}
		own, before := p.Of(text), next
		for ; next < len(sections) && sections[next].Span.Start <= p.Start; next++ {
			open = append(open, sections[next])
		}
		open = slices.DeleteFunc(open, func(s Section) bool { return s.Span.End <= p.Start })
		switch {
		case p.Start < end || isBlank(own) || len(own) > maxBytes:
			fail("overlaps, is blank or is too long")
		case o.Count(p.Input) > o.MaxTokens || !strings.HasSuffix(p.Input, strings.TrimSpace(own)):
			fail("does not fit the embedder whole")
		case valid && (!utf8.ValidString(own) || !utf8.ValidString(p.Input)):
			fail("splits a rune")
		case !slices.EqualFunc(p.Headings, open, func(h string, s Section) bool { return h == s.Heading }):
			fail("has the wrong headings")
		case next < len(sections) && p.End > sections[next].Line.Start:
			fail("crosses a heading")
		case slices.ContainsFunc(o.Cuts, func(cut int) bool { return p.Start < cut && cut < p.End && runeStart(text, cut) > p.Start }):
			fail("crosses a cut")
		case p.Lead.End > p.Start:
			fail("repeats its lead")
		case i > 0 && next == before && p.Start > end && p.Start-end < maxBytes/4 && !paged && o.Cuts == nil:
			fail("does not touch the one before")
		}
		page += strings.Count(text[end:p.Start], "\f")
		if paged && p.Page != page || !paged && p.Page != 0 {
			fail("has the wrong page")
		}
		page += strings.Count(own, "\f")
		end = p.End
		blank(uncovered, p.Span)
	}
	for _, s := range sections {
		blank(uncovered, s.Line)
	}
	if lost := oneLine(string(uncovered)); lost != "" {
		t.Fatalf("%.200q is in no chunk of %.2000q", lost, text)
	}
	return pieces
}

func blank(text []byte, s corpus.Span) {
	for i := s.Start; i < s.End; i++ {
		text[i] = ' '
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// paragraphs returns n paragraphs of made-up prose, each with its blank line.
func paragraphs(r *rand.Rand, n int) []string {
	out := make([]string, n)
	for i := range out {
		for range 1 + r.IntN(5) {
			out[i] += "The"
			for range 3 + r.IntN(20) {
				out[i] += " " + string([]byte{'a' + byte(r.IntN(26)), 'a' + byte(r.IntN(26))}) + "ing"
			}
			out[i] += ". "
		}
		out[i] += "\n\n"
	}
	return out
}

// markup returns a jumble of Markdown.
func markup(r *rand.Rand, n int) string {
	alphabet := []string{
		"word ", "Some more words here. ", "é", "思故乡。", "👍", "\n", "\n", "\n\n", "\r\n", "\r", "  ", "\t", "\u00a0",
		"\n# ", "\n## ", "\n### ", "\n===\n", "\n---\n", "\n```\n", "~~~", "> ", "- ", "1. ", "<div>", "[a](b)", "*",
		"\n\n| a | b |\n|---|---|\n", "| 1 | 2 |\n", "| 1 | 2 |\n", strings.Repeat("x", 150),
	}
	var text strings.Builder
	for range n {
		text.WriteString(alphabet[r.IntN(len(alphabet))])
	}
	return text.String()
}

func TestRandomDocuments(t *testing.T) {
	for seed := range uint64(3000) {
		r := seeded(seed)
		text := markup(r, r.IntN(120))
		o := Options{Count: counters[r.IntN(len(counters))], MaxTokens: 8 + r.IntN(100)}
		switch seed % 4 {
		case 0:
			o.Cuts = []int{r.IntN(len(text) + 1), r.IntN(len(text) + 1), -1, len(text) + 1}
		case 1:
			text = strings.ReplaceAll(text, "\t", "\f")
		case 2:
			o.Format = corpus.PlainText
		}
		check(t, markup(r, r.IntN(5)), text, o)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("Handbook", read(f, "testdata/handbook.md"), uint8(30), 100)
	f.Add("", markup(seeded(1), 100), uint8(1), 0)
	f.Fuzz(func(t *testing.T, title, text string, limit uint8, cut int) {
		check(t, strings.ToValidUTF8(title, ""), strings.ToValidUTF8(text, ""),
			Options{Count: counters[int(limit)%len(counters)], MaxTokens: 8 + int(limit), Cuts: []int{cut}})
		Split(title, text, Options{Count: words, MaxTokens: int(limit)}) // any bytes, any limit: no panic
		checkSentences(t, text)
	})
}

func TestHiddenTextHasNoEffect(t *testing.T) {
	for seed := range uint64(200) {
		r := seeded(seed)
		prose := func() string { return strings.Join(paragraphs(r, 1+r.IntN(8)), "") }
		before, after, last := "# Open\n\n"+prose(), prose(), "## Last\n\n"+prose()
		readable := func(inRange, inSection string) (seen []Piece) {
			start := len(before)
			end := start + len(inRange)
			text := before + inRange + after + "## Secret\n\n" + inSection + last
			for _, p := range check(t, "T", text, Options{Count: words, MaxTokens: 90, Cuts: []int{start, end}}) {
				if !p.Overlaps(corpus.Span{Start: start, End: end}) && !slices.Contains(p.Headings, "Secret") {
					p.Span = corpus.Span{End: p.Len()}
					seen = append(seen, p)
				}
			}
			return seen
		}
		if a, b := readable(prose(), prose()), readable(prose(), ""); !reflect.DeepEqual(a, b) {
			t.Fatalf("seed %d: readable chunks are %q, then %q", seed, inputs(a), inputs(b))
		}
	}
}

func TestAnEditMovesFewBoundaries(t *testing.T) {
	const edits = 200
	o := Options{Count: words, MaxTokens: 200}
	changed := 0
	for seed := range uint64(edits) {
		r := seeded(seed)
		text := paragraphs(r, 100)
		old := inputs(Split("", strings.Join(text, ""), o))
		text[r.IntN(len(text))] = paragraphs(r, 1)[0]
		for _, input := range inputs(Split("", strings.Join(text, ""), o)) {
			if !slices.Contains(old, input) {
				changed++
			}
		}
	}
	if changed > 3*edits {
		t.Errorf("%d edits changed %d chunks", edits, changed)
	}
}
