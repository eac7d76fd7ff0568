package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// commit records all of dir on a day of January 2020.
func commit(t *testing.T, dir string, day int) {
	t.Setenv("GIT_COMMITTER_DATE", fmt.Sprintf("2020-01-%02dT12:00:00Z", day))
	runGit(t, dir, "add", "-A")
	runGit(t, dir, "commit", "--allow-empty", "-m", "Change")
}

// wantHistory compares a history with lines of a day, an id and a text.
func wantHistory(t *testing.T, dir, want string) {
	t.Helper()
	got := "\n"
	for doc, err := range History(dir, Options{}) {
		switch {
		case err != nil:
			cause, _, _ := strings.Cut(err.Error(), ";")
			got += cause + "\n"
		case doc.Deleted:
			got += fmt.Sprintf("%d %s deleted\n", doc.ValidFrom.Day(), doc.ID)
		default:
			got += strings.TrimSpace(fmt.Sprintf("%d %s %q %s", doc.ValidFrom.Day(), doc.ID, strings.TrimSpace(*doc.Text), doc.RenamedFrom)) + "\n"
		}
	}
	if got = regexp.MustCompile(`\b[0-9a-f]{7}\b`).ReplaceAllString(got, "HASH"); got != want {
		t.Errorf("history is%swant%s", got, want)
	}
}

func TestHistory(t *testing.T) {
	dir := newRepo(t)
	runGit(t, dir, "config", "log.showRoot", "false")
	runGit(t, dir, "config", "diff.renames", "copies")
	write(dir, "docs/a.md", "---\ndate: 1999-01-01\n---\nOne", "docs/é b.txt", "Bee", "docs/.hidden.md", "x", "docs/i.png", "1", "other.md", "x")
	must(0, os.Symlink("a.md", filepath.Join(dir, "docs/link.md")))
	commit(t, dir, 1)
	runGit(t, dir, "switch", "-c", "side")
	write(dir, "docs/a.md", "Draft")
	commit(t, dir, 2)
	write(dir, "docs/a.md", "Two", "docs/i.png", "2")
	commit(t, dir, 3)
	runGit(t, dir, "switch", "main")
	runGit(t, dir, "merge", "--no-ff", "--no-commit", "side")
	commit(t, dir, 4)
	runGit(t, dir, "mv", "docs/a.md", "docs/z.md")
	write(dir, "docs/é b.txt", "Bee\r\n")
	commit(t, dir, 5)
	runGit(t, dir, "rm", "docs/é b.txt")
	commit(t, dir, 6)
	write(dir, "docs/é b.txt", "Back", "docs/z.md", "")
	commit(t, dir, 2) // by a wrong clock
	wantHistory(t, filepath.Join(dir, "docs"), `
1 z.md "One" a.md
commit HASH: i.png: unknown type of file
1 é b.txt "Bee"
4 z.md "Two"
6 é b.txt deleted
commit HASH: z.md: no text to read
6 z.md deleted
6 é b.txt "Back"
`)
	for doc, err := range History(dir, Options{}) {
		if doc.ID != "docs/z.md" || err != nil {
			t.Errorf("the whole repository starts with %q, %v", doc.ID, err)
		}
		break
	}
}

func TestHistoryOfReusedPaths(t *testing.T) {
	dir := newRepo(t)
	write(dir, "policy.md", "Old", "draft.md", "New")
	commit(t, dir, 1)
	runGit(t, dir, "rm", "policy.md")
	commit(t, dir, 2)
	runGit(t, dir, "mv", "draft.md", "policy.md")
	commit(t, dir, 3)
	write(dir, "draft.md", "Next")
	commit(t, dir, 4)
	wantHistory(t, dir, `
1 policy.md "New"
1 policy.md@HASH "Old"
2 policy.md@HASH deleted
4 draft.md "Next"
`)
}

func TestHistoryOfRecords(t *testing.T) {
	dir := newRepo(t)
	write(dir, "faq.csv", "id,text\na,One\nb,Two\nc,Three\n")
	commit(t, dir, 1)
	write(dir, "faq.csv", "id,text\na,One\nb,Other\n")
	commit(t, dir, 2)
	wantHistory(t, dir, `
1 a "One"
1 b "Two"
1 c "Three"
2 b "Other"
2 c deleted
`)
}

func TestHistoryOfNoRepository(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	var last error
	for _, last = range History(dir, Options{}) {
	}
	if _, ok := errors.AsType[*FolderError](last); !ok {
		t.Errorf("error is %v", last)
	}
}

func FuzzParseLog(f *testing.F) {
	f.Add("c1 1\x00\n:000000 100644 0 b1 A\x00a\x00c2 2\x00\n:100644 100644 b1 b1 R100\x00a\x00b\x00")
	f.Fuzz(func(t *testing.T, log string) {
		changes, _ := parseLog(log)
		identify(changes)
		for i, c := range changes {
			if c.id == "" || i > 0 && c.time.Before(changes[i-1].time) {
				t.Errorf("change %d is %+v", i, c)
			}
		}
	})
}
