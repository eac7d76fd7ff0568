package chunk

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	mdtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/dossier/dossier/corpus"
)

// A Section is a heading and all that is under it.
type Section struct {
	Heading string      // as plain text, the same as in Chunk.Headings
	Level   int         // 1 to 6
	Line    corpus.Span // the heading's own lines
	Span    corpus.Span // from Line to the end of the last subsection
}

// Sections returns the sections of text in order. A heading inside a quotation
// or a list item is ordinary text: quoting one must not end a restricted section.
// So is an accident.
func Sections(text string, f corpus.Format) []Section {
	return outlineOf(text, f, len(text)).sections
}

// Regions divides all of text at its headings and at the ends of the rules'
// ranges, so that the same labels are over every byte of a region.
func Regions(text string, format corpus.Format, rules []corpus.Rule) []corpus.Chunk {
	sections := Sections(text, format)
	bounds := []int{0, len(text)}
	for _, s := range sections {
		bounds = append(bounds, s.Span.Start)
	}
	for _, rule := range rules {
		if rule.Range != nil {
			bounds = append(bounds, rule.Range.Start, rule.Range.End)
		}
	}
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)

	var regions []corpus.Chunk
	var open []Section
	for i, start := range bounds[:len(bounds)-1] {
		open = slices.DeleteFunc(open, func(s Section) bool { return s.Span.End <= start })
		if len(sections) > 0 && sections[0].Span.Start == start {
			open, sections = append(open, sections[0]), sections[1:]
		}
		region := corpus.Chunk{Span: corpus.Span{Start: start, End: bounds[i+1]}}
		for _, s := range open {
			region.Headings = append(region.Headings, s.Heading)
		}
		regions = append(regions, region)
	}
	return regions
}

// Lines counts the lines of text, which is quick and never less than its Breaks.
func Lines(text string) int {
	return 1 + strings.Count(text, "\n") + strings.Count(text, "\r") + 2*strings.Count(text, "\f")
}

// Breaks counts the pages and headings of text, each of which starts a chunk
// however short it is. It stops soon after limit, and so bounds its own memory.
func Breaks(text string, f corpus.Format, limit int) int {
	pages := strings.Count(text, "\f")
	if pages > limit {
		return pages
	}
	return pages + len(outlineOf(text, f, limit-pages).sections)
}

// A block is a table or fenced code: whole lines that are best kept together.
type block struct {
	corpus.Span
	header corpus.Span // a table's header and delimiter rows
}

// An outline is what chunking needs to know of a text's Markdown.
type outline struct {
	source   []byte
	sections []Section
	blocks   []block
}

// maxDepth bounds nested lists and quotations, each level of which costs time
// on every line. Deeper markers are text.
const maxDepth = 24

// outlineOf runs only goldmark's block parsers, and takes notes as they go.
// Its inline parsers and table extension are quadratic on some input.
// It stops once there are more than limit sections.
func outlineOf(text string, f corpus.Format, limit int) *outline {
	if f == corpus.PlainText {
		return &outline{}
	}
	o := &outline{source: withNewlines(text)}
	for i := range frontMatter.Find(o.source) {
		o.source[i] = '\n'
	}
	parsers := parser.DefaultBlockParsers()
	for i, p := range parsers {
		parsers[i].Value = watcher{p.Value.(parser.BlockParser), o}
	}
	parser.NewParser(
		parser.WithBlockParsers(parsers...),
		parser.WithParagraphTransformers(util.Prioritized(o, 0)),
	).Parse(stopper{mdtext.NewReader(o.source), o, limit})

	var open []*Section
	for i := range o.sections {
		s := &o.sections[i]
		for len(open) > 0 && open[len(open)-1].Level >= s.Level {
			open[len(open)-1].Span.End = s.Line.Start
			open = open[:len(open)-1]
		}
		s.Span = corpus.Span{Start: s.Line.Start, End: len(text)}
		open = append(open, s)
	}
	return o
}

// frontMatter matches a block of YAML, which is text like any other. To a parser
// of Markdown its comments and last lines would be headings.
var frontMatter = regexp.MustCompile(`\A\s*---[ \t]*\n(#.*\n|\s)*[\w-]+[ \t]*:\s(?s:.*?)(?m:^(---|\.\.\.)[ \t]*$)`)

// A stopper ends the text early, once an outline has enough sections.
type stopper struct {
	mdtext.Reader
	*outline
	limit int
}

func (s stopper) AdvanceLine() {
	for s.Reader.AdvanceLine(); len(s.sections) > s.limit && s.Peek() != mdtext.EOF; {
		s.Reader.AdvanceLine()
	}
}

const byteOrderMark = "\ufeff"

