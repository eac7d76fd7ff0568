package files

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/wlynxg/chardet"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/dossier/dossier/corpus"
)

// window is how much of a file is looked at to settle its encoding or dialect.
const window = 32 << 10

// windows are kept for the next file, since most files are far smaller than one.
var windows = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, window) }}

// readText returns all of r, decoded.
func (in *input) readText(r io.Reader) (string, error) {
	buffered := windows.Get().(*bufio.Reader)
	defer func() { buffered.Reset(nil); windows.Put(buffered) }()
	buffered.Reset(r)
	return readAll(in.decode(buffered, "")) // which adds no buffer to one of that size
}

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

// Read gives megabytes at a time if asked: after every read, json.Decoder goes
// over all the white space that it is in again.
func (d *decoder) Read(p []byte) (done int, err error) {
	for done < min(len(p), 4<<20) && d.err == nil {
		var n int
		n, d.err = d.next(p[done:])
		done += len(d.tidy(p[done : done+n]))
	}
	if errors.Is(d.err, encoding.ErrInvalidUTF8) {
		d.err = fmt.Errorf("line %d is not UTF-8, though the lines before it are; save the file in one encoding", d.line)
	}
	return done, d.err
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
	if d.given == "" && isASCII(near) {
		d.ascii, d.started = len(near), true
		return nil
	}
	// The detector mistakes UTF-8 with few accents, so it sees only what is not UTF-8.
	convert := encoding.UTF8Validator
	_, _, invalid := convert.Transform(make([]byte, len(ahead)), ahead, whole)
	if d.given != "" || errors.Is(invalid, encoding.ErrInvalidUTF8) || bytes.IndexByte(ahead, 0) >= 0 {
		name := cmp.Or(d.given, d.declared, chardet.Detect(ahead).Charset)
		charset, err := htmlindex.Get(codePages.Replace(name))
		if err != nil {
			return fmt.Errorf("not text in a known encoding (%s); save it as UTF-8, or give its encoding", cmp.Or(name, "none detected"))
		}
		convert = charset.NewDecoder()
	}
	d.rest = transform.NewReader(d.raw, convert)
	return nil
}

func isASCII(text []byte) bool {
	for _, b := range text {
		if b == 0 || b >= utf8.RuneSelf { // NUL is how UTF-16 shows
			return false
		}
	}
	return true
}

// codePages gives the detector's names for two encodings their WHATWG labels.
var codePages = strings.NewReplacer("CP932", "windows-31j", "CP949", "windows-949")

// tidy rewrites decoded text in place, and stops at a byte that text never has.
func (d *decoder) tidy(text []byte) []byte {
	out := text[:0]
	if !d.started && len(text) > 0 {
		text, d.started = bytes.TrimPrefix(text, []byte("\ufeff")), true
	}
	if !d.afterCR && bytes.IndexByte(text, '\r') < 0 && bytes.IndexByte(text, 0) < 0 {
		d.line += bytes.Count(text, []byte("\n"))
		return append(out, text...)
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
