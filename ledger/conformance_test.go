package ledger

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger/ledgertest"
)

// A place is where a ledger is kept.
type place struct{ dir, postgres string }

func (p place) open(t testing.TB) *Ledger {
	t.Helper()
	l, err := Open(p.dir, Options{Postgres: p.postgres})
	check(t, err)
	t.Cleanup(func() { _ = l.Close() }) // it may be closed already
	return l
}

// conform runs what every kind of ledger must pass. fresh gives a place with none.
func conform(t *testing.T, fresh func() place) {
	for name, test := range map[string]func(*testing.T, func() place){
		"failed transactions leave nothing": failedTransactionsLeaveNothing,
		"reopening gives the same fold":     reopeningGivesTheSameFold,
		"time never runs backwards":         timeNeverRunsBackwards,
		"mentions across blocks":            mentionsAcrossBlocks,
		"odd values survive":                oddValuesSurvive,
		"shared vectors go last":            sharedVectorsGoLast,
		"a snapshot stands still":           aSnapshotStandsStill,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh) })
	}
}

func TestSQLiteConforms(t *testing.T) { conform(t, func() place { return place{dir: t.TempDir()} }) }

func TestPostgresConforms(t *testing.T) {
	server := ledgertest.New(t)
	conform(t, func() place { return place{t.TempDir(), server.Database()} })
}

func failedTransactionsLeaveNothing(t *testing.T, fresh func() place) {
	at := fresh()
	l := at.open(t)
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
		l = at.open(t)
	}
}

