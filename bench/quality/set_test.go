package quality

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/dossier/dossier/corpus"
)

func setOf(t *testing.T, documents, queries, judgements []byte) (*Set, error) {
	dir := filepath.Join(t.TempDir(), "set")
	if err := os.CopyFS(dir, fstest.MapFS{"corpus.jsonl": {Data: documents}, "queries.jsonl": {Data: queries}, "qrels/test.tsv": {Data: judgements}}); err != nil {
		t.Fatal(err)
	}
	return Open(dir, "test")
}

func TestASetSavedOnWindows(t *testing.T) {
	for _, e := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		save := func(text string) []byte {
			data, _ := e.NewEncoder().Bytes([]byte(text + "\r\n"))
			return data
		}
		s, err := setOf(t, save(`{"_id": "d", "text": "a"}`), save(`{"_id": "q", "text": "café"}`), save("q\td\t2"))
		if err != nil || s.documents != 1 || s.Queries[0].Text != "café" || s.Queries[0].gains["d"] != 2 {
			t.Errorf("in %v: %+v, %v", e, s, err)
		}
	}
}

func TestASetIsReadOnceAndMustBeAnswerable(t *testing.T) {
	queries, judgements := []byte(`{"_id": "q", "text": "a"}`), []byte("q\td\t1")
	for _, documents := range []string{"", `{"_id": "doc-d", "text": "a"}`, `{"_id": "d", "title": "T", "contents": "a"}`} {
		if _, err := setOf(t, []byte(documents), queries, judgements); corpus.CodeOf(err) != corpus.InvalidRequest {
			t.Errorf("%s: got %v", documents, err)
		}
	}
	s, err := setOf(t, []byte(`{"_id": "d", "text": "a"}`), queries, judgements)
	if err != nil {
		t.Fatal(err)
	}
	for _, twin := range []string{"corpus.jsonl.bak", "corpus.jsonl.gz"} {
		if err := os.Link(filepath.Join(s.dir, "corpus.jsonl"), filepath.Join(s.dir, twin)); err != nil {
			t.Fatal(err)
		}
		if s, err := Open(s.dir, "test"); err != nil || s.documents != 1 {
			t.Errorf("beside %s: %+v, %v", twin, s, err)
		}
	}
}

func FuzzSet(f *testing.F) {
	f.Add([]byte(`{"_id": "d", "title": "T", "text": "a"}`), []byte(`{"_id": "q", "text": "a", "metadata": {"answers": ["a"]}}`), []byte("query-id\tcorpus-id\tscore\r\nq\td\t1\n"))
	f.Fuzz(func(t *testing.T, documents, queries, judgements []byte) {
		if s, err := setOf(t, documents, queries, judgements); err != nil && corpus.CodeOf(err) == "" || err == nil && len(s.Queries) == 0 {
			t.Errorf("got %+v, %v", s, err)
		}
	})
}
