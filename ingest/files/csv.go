package files

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// sepLine is how Excel is told a file's separator.
var sepLine = regexp.MustCompile(`\A"?sep=([,;\t|])"?\n`)

// csv reads a file as records if its header has their fields, and otherwise as
// one table. usual is the separator that the file's name suggests.
func (in *input) csv(r io.Reader, usual rune) error {
	src := bufio.NewReaderSize(in.decode(r, ""), window)
	sample, _ := src.Peek(window) // an error comes again on reading
	separators, skipped := []rune{usual, '\t', ',', ';', '|'}, 0
	if m := sepLine.FindSubmatch(sample); m != nil {
		separators, skipped, sample = []rune{rune(m[1][0])}, 1, sample[len(m[0]):]
	}
	d, start := sniff(sample, separators)
	if skipped > 0 {
		_, _ = src.ReadString('\n') // it is in the sample
	}
	t := d.open(src)
	t.skipped = skipped

	var p page
	for range in.headerAt(start) {
		above, err := t.next()
		if err != nil {
			return err
		}
		if err := in.checkColumns(columns(above)); err != nil {
			return err
		}
		p.cells(above)
	}
	header, err := t.next()
	if errors.Is(err, io.EOF) {
		return ErrNoText
	} else if err != nil {
		return err
	}
	switch cols := columns(header); {
	case in.isRecord(cols):
		return in.csvRecords(t, cols)
	case in.named() && in.textOf(cols) < 0:
		return cols.missing("text", in.TextField)
	case in.named():
		return cols.missing("id", in.IDField)
	}
	return in.csvTable(t, header, &p)
}

func (in *input) csvRecords(t *sheet, cols fields) error {
	seen := map[string]bool{}
	for _, c := range cols {
		if seen[c.name] && c.name != "" {
			return fmt.Errorf("line %d: there are two columns named %q", t.line(), c.name)
		}
		seen[c.name] = true
	}
	width := len(cols)
	for cols[width-1].name == "" {
		width--
	}
	records := in.recorder()
	return t.each(func(row []string) error {
		// A stray separator moves every cell after it, a label's too.
		if len(row) < width || len(trimmed(row)) > len(cols) {
			records.count++
			return in.send(corpus.Document{}, fmt.Errorf("line %d: the header has %d cells and this row %d; quote cells that hold %q",
				t.line(), width, len(row), t.Comma))
		}
		for i := range cols[:width] {
			// A blank cell is a missing value, and so never empties a document.
			if cols[i].value = nil; strings.TrimSpace(row[i]) != "" {
				cols[i].value = row[i]
			}
		}
		return records.record(cols[:width], t.line)
	})
}

func (in *input) csvTable(t *sheet, header []string, p *page) error {
	if err := in.checkColumns(columns(header)); err != nil {
		return err
	}
	// The header comes last, when it is known how wide the widest row is.
	var body page
	header = trimmed(header)
	width := len(header)
	err := t.each(func(row []string) error {
		row = trimmed(row)
		width = max(width, len(row))
		if body.row(row); body.full() {
			return errLongText
		}
		return nil
	})
	if err != nil {
		return err
	}
	if body.Len() == 0 {
		return fmt.Errorf("%w: a header and no rows", ErrNoText)
	}
	p.header(append(header, make([]string, width-len(header))...))
	return in.whole(corpus.Document{}, p.String()+body.String(), corpus.Markdown)
}

func columns(header []string) fields {
	cols := make(fields, len(header))
	for i, name := range header {
		cols[i] = field{name: strings.TrimSpace(name), key: keyOf(name)}
	}
	return cols
}

// headerAt returns which of a file's first rows is its header. Above it may be
// a title or notes, which fill at most half as many cells as the table's rows.
func (o *Options) headerAt(rows [][]string) int {
	rows = rows[:min(len(rows), 20)]
	widest := 0
	for i, row := range rows {
		if o.isRecord(columns(row)) {
			return i
		}
		widest = max(widest, filled(row))
	}
	rows = rows[:max(0, len(rows)-1)] // a header has a row under it
	return max(0, slices.IndexFunc(rows, func(row []string) bool { return 2*filled(row) > widest }))
}

func filled(row []string) (n int) {
	for _, c := range row {
		if strings.TrimSpace(c) != "" {
			n++
		}
	}
	return n
}

// trimmed drops the blank cells at the end of row.
func trimmed(row []string) []string {
	for len(row) > 0 && strings.TrimSpace(row[len(row)-1]) == "" {
		row = row[:len(row)-1]
	}
	return row
}

// A dialect is one of the ways in which CSV is written.
type dialect struct {
	separator  rune
	bareQuotes bool // cells such as 5" disk are left unquoted
}

func (d dialect) open(r io.Reader) *sheet {
	row := limit(r, "a row", corpus.MaxTextBytes)
	c := csv.NewReader(row)
	c.Comma, c.LazyQuotes, c.FieldsPerRecord = d.separator, d.bareQuotes, -1
	c.TrimLeadingSpace = d.separator != '\t'
	return &sheet{Reader: c, row: row}
}

// sniff returns the dialect under which most rows of sample agree on a width
// of two or more, the earliest among equals, and the rows that it gives.
func sniff(sample []byte, separators []rune) (best dialect, start [][]string) {
	most := -1
	for _, separator := range separators {
		d := dialect{separator: separator}
		rows, err := d.rows(sample)
		// Lenient quoting lets an unclosed quote swallow rows, so it needs a cause.
		if errors.Is(err, csv.ErrBareQuote) {
			d.bareQuotes = true
			rows, _ = d.rows(sample)
		}
		agree, widths := 0, map[int]int{}
		for _, row := range rows {
			if len(row) > 1 {
				widths[len(row)]++
				agree = max(agree, widths[len(row)])
			}
		}
		if agree > most {
			best, start, most = d, rows, agree
		}
	}
	return best, start
}

func (d dialect) rows(sample []byte) (rows [][]string, err error) {
	err = d.open(bytes.NewReader(sample)).each(func(row []string) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// A sheet reads the rows that are not blank.
type sheet struct {
	*csv.Reader
	row     *limited // what has been read for the present row
	skipped int      // lines before the reader's first
}

func (t *sheet) next() ([]string, error) {
	for {
		t.row.used = 0
		row, err := t.Read()
		if e, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w; quote the cell and double the quotes in it", e.StartLine+t.skipped, e.Err)
		}
		if err != nil || filled(row) > 0 {
			return row, err
		}
	}
}

func (t *sheet) each(f func(row []string) error) error {
	for {
		row, err := t.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := f(row); err != nil {
			return err
		}
	}
}

// line returns the line on which the last row began.
func (t *sheet) line() int {
	line, _ := t.FieldPos(0)
	return line + t.skipped
}
