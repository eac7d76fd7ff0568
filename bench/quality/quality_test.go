package quality_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dossier/dossier/bench/quality"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server/servertest"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// TestHandbook makes a change of ranking show in a diff. The set is an invented
// handbook, with model-written questions and model-labelled judgements.
func TestHandbook(t *testing.T) {
	const golden = "testdata/handbook.golden"
	report := must(quality.Measure(t.Context(), servertest.New(t).Server, must(quality.Open("testdata/handbook", "test")), quality.Options{
		Rerank: true, OffTopic: must(quality.ReadQueries("testdata/handbook/off-topic.jsonl")), Budgets: []int{40, 256}, Caps: []int{1, 8},
	}))
	var got string
	for _, r := range report.Rankings {
		got += fmt.Sprintf("%-8s ndcg %.3f recall %.3f found %.3f empty %.3f off-topic-empty %.3f\n", r.Name, r.NDCG, r.Recall, r.Found, r.Empty, *r.Quiet)
	}
	for _, b := range report.Budgets {
		got += fmt.Sprintf("budget %3d passages %d holds %.3f plain %.3f\n", b.Budget, b.MaxPassages, b.Holds, b.Plain)
	}
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	// Processors round the model's arithmetic differently, which can move a query or two.
	want := string(must(os.ReadFile(golden)))
	if !slices.EqualFunc(strings.Fields(got), strings.Fields(want), func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return a == b || errX == nil && errY == nil && math.Abs(x-y) < 0.05
	}) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// folder writes a small set, with files changed or, by an empty text, left out.
func folder(t *testing.T, changes map[string]string) string {
	files := map[string]string{
		"corpus.jsonl.gz": `{"_id":"a","text":"Apples are pruned in winter."} {"_id":"b","title":"Bees","text":"A hive swarms in May."} {"_id":"c","text":""}`,
		"queries.jsonl":   `{"_id":"1","text":"pruned apples"} {"_id":"2","text":"hive"} {"_id":"3","text":"not judged"}`,
		"qrels/test.tsv":  "query-id\tcorpus-id\tscore\r\n1\ta\t1\r\n2\ta\t1\r\n2\tb\t0\r\n",
	}
	maps.Copy(files, changes)
	dir := t.TempDir()
	for name, text := range files {
		if text == "" {
			continue
		}
		raw := bytes.NewBufferString(text)
		if strings.HasSuffix(name, ".gz") {
			raw.Reset()
			z := gzip.NewWriter(raw)
			must(z.Write([]byte(text)))
			must(0, z.Close())
		}
		must(0, os.MkdirAll(filepath.Join(dir, "qrels"), 0o755))
		must(0, os.WriteFile(filepath.Join(dir, name), raw.Bytes(), 0o644))
	}
	return dir
}

func TestAKeptFolderServesOnlyItsSet(t *testing.T) {
	w, set := servertest.New(t), must(quality.Open(folder(t, nil), "test"))
	report := must(quality.Measure(t.Context(), w.Server, set, quality.Options{Budgets: []int{1, 100}, Caps: []int{1}}))
	if lexical := report.Rankings[0]; report.Documents != 2 || report.Queries != 2 || lexical.NDCG != 0.5 || lexical.Recall != 0.5 || lexical.Found != 0.5 {
		t.Errorf("one of two queries can be answered, but: %+v", report)
	}
	if b := report.Budgets; b[0].Holds != 0 || b[1].Holds != 0.5 || b[1].Plain != 0.5 {
		t.Errorf("budgets: %+v", b)
	}

	before := w.Ledger.Now().Seq
	must(quality.Measure(t.Context(), w.Server, set, quality.Options{}))
	other := must(quality.Open(folder(t, map[string]string{"corpus.jsonl.gz": `{"_id":"a","text":"Another text."}`}), "test"))
	if _, err := quality.Measure(t.Context(), w.Server, other, quality.Options{}); !errors.Is(err, corpus.Conflict) {
		t.Errorf("another set in the same folder: %v", err)
	}
	if after := w.Ledger.Now().Seq; after != before {
		t.Errorf("the ledger went from entry %d to %d", before, after)
	}
}

func TestABadSetIsNamed(t *testing.T) {
	for want, changes := range map[string]map[string]string{
		"has no corpus.jsonl":     {"corpus.jsonl.gz": ""},
		"qrels/SPLIT.tsv":         {"qrels/test.tsv": ""},
		"test.tsv, line 2":        {"qrels/test.tsv": "1\ta\t1\n1 0 b 1\n"},
		"none of the queries":     {"qrels/test.tsv": "9\ta\t1\n"},
		"queries.jsonl, record 2": {"queries.jsonl": `{"_id":"1","text":"x"} {"_id"`},
		"has no _id":              {"corpus.jsonl.gz": `{"id":"a","text":"x"}`},
	} {
		if _, err := quality.Open(folder(t, changes), "test"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
