package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/mirror"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// A world is a server, and a job that shares one folder with everyone.
type world struct {
	*servertest.World
	mirror.Job
	dir    string
	staff  servertest.User
	posted atomic.Int64 // batches
	onPost func()
}

func newWorld(t testing.TB, namesAndTexts ...string) *world {
	w := &world{World: servertest.New(t), dir: t.TempDir()}
	w.staff, w.Paths = w.Reader("sam"), []string{w.dir}
	w.Files.Base = corpus.Document{Source: "docs", Access: &corpus.Label{Allow: []string{corpus.Everyone}}}
	w.write(namesAndTexts...)
	return w
}

func (w *world) must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(namesAndTexts ...string) {
	for pair := range slices.Chunk(namesAndTexts, 2) {
		w.must(os.MkdirAll(filepath.Dir(w.path(pair[0])), 0o700))
		w.must(os.WriteFile(w.path(pair[0]), []byte(pair[1]), 0o600))
	}
}

func (w *world) remove(names ...string) {
	for _, name := range names {
		w.must(os.RemoveAll(w.path(name)))
	}
}

func (w *world) tighten(id string) {
	w.Do(client.Path("PUT /documents/%s/access", id), server.AccessChange{Access: &corpus.Label{Allow: []string{"user:admin"}}}, nil)
}

func (w *world) api() *client.Client {
	return client.Local(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Method == "POST" && r.URL.Path == "/documents" {
			if w.posted.Add(1); w.onPost != nil {
				w.onPost()
			}
		}
		w.ServeHTTP(reply, r)
	}), w.Key)
}

// runs checks the counts of a run that are not 0, spelt like "1 created 2 unchanged".
func (w *world) runs(run func(context.Context, *client.Client) (mirror.Report, error), want string) mirror.Report {
	w.T.Helper()
	r, err := run(w.T.Context(), w.api())
	w.must(err)
	var got []string
	for i, n := range []int{r.Created, r.Updated, r.Renamed, r.Deleted, r.Unchanged, r.Erased, r.Failed} {
		if n > 0 {
			got = append(got, fmt.Sprint(n, " ", strings.Fields("created updated renamed deleted unchanged erased failed")[i]))
		}
	}
	if got := strings.Join(got, " "); got != want {
		w.T.Fatalf("got %q, want %q; notes %q", got, want, r.Notes)
	}
	return r
}

// shows checks what staff may read of documents. "" means nothing.
func (w *world) shows(idsAndTexts ...string) {
	w.T.Helper()
	for pair := range slices.Chunk(idsAndTexts, 2) {
		var got retrieve.Reading
		if err := w.staff.Try(client.Path("GET /documents/%s", pair[0]), nil, &got); !errors.Is(err, corpus.NotFound) {
			w.must(err)
		}
		if got := strings.TrimSpace(got.Text); got != pair[1] {
			w.T.Fatalf("%s reads %q, want %q", pair[0], got, pair[1])
		}
	}
}

func TestAnUnchangedSyncSendsNothing(t *testing.T) {
	w := newWorld(t, "a.md", "---\nvalid_from: 2020-01-01\nsupersedes: [z]\n---\napples", "b.txt", "pears", "c.jsonl", `{"id": "c", "text": "plums"}`)
	w.runs(w.Sync, "3 created")
	w.tighten("b.txt")
	w.must(os.Chtimes(w.path("a.md"), time.Time{}, time.Now().Add(time.Hour)))
	head, posted := w.Ledger.Head(), w.posted.Load()
	if w.runs(w.Sync, "3 unchanged"); w.posted.Load() != posted {
		t.Error("documents were sent")
	}
	if w.runs(w.Load, "3 unchanged"); w.Ledger.Head() != head {
		t.Error("entries were written")
	}
	var list server.SourceList
	if w.Do("GET /sources", nil, &list); len(list.Sources) != 1 || list.Sources[0].Synced == nil {
		t.Errorf("the sources are %+v", list.Sources)
	}
}