// withNewlines returns a copy of text, with the same offsets, in which whatever
// starts a line is a newline: goldmark knows no other.
func withNewlines(text string) []byte {
	source := []byte(text)
	if strings.HasPrefix(text, byteOrderMark) {
		copy(source, "\n\n\n")
	}
	for i, b := range source {
		if b == '\r' && strings.HasPrefix(text[i+1:], "\n") {
			source[i] = ' '
		} else if b == '\r' || b == '\f' {
			source[i] = '\n'
		}
	}
	return source
}

// lines returns the whole lines from the one that holds first to the one that holds last.
func (o *outline) lines(first, last int) corpus.Span {
	s := corpus.Span{Start: bytes.LastIndexByte(o.source[:first], '\n') + 1, End: len(o.source)}
	if i := bytes.IndexByte(o.source[last:], '\n'); i >= 0 {
		s.End = last + i + 1
	}
	return s
}

// A watcher is one of goldmark's block parsers, reporting to an outline.
type watcher struct {
	parser.BlockParser
	*outline
}

func (w watcher) Open(parent ast.Node, r mdtext.Reader, pc parser.Context) (ast.Node, parser.State) {
	// A list's items and a paragraph, which has no trigger, must always open.
	if len(pc.OpenedBlocks()) >= maxDepth && parent.Kind() != ast.KindList && w.Trigger() != nil {
		return nil, parser.NoChildren
	}
	// Parsers look back at most two siblings. The whole tree could take a
	// hundred times the memory of the text.
	if parent.ChildCount() > 2 {
		parent.RemoveChild(parent, parent.FirstChild())
	}
	return w.BlockParser.Open(parent, r, pc)
}

// maxLines bounds the lines that goldmark remembers of a block. Only the first
// ones and the last matter here.
const maxLines = 1024

func (w watcher) Continue(node ast.Node, r mdtext.Reader, pc parser.Context) parser.State {
	state := w.BlockParser.Continue(node, r, pc)
	if lines := node.Lines(); lines.Len() > maxLines {
		lines.Set(maxLines-1, lines.At(maxLines))
		lines.SetSliced(0, maxLines)
	}
	return state
}

// accident matches what Markdown makes a heading of, though its author meant none:
// a sentence or a link's definition with a rule under it, or a line above the lone
// = of a formula or the - of an empty item. None may end a restricted section.
var accident = regexp.MustCompile(`(?:[.。]|(?m:^ *\[[^\]]+\]:.*))[ \t]*\n *(?:-+|=+)\s*\z|\n *[-=]\s*\z`)

func (w watcher) Close(node ast.Node, r mdtext.Reader, pc parser.Context) {
	opened := node.Pos() // for an underlined heading, the underline; Close moves it to the text
	w.BlockParser.Close(node, r, pc)
	switch node := node.(type) {
	case *ast.Heading:
		if parent := node.Parent(); parent == nil || parent.Kind() != ast.KindDocument {
			return // and after a tab, its position may lie beyond the text
		}
		if line := w.lines(node.Pos(), opened); opened == node.Pos() || !accident.Match(w.source[line.Start:line.End]) {
			w.sections = append(w.sections, Section{Heading: headingText(w.source, node.Lines()), Level: node.Level, Line: line})
		}
	case *ast.FencedCodeBlock:
		if n := node.Lines().Len(); n > 0 {
			// The fences are the lines on either side of the code.
			first, last := node.Lines().At(0), node.Lines().At(n-1)
			code := w.lines(first.Start, last.Stop-1)
			if after := w.lines(code.End, code.End); isFence(strings.TrimLeft(string(w.source[after.Start:after.End]), " \t>")) {
				code.End = after.End
			}
			w.addBlock(block{Span: w.lines(code.Start-1, code.End-1)})
		}
	}
}

func (o *outline) addBlock(b block) {
	if n := len(o.blocks); n > 0 { // a line may close one block and open the next
		o.blocks[n-1].End = min(o.blocks[n-1].End, b.Start)
	}
	o.blocks = append(o.blocks, b)
}

var delimiterRow = regexp.MustCompile(`^\s*\|?\s*:?-+:?\s*(\|\s*:?-+:?\s*)*\|?\s*$`)

// Transform notes the table, if any, with which a paragraph ends.
func (o *outline) Transform(paragraph *ast.Paragraph, _ mdtext.Reader, _ parser.Context) {
	rows := paragraph.Lines().Sliced(0, paragraph.Lines().Len())
	for i := 1; i < len(rows); i++ {
		row := o.source[rows[i].Start:rows[i].Stop]
		if bytes.IndexByte(row, '|') >= 0 && delimiterRow.Match(row) {
			o.addBlock(block{
				Span:   o.lines(rows[i-1].Start, rows[len(rows)-1].Start),
				header: o.lines(rows[i-1].Start, rows[i].Start),
			})
			// Otherwise a rule under the table would make a heading of it.
			paragraph.Parent().RemoveChild(paragraph.Parent(), paragraph)
			return
		}
	}
}
