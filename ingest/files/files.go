// Package files turns files, folders and git history into documents.
//
// What a file says of itself is not trusted with access: it can narrow the
// label that the caller gives, and never widen it. Nothing is guessed where a
// wrong guess would be silent; such input is refused, by name and cause.
package files

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/dossier/dossier/corpus"
)

// Options say how to read a file. The zero value is ready to use.
type Options struct {
	// Base holds the fields that the command or form gave. They win over a
	// file's own, except that a record keeps its id, title, URI and dates.
	Base corpus.Document

	IDField, TextField string   // a record's id and text, if their names are not the usual ones
	Meta               []string // columns or fields to keep as metadata
	Ignore             []string // columns or fields that are not what their names suggest

	// TrustRecords lets a record's label and source stand as written where Base
	// has none, as they would in a request. Front matter is never trusted so.
	TrustRecords bool

	Type      string    // an extension such as "md" that picks the reader, whatever the name
	Encoding  string    // a WHATWG label such as "windows-1250", in place of detection
	DateOrder DateOrder // how to read 03/04/2026

	// Untimed lifts the time limit on a PDF, which takes most of the time of
	// reading one. It suits a command that can be killed, and never a server.
	Untimed bool

	// Note, if set, is told what a file that was read may have lost, after its name.
	Note func(string)
}

// Check refuses options with which no file could be read.
func (o *Options) Check() error {
	if o.Type != "" && readerFor(o.kind("")) == nil {
		return corpus.InvalidRequest.Errorf("the type %.40q is unknown; give an extension such as md, txt, html, csv, jsonl, pdf or docx", o.Type)
	}
	if _, err := htmlindex.Get(codePages.Replace(o.Encoding)); o.Encoding != "" && err != nil {
		return corpus.InvalidRequest.Errorf("the encoding %.40q is unknown; give a name such as windows-1250, shift_jis or utf-16le", o.Encoding)
	}
	return nil
}

// Causes that a caller may want to tell apart, with errors.Is.
var (
	ErrUnknownType = errors.New("unknown type of file")
	ErrNoText      = errors.New("no text to read")
)

// Read yields the documents in a file: one for each record of a CSV or JSON
// file that has records, and otherwise one whose id is name. The name is
// slash-separated and its extension picks the reader.
//
// Errors have the code UnreadableFile or TooLarge. The records after a bad one
// still follow, unless the file's syntax is broken. Something is always yielded.
// Documents may share slices and pointers with o.Base.
func Read(name string, r io.Reader, o Options) iter.Seq2[corpus.Document, error] {
	return func(yield func(corpus.Document, error) bool) {
		in := &input{Options: o, name: name, yield: yield}
		err := in.read(r)
		if err == nil && in.yielded == 0 {
			err = ErrNoText
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(corpus.Document{}, refusal(name, err))
		}
	}
}

// refusal puts a file's name and a code on err.
func refusal(name string, err error) error {
	if errors.Is(err, corpus.TooLarge) {
		return corpus.TooLarge.Errorf("%s: %w", name, err)
	}
	return corpus.UnreadableFile.Errorf("%s: %w", name, err)
}

// An input is one file being read.
type input struct {
	Options
	name    string
	yield   func(corpus.Document, error) bool
	yielded int
}

// errStopped unwinds a reader whose consumer has left the loop.
var errStopped = errors.New("stopped")

func (in *input) read(r io.Reader) error {
	if slices.ContainsFunc(in.Base.Sections, hasRange) {
		return errRange
	}
	read := readerFor(in.kind(in.name))
	if read == nil {
		return fmt.Errorf("%w; convert it to PDF, DOCX, HTML, Markdown, text, CSV or JSON, or give its type", ErrUnknownType)
	}
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > corpus.MaxFileBytes {
			return tooLarge("the file", corpus.MaxFileBytes)
		}
	}
	r = limit(r, "the file", corpus.MaxFileBytes)
	if strings.EqualFold(path.Ext(in.name), ".gz") {
		z, err := gzip.NewReader(r)
		if err != nil {
			return fmt.Errorf("not a gzip file: %w", err)
		}
		r = limit(z, "the unpacked file", corpus.MaxFileBytes)
	}
	return read(in, r)
}

// send passes one document, or one record's error, to the consumer.
func (in *input) send(doc corpus.Document, err error) error {
	if err != nil {
		doc, err = corpus.Document{}, refusal(in.name, err)
	}
	in.yielded++
	if !in.yield(doc, err) {
		return errStopped
	}
	return nil
}

// whole sends the file as one document. own is what the file says of itself.
func (in *input) whole(own corpus.Document, text string, format corpus.Format) error {
	// Editors disagree on how a file ends, which should make no new revision.
	if text = strings.TrimRightFunc(text, unicode.IsSpace); text == "" {
		return ErrNoText
	}
	text += "\n"
	if len(text) > corpus.MaxTextBytes {
		return errLongText
	}
	own.ID, own.Text, own.Format = in.name, &text, format
	return in.send(merge(in.Base, own))
}

// readBytes returns all of a file that is not text.
func readBytes(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(r)
	if err == nil && len(data) == 0 {
		err = ErrNoText
	}
	return data, err
}

var errLongText = tooLarge("the text", corpus.MaxTextBytes)

func tooLarge(what string, limit int) error {
	return corpus.TooLarge.Errorf("%s is over the limit of %d MB; split it", what, limit>>20)
}

// A limited reader fails, where io.LimitReader would pretend that the file ends.
// Its errors stick, so one that a Peek meets comes again on reading.
type limited struct {
	r         io.Reader
	what      string
	used, max int
	err       error
}

func limit(r io.Reader, what string, max int) *limited { return &limited{r: r, what: what, max: max} }

func (l *limited) Read(p []byte) (n int, err error) {
	if l.err == nil {
		n, l.err = l.r.Read(p)
	}
	if l.used += n; l.used > l.max {
		n, l.err = 0, tooLarge(l.what, l.max)
	}
	return n, l.err
}
