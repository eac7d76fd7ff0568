package ledger

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
)

// page is a Revise in which each part repeats with a period of its own, or is absent.
func page(i int) *Revise {
	c := &Revise{Content: corpus.Content{Title: fmt.Sprint("Page ", i), From: 1, To: corpus.Forever}}
	c.Access.Label.Allow = []string{fmt.Sprint("group:", i%7)}
	if i%2 == 0 {
		c.Content.Source, c.Content.URI, c.Content.Format, c.Content.Dated = "wiki", fmt.Sprint("/", i), "text", true
	}
	if i%3 == 0 {
		c.Content.Meta = map[string]string{fmt.Sprint("name", i%4): "value"}
	}
	switch i % 5 {
	case 0:
		c.Sent = c.Access
	case 1:
		c.Sent.Label.Allow = []string{} // which admits nobody, unlike nil
	case 2: // enough of these fill a memo
		c.Access.Sections = []corpus.Rule{{Heading: strings.Repeat(fmt.Sprint(i), 3000), Range: &corpus.Span{End: i}}}
	}
	return c
}

func TestSharingChangesNoRevision(t *testing.T) {
	const n = 3*batchEntries + 1
	dir := t.TempDir()
	l := open(t, dir)
	check(t, l.Update("user:w", func(tx *Tx) error {
		for i := range n {
			tx.Change(fmt.Sprint("tenant", i%2), fmt.Sprint(i/2), page(i))
		}
		tx.Change("t", "old", &Supersede{By: "new"})
		tx.Change("t", "gone", &Erase{})
		return nil
	}))
	for range 2 {
		for i, h := range histories(l)[:n] {
			r := h.Revisions[0]
			if got := (&Revise{r.Content, *r.Access[0].Value, *r.Sent, r.Origin}); !reflect.DeepEqual(got, page(i)) || !reflect.DeepEqual(h.Sequel, new(corpus.Sequel)) {
				t.Fatalf("page %d is %+v, with %+v", i, got, h.Sequel)
			}
			if !reflect.DeepEqual(l.History(fmt.Sprint("tenant", i%2), fmt.Sprint(i/2)), h) || r.Entry != corpus.Seq(i+1) {
				t.Fatalf("page %d is found as %s of %s, at entry %d", i, h.ID, h.Tenant, r.Entry)
			}
		}
		rest := histories(l)
		for h := range l.Documents() {
			if !reflect.DeepEqual(h, rest[0]) {
				t.Fatalf("a scan gives %+v, want %+v", h, rest[0])
			}
			rest = rest[1:]
		}
		if check(t, l.Close()); len(rest) > 0 {
			t.Fatalf("a scan leaves out %d documents", len(rest))
		}
		l = open(t, dir)
	}
}

func TestNamesWithOneHashStayApart(t *testing.T) {
	l := open(t, t.TempDir())
	var first, second string
	for seen := map[uint32]string{}; first == ""; {
		second = fmt.Sprint(len(seen))
		_, key := l.locate(nil, nil, "t", second)
		first, seen[key] = seen[key], second
	}
	check(t, write(l, first, "text"))
	undone := l.Update("user:w", func(tx *Tx) error {
		revise(tx, second, "text", 1)
		if l.History("t", second) != nil || tx.History("t", second).ID != second {
			t.Error("a draft is seen by readers, or not by its writer")
		}
		return corpus.Conflict
	})
	check(t, errors.Join(write(l, "other", "text"), write(l, second, "text"), write(l, second, "more")))
	if a, b := l.History("t", first), l.History("t", second); undone == nil || a.ID != first || a.Written != 1 || b.ID != second || b.Written != 2 {
		t.Errorf("%s is %+v and %s is %+v", first, a, second, b)
	}
}

func TestADamagedHeaderIsRefused(t *testing.T) {
	for change, want := range map[string]string{
		"kind = 'revisiom'":              "entry 2: its header",
		"recorded = recorded + 1":        "entry 2: its header",
		"tenant = 'tu', actor = 'ser:w'": "entry 2: its header",
		"subject = 'a'":                  "entry 2: its header",
		"checksum = checksum + 1":        "entry 2: its header",
		"seq = 1 << 60":                  "entry 2 is missing",
	} {
		dir := t.TempDir()
		l := open(t, dir)
		check(t, errors.Join(write(l, "a", "text"), write(l, "b", "text"), l.entries.write(func(tx txn) error {
			tx.exec("UPDATE entries SET " + change + " WHERE seq = 2")
			return nil
		}), l.Close()))
		if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s, Open gives %v, want %q", change, err, want)
		}
	}
}

// BenchmarkFold opens a ledger of 100,000 documents, which have 100 labels or one each.
func BenchmarkFold(b *testing.B) {
	const documents = 100_000
	for _, labels := range []int{100, documents} {
		b.Run(fmt.Sprint("labels=", labels), func(b *testing.B) {
			dir := b.TempDir()
			l := must(Open(dir, Options{}))
			check(b, errors.Join(l.Update("user:w", func(tx *Tx) error {
				for i := range documents {
					id, access := fmt.Sprintf("wiki/page-%d.md", i), corpus.Access{Label: corpus.Label{Allow: []string{fmt.Sprint("group:", i%labels)}}}
					tx.Change("default", id, &Revise{corpus.Content{Title: "About " + id, Source: "wiki", Format: "text", From: tx.now, To: corpus.Forever}, access, access, 0})
				}
				return nil
			}), l.Close()))
			b.ReportAllocs()
			for b.Loop() {
				l = must(Open(dir, Options{}))
				check(b, l.Close())
			}
			with := liveBytes()
			runtime.KeepAlive(l)
			b.ReportMetric((with-liveBytes())/documents, "B/document")
		})
	}
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// histories is Documents, to keep.
func histories(l *Ledger) (all []*corpus.History) {
	for h := range l.Documents() {
		all = append(all, l.History(h.Tenant, h.ID))
	}
	return all
}
