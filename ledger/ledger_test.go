package ledger

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dossier/dossier/corpus"
)

func open(t testing.TB, dir string) *Ledger { return place{dir: dir}.open(t) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func revise(tx *Tx, id, text string, from corpus.Time) corpus.Seq {
	access := corpus.Access{Label: corpus.Label{Allow: []string{"group:staff"}}}
	content := corpus.Content{Title: "About " + id, Source: "wiki", Digest: sha256.Sum256([]byte(text)), From: from, To: corpus.Forever}
	entry := tx.Change("t", id, &Revise{Content: content, Access: access, Sent: access})
	tx.PutText(entry, text)
	return entry
}

func write(l *Ledger, id, text string) error {
	return l.Update("user:w", func(tx *Tx) error { revise(tx, id, text, tx.Now().Now); return nil })
}

func TestWaitingWritersShareACommit(t *testing.T) {
	var g group[int]
	var sizes []int
	g.init(func(jobs []*job[int]) {
		sizes = append(sizes, len(jobs))
		for _, j := range jobs {
			if j.work%2 == 1 {
				j.err = fmt.Errorf("odd %d", j.work)
			}
		}
	})
	g.turn <- struct{}{} // the disk is busy
	var writers sync.WaitGroup
	for i := range 20 {
		writers.Go(func() {
			if err := g.do(i); (err != nil) != (i%2 == 1) {
				t.Errorf("job %d got %v", i, err)
			}
		})
	}
	for waiting := 0; waiting < 20; runtime.Gosched() {
		g.mu.Lock()
		waiting = len(g.waiting)
		g.mu.Unlock()
	}
	<-g.turn
	if writers.Wait(); !slices.Equal(sizes, []int{20}) {
		t.Errorf("commits of %v, want one of 20", sizes)
	}
}

func TestOneOpenerAtATime(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second Open gives %v", err)
	}
	check(t, l.Close())
	open(t, dir)
}

func TestUnusableFilesAreRefusedAndLeftAlone(t *testing.T) {
	run := func(statement string) func(string) error {
		return func(path string) error {
			db := must(sql.Open("sqlite3", path))
			_, err := db.Exec(statement)
			return errors.Join(err, db.Close())
		}
	}
	for _, c := range []struct {
		file, want string
		damage     func(path string) error
	}{
		{"ledger.db", "ledger.db: has format 2", run("PRAGMA user_version = 2")},
		{"records.db", "records.db: has format 2", run("PRAGMA user_version = 2")},
		{"log.db", "log.db: cannot be read", func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("junk"), 5000), 0o600) }},
		{"ledger.db", "ledger.db: cannot be read", func(path string) error { return os.Truncate(path, 20_000) }},
		{"ledger.db", "entry 1 is missing", run("DELETE FROM entries WHERE seq = 1")},
		{"ledger.db", "entry 2: its body is missing", run("UPDATE entries SET body = NULL WHERE seq = 2")},
		{"ledger.db", `entry 2: revision of "b": its bytes do not match`, run("UPDATE entries SET body = zeroblob(40) WHERE seq = 2")},
		{"ledger.db", "log covers 2 entries", run("DELETE FROM entries WHERE seq = 2")},
	} {
		dir := t.TempDir()
		l, path := open(t, dir), filepath.Join(dir, c.file)
		check(t, errors.Join(write(l, "a", "text"), write(l, "b", "text"), l.Extend(&Round{To: Mark{Entries: 2}}), l.Close(), c.damage(path)))
		before := must(os.ReadFile(path))
		for range 2 { // the lock is released, too
			if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("Open gives %v, want %q", err, c.want)
			}
		}
		if !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Errorf("%s: the file was changed", c.want)
		}
	}
}

func TestListedKeepsUpWithWrites(t *testing.T) {
	r, l := rand.New(rand.NewPCG(5, 0)), open(t, t.TempDir())
	ids := map[string][]string{}
	for range 40 {
		check(t, l.Update("user:w", func(tx *Tx) error {
			for range r.IntN(8) {
				tenant, id := fmt.Sprint("t", r.IntN(3)), fmt.Sprint(r.IntN(50))
				tx.Change(tenant, id, &Delete{})
				ids[tenant] = append(ids[tenant], id)
			}
			return nil
		}))
		tenant, after := fmt.Sprint("t", r.IntN(3)), fmt.Sprint(r.IntN(50))
		want := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids[tenant]))), func(id string) bool { return id <= after })
		var got []string
		for h := range l.Listed(tenant, after) {
			got = append(got, h.ID)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("after %s, tenant %s has %v, want %v", after, tenant, got, want)
		}
	}
}
