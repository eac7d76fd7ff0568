package files

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// compoundFile starts the container of encrypted documents and of Word 97's.
const compoundFile = "\xd0\xcf\x11\xe0"

func (in *input) docx(r io.Reader) error {
	data, err := readBytes(r)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(data, []byte(compoundFile)) {
		return errors.New("the document is encrypted, or in the old .doc format; save it as DOCX without a password")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return fmt.Errorf("%w, or is no DOCX file: %w", errDamaged, err)
	}
	file := &office{Reader: archive}
	document, name := file.related("", "officeDocument")
	part := func(from, kind string) *element {
		e, _ := file.related(from, kind)
		return e
	}
	w := word{
		styles:    part(name, "styles").index("style", "styleId"),
		numbering: newNumbering(part(name, "numbering")),
		notes: map[string]map[string]*element{
			"footnoteReference": part(name, "footnotes").index("footnote", "id"),
			"endnoteReference":  part(name, "endnotes").index("endnote", "id"),
		},
	}
	title := oneLine(part("", "core-properties").at("title").content())
	if file.err != nil {
		return file.err
	}
	if document.at("body") == nil {
		return errors.New("the archive holds no Word document")
	}
	w.write(w.blocks(nil, document.at("body")))
	return in.converted(title, &w.page)
}

// A word converts WordprocessingML as Word shows it with all changes accepted.
type word struct {
	page
	styles    map[string]*element
	notes     map[string]map[string]*element // by the element that refers to them, then by id
	numbering *numbering
	unseen    bool // the paragraph's style hides its runs
}

// A block is a paragraph or a table.
type block struct {
	text    string
	heading int // the level, from 1
	listed  bool
	depth   int
	label   string
	rows    [][]cell
}

func (w *word) write(blocks []block) {
	for _, b := range blocks {
		switch {
		case b.rows != nil:
			w.table(b.rows)
		case b.heading > 0: // without its number, which changes while a section rule's name does not
			w.heading(b.heading, b.text)
		case b.listed:
			w.item(b.depth, b.label, b.text)
		default:
			w.paragraph(b.text)
		}
	}
}

// gone reports whether e is no part of the accepted text: deleted, moved away,
// hidden, a second rendering, or properties.
func gone(e *element) bool {
	switch e.name {
	case "del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr":
		return true
	}
	return e.on("rPr", "vanish") || e.at("trPr", "del") != nil || e.at("tcPr", "cellDel") != nil
}

// within returns the outermost elements under e that have one of the names,
// through any wrappers such as content controls.
func within(e *element, names ...string) (found []*element) {
	for _, child := range e.all() {
		switch {
		case gone(child):
		case slices.Contains(names, child.name):
			found = append(found, child)
		default:
			found = append(found, within(child, names...)...)
		}
	}
	return found
}

// blocks appends the paragraphs and tables in parent to out.
func (w *word) blocks(out []block, parent *element) []block {
	inside := within(parent, "p", "tbl")
	var text strings.Builder
	for i, e := range inside {
		if e.name == "tbl" {
			out = w.grid(out, e)
			continue
		}
		w.unseen = w.hides(e.val("pPr", "pStyle"))
		asides := w.runs(&text, nil, e)
		// A paragraph whose mark was deleted runs on into the next.
		mark := e.at("pPr", "rPr")
		if mark.at("del") == nil && mark.at("moveFrom") == nil || i+1 == len(inside) || inside[i+1].name != "p" {
			out = append(out, w.styled(e.at("pPr"), text.String()))
			text.Reset()
		}
		// Notes follow their paragraph, to stay under its section's rules.
		notes := w.notes
		w.notes = nil // a note has none of its own
		for _, aside := range asides {
			out = w.blocks(out, aside)
		}
		w.notes = notes
	}
	return out
}

// runs writes the text under parent, and appends its notes and text boxes to asides.
func (w *word) runs(text *strings.Builder, asides []*element, parent *element) []*element {
	for _, e := range parent.all() {
		switch e.name {
		case "t":
			text.WriteString(e.content())
		case "tab", "ptab":
			text.WriteByte(' ')
		case "br", "cr":
			text.WriteByte('\n')
		case "noBreakHyphen":
			text.WriteByte('-')
		case "txbxContent":
			asides = append(asides, e)
		case "footnoteReference", "endnoteReference":
			asides = append(asides, w.notes[e.name][e.attr("id")])
			delete(w.notes[e.name], e.attr("id")) // once is enough
		default:
			if !gone(e) && !w.hiddenByStyle(e) {
				asides = w.runs(text, asides, e)
			}
		}
	}
	return asides
}

// grid appends a table to out. A cell merged down is repeated in each row. A
// table with headings or tables inside only arranges the page, and is unpacked.
func (w *word) grid(out []block, table *element) []block {
	var rows [][]cell
	var inside []block
	layout := false
	above := map[int]string{} // by column
	for _, tr := range within(table, "tr") {
		var row []cell
		column := whole(tr.val("trPr", "gridBefore"), 0)
		if column > 0 {
			row = append(row, w.cell("", column))
		}
		for _, tc := range within(tr, "tc") {
			start := len(inside)
			inside = w.blocks(inside, tc)
			var texts []string
			for _, b := range inside[start:] {
				texts = append(texts, b.label, b.text)
				// A header cell may be styled as a heading and be none.
				layout = layout || b.rows != nil || b.heading > 0 && (len(rows) > 0 || len(inside) > start+1)
			}
			if merge := tc.at("tcPr", "vMerge"); merge == nil || merge.val() == "restart" || filled(texts) > 0 {
				above[column] = oneLine(strings.Join(texts, " "))
			}
			c := w.cell(above[column], whole(tc.val("tcPr", "gridSpan"), 1))
			row, column = append(row, c), column+c.span
		}
		rows = append(rows, row)
	}
	if layout || len(rows) <= 1 {
		return append(out, inside...)
	}
	return append(out, block{rows: rows})
}
