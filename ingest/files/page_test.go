package files

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	mdtext "github.com/yuin/goldmark/text"
)

// FuzzPage writes text in every place on a page, and checks with an independent
// parser that the text neither adds structure nor swallows any.
func FuzzPage(f *testing.F) {
	for _, seed := range []string{
		"# a", "a\n===", "a\n---", "a | b\n--- | ---", "a|b\n:-|-:", "```", "~~~", "<!-- a", "<script>", "> # a", "- # a", "1. ```", "- - # a",
		"[a]: b", "[a\nb]: c", "    a", "a #", "a\\", "a\\|b", "a\f# b", "a\r# b", "\ufeff# a", "* * *", "-", "1.",
	} {
		f.Add(seed)
	}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) || oneLine(s) == "" || len(s) > 500 {
			return
		}
		var p page
		p.paragraph(s)
		p.heading(2, s)
		p.item(0, "", s)
		p.item(3, "10.", s)
		p.item(1, oneLine(s), s)
		p.cells([]string{s, s})
		p.code(s)
		p.header([]string{s, s})
		p.row([]string{s, "last"})
		p.heading(1, "End")

		source := []byte(p.String())
		count := map[string]int{}
		must(0, ast.Walk(parser.Parse(mdtext.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering {
				count[n.Kind().String()]++
				if n.Kind().String() == "TableCell" && string(n.Lines().Value(source)) == "last" && n.PreviousSibling() != nil {
					count["last"]++
				}
			}
			return ast.WalkContinue, nil
		}))
		for kind, want := range map[string]int{
			"Heading": 2, "FencedCodeBlock": 1, "Table": 1, "TableCell": 4,
			"Blockquote": 0, "HTMLBlock": 0, "CodeBlock": 0, "ThematicBreak": 0, "LinkReferenceDefinition": 0,
		} {
			if count[kind] != want {
				t.Errorf("%d of %s, want %d, in\n%s", count[kind], kind, want, source)
			}
		}
		if count["last"] == 0 || strings.ContainsAny(p.String(), "\f\r") {
			t.Errorf("a cell moved, or a page or line began, in %q", source)
		}
	})
}

func TestWordsStayAsWritten(t *testing.T) {
	for _, s := range []string{"ERR_CONN_RESET", "#4471 is *not* C++", "-5 < x & y > 2", "1. First", "[draft] a|b", `C:\temp`} {
		if got := literal(s); got != s {
			t.Errorf("%q is written as %q", s, got)
		}
	}
}
