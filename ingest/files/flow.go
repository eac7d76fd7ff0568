package files

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A flow writes HTML to a page. Links keep their words and lose their
// addresses, which would cost tokens and match queries by accident.
type flow struct {
	page
	run   strings.Builder // the text since the last block began or ended
	lists int             // how many lists are open
	label *string         // of the list item whose first text is still to come
	nest  nest
}

// A nest is a section, article or aside. Its headings go below the one that it is
// under, whatever their tags, or they would end that one's section and its rules.
type nest struct {
	open        bool
	under       int // the level of that heading
	shift       int // from a tag's level to the one written
	first, last int // the levels of its own headings
}

func (n *nest) level(tag int) int {
	if n.first == 0 {
		n.first = max(tag, n.under+1)
		n.shift = n.first - tag
	}
	n.last = max(tag+n.shift, n.under+1)
	return n.last
}

var (
	isHeading = is(atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6)
	isBlock   = is(atom.Address, atom.Article, atom.Aside, atom.Blockquote, atom.Caption, atom.Center, atom.Dd, atom.Details,
		atom.Div, atom.Dl, atom.Dt, atom.Fieldset, atom.Figcaption, atom.Figure, atom.Footer, atom.Form, atom.H1, atom.H2,
		atom.H3, atom.H4, atom.H5, atom.H6, atom.Header, atom.Hr, atom.Legend, atom.Li, atom.Main, atom.Menu, atom.Ol, atom.P,
		atom.Pre, atom.Section, atom.Summary, atom.Table, atom.Td, atom.Th, atom.Tr, atom.Ul)
)

// flush writes the run as a block.
func (f *flow) flush() {
	run := f.run.String()
	f.run.Reset()
	switch {
	case strings.TrimSpace(run) == "":
	case f.label != nil:
		f.item(f.lists-1, *f.label, run)
		f.label = nil
	default:
		f.paragraph(run)
	}
}

func (f *flow) children(n *html.Node) {
	for child := range n.ChildNodes() {
		f.node(child)
	}
}

func (f *flow) node(n *html.Node) {
	if isBlock(n) {
		f.flush()
		defer f.flush()
	}
	switch {
	case n.Type == html.TextNode:
		f.run.WriteString(strings.ReplaceAll(n.Data, "\n", " "))
	case n.DataAtom == atom.Head || isHandle(n):
	case n.DataAtom == atom.Br:
		f.run.WriteByte('\n')
	case n.DataAtom == atom.Img:
		f.run.WriteString(altText(n))
	case isHeading(n):
		f.heading(f.nest.level(int(n.Data[1]-'0')), rawText(n))
	case n.DataAtom == atom.Section || n.DataAtom == atom.Article || n.DataAtom == atom.Aside:
		f.section(n)
	case n.DataAtom == atom.Pre:
		f.code(rawText(n))
	case n.DataAtom == atom.Ul || n.DataAtom == atom.Ol:
		f.list(n)
	case n.DataAtom == atom.Table && !isLayout(n):
		f.grid(n)
	default:
		f.children(n)
	}
}

func (f *flow) section(n *html.Node) {
	outer := f.nest
	f.nest = nest{open: true, under: outer.under}
	if n.DataAtom == atom.Aside {
		f.nest.under = max(outer.under, outer.last)
	} else if outer.open {
		f.nest.under = max(outer.under, outer.first)
	}
	f.children(n)
	f.nest = outer
}

func (f *flow) list(n *html.Node) {
	f.lists++
	number := whole(attr(n, "start"), 1)
	for item := range n.ChildNodes() {
		if item.DataAtom == atom.Li {
			f.flush()
			f.label = new("")
			if n.DataAtom == atom.Ol {
				number = whole(attr(item, "value"), number)
				*f.label = strconv.Itoa(number) + "."
				number++
			}
		}
		f.node(item)
	}
	f.lists, f.label = f.lists-1, nil
}

// isLayout reports whether a table only arranges the page.
func isLayout(table *html.Node) bool {
	return attr(table, "role") == "presentation" ||
		findNode(table, func(n *html.Node) bool { return n.DataAtom == atom.Table || isHeading(n) }) != nil
}

// grid writes a table. A cell that spans rows is repeated in each, so that
// every row makes sense alone.
func (f *flow) grid(table *html.Node) {
	type hanging struct {
		cell
		rows int
	}
	var rows [][]cell
	above := map[int]hanging{} // by column
	for tr := range table.Descendants() {
		if tr.DataAtom == atom.Caption {
			f.paragraph(oneLine(rawText(tr)))
		}
		if tr.DataAtom != atom.Tr {
			continue
		}
		var row []cell
		own := slices.DeleteFunc(slices.Collect(tr.ChildNodes()), func(n *html.Node) bool { return !is(atom.Td, atom.Th)(n) })
		for column := 0; !f.full() && (len(own) > 0 || above[column].rows > 0); {
			c := above[column]
			if c.rows <= 0 {
				c = hanging{cell{oneLine(rawText(own[0])), max(1, whole(attr(own[0], "colspan"), 1))}, whole(attr(own[0], "rowspan"), 1)}
				own = own[1:]
			}
			c.rows--
			above[column] = c
			row, column = append(row, f.cell(c.text, c.span)), column+c.span
		}
		rows = append(rows, row)
	}
	f.table(rows)
}

// rawText returns the text under n, with a line break between blocks.
func rawText(n *html.Node) string {
	var b strings.Builder
	var visit func(*html.Node)
	visit = func(parent *html.Node) {
		for n := range parent.ChildNodes() {
			switch {
			case n.Type == html.TextNode:
				b.WriteString(n.Data)
			case n.DataAtom == atom.Br:
				b.WriteByte('\n')
			case n.DataAtom == atom.Img:
				b.WriteString(altText(n))
			case isBlock(n):
				if !strings.HasSuffix(b.String(), "\n") {
					b.WriteByte('\n')
				}
				visit(n)
				b.WriteByte('\n')
			case !isHandle(n):
				visit(n)
			}
		}
	}
	visit(n)
	return b.String()
}

// altText returns what an image says, unless it is only the face of a link.
func altText(img *html.Node) string {
	if alt := oneLine(attr(img, "alt")); alt != "" && !isLink(img.Parent) {
		return " " + alt + " "
	}
	return ""
}

// isHandle reports whether n is the ¶, # or [edit] that generators put in
// headings. Left in, it would keep a section rule from matching the heading's name.
func isHandle(n *html.Node) bool {
	return attr(n, "class") == "mw-editsection" || n.DataAtom == atom.A && strings.HasPrefix(attr(n, "href"), "#") && isHeading(n.Parent) &&
		!strings.ContainsFunc(rawText(n), func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}
