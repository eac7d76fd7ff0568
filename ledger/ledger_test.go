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
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
)

func open(t testing.TB, dir string) *Ledger {
	t.Helper()
	l, err := Open(dir, Options{})
	check(t, err)
	t.Cleanup(func() { _ = l.Close() }) // it may be closed already
	return l
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func revise(tx *Tx, id, text string, from corpus.Time) corpus.Seq {
	access := corpus.Access{Label: corpus.Label{Allow: []string{"group:staff"}}}
	content := corpus.Content{Title: "About " + id, Source: "wiki", Digest: sha256.Sum256([]byte(text)), From: from, To: corpus.Forever}
	entry := tx.Change("t", id, &Revise{content, access, access})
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

func TestFailedTransactionsLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	var writers sync.WaitGroup
	for i := range 90 {
		writers.Go(func() {
			id := fmt.Sprint("d", i)
			err := l.Update("user:w", func(tx *Tx) error {
				revise(tx, id, id, 1)
				revise(tx, "shared", id, 1)
				Principals.Put(tx, "t", id, &corpus.Principal{})
				if i%3 == 2 {
					panic("a bug")
				}
				return []error{nil, corpus.Conflict}[i%3]
			})
			_, recorded := l.Append("t", "test", i, nil)
			if (err == nil) != (i%3 == 0) || recorded != nil {
				t.Errorf("writer %d got %v and %v", i, err, recorded)
			}
		})
	}
	writers.Wait()

	// Here it is the database that refuses, after the fold has taken the entry.
	err := l.Update("user:w", func(tx *Tx) error {
		tx.PutText(revise(tx, "shared", "once", 1), "twice")
		return nil
	})
	if !errors.Is(err, corpus.LedgerUnavailable) {
		t.Errorf("a failed commit gives %v", err)
	}
	check(t, write(l, "last", "text"))
	for range 2 {
		if l.Head() != 91 || l.LastRecord() != 90 || l.History("t", "shared").Written != 30 {
			t.Errorf("%d entries, %d records and %d revisions, want 91, 90 and 30", l.Head(), l.LastRecord(), l.History("t", "shared").Written)
		}
		for i := range 90 {
			id := fmt.Sprint("d", i)
			if kept := i%3 == 0; (l.History("t", id) != nil) != kept || (Principals.At(l, l.Head(), "t", id) != nil) != kept {
				t.Errorf("%s: kept is not %v", id, kept)
			}
		}
		check(t, l.Close())
		l = open(t, dir)
	}
}

func TestReopeningGivesTheSameFold(t *testing.T) {
	for seed := range uint64(10) {
		r, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		l := open(t, dir)
		var erasures []Removal
		check(t, l.Update("user:w", func(tx *Tx) error {
			for range 300 {
				id := fmt.Sprint("d", r.IntN(12))
				h := tx.History("t", id)
				var some *corpus.Revision
				if len(h.Revisions) > 0 {
					some = h.Revisions[r.IntN(len(h.Revisions))]
				}
				switch n := r.IntN(100); {
				case h.Erased != 0:
				case n < 50 || some == nil || some.Ending():
					revise(tx, id, "text", corpus.Time(r.IntN(5)))
				case n < 65:
					tx.Change("t", id, &Relabel{Revision: some.Entry})
				case n < 72:
					tx.Change("t", id, &End{corpus.Time(r.IntN(5))})
				case n < 75:
					tx.Change("t", id, &Retract{some.Entry})
				case n < 79:
					tx.Change("t", id, &Delete{})
				case n < 86:
					tx.Change("t", id, &Supersede{By: "new" + id, Withdraw: r.IntN(2) == 0})
				case n < 99:
					tx.Change("t", id, ExpiryOf(some))
				default:
					tx.Change("t", id, &Erase{})
				}
			}
			return nil
		}))
		want := l.Histories()
		for _, h := range want {
			for _, entry := range must(l.Worded("t", h.ID)) {
				if h.Erased != 0 {
					erasures = append(erasures, Removal{entry, h.Erased})
				}
			}
		}
		for _, removals := range [][]Removal{nil, must(l.Overdue()), erasures} {
			check(t, errors.Join(l.Purge(removals), l.Close()))
			l = open(t, dir)
			for _, h := range want {
				if got := l.History("t", h.ID); !reflect.DeepEqual(got, h) {
					t.Fatalf("seed %d: reopened %+v, want %+v", seed, got, h)
				}
			}
		}
		if left := must(l.Overdue()); len(left) > 0 {
			t.Errorf("seed %d: still overdue: %v", seed, left)
		}
	}
}

func TestTimeNeverRunsBackwards(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	must(l.Append("t", "test", 1, nil))
	check(t, l.Close())
	l = must(Open(dir, Options{Clock: func() time.Time { return time.Unix(1, 0) }}))
	defer func() { check(t, l.Close()) }()
	must(l.Append("t", "test", 2, nil))
	if first, second := must(l.RecordAt(1)), must(l.RecordAt(2)); second.Recorded < first.Recorded {
		t.Errorf("record 2 is from %v, before record 1", second.Recorded.UTC())
	}
}

func TestOneOpenerAtATime(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second Open gives %v", err)
	}
	check(t, write(l, "a", "first"))
	snapshot := must(Inspect(dir))
	check(t, write(l, "a", "second"))
	if must(snapshot.Entry(1)) == nil || must(snapshot.Entry(2)) != nil {
		t.Error("a snapshot does not hold exactly what was committed before it")
	}
	check(t, errors.Join(snapshot.Close(), l.Close()))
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

// Rows move when pages split and merge, and leave copies that deleting misses.
func TestScrubLeavesNoCopies(t *testing.T) {
	r, dir := rand.New(rand.NewPCG(3, 0)), t.TempDir()
	l, b := open(t, dir), &corpus.Bundle{ID: "b"}
	var rounds [3][]Removal
	check(t, l.Update("user:w", func(tx *Tx) error {
		for i := range 6000 {
			round := r.IntN(len(rounds))
			marker := fmt.Sprintf("round-%d-", round)
			entry := revise(tx, fmt.Sprint("d", i), strings.Repeat(marker, 1+r.IntN(60)), 1)
			var key corpus.VectorKey
			copy(key[:], fmt.Sprintf("%08x%s", r.Uint32(), marker))
			tx.PutCut(b, entry, &corpus.Cut{Chunks: []corpus.Chunk{{Headings: []string{marker}}}, Keys: []corpus.VectorKey{key}, Vectors: [][]float32{{1}}})
			rounds[round] = append(rounds[round], Removal{entry, 1 << 40})
		}
		return nil
	}))
	copies := func(round int) (n int) {
		for _, path := range must(filepath.Glob(filepath.Join(dir, "*"))) {
			n += bytes.Count(must(os.ReadFile(path)), fmt.Appendf(nil, "round-%d-", round))
		}
		return n
	}
	check(t, errors.Join(l.Purge(rounds[0]), l.Purge(rounds[1])))
	must(l.entries.truncateLog(t.Context()))
	if copies(0)+copies(1) == 0 {
		t.Fatal("deleting left no copies, so this test shows nothing")
	}
	if check(t, l.ScrubEntries(t.Context())); copies(0)+copies(1) > 0 || copies(2) == 0 {
		t.Errorf("copies after scrubbing: %d, %d and %d, want only the last", copies(0), copies(1), copies(2))
	}
}

func TestMentionsAcrossBlocks(t *testing.T) {
	const n = 3<<blockBits + 5
	l, third, fifth := open(t, t.TempDir()), TopicOf("third"), TopicOf("fifth")
	var round Round
	for seq := int64(1); seq <= n; seq++ {
		for every, topic := range map[int64]Topic{3: third, 5: fifth} {
			if seq%every == 0 {
				round.Mentions = append(round.Mentions, Mention{topic, seq})
			}
		}
	}
	check(t, l.Extend(&round))
	for _, span := range [][2]int64{{0, n}, {15, 4095}, {4095, 4110}, {4094, 8192}, {30, 30}} {
		var got, want []int64
		for seq := span[1]; seq > span[0]; seq-- {
			if seq%15 == 0 {
				want = append(want, seq)
			}
		}
		for seq, err := range l.Mentioning([]Topic{fifth, third}, span[0], span[1]) {
			got = append(got, must(seq, err))
		}
		if !slices.Equal(got, want) {
			t.Errorf("records in %v: got %v, want %v", span, got, want)
		}
	}
}

func BenchmarkOpen(b *testing.B) {
	dir := b.TempDir()
	l := open(b, dir)
	check(b, errors.Join(l.Update("user:w", func(tx *Tx) error {
		for i := range 100_000 {
			revise(tx, fmt.Sprintf("wiki/page-%d.md", i), "text", 1)
		}
		return nil
	}), l.Close()))
	b.ReportAllocs()
	for b.Loop() {
		check(b, must(Open(dir, Options{})).Close())
	}
}