func reopeningGivesTheSameFold(t *testing.T, fresh func() place) {
	for seed := range uint64(5) {
		r, at := rand.New(rand.NewPCG(seed, 0)), fresh()
		l := at.open(t)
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
					tx.Change("t", id, &End{From: corpus.Time(r.IntN(5))})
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
		want := histories(l)
		for _, h := range want {
			for _, entry := range must(l.Worded("t", h.ID)) {
				if h.Erased != 0 {
					erasures = append(erasures, Removal{entry, h.Erased})
				}
			}
		}
		for _, removals := range [][]Removal{nil, must(l.Overdue()), erasures} {
			check(t, errors.Join(l.Purge(removals, nil), l.Close()))
			l = at.open(t)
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

func timeNeverRunsBackwards(t *testing.T, fresh func() place) {
	at := fresh()
	l := at.open(t)
	must(l.Append("t", "test", 1, nil))
	check(t, l.Close())
	l = must(Open(at.dir, Options{Postgres: at.postgres, Clock: func() time.Time { return time.Unix(1, 0) }}))
	defer func() { check(t, l.Close()) }()
	must(l.Append("t", "test", 2, nil))
	if first, second := must(l.RecordAt(1)), must(l.RecordAt(2)); second.Recorded < first.Recorded {
		t.Errorf("record 2 is from %v, before record 1", second.Recorded.UTC())
	}
}

func mentionsAcrossBlocks(t *testing.T, fresh func() place) {
	const n = 3<<blockBits + 5
	l, third, fifth := fresh().open(t), TopicOf("third"), TopicOf("fifth")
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

// These are what one database or the other is known to refuse, or to alter.
func oddValuesSurvive(t *testing.T, fresh func() place) {
	at := fresh()
	l, noise := at.open(t), make([]rune, 5000) // more than a row of an index may hold, even compressed
	for i := range noise {
		noise[i] = 0x4e00 + rand.New(rand.NewPCG(uint64(i), 0)).Int32N(20_000)
	}
	ids := []string{"a", "A", "a ", "é", "e\u0301", `\x00'";--`, "007", string(noise)}
	texts := []string{"", "a\x00b", "\xff\xfe", `\x41\\`, strings.Repeat("long ", 1<<20)}
	for i, id := range ids {
		check(t, write(l, id, texts[i%len(texts)]))
	}
	for _, id := range []string{"a\x00b", "\xff"} {
		if _, err := l.Append(id, "test", 1, nil); !errors.Is(err, corpus.InvalidRequest) || !errors.Is(write(l, id, "text"), corpus.InvalidRequest) {
			t.Errorf("the name %q is not refused", id)
		}
	}
	wide := Mention{1<<topicBits - 1, 1 << 33}
	check(t, errors.Join(l.Extend(&Round{Mentions: []Mention{wide}}), l.Close()))

	l = at.open(t)
	for i, id := range ids {
		entry := corpus.Seq(i + 1)
		if got := must(l.Worded("t", id)); !slices.Equal(got, []corpus.Seq{entry}) || must(l.Text(entry)) != texts[i%len(texts)] {
			t.Errorf("%.20q has the entries %v, or another text", id, got)
		}
	}
	if !must(l.MentionReader().Has([]Mention{wide})) || must(l.RecordAt(math.MaxInt64)) != nil {
		t.Error("64-bit numbers are not kept")
	}
	if err := l.Extend(&Round{From: Mark{Entries: 1}}); !errors.Is(err, ErrOvertaken) {
		t.Errorf("a round from elsewhere than the end gives %v", err)
	}
}

func cutOf(keys ...byte) *corpus.Cut {
	cut := new(corpus.Cut)
	for _, key := range keys {
		cut.Chunks, cut.Keys, cut.Vectors = append(cut.Chunks, corpus.Chunk{}), append(cut.Keys, corpus.VectorKey{key}), append(cut.Vectors, []float32{float32(key)})
	}
	return cut
}

func sharedVectorsGoLast(t *testing.T, fresh func() place) {
	l, e := fresh().open(t), corpus.Embedder{Version: "v", Dimensions: 1}
	live, standby := &corpus.Bundle{ID: "live", Embedder: e}, &corpus.Bundle{ID: "standby", Embedder: e}
	var many []byte
	for key := range byte(2*vectorsAtOnce + 3) {
		many = append(many, key)
	}
	lineup := func(standby string) {
		check(t, l.Update("user:w", func(tx *Tx) error {
			Lineups.Put(tx, "", "", &corpus.Lineup{Live: live.ID, Standby: standby})
			return nil
		}))
	}
	stored := func(want ...byte) {
		t.Helper()
		got := slices.DeleteFunc(append(slices.Clone(many), 200), func(key byte) bool { return len(must(l.Vectors(&e, []corpus.VectorKey{{key}}))) == 0 })
		if !slices.Equal(got, want) {
			t.Errorf("the stored vectors are %v, want %v", got, want)
		}
	}
	check(t, l.Update("user:w", func(tx *Tx) error {
		tx.PutCut(live, revise(tx, "a", "text", 1), cutOf(many...))
		tx.PutCut(live, revise(tx, "b", "text", 1), cutOf(1, 2, 1))
		return nil
	}))
	lineup(standby.ID)
	check(t, l.PutCuts(standby, map[corpus.Seq]*corpus.Cut{2: cutOf(2, 200)}))
	if got := must(l.Cut(live, 1)); !reflect.DeepEqual(got, cutOf(many...)) || must(l.CheckVectors(live)) != (Census{Chunks: len(many) + 3}) {
		t.Errorf("the cut is read as %v", got)
	}

	check(t, errors.Join(l.Purge([]Removal{{1, 9}}, nil), l.DropCuts(standby.ID, nil))) // which is still in use
	stored(1, 2, 200)
	lineup("")
	check(t, errors.Join(l.DropCuts(standby.ID, nil), l.PutCuts(standby, map[corpus.Seq]*corpus.Cut{2: cutOf(200)})))
	stored(1, 2)
}

func aSnapshotStandsStill(t *testing.T, fresh func() place) {
	at := fresh()
	l := at.open(t)
	check(t, l.Update("user:w", func(tx *Tx) error {
		for i := range 2 * pageRows {
			revise(tx, "a", fmt.Sprint(i+1), 1)
		}
		return nil
	}))
	snapshot, n := must(Inspect(at.dir, at.postgres)), 0
	check(t, errors.Join(write(l, "a", "later"), l.Purge([]Removal{{1, 9}}, nil)))
	for e, err := range snapshot.Entries(0, math.MaxInt64) {
		if n++; err != nil || must(snapshot.Text(e.Seq)) != fmt.Sprint(n) {
			t.Fatalf("entry %d is %v, %v", n, e, err)
		}
	}
	if check(t, snapshot.Close()); n != 2*pageRows {
		t.Errorf("the snapshot has %d entries", n)
	}
}
