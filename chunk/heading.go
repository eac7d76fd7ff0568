package chunk

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	mdtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxHeadingBytes bounds the Markdown from which a heading's name is taken,
// since every chunk under it repeats the name. A longer heading, most often a
// paragraph with a rule under it, is chunked as text too.
const maxHeadingBytes = 512

var (
	inlineParser = parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
		parser.WithInlineParsers(parser.DefaultInlineParsers()...),
	)
	anchor = regexp.MustCompile(`\s*\{:?\s*[#.][\pL\d_][^{}]*\}$`)
)

// headingText returns a heading as its reader sees it, which is how a section
// rule names it: without emphasis, link targets, tags, escapes or an {#anchor .class}.
func headingText(source []byte, lines *mdtext.Segments) string {
	name := oneLine(string(lines.Value(source)))
	name = name[:firstWords(name, maxHeadingBytes)]
	if strings.ContainsAny(name, "*_`[<&\\{") {
		name = withoutMarkup([]byte(anchor.ReplaceAllString(name, "")))
	}
	return strings.ToValidUTF8(oneLine(name), "\ufffd")
}

func withoutMarkup(source []byte) string {
	var plain bytes.Buffer
	var visit func(ast.Node)
	visit = func(node ast.Node) {
		switch node := node.(type) {
		case *ast.AutoLink:
			plain.Write(node.Label(source))
		case *ast.Text:
			value := node.Value(source)
			if !node.IsRaw() {
				value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
			}
			plain.Write(value)
		}
		for child := node.FirstChild(); child != nil; child = child.NextSibling() {
			visit(child)
		}
	}
	visit(inlineParser.Parse(mdtext.NewReader(source)))
	return plain.String()
}

// oneLine returns the words of s with one space between them.
func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }
