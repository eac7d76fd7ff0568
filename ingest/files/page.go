package files

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// A page is Markdown being written from another format.
//
// Text is escaped only where it would start or end a block. Emphasis and links
// mean nothing to the chunker, and ERR_CONN_RESET must be found as written.
type page struct {
	strings.Builder
	indents []int // where the text of each open list item starts
	columns int   // in the rows of all tables so far
}

// full reports whether the page is past the limit. From then on it takes no
// more, so that merged cells cannot fill memory.
func (p *page) full() bool { return p.Len() > corpus.MaxTextBytes || p.columns > maxCells }

// maxCells bounds the cells of a document's tables, counting a merged one for all it covers.
const maxCells = 4_000_000

// converted sends the file as the one document that p holds.
func (in *input) converted(title string, p *page) error {
	if p.columns > maxCells {
		return corpus.TooLarge.Errorf("its tables are over the limit of %d cells; split it", maxCells)
	}
	if p.full() {
		return errLongText
	}
	return in.whole(corpus.Document{Title: title}, p.String(), corpus.Markdown)
}

// line writes parts as one line.
func (p *page) line(parts ...string) {
	if p.full() {
		return
	}
	for _, part := range parts {
		p.WriteString(part)
	}
	p.WriteByte('\n')
}

// block ends the block before, and any list.
func (p *page) block() {
	p.indents = p.indents[:0]
	if p.Len() > 0 {
		p.line()
	}
}

var (
	// startsBlock matches a heading, quote, rule, underline, table delimiter,
	// fence, HTML block or link definition.
	startsBlock = regexp.MustCompile("^(#+(\\s|$)|>|[-=_*|:\\s]+$|```|~~~|<[A-Za-z/!?]|" + `\[(\\.|[^\]\\])*(\]:|\\?$))`)
	listMarker  = regexp.MustCompile(`^([-+*]|\d{1,9}[.)])(\s|$)`)
	closingHash = regexp.MustCompile(`(^| )(#+)$`)
)

// literal returns a line, free of outer white space, that Markdown reads as text.
func literal(line string) string {
	if startsBlock.MatchString(line) {
		return `\` + line
	}
	// A list that was typed by hand stays one, but holds only text.
	if marker := listMarker.FindString(line); marker != "" {
		rest := line[len(marker):]
		if startsBlock.MatchString(rest) || listMarker.MatchString(rest) {
			at := len(strings.TrimSpace(marker)) - 1
			return line[:at] + `\` + line[at:]
		}
	}
	return line
}

// paragraph writes text, keeping its line breaks.
func (p *page) paragraph(text string) {
	started := false
	for line := range strings.Lines(text) {
		if line = oneLine(line); line == "" {
			continue
		}
		if !started {
			p.block()
		}
		started = true
		p.line(literal(line))
	}
}

func (p *page) heading(level int, text string) {
	if text = oneLine(text); text != "" {
		p.block()
		p.line(strings.Repeat("#", min(level, 6)), " ", closingHash.ReplaceAllString(text, `$1\$2`))
	}
}

// item writes an item of a list, at a depth from 0. Its label is empty for a bullet.
func (p *page) item(depth int, label, text string) {
	if text = oneLine(text); text == "" {
		return
	}
	if len(p.indents) == 0 {
		p.block()
	}
	if listMarker.FindString(label) != label || label == "" {
		label, text = "-", strings.TrimSpace(label+" "+text)
	}
	indent := 0
	if p.indents = p.indents[:min(depth, len(p.indents), 8)]; len(p.indents) > 0 {
		indent = p.indents[len(p.indents)-1]
	}
	p.indents = append(p.indents, indent+len(label)+1)
	p.line(strings.Repeat(" ", indent), label, " ", literal(text))
}

var backticks = regexp.MustCompile("`{3,}")

func (p *page) code(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	p.block()
	p.line(fence, "\n", strings.Trim(strings.NewReplacer("\f", " ", "\r", " ").Replace(text), "\n"), "\n", fence)
}

// header starts a table.
func (p *page) header(cells []string) {
	p.block()
	p.row(cells)
	p.line(strings.Repeat("| --- ", len(cells)), "|")
}

func (p *page) row(cells []string) {
	for _, c := range cells {
		if p.full() {
			return
		}
		p.WriteString("| ")
		if c = oneLine(c); c != "" {
			p.WriteString(strings.ReplaceAll(c, "|", `\|`))
			p.WriteByte(' ')
		}
	}
	p.line("|")
}

// A cell of a table has one line of text, and spans one column or more.
type cell struct {
	text string
	span int
}

// cell returns a cell, and counts it against the page's limit.
func (p *page) cell(text string, span int) cell {
	span = max(span, 1)
	p.columns += span
	return cell{text, span}
}

// table writes rows whose cells may be merged, the first row as their header.
// Where most rows merge columns the table is a form, whose columns mean
// nothing, and each row becomes a line.
func (p *page) table(rows [][]cell) {
	rows = slices.DeleteFunc(rows, func(row []cell) bool {
		return !slices.ContainsFunc(row, func(c cell) bool { return c.text != "" })
	})
	width, merged := 0, 0
	for _, row := range rows {
		columns := 0
		for _, c := range row {
			columns += c.span
		}
		if width = max(width, columns); columns > len(row) {
			merged++
		}
	}
	form := width == 1 || len(rows) == 1 || 2*merged > len(rows)
	for i, row := range rows {
		if p.full() {
			return
		}
		var texts []string
		for _, c := range row {
			texts = append(append(texts, c.text), make([]string, c.span-1)...)
		}
		switch {
		case form:
			p.cells(texts)
		case i == 0: // Markdown drops the cells beyond the header's
			p.header(append(texts, make([]string, width-len(texts))...))
		default:
			p.row(texts)
		}
	}
}

// cells writes a row that belongs to no table, as a line of its own.
func (p *page) cells(row []string) {
	var line strings.Builder
	for _, c := range row {
		if c = oneLine(c); c != "" && line.Len() <= corpus.MaxTextBytes {
			if line.Len() > 0 {
				line.WriteByte('\t')
			}
			line.WriteString(c)
		}
	}
	if line.Len() > 0 {
		p.block()
		p.line(literal(line.String()))
	}
}

// whole parses an attribute that is a whole number, or returns otherwise.
func whole(s string, otherwise int) int {
	if n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 16); err == nil {
		return int(n)
	}
	return otherwise
}

// oneLine collapses each run of white space in s to one space, and drops the
// soft hyphens and byte-order marks that would split a word unseen.
func oneLine(s string) string {
	s = strings.ReplaceAll(strings.ReplaceAll(s, "\u00ad", ""), "\ufeff", "")
	return strings.Join(strings.Fields(s), " ")
}
