// Package benchtest gives benchmarks a large corpus of real text, embedded once.
//
// The corpus is the folder that DOSSIER_BENCH_CORPUS names, which
// bench/debian.py writes. The first use embeds it, and keeps the vectors there.
package benchtest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// A Text is a passage or a query, with its vector from the default model.
type Text struct {
	ID     string `json:"_id"`
	Title  string `json:"title"`
	Text   string `json:"text"`
	Vector []float32
}

// input returns what is embedded for t, if it is one chunk.
func (t Text) input() string {
	return chunk.Input(t.Title, t.Text, corpus.Chunk{Span: corpus.Span{End: len(t.Text)}})
}

// A Corpus is passages of about one chunk each, and queries that do not repeat.
type Corpus struct{ Passages, Queries []Text }

// Load reads the corpus, or skips the benchmark if there is none.
func Load(tb testing.TB) *Corpus {
	tb.Helper()
	dir := os.Getenv("DOSSIER_BENCH_CORPUS")
	if dir == "" {
		tb.Skip("set DOSSIER_BENCH_CORPUS to a folder that bench/debian.py has written")
	}
	e := embedtest.Open(tb)
	passages, err := Read(filepath.Join(dir, "corpus"), e)
	if err != nil {
		tb.Fatal(err)
	}
	queries, err := Read(filepath.Join(dir, "queries"), e)
	if err != nil {
		tb.Fatal(err)
	}
	return &Corpus{passages, queries}
}

// Read reads NAME.jsonl, and its vectors from NAME.f32, which it makes if need be.
func Read(name string, e embed.Embedder) (texts []Text, err error) {
	f, err := os.Open(name + ".jsonl")
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	for decoder := json.NewDecoder(f); ; {
		var t Text
		if err := decoder.Decode(&t); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		texts = append(texts, t)
	}

	raw, err := os.ReadFile(name + ".f32")
	if errors.Is(err, fs.ErrNotExist) {
		if raw, err = embedAll(texts, e); err == nil {
			err = renameio.WriteFile(name+".f32", raw, 0o644)
		}
	}
	if err != nil {
		return nil, err
	}
	dims := e.Spec().Dimensions
	all := make([]float32, dims*len(texts))
	if _, err := binary.Decode(raw, binary.LittleEndian, all); err != nil {
		return nil, err
	}
	for i := range texts {
		texts[i].Vector = all[i*dims:][:dims:dims]
	}
	return texts, nil
}

func embedAll(texts []Text, e embed.Embedder) ([]byte, error) {
	inputs := make([]string, len(texts))
	for i, t := range texts {
		inputs[i] = chunk.Split(t.Title, t.Text, chunk.Options{Count: e.Count, MaxTokens: e.Room(), Format: corpus.PlainText})[0].Input
	}
	vectors, err := e.Passages(context.Background(), inputs)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.LittleEndian, slices.Concat(vectors...))
}

// Document returns passage i as a document that everyone may read.
func (c *Corpus) Document(i int) corpus.Document {
	d := servertest.Doc(c.Passages[i].ID, c.Passages[i].Text)
	d.Title, d.Format = c.Passages[i].Title, corpus.PlainText
	return d
}

// World returns a server with the first n passages in a settled index. edit, if
// not nil, changes each document before it is written. The corpus's passages get
// their stored vectors; queries and any other text go through the model.
func (c *Corpus) World(tb testing.TB, n int, edit func(i int, d *corpus.Document), options ...func(*server.Config)) *servertest.World {
	tb.Helper()
	e := c.Stored(embedtest.Open(tb))
	w := servertest.New(tb, append([]func(*server.Config){func(config *server.Config) {
		other := config.OpenModel
		config.OpenModel = func(ctx context.Context, m corpus.Model) (embed.Embedder, error) {
			if m.Name == "" || m == e.Spec().Model {
				return e, nil
			}
			return other(ctx, m)
		}
	}}, options...)...)

	var batch []corpus.Document
	for i := range n {
		d := c.Document(i)
		if edit != nil {
			edit(i, &d)
		}
		if batch = append(batch, d); len(batch) == 2000 || i == n-1 {
			w.Put(batch...)
			batch = batch[:0]
		}
	}
	live, _ := w.Bundles.Live()
	if err := errors.Join(w.Ready(tb.Context()), live.Index.Flush(tb.Context())); err != nil {
		tb.Fatal(err)
	}
	return w
}

// Stored returns an embedder that gives c's passages their stored vectors, and
// leaves any other text to e.
func (c *Corpus) Stored(e embed.Embedder) embed.Embedder {
	s := stored{e, make(map[string][]float32, len(c.Passages))}
	for _, p := range c.Passages {
		s.vectors[p.input()] = p.Vector
	}
	return s
}

// stored is an embedder that remembers the vectors of the corpus.
type stored struct {
	embed.Embedder
	vectors map[string][]float32
}

func (s stored) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	made, err := s.Embedder.Passages(ctx, slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return s.vectors[text] != nil }))
	if err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		if vectors[i] = s.vectors[text]; vectors[i] == nil {
			vectors[i], made = made[0], made[1:]
		}
	}
	return vectors, nil
}
