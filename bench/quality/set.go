package quality

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dossier/dossier/corpus"
)

// A Set is a folder in BEIR's layout: corpus.jsonl, queries.jsonl and
// qrels/SPLIT.tsv. The first two may be gzipped, and the queries may be in
// several files whose names begin alike.
type Set struct {
	Queries []Query // those with a relevant document

	dir       string
	documents int
	source    string // of its documents: a digest of them all
}

// A Query is a question and what is known of its answer.
type Query struct {
	ID       string `json:"_id"`
	Text     string `json:"text"`
	Metadata struct {
		Answers []string `json:"answers"`
	} `json:"metadata"`

	gains map[string]int // by document
}

type document struct {
	ID    string `json:"_id"`
	Title string `json:"title"`
	Text  string `json:"text"`
}

// Open reads a set's judgements and queries, and checks its corpus.
func Open(dir, split string) (*Set, error) {
	judgements := filepath.Join(dir, "qrels", split+".tsv")
	gains, err := readGains(judgements)
	if err != nil {
		return nil, err
	}
	s, relevant := &Set{dir: dir}, map[string]int{}
	err = each(dir, "queries*.jsonl", func(q Query) error {
		if q.gains = gains[q.ID]; q.gains != nil {
			s.Queries = append(s.Queries, q)
			maps.Copy(relevant, q.gains)
			delete(gains, q.ID)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(s.Queries) == 0 {
		return nil, corpus.InvalidRequest.Errorf("%s names a relevant document for none of the queries; its first column must hold their _id", judgements)
	}

	digest, answerable := sha256.New(), false
	err = s.eachDocument(func(d document) error {
		s.documents++
		answerable = answerable || relevant[d.ID] > 0 && d.Text != ""
		return json.NewEncoder(digest).Encode(d)
	})
	if err == nil && !answerable {
		return nil, corpus.InvalidRequest.Errorf("no document that %s calls relevant has a text in the corpus; its second column must hold their _id", judgements)
	}
	s.source = fmt.Sprintf("bench-%.6x", digest.Sum(nil))
	return s, err
}

// ReadQueries reads a file in the form of queries.jsonl.
func ReadQueries(path string) (queries []Query, err error) {
	err = eachIn(path, func(q Query) error {
		queries = append(queries, q)
		return nil
	})
	return queries, err
}

// Sample keeps at most n of the queries, evenly spaced.
func (s *Set) Sample(n int) {
	if all := slices.Clone(s.Queries); 0 < n && n < len(all) {
		s.Queries = s.Queries[:n]
		for i := range n {
			s.Queries[i] = all[i*len(all)/n]
		}
	}
}

func (s *Set) eachDocument(visit func(document) error) error {
	return each(s.dir, "corpus.jsonl", func(d document) error {
		switch {
		case d.ID == "":
			return corpus.InvalidRequest.Errorf("a document has no _id")
		case strings.TrimSpace(d.Title+d.Text) == "":
			return nil
		}
		return visit(d)
	})
}

// readGains returns the positive judgements, by query and document.
func readGains(path string) (map[string]map[string]int, error) {
	raw, err := os.ReadFile(path)
	if err == nil {
		raw, _, err = transform.Bytes(byMark(), raw)
	}
	if err != nil {
		return nil, corpus.InvalidRequest.Errorf("%w; a set has corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv", err)
	}
	gains := map[string]map[string]int{}
	for i, line := range strings.Split(string(raw), "\n") {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		gain, err := strconv.Atoi(fields[len(fields)-1])
		switch {
		case fields[0] == "" || i == 0 && err != nil: // blank, or the header
		case err != nil || len(fields) != 3:
			return nil, corpus.InvalidRequest.Errorf("%s, line %d: want a query's id, a document's id and a whole number, with tabs between", path, i+1)
		case gain > 0:
			if gains[fields[0]] == nil {
				gains[fields[0]] = map[string]int{}
			}
			gains[fields[0]][fields[1]] = gain
		}
	}
	return gains, nil
}

// byMark decodes UTF-8, or what a byte-order mark names.
func byMark() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// each visits the records of the files in dir that match pattern, or that
// are gzipped and have no such twin.
func each[T any](dir, pattern string, visit func(T) error) error {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // the pattern is well formed
	zipped, _ := fs.Glob(os.DirFS(dir), pattern+".gz")
	for _, name := range zipped {
		if !slices.Contains(names, strings.TrimSuffix(name, ".gz")) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return corpus.InvalidRequest.Errorf("%s has no %s", dir, strings.ReplaceAll(pattern, "*", ""))
	}
	for _, name := range names {
		if err := eachIn(filepath.Join(dir, name), visit); err != nil {
			return err
		}
	}
	return nil
}

func eachIn[T any](path string, visit func(T) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	var r io.Reader = f
	if strings.HasSuffix(path, ".gz") {
		if r, err = gzip.NewReader(f); err != nil {
			return corpus.UnreadableFile.Errorf("%s: %w", path, err)
		}
	}
	decoder := json.NewDecoder(transform.NewReader(r, byMark()))
	for n := 1; ; n++ {
		var record T
		if err := decoder.Decode(&record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return corpus.UnreadableFile.Errorf("%s, record %d: %w", path, n, err)
		}
		if err := visit(record); err != nil {
			return fmt.Errorf("%s, by record %d: %w", path, n, err)
		}
	}
}
