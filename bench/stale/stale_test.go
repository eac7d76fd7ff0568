package stale

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/embedtest"
)

func revision(id string, year int, text string) corpus.Document {
	return corpus.Document{ID: id, Title: id, Text: &text, ValidFrom: new(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))}
}

func returns(days int, link string) string {
	return fmt.Sprintf("Customers may return unused goods for a full refund within %d days of delivery.\n\n"+
		"Parcels that arrive damaged are replaced free of charge by [our warehouse](%s) in the same week.", days, link)
}

var history = []corpus.Document{
	revision("Returns", 2020, returns(14, "/a")),
	revision("Gone", 2020, returns(7, "/a")),
	revision("Returns", 2022, returns(30, "/b")),
	{ID: "Gone", Deleted: true, ValidFrom: new(time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC))},
	revision("Returns", 2024, returns(60, "/c")),
}

func TestQuestionsComeFromEdits(t *testing.T) {
	all, _ := lineages(history, 8)
	edited, unchanged := derive(all, 10)
	if len(all) != 1 || len(edited) != 1 || len(unchanged) != 1 {
		t.Fatalf("%d documents, edited %+v, unchanged %+v; a new link is no edit", len(all), edited, unchanged)
	}
	q := edited[0]
	if want := "Returns customers return unused goods refund within days delivery"; q.query != want {
		t.Errorf("the query is %q, want %q", q.query, want)
	}
	if len(q.stale) != 2 || !strings.Contains(q.stale[0], " 30 ") || q.then.Year() != 2022 {
		t.Errorf("stale wordings %q, the last from %v", q.stale, q.then)
	}
	if all, _ := lineages(history, 2); len(all[0]) != 2 {
		t.Errorf("two periods leave %d editions", len(all[0]))
	}
}

func TestRun(t *testing.T) {
	var lines []byte
	for _, d := range history {
		line, _ := json.Marshal(d)
		lines = append(append(lines, line...), '\n')
	}
	path := filepath.Join(t.TempDir(), "history.jsonl")
	if err := os.WriteFile(path, append(lines, `{"id": "undated", "text": "x"}`...), 0o600); err != nil {
		t.Fatal(err)
	}
	skipped := 0
	read, err := Read(path, func(error) { skipped++ })
	if err != nil || skipped != 1 {
		t.Fatalf("skipped %d: %v", skipped, err)
	}

	var o Options
	o.Server.OpenModel = func(context.Context, corpus.Model) (embed.Embedder, error) { return embedtest.Open(t), nil }
	report, err := Run(t.Context(), read, o)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		scenario Scenario
		ranking  string
		want     string // any stale, unflagged, current recall and unchanged recall
	}{
		{Undeclared, "similarity alone", "[1 1 1 1]"},
		{Undeclared, Default, "[0 0 1 1]"},
		{Declared, Default, "[0 0 1 1]"},
		{Unsynced, Default, "[1 1 0 1]"},
	} {
		row := report.Rows[slices.IndexFunc(report.Rows, func(r Row) bool { return r.Scenario == c.scenario && r.Ranking == c.ranking })]
		if got := fmt.Sprint([]float64{row.AnyStale.Mean, row.Unflagged.Mean, row.CurrentRecall.Mean, row.UnchangedRecall.Mean}); got != c.want {
			t.Errorf("%s, %s: %s, want %s", c.scenario, c.ranking, got, c.want)
		}
		if c.ranking == Default && (row.StaleFirst != row.AnyStale || row.AsOf.Mean != 1) {
			t.Errorf("%s: stale first %v, as of %v", c.scenario, row.StaleFirst, row.AsOf)
		}
	}

	var chart struct {
		Title string `xml:"title"`
	}
	if err := xml.Unmarshal(report.SVG("<a & b>\x00"), &chart); err != nil || chart.Title != "Stale context in <a & b> " {
		t.Errorf("the chart's title is %q: %v", chart.Title, err)
	}
	if _, err := Run(t.Context(), history[:2], o); !errors.Is(err, corpus.InvalidRequest) {
		t.Errorf("a history without edits: %v", err)
	}
}
