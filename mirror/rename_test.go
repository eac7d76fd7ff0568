package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/mirror"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// settles makes a run that must not fail, and then one that must change nothing.
func (w *world) settles(run func(context.Context, *client.Client) (mirror.Report, error)) {
	w.T.Helper()
	for _, again := range []bool{false, true} {
		if r, err := run(w.T.Context(), w.api()); err != nil || r.Failed > 0 || again && r.Drift() > 0 {
			w.T.Fatalf("got %+v, %v", r, err)
		}
	}
}

// hides checks that a word which applied in the middle of a year is kept from staff.
func (w *world) hides(year int, word string) {
	w.T.Helper()
	then := func(r *corpus.Request) { r.AsOf = new(time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC)) }
	if got := w.staff.Ask(word, then, servertest.NoFloor).Context; strings.Contains(got, word) {
		w.T.Errorf("staff read %q", got)
	}
	if got := w.in(year, word); !strings.Contains(got, word) {
		w.T.Errorf("its writer reads %q", got)
	}
}

func TestARenameKeepsThePast(t *testing.T) {
	w := newWorld(t, "a.md", "---\nvalid_from: 2020-01-01\n---\napples are green")
	w.runs(w.Sync, "1 created")
	w.write("a.md", "---\nvalid_from: 2021-01-01\n---\napples are red")
	w.runs(w.Sync, "1 updated")
	const next = "---\nvalid_from: 2999-01-01\n---\napples are blue"
	w.write("a.md", next)
	w.runs(w.Sync, "1 updated")

	w.remove("a.md")
	w.write("fruit.md", next)
	w.runs(w.Sync, "1 renamed")
	w.runs(w.Sync, "1 unchanged")
	w.shows("a.md", "", "fruit.md", "apples are red")
	if got := w.in(2020, "apples"); !strings.Contains(got, "green") || !strings.Contains(got, "fruit.md") {
		t.Errorf("the past reads %q", got)
	}
}

func TestASecretThatWasEditedOutStaysOut(t *testing.T) {
	for name, change := range map[string]func(*world){
		"a rename": func(w *world) {
			w.remove("a.md")
			w.write("b.md", "ask for the password")
			w.commit("2022-01-01")
		},
		"a rename to a deleted file's path": func(w *world) {
			w.write("b.md", "soup")
			w.commit("2021-03-01")
			w.remove("b.md")
			w.commit("2021-04-01")
			w.settles(w.History)
			w.must(os.Rename(w.path("a.md"), w.path("b.md")))
			w.commit("2022-01-01")
		},
		"a rename that frees the path": func(w *world) {
			w.must(os.Rename(w.path("a.md"), w.path("b.md")))
			w.commit("2022-01-01")
			w.write("a.md", "soup")
			w.commit("2023-01-01")
		},
		"a new source": func(w *world) { w.Files.Base.Source, w.TakeOver = "moved", true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a.md", "the password is swordfish")
			w.commit("2020-01-01")
			w.write("a.md", "ask for the password")
			w.commit("2021-01-01")
			for _, allow := range []string{"user:admin", corpus.Everyone} {
				w.Files.Base.Access.Allow = []string{allow}
				w.settles(w.History)
			}
			change(w)
			w.settles(w.History)
			w.hides(2020, "swordfish")
			if got := w.staff.Ask("password").Context; !strings.Contains(got, "ask for") {
				t.Errorf("the present reads %q", got)
			}
		})
	}
}

func TestOldFrontMatterDoesNotUndoATightening(t *testing.T) {
	w := newWorld(t, "a.md", "---\nallow: [group:growers]\n---\napples are green")
	w.commit("2020-01-01")
	w.write("a.md", "apples are red")
	w.commit("2021-01-01")
	w.settles(w.History)
	w.tighten("a.md")
	w.remove("a.md")
	w.write("b.md", "apples are red")
	w.commit("2022-01-01")
	w.settles(w.History)
	w.shows("b.md", "")
}

func TestTightenedTextKeepsItsLabelsInAnotherFile(t *testing.T) {
	for name, files := range map[string][]string{
		"copied":   {"z.md", "salaries"},
		"archived": {"z.md", "salaries", "pay.md", "wages"},
		"swapped":  {"z.md", "", "menu.md", "salaries", "pay.md", "soup"},
	} {
		for _, git := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, "pay.md", "salaries", "menu.md", "soup")
				run, commit := w.Sync, func(string) {}
				if git {
					run, commit = w.History, w.commit
				}
				commit("2020-01-01")
				w.settles(run)
				w.tighten("pay.md")
				if files[1] == "" {
					w.write(files[2:]...)
				} else {
					w.write(files...)
				}
				commit("2021-01-01")
				w.settles(run)
				if got := w.staff.Ask("salaries", servertest.NoFloor).Context; strings.Contains(got, "salaries") {
					t.Errorf("staff read %q", got)
				}
				if got := w.Ask("salaries").Context; !strings.Contains(got, "salaries") {
					t.Errorf("its writer reads %q", got)
				}
				w.shows("pay.md", "")
			})
		}
	}
}

func TestAnArchivedHistoryKeepsItsLabels(t *testing.T) {
	w := newWorld(t, "pay.md", "salaries are low")
	w.commit("2020-01-01")
	w.write("pay.md", "salaries are high")
	w.commit("2021-01-01")
	w.settles(w.History)
	w.tighten("pay.md")
	w.remove("pay.md")
	w.write("archive/pay.md", "salaries are high")
	w.commit("2022-01-01")
	w.write("pay.md", "wages", "archive/pay.md", "salaries were high")
	w.commit("2023-01-01")
	w.settles(w.History)
	w.shows("archive/pay.md", "", "pay.md", "")
	w.hides(2020, "low")
}

