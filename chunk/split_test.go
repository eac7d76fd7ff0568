package chunk

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func words(s string) int { return len(strings.Fields(s)) }

func read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func inputs(pieces []Piece) (inputs []string) {
	for _, p := range pieces {
		inputs = append(inputs, p.Input)
	}
	return inputs
}

// A change to the golden file needs a new Version.
func TestGolden(t *testing.T) {
	text, got := read(t, "testdata/handbook.md"), ""
	o := Options{Count: words, MaxTokens: 40}
	pieces := check(t, "Handbook", text, o)
	for _, p := range pieces {
		got += fmt.Sprintf("==== %v lead %v under %q\n%s\n", p.Span, p.Lead, p.Headings, p.Input)
		if input := Input("Handbook", text, p.Chunk); input != p.Input {
			t.Errorf("Input = %q, want %q", input, p.Input)
		}
	}
	if *update {
		if err := os.WriteFile("testdata/handbook.golden", []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got != read(t, "testdata/handbook.golden") {
		t.Errorf("chunks differ from testdata/handbook.golden; review them with -update:\n%s", got)
	}

	for _, end := range []string{"\r\n", "\r"} {
		other := check(t, "Handbook", byteOrderMark+strings.ReplaceAll(text, "\n", end), o)
		if !slices.EqualFunc(pieces, other, func(p, q Piece) bool {
			return oneLine(p.Input) == oneLine(q.Input) && slices.Equal(p.Headings, q.Headings)
		}) {
			t.Errorf("with lines that end in %q: %q", end, inputs(other))
		}
	}
}

func TestSections(t *testing.T) {
	for text, want := range map[string]string{
		"# A\nx\n## B\ny\n# C":                   `1 "A" "# A\n" to 13; 2 "B" "## B\n" to 13; 1 "C" "# C" to 16; `,
		"x\n\nTwo\r\nlines\r\n===\r\ny":          `1 "Two lines" "Two\r\nlines\r\n===\r\n" to 21; `,
		"  ## **R&amp;D** `a_b` \\# <b>c</b> ##": `2 "R&D a_b # c" "  ## **R&amp;D** ` + "`a_b`" + ` \\# <b>c</b> ##" to 37; `,
		"x\f# A\fy":                              `1 "A" "# A\f" to 7; `,
		"```\n# a\n```\n    # b\n#c\n":           "",
		"~~~\n```\n# a":                          "",
		"> # a\n- # b\n\n<!--\n# c\n-->":         "",
		"A sentence.\n---\n\n[a]: /b\n---\n":     "",
		"$$\npay\n=\nbase\n$$\n\nBands:\n-\n- a": "",
		"Go\n--\n# A {: #a .b }\n# {x}":          `2 "Go" "Go\n--\n" to 6; 1 "A" "# A {: #a .b }\n" to 21; 1 "{x}" "# {x}" to 26; `,
		"a|b\n-|-\n1|2\n---\n":                   "",
	} {
		got := ""
		for _, s := range Sections(text, "") {
			got += fmt.Sprintf("%d %q %q to %d; ", s.Level, s.Heading, s.Line.Of(text), s.Span.End)
		}
		if got != want {
			t.Errorf("Sections(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestSmallDocuments(t *testing.T) {
	for _, c := range []struct {
		title, text string
		format      corpus.Format
		want        []string
	}{
		{"", " \n", "", nil},
		{"Only a title", "\n", "", []string{"Only a title"}},
		{"", "# A\n## B\n# C\n", "", []string{"A > B\n## B", "C\n# C"}},
		{"T", "# A\nx", corpus.PlainText, []string{"T\n# A\nx"}},
		{"T", "<|endoftext|> [SEP]", "", []string{"T\n<|endoftext|> [SEP]"}},
		{"1 2 3 4 5 6 7", "# a b c\n## d e f g\nx", "", []string{"1 2 3 4\nd e f g\nx"}},
	} {
		got := inputs(check(t, c.title, c.text, Options{Count: words, MaxTokens: 20, Format: c.format}))
		if !slices.Equal(got, c.want) {
			t.Errorf("Split(%q, %q) = %q, want %q", c.title, c.text, got, c.want)
		}
	}
}

func TestParagraphAboveARuleIsNotLost(t *testing.T) {
	text := strings.Repeat("Some words. ", 100) + "Quillfeather\n---\nNext."
	pieces := check(t, "", text, Options{Count: words, MaxTokens: 100})
	if last := pieces[len(pieces)-1]; !strings.Contains(last.Of(text), "Quillfeather") || len(last.Headings[0]) > maxHeadingBytes {
		t.Errorf("got %+v", last)
	}
}

func TestTableKeepsItsHeader(t *testing.T) {
	for _, row := range []string{"| %s | %s |\n", "%s | %s\r\n", "> | %s | %s |\n"} {
		header := fmt.Sprintf(row, "Part", "Price") + fmt.Sprintf(row, ":--", "--:")
		text := "Prices.\n\n" + header
		for n := range 200 {
			text += fmt.Sprintf(row, fmt.Sprint("No. ", n), "Ask us. It varies.")
		}
		pieces := check(t, "", text, Options{Count: words, MaxTokens: 64})
		for _, p := range pieces[1:] {
			if shown := p.Lead.Of(text) + p.Of(text); !strings.HasPrefix(shown, header) || !strings.Contains(p.Input, "Price") || text[p.Start-1] != '\n' {
				t.Fatalf("a piece of the table is shown as %q and embedded as %q", shown, p.Input)
			}
		}
		if len(pieces) < 20 || len(pieces) > 60 {
			t.Errorf("%d pieces", len(pieces))
		}
	}
}

func TestVeryLongBlocks(t *testing.T) {
	text := "| n |\n|---|\n" + strings.Repeat("| 1 |\n", 3*maxLines) + "\n```\n" + strings.Repeat("# code\n", 3*maxLines) + "```\n# End\nx"
	for _, p := range check(t, "", text, Options{Count: words, MaxTokens: 64})[1:] {
		if row := text[p.Start] == '|'; row != (p.Lead.Len() > 0) || (p.Headings != nil) != (p.End == len(text)) {
			t.Fatalf("got %+v", p)
		}
	}
}

func TestPages(t *testing.T) {
	var pages []int
	for _, p := range check(t, "", "One.\fTwo.\f\fFour.", Options{Count: words, MaxTokens: 64}) {
		pages = append(pages, p.Page)
	}
	if want := []int{1, 2, 4}; !slices.Equal(pages, want) {
		t.Errorf("pages %v, want %v", pages, want)
	}
}

func TestSizesAreEven(t *testing.T) {
	for _, unit := range []string{"One two three four five. ", "word ", "A short paragraph of six words.\n\n"} {
		for n := 101; n < 600; n += 13 {
			text := strings.Repeat(unit, n/words(unit)+1)
			for _, p := range check(t, "", text, Options{Count: words, MaxTokens: 100}) {
				if words(p.Input) < 35 {
					t.Fatalf("%d words of %q leave a scrap of %d", words(text), unit, words(p.Input))
				}
			}
		}
	}
}

// Anything quadratic would not finish.
func TestHostileText(t *testing.T) {
	const size = 1 << 17
	var stairs strings.Builder
	for depth := 0; stairs.Len() < size; depth++ {
		stairs.WriteString(strings.Repeat("  ", depth) + "- a\n")
	}
	texts := []string{
		stairs.String(),
		strings.Repeat("- ", size/4) + "a" + strings.Repeat("\n", size/2) + "b",
		"# " + strings.Repeat("[a](", size/4) + "\ntext",
		strings.Repeat("|a", size/8) + "\n" + strings.Repeat("|-", size/8) + strings.Repeat("\nx", size/4),
		"a" + strings.Repeat(" ", size) + "b",
	}
	for _, unit := range []string{"a", " ", ">", "[", "- ", "1. ", "*a ", "`", ".", "a.", "\n", "a\n", "a\f", "# a\n", "```\n", "[a]: b\n", "思", "\x80"} {
		texts = append(texts, strings.Repeat(unit, size/len(unit)))
	}
	for _, text := range texts {
		counted := 0
		o := Options{Count: subwords, MaxTokens: 256}
		check(t, "Title", text, o)
		o.Count = func(s string) int { counted += len(s); return subwords(s) }
		if Split("Title", text, o); counted > 6*len(text) {
			t.Errorf("%.20q: each byte was counted %d times", text, counted/len(text))
		}
	}
}

func BenchmarkSplit(b *testing.B) {
	text := strings.Repeat(read(b, "testdata/handbook.md")+strings.Join(paragraphs(seeded(1), 20), ""), 100)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Split("Handbook", text, Options{Count: func(s string) int { return (len(s) + 3) / 4 }, MaxTokens: 256})
	}
}