func TestAScannedPageIsNotedOnce(t *testing.T) {
	w := newWorld(t, "a.md", "apples")
	w.runs(w.Sync, "1 created")
	content, err := os.ReadFile("../ingest/files/testdata/signed.pdf")
	w.must(err)
	w.write("signed.pdf", string(content))
	if notes := w.runs(w.Sync, "1 created 1 unchanged").Notes; len(notes) != 1 || !strings.HasPrefix(notes[0], "signed.pdf: the images on page 2 ") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestADefaultSourceHidesThePathAndIsOneFolders(t *testing.T) {
	w := newWorld(t, "north/docs/a.md", "apples", "south/docs/b.md", "pears")
	w.Files.Base.Source, w.Force = "", true
	for _, site := range []string{"north", "south"} {
		w.Paths = []string{w.path(site + "/docs")}
		w.runs(w.Sync, "1 created")
	}
	w.shows("a.md", "apples", "b.md", "pears")
	if source := w.staff.Ask("apples").Passages[0].Source; !strings.HasPrefix(source, "docs-") || strings.Contains(source, "north") {
		t.Errorf("a reader sees the source %q", source)
	}
}

func TestRenamesKeepLabels(t *testing.T) {
	w := newWorld(t, "a.md", "apples", "twin.md", "pears", "twin2.md", "pears", "old/c.md", "plums", "d.md", "figs", "e.md", "dates", "keep.md", "kept")
	w.runs(w.Sync, "7 created")
	for _, id := range []string{"twin2.md", "old/c.md", "d.md"} {
		w.tighten(id)
	}
	w.remove("a.md", "twin.md", "twin2.md", "old", "d.md")
	w.write("fruit.md", "apples", "one.md", "pears", "new/c.md", "plums, edited", "e.md", "figs")
	w.runs(w.Sync, "4 renamed 1 deleted 1 unchanged")
	w.shows("a.md", "", "fruit.md", "apples", "one.md", "", "new/c.md", "", "e.md", "")
	if got := w.Ask("apples").Passages; len(got) == 0 || got[0].Document != "fruit.md" || len(got) > 1 && got[1].Text == got[0].Text {
		t.Errorf("the passages are %+v", got)
	}
}

func TestARenamedEditDoesNotLoseItsLabels(t *testing.T) {
	w := newWorld(t, "a.md", "apples", "b.md", "pears", "c.md", "plums", "d.md", "figs")
	w.runs(w.Sync, "4 created")
	w.tighten("a.md")
	w.remove("a.md", "b.md")
	w.write("fruit.md", "apples, edited", "c.md", "plums, edited")
	w.runs(w.Sync, "1 updated 1 deleted 1 unchanged 1 failed")
	w.runs(w.Sync, "2 unchanged 1 failed")
	w.shows("fruit.md", "")

	w.write("fruit.md", "apples")
	w.runs(w.Sync, "1 renamed 2 unchanged")
	w.write("fruit.md", "apples, edited")
	w.runs(w.Sync, "1 updated 2 unchanged")
	w.shows("fruit.md", "")

	w.remove("fruit.md")
	w.write("e.md", "dates")
	w.Force = true
	w.runs(w.Sync, "1 created 1 deleted 2 unchanged")
	w.shows("e.md", "dates")
}

func TestWhatCannotBeReadIsNotDeleted(t *testing.T) {
	w := newWorld(t, "a.md", "apples", "b.md", "pears", "c.md", "figs", "sub/d.md", "dates", "rows.jsonl", `{"id": "row", "text": "plums"}`)
	w.Put(servertest.Doc("foreign", "of no source"))
	w.runs(w.Sync, "5 created")

	w.write("a.md", "---\nallow: [broken\n---\napples", "c.md", "\n")
	w.remove("b.md")
	w.runs(w.Sync, "2 deleted 2 unchanged 2 failed")
	w.shows("a.md", "apples", "b.md", "", "c.md", "", "foreign", "of no source")

	w.remove("c.md")
	w.write("a.md", "apples", "rows.jsonl", `{"id": "row", "te`)
	w.runs(w.Sync, "2 unchanged 1 failed")

	w.Force, w.Paths = true, []string{w.path("unmounted")}
	w.runs(w.Sync, "1 failed")
	w.Paths, w.Exclude = []string{w.dir}, []string{"sub"}
	w.write("rows.jsonl", `{"id": "row", "text": "plums"}`)
	w.runs(w.Sync, "2 unchanged")
	w.shows("row", "plums", "sub/d.md", "dates")
}

func TestMassDeletionNeedsForce(t *testing.T) {
	w := newWorld(t, "a.md", "apples", "b.md", "pears", "c.md", "plums", "d.md", "figs")
	w.runs(w.Sync, "4 created")
	w.remove("a.md", "b.md", "c.md")
	w.write("e.md", "dates")
	head := w.Ledger.Head()
	if _, err := w.Sync(t.Context(), w.api()); !errors.Is(err, corpus.Conflict) {
		t.Errorf("got %v", err)
	}
	w.DryRun = true
	if w.runs(w.Sync, "1 created 3 deleted 1 unchanged"); w.Ledger.Head() != head {
		t.Error("entries were written")
	}

	w.DryRun, w.Force = false, true
	ctx, interrupt := context.WithCancel(t.Context())
	w.onPost = interrupt
	if _, err := w.Sync(ctx, w.api()); err == nil {
		t.Error("an interrupted run succeeded")
	}
	w.shows("a.md", "apples")
	w.runs(w.Sync, "1 created 3 deleted 1 unchanged")
}

func TestAFileIsServedWhereverItsDateMoves(t *testing.T) {
	w := newWorld(t)
	for i, front := range []string{"2020-01-01", "2010-01-01", "2999-01-01", "", "2005-01-01"} {
		text := fmt.Sprint("edition ", i)
		w.write("a.md", fmt.Sprintf("---\nvalid_from: %s\n---\n%s", front, text))
		r, err := w.Sync(t.Context(), w.api())
		if w.must(err); front == "2999-01-01" {
			if w.shows("a.md", "edition 1"); len(r.Notes) != 1 {
				t.Errorf("the notes are %q", r.Notes)
			}
		} else {
			w.shows("a.md", text)
		}
		w.runs(w.Sync, "1 unchanged")
	}
	w.Advance(250 * 365 * 24 * time.Hour)
	w.shows("a.md", "edition 4")
}

func TestAnErasedFileStaysOut(t *testing.T) {
	w := newWorld(t, "a.md", "apples", "b.md", "pears", "twin.md", "pears")
	w.runs(w.Sync, "3 created")
	for _, id := range []string{"a.md", "b.md"} {
		w.Do("POST /erasures", map[string]string{"document": id}, nil)
	}
	w.runs(w.Sync, "1 unchanged 2 erased")

	// Renamed, it stays out too. Its twin was not erased, and may move.
	w.Restart()
	w.remove("a.md", "b.md", "twin.md")
	w.write("moved/fruit.md", "apples", "other.md", "pears")
	w.runs(w.Sync, "1 renamed 1 erased")
	w.runs(w.Load, "1 unchanged 1 erased")
	w.shows("a.md", "", "moved/fruit.md", "", "other.md", "pears")
}

func TestBatchesKeepOrderAndSingleOutTheRefused(t *testing.T) {
	var lines strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&lines, `{"id": "r%d", "text": "apples"}`+"\n", i)
		if i%300 == 0 {
			fmt.Fprintf(&lines, `{"id": "d", "text": "edition %d", "valid_from": "2020-01-01"}`+"\n", i)
			fmt.Fprintf(&lines, `{"id": "bad%d", "text": "apples", "if_revision": 9}`+"\n", i)
		}
	}
	w := newWorld(t, "a.jsonl", lines.String(), "b.jsonl", `{"id": "r1", "text": "pears"}`, "caf\xe9.md", "figs")
	w.runs(w.Load, "1201 created 3 updated 6 failed")
	w.shows("d", "edition 900", "r1", "apples")
}

