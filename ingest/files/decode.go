package files

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wlynxg/chardet"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/dossier/dossier/corpus"
)

// window is how much of a file is looked at to settle its encoding or dialect.
const window = 32 << 10

// readText returns all of r, decoded.
func (in *input) readText(r io.Reader) (string, error) { return readAll(in.decode(r, "")) }

func readAll(decoded io.Reader) (string, error) {
	text, err := io.ReadAll(limit(decoded, "the text", corpus.MaxTextBytes))
	return string(text), err
}

// decode returns r as UTF-8 with line feeds and no byte-order mark. declared is
// the encoding that the file claims, if any.
func (in *input) decode(r io.Reader, declared string) io.Reader {
	return &decoder{raw: bufio.NewReaderSize(r, window), given: in.Encoding, declared: declared, line: 1}
}

// A decoder puts off choosing an encoding until the file stops being ASCII,
// which in a long export may be far from its start.
type decoder struct {
	raw             *bufio.Reader
	given, declared string
	ascii           int       // bytes of raw that are known to be ASCII
	rest            io.Reader // all that follows them, once the encoding is chosen
	started         bool
	afterCR         bool
	line            int
	err             error
}

func (d *decoder) Read(p []byte) (int, error) {
	var text []byte
	for len(text) == 0 && len(p) > 0 && d.err == nil {
		var n int
		n, d.err = d.next(p)
		text = d.tidy(p[:n])
	}
	if errors.Is(d.err, encoding.ErrInvalidUTF8) {
		d.err = fmt.Errorf("line %d is not UTF-8, though the lines before it are; save the file in one encoding", d.line)
	}
	return len(text), d.err
}

func (d *decoder) next(p []byte) (int, error) {
	if d.ascii == 0 && d.rest == nil {
		if err := d.look(); err != nil {
			return 0, err
		}
	}
	if d.rest != nil {
		return d.rest.Read(p)
	}
	n, err := d.raw.Read(p[:min(len(p), d.ascii)])
	d.ascii -= n
	return n, err
}

// look either finds more ASCII ahead, or chooses the encoding of the rest.
func (d *decoder) look() error {
	ahead, err := d.raw.Peek(window)
	if err != nil && (err != io.EOF || len(ahead) == 0) {
		return err
	}
	whole := err == io.EOF
	near := ahead[:min(len(ahead), window/2)]
	if d.given == "" && !slices.ContainsFunc(near, func(b byte) bool { return b == 0 || b >= utf8.RuneSelf }) {
		d.ascii, d.started = len(near), true
		return nil
	}
	// The detector mistakes UTF-8 with few accents, so it sees only what is not UTF-8.
	var convert transform.Transformer = encoding.UTF8Validator
	_, _, invalid := convert.Transform(make([]byte, len(ahead)), ahead, whole)
	if d.given != "" || invalid == encoding.ErrInvalidUTF8 || bytes.IndexByte(ahead, 0) >= 0 {
		name := cmp.Or(d.given, d.declared, chardet.Detect(ahead).Charset)
		charset, err := htmlindex.Get(name)
		if err != nil {
			return fmt.Errorf("not text in a known encoding (%s); save it as UTF-8, or give its encoding", cmp.Or(name, "none detected"))
		}
		convert = charset.NewDecoder()
	}
	d.rest = transform.NewReader(d.raw, convert)
	return nil
}

// tidy rewrites decoded text in place, and stops at a byte that text never has.
func (d *decoder) tidy(text []byte) []byte {
	out := text[:0]
	if !d.started && len(text) > 0 {
		text, d.started = bytes.TrimPrefix(text, []byte("\ufeff")), true
	}
	for _, b := range text {
		secondHalf := d.afterCR && b == '\n'
		d.afterCR = b == '\r'
		switch {
		case b == 0:
			d.err = fmt.Errorf("line %d has a NUL byte: the file is binary or damaged", d.line)
			return out
		case secondHalf:
		case b == '\r' || b == '\n':
			out = append(out, '\n')
			d.line++
		default:
			out = append(out, b)
		}
	}
	return out
}

// oneLine collapses each run of white space in s to one space.
func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }
