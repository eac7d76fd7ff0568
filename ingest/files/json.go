package files

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode"

	"github.com/dossier/dossier/corpus"
)

// errNotRecords says that a JSON file is data of some other kind.
var errNotRecords = errors.New("not records")

// jsonLines reads a file that must hold records.
func (in *input) jsonLines(r io.Reader) error { return in.jsonRecords(in.decode(r, ""), true) }

// json reads records if the file holds them, and otherwise the file as text.
func (in *input) json(r io.Reader) error {
	r = in.decode(r, "")
	var start bytes.Buffer
	err := in.jsonRecords(io.TeeReader(r, writerFunc(func(p []byte) {
		if in.yielded == 0 {
			start.Write(p)
		}
	})), in.named())
	if !errors.Is(err, errNotRecords) {
		return err
	}
	text, err := readAll(io.MultiReader(&start, r))
	if err != nil {
		return err
	}
	return in.whole(corpus.Document{}, text, corpus.PlainText)
}

// jsonRecords reads objects that follow one another, fill an array, or fill
// the one array of a wrapper such as {"documents": [...]}: exports are named
// .json and .jsonl with little regard to which.
func (in *input) jsonRecords(r io.Reader, must bool) error {
	s := newJSONStream(r)
	records := in.recorder()
	return s.each(func(value any) error {
		values, err := in.unwrap(value)
		if err != nil {
			return fmt.Errorf("line %d: %w", s.line(), err)
		}
		for _, value := range values {
			object, ok := value.(map[string]any)
			fs := flatten(nil, "", object)
			switch {
			case !must && records.count == 0 && !in.isRecord(fs):
				return cmp.Or(in.checkData(fs, s.array), errNotRecords)
			case !ok:
				return fmt.Errorf("line %d: a record must be a JSON object", s.line())
			}
			if err := records.record(fs, s.line); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkData refuses JSON that would be read whole although a row of it, or an
// object with a text, may have readers of its own.
func (o *Options) checkData(fs fields, row bool) (err error) {
	if row || o.textOf(fs) >= 0 {
		err = o.checkColumns(fs)
	}
	for _, f := range fs {
		list, _ := f.value.([]any)
		for _, item := range list {
			if object, ok := item.(map[string]any); ok && err == nil {
				err = o.checkData(flatten(nil, "", object), true)
			}
		}
	}
	return err
}

// unwrap returns the records inside value, or else value itself.
func (o *Options) unwrap(value any) ([]any, error) {
	object, _ := value.(map[string]any)
	var lists [][]any
	for _, member := range object {
		if list, ok := member.([]any); ok && len(list) > 0 {
			if first, ok := list[0].(map[string]any); ok && o.isRecord(flatten(nil, "", first)) {
				lists = append(lists, list)
			}
		}
	}
	if len(lists) == 1 {
		if wrapper := flatten(nil, "", object); o.idOf(wrapper) < 0 && o.textOf(wrapper) < 0 {
			return lists[0], o.checkColumns(wrapper)
		}
	}
	return []any{value}, nil
}

// A jsonStream decodes one value at a time, and knows where it is.
type jsonStream struct {
	src   *bufio.Reader
	value *limited // what the decoder has read for the present value
	dec   *json.Decoder
	feeds int // the line feeds that the decoder has read
	array bool
}

func newJSONStream(r io.Reader) *jsonStream {
	s := &jsonStream{src: bufio.NewReader(r)}
	s.value = limit(io.TeeReader(s.src, writerFunc(func(p []byte) { s.feeds += bytes.Count(p, []byte("\n")) })),
		"a JSON value", corpus.MaxRequestBytes)
	s.dec = json.NewDecoder(s.value)
	s.dec.UseNumber()
	return s
}

// each calls f with each value at the top, or each item if that is an array.
func (s *jsonStream) each(f func(any) error) error {
	ahead, _ := s.src.Peek(512) // an error comes again on reading
	if s.array = bytes.HasPrefix(bytes.TrimSpace(ahead), []byte("[")); s.array {
		if _, err := s.dec.Token(); err != nil {
			return s.broken(err)
		}
	}
	for s.dec.More() {
		var value any
		if err := s.dec.Decode(&value); err != nil {
			return s.broken(err)
		}
		s.value.used = 0
		if err := f(value); err != nil {
			return err
		}
	}
	if s.array {
		if _, err := s.dec.Token(); err != nil {
			return s.broken(err)
		}
	}
	switch _, err := s.dec.Token(); err {
	case io.EOF:
		return nil
	case nil:
		return s.broken(errors.New("more follows the array"))
	default:
		return s.broken(err)
	}
}

func (s *jsonStream) unread() []byte {
	unread, _ := io.ReadAll(s.dec.Buffered()) // it is in memory
	return unread
}

// line returns the line on which the last value ended.
func (s *jsonStream) line() int { return 1 + s.feeds - bytes.Count(s.unread(), []byte("\n")) }

// broken places err on the line where the next value starts.
func (s *jsonStream) broken(err error) error {
	line := 1 + s.feeds - bytes.Count(bytes.TrimLeftFunc(s.unread(), unicode.IsSpace), []byte("\n"))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the file is cut short")
	}
	return fmt.Errorf("JSON from line %d: %w", line, err)
}

// A writerFunc watches the bytes that pass through an io.TeeReader.
type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