func (w *world) commit(date string) {
	for _, args := range []string{"init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm change"} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir, git.Env = w.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_COMMITTER_DATE="+date+"T00:00:00Z")
		w.must(git.Run())
	}
}

// in returns what a query finds in the middle of a year.
func (w *world) in(year int, query string) string {
	return w.Ask(query, func(r *corpus.Request) { r.AsOf = new(time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC)) }).Context
}

func TestABadVersionFailsOnlyWhileItIsTheLast(t *testing.T) {
	w := newWorld(t, "a.md", "apples are green", "b.md", "pears are hard")
	w.commit("2020-01-01")
	w.write("a.md", "---\nallow: [broken\n---\napples", "b.md", "---\nsections: [{heading: Typo, access: {allow: []}}]\n---\npears", "draft.pdf", "cut short")
	w.commit("2021-01-01")
	w.Exclude = []string{"*.pdf"}
	w.runs(w.History, "2 created 1 deleted 2 failed")

	w.write("a.md", "apples are red", "b.md", "pears are ripe")
	w.commit("2022-01-01")
	w.runs(w.History, "2 updated 1 deleted 3 unchanged")
	if r := w.runs(w.History, "6 unchanged"); len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "a.md") || !strings.Contains(r.Notes[0], "b.md") {
		t.Errorf("the notes are %q", r.Notes)
	}
	w.shows("a.md", "apples are red", "b.md", "pears are ripe")
	if got := w.in(2021, "apples and pears"); got != "" {
		t.Errorf("where the bad versions applied, the past reads %q", got)
	}
}

func TestHistory(t *testing.T) {
	w := newWorld(t)
	w.write("a.md", "apples are green", "b.md", "pears", "c.md", "figs", "logo.png", "PNG")
	w.commit("2020-01-01")
	for _, text := range []string{"apples are yellow", "apples are red"} {
		w.write("a.md", text)
		w.commit("2021-01-01")
	}
	w.runs(w.History, "3 created 1 updated")
	w.runs(w.History, "4 unchanged")
	if got := w.in(2020, "apples"); !strings.Contains(got, "green") {
		t.Errorf("the past reads %q", got)
	}

	w.tighten("a.md")
	w.Do("POST /erasures", map[string]string{"document": "c.md"}, nil)
	w.remove("a.md", "b.md", "c.md")
	w.write("moved.md", "apples are red", "back.md", "figs")
	w.commit("2022-01-01")
	w.runs(w.History, "1 created 1 deleted 2 unchanged 1 erased")
	w.runs(w.History, "4 unchanged 1 erased")
	w.shows("a.md", "", "moved.md", "", "b.md", "", "back.md", "")
}