func TestADraftMovedOverAFileKeepsItsTightening(t *testing.T) {
	w := newWorld(t, "pay.md", "salaries", "draft.md", "wages")
	w.runs(w.Sync, "2 created")
	w.tighten("pay.md")
	w.remove("draft.md")
	w.write("pay.md", "wages")
	w.runs(w.Sync, "1 renamed")
	w.shows("pay.md", "")
}

func TestATighteningDoesNotWaitForAFilesDate(t *testing.T) {
	w := newWorld(t, "a.md", "apples are green")
	w.runs(w.Sync, "1 created")
	w.write("a.md", "---\nvalid_from: 2999-01-01\n---\napples are red")
	w.runs(w.Sync, "1 updated")
	for _, allow := range []string{"user:admin", corpus.Everyone} { // nor does sharing the next text share this one
		w.Files.Base.Access.Allow = []string{allow}
		w.settles(w.Sync)
		w.shows("a.md", "")
	}
}

func TestAHistoryServesTheFileAsItIs(t *testing.T) {
	w := newWorld(t, "draft.md", "new rules", "a.md", "apples")
	w.commit("2020-01-01")
	w.write("policy.md", "old rules")
	w.commit("2021-01-01")
	w.settles(w.History)
	w.remove("policy.md")
	w.commit("2022-01-01")
	w.remove("draft.md")
	w.write("policy.md", "new rules")
	w.commit("2023-01-01")
	w.write("a.md", "a mistake")
	w.commit("2024-01-01")
	w.settles(w.History)
	w.shows("policy.md", "new rules", "draft.md", "")

	w.must(exec.Command("git", "-C", w.dir, "reset", "-q", "--hard", "HEAD~").Run())
	w.settles(w.History)
	w.shows("a.md", "apples")
}

func TestAFileThatCameBackAndMovedLeavesNoCopy(t *testing.T) {
	w := newWorld(t, "a.md", "apples", "keep.md", "kept")
	w.commit("2020-01-01")
	w.remove("a.md")
	w.commit("2021-01-01")
	w.write("a.md", "pears")
	w.commit("2022-01-01")
	w.settles(w.History)
	w.tighten("a.md")
	w.remove("a.md")
	w.write("b.md", "pears")
	w.commit("2023-01-01")
	w.settles(w.History)
	w.shows("b.md", "")
	w.Refused(corpus.NotFound, "GET /documents/a.md", nil)
	w.hides(2020, "apples")
}

func TestAShallowCloneIsRefused(t *testing.T) {
	w := newWorld(t, "a.md", "apples", "b.md", "pears")
	w.commit("2020-01-01")
	w.remove("b.md")
	w.commit("2021-01-01")
	w.Paths = []string{t.TempDir()}
	w.must(exec.Command("git", "clone", "-q", "--depth=1", "file://"+w.dir, w.Paths[0]).Run())
	if _, err := w.History(t.Context(), w.api()); !errors.Is(err, corpus.InvalidRequest) {
		t.Errorf("got %v", err)
	}
}

func TestASupersededFileStaysSoWhenItIsArchived(t *testing.T) {
	for _, git := range []bool{false, true} {
		w := newWorld(t, "old.md", "ten days", "new.md", "---\nsupersedes: [old.md]\n---\ntwenty days")
		run, commit := w.Sync, func(string) {}
		if git {
			run, commit = w.History, w.commit
		}
		commit("2020-01-01")
		w.settles(run)
		for i, move := range [][2]string{{"old.md", "past.md"}, {"new.md", "leave.md"}, {"past.md", "ancient.md"}} {
			w.must(os.Rename(w.path(move[0]), w.path(move[1])))
			commit(fmt.Sprint(2021+i, "-01-01"))
			w.settles(run)
			if got := w.Ask("ten days", servertest.NoFloor).Context; strings.Contains(got, "ten days") {
				t.Errorf("after %q, with git %v, the context is %q", move, git, got)
			}
		}
		w.write("leave.md", "---\nsupersedes: [ancient.md]\n---\ntwenty days", "old.md", "another matter")
		commit("2025-01-01")
		w.settles(run)
		w.shows("ancient.md", "", "old.md", "another matter")
	}
}

func TestLabelsOutlastAMoveToADeletedFilesPath(t *testing.T) {
	admin := corpus.Label{Allow: []string{"user:admin"}}
	for _, change := range []server.AccessChange{{Access: &admin}, {Sections: []corpus.Rule{{Heading: "Pay", Access: admin}}}} {
		w := newWorld(t, "a.md", "# Pay\n\nsalaries are low")
		w.commit("2020-01-01")
		w.write("b.md", "soup")
		w.commit("2021-01-01")
		w.settles(w.History)
		w.tighten("b.md")
		w.remove("b.md")
		w.commit("2022-01-01")
		w.settles(w.History)
		w.Do("PUT /documents/a.md/access", change, nil)
		w.must(os.Rename(w.path("a.md"), w.path("b.md")))
		w.commit("2023-01-01")
		w.write("b.md", "# Pay\n\nsalaries are high")
		w.commit("2024-01-01")
		w.settles(w.History)
		w.hides(2020, "low")
		w.hides(2021, "soup")
		w.hides(2024, "high")
	}
}
