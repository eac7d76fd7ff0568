package index_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/ledger"
)

// A place names a chunk apart from any index.
type place struct {
	entry corpus.Seq
	n     int
}

type scores struct{ bm25, cosine float64 }

// scan is the slow twin of a search: it checks each chunk alone, and scores
// those that pass by the textbook, in float64.
func (w *world) scan(g index.Gate, q index.Query, vector []float32) map[place]scores {
	counts, lengths, total := map[place]map[string]float64{}, map[place]float64{}, 0.0
	for h := range w.ledger.Documents() {
		r, standing := freshness.Applies(h, g.Moment)
		if standing != freshness.Current || !g.Filter.Matches(&r.Content) {
			continue
		}
		for n, c := range w.written[r.Entry].Cut.Chunks {
			if at := (place{r.Entry, n}); g.Rights.Reads(entitle.GuardOf(h, r, freshness.Today(h, g.Moment), g.Moment.Seq), &c) {
				counts[at] = map[string]float64{}
				lengths[at] = float64(w.index.Analyzer().Text(chunk.Input(r.Title, w.written[r.Entry].Text, c), func(term []byte) { counts[at][string(term)]++ }))
				total += lengths[at]
			}
		}
	}
	all, n, k1, b := map[place]scores{}, float64(len(counts)), float64(q.K1), float64(q.B)
	for at := range counts {
		var s scores
		for _, term := range q.Terms {
			having := 0.0
			for _, other := range counts {
				having += min(other[term.Text], 1)
			}
			tf, idf := counts[at][term.Text], math.Log(1+(n-having+0.5)/(having+0.5))
			s.bm25 += float64(term.Weight) * idf * tf * (k1 + 1) / (tf + k1*(1-b+b*lengths[at]*n/total))
		}
		for i, x := range w.written[at.entry].Cut.Vectors[at.n] {
			s.cosine += float64(x * vector[i])
		}
		all[at] = s
	}
	return all
}

func (w *world) query(depth int) (index.Query, []float32) {
	vector := w.vector()
	return index.Query{Terms: w.terms(w.sentence()), Vector: vec.Quantize(vector), Depth: depth, Recent: 2, K1: 1.2, B: 0.75}, vector
}

// search returns the hits by place, having checked that each has its own text.
func (w *world) search(g index.Gate, q index.Query) (map[place]index.Hit, corpus.Statistics) {
	scope, err := w.index.Scope(g)
	w.must(err)
	result, err := scope.Search(q)
	w.must(err)
	hits := map[place]index.Hit{}
	for _, hit := range result.Hits {
		c, ok := scope.Chunk(hit.Row)
		if !ok {
			continue // erased since the gate's moment
		}
		written := w.written[c.Revision.Entry]
		if want := written.Cut.Chunks[c.N]; c.Piece().Span != want.Span || c.Piece().Text != want.Of(written.Text) {
			w.t.Fatalf("chunk %d of entry %d is %+v, want %+v", c.N, c.Revision.Entry, c.Piece(), want)
		}
		if row, ok := scope.Find(c.Revision.Entry, c.N); !ok || row != hit.Row {
			w.t.Fatalf("Find(%d, %d) = %d, %v; want %d", c.Revision.Entry, c.N, row, ok, hit.Row)
		}
		hit.Row = 0
		hits[place{c.Revision.Entry, c.N}] = hit
	}
	return hits, result.Stats
}

// Cosines of int8 codes are within this of the floats'.
const cosineError = 0.01

func TestSearchMatchesScan(t *testing.T) {
	seen := 0
	for seed := range uint64(12) {
		w := newWorld(t, seed)
		for step := range 120 {
			w.step()
			for range 3 {
				g := w.gate()
				q, vector := w.query(1000)
				want := w.scan(g, q, vector)
				got, stats := w.search(g, q)
				if len(got) != len(want) {
					t.Fatalf("seed %d, step %d: %d chunks pass %+v, want %d", seed, step, len(got), g, len(want))
				}
				erased := stats.Chunks != len(want) // a mask of a past moment may be older than a tombstone
				if erased && g.Moment.Seq == w.ledger.Head() {
					t.Fatalf("seed %d, step %d: the statistics count %d chunks, want %d", seed, step, stats.Chunks, len(want))
				}
				for at, s := range want {
					hit, ok := got[at]
					if !ok || !erased && math.Abs(float64(hit.BM25)-s.bm25) > 1e-4 || math.Abs(float64(hit.Cosine)-s.cosine) > cosineError {
						t.Fatalf("seed %d, step %d: %v has %+v (found: %v), want %+v", seed, step, at, hit, ok, s)
					}
				}
				seen += len(want)
			}
			if used := w.index.Stats().MaskBytes; used > w.options.MaskBytes {
				t.Fatalf("seed %d: masks take %d bytes, over the limit of %d", seed, used, w.options.MaskBytes)
			}
		}
	}
	if seen < 20_000 {
		t.Fatalf("only %d chunks were compared; the histories hide too much", seen)
	}
}

var everyone = corpus.Access{Label: corpus.Label{Allow: []string{corpus.Everyone}}}

// fill writes n documents of five chunks that everyone may read.
func (w *world) fill(n int) index.Gate {
	for batch := range slices.Chunk(make([]int, n), 40) {
		w.update(func(tx *ledger.Tx) {
			for range batch {
				c := &ledger.Revise{Content: corpus.Content{From: w.around() - 1e12, To: corpus.Forever, Dated: true}, Access: everyone}
				w.revise(tx, tenants[0], fmt.Sprint("many", w.IntN(4*n)), c, w.sentence(), w.sentence(), w.sentence(), w.sentence(), w.sentence())
			}
		})
	}
	return index.Gate{Moment: w.ledger.Now(), Rights: &entitle.Rights{Tenant: tenants[0], Names: names[:1], Clearance: corpus.Internal}}
}

func TestEachLegFindsItsBest(t *testing.T) {
	w := newWorld(t, 1)
	g := w.fill(60)
	for range 20 {
		q, vector := w.query(7)
		all := w.scan(g, q, vector)
		got, _ := w.search(g, q)
		for leg, score := range map[string]func(scores) float64{"lexical": func(s scores) float64 { return s.bm25 }, "vector": func(s scores) float64 { return s.cosine }} {
			ranked := slices.SortedFunc(maps.Keys(all), func(a, b place) int { return cmp.Compare(score(all[b]), score(all[a])) })
			for _, at := range ranked[:q.Depth] {
				if _, ok := got[at]; !ok && score(all[at]) > score(all[ranked[q.Depth]])+2*cosineError {
					t.Fatalf("the %s leg missed %v, which scores %v", leg, at, score(all[at]))
				}
			}
		}
	}
}

func TestNewestOfManyEditionsIsACandidate(t *testing.T) {
	w := newWorld(t, 1)
	var newest corpus.Seq
	w.update(func(tx *ledger.Tx) {
		for day := range 300 {
			text := "harbour lantern copper violin meadow saddle"
			if day == 299 {
				text += " pepper" // so that every other edition scores more
			}
			c := corpus.Content{From: tx.Now().Now - corpus.Time(300-day)*86400e6, To: corpus.Forever, Dated: true}
			w.revise(tx, tenants[0], fmt.Sprint(day), &ledger.Revise{Content: c, Access: everyone}, text)
		}
		newest = tx.Now().Seq
	})
	g := w.fill(0)
	got, _ := w.search(g, index.Query{Terms: w.terms("harbour"), Depth: 5, Recent: 2, K1: 1.2, B: 0.2})
	if !got[place{newest, 0}].Recent {
		t.Fatalf("the newest edition is not among the %d hits", len(got))
	}
}

func TestLayoutChangesNothing(t *testing.T) {
	w := newWorld(t, 2)
	w.bundle.Sieve = true
	g := w.fill(1300) // enough for the sieve
	type outcome struct {
		hits  map[place]index.Hit
		stats corpus.Statistics
	}
	queries := make([]index.Query, 10)
	for i := range queries {
		queries[i], _ = w.query(10)
	}
	run := func() (all []outcome) {
		for _, q := range queries {
			hits, stats := w.search(g, q)
			all = append(all, outcome{hits, stats})
		}
		return all
	}
	want := run()

	damage := func(suffix string, spoil func([]byte) []byte) func() {
		return func() {
			w.must(w.index.Close())
			paths, _ := filepath.Glob(filepath.Join(w.indexDir(), "*"+suffix))
			raw, err := os.ReadFile(paths[0])
			w.must(errors.Join(err, os.Remove(paths[0]), os.WriteFile(paths[0], spoil(raw), 0o600)))
			w.open()
		}
	}
	flip := func(raw []byte) []byte { raw[len(raw)/2] ^= 4; return raw }
	cut := func(raw []byte) []byte { return raw[:len(raw)/2] }
	for _, step := range []struct {
		name string
		do   func()
	}{
		{"a flush", func() { w.must(w.index.Flush(t.Context())) }},
		{"later writes", func() { w.fill(200) }},
		{"a restart", func() { w.must(w.index.Close()); w.open() }},
		{"a flipped bit in the columns", damage(".rows", flip)},
		{"truncated postings", damage(".zap", cut)},
		{"a truncated catalog", damage(".json", cut)},
		{"losing the folder", func() { w.must(errors.Join(w.index.Close(), os.RemoveAll(w.indexDir()))); w.open() }},
	} {
		if step.do(); !reflect.DeepEqual(run(), want) {
			t.Fatalf("results changed after %s", step.name)
		}
	}
}

func TestReopeningKeepsTheIndex(t *testing.T) {
	w := newWorld(t, 3)
	w.fill(50)
	w.must(w.index.Close())
	reopened, err := index.Open(w.indexDir(), w.ledger, w.bundle, w.options)
	w.must(err)
	if w.index = reopened; reopened.Position() != w.ledger.Head() {
		t.Errorf("it reopened at entry %d, want %d", reopened.Position(), w.ledger.Head())
	}
	if stats := reopened.Stats(); stats.History == 0 || stats.Overlay != 0 || stats.Chunks != 250 {
		t.Errorf("stats are %+v; want 250 chunks on disk, the replaced ones in history", stats)
	}

	other := newWorld(t, 4)
	other.fill(50)
	w.must(w.index.Close())
	foreign, err := index.Open(w.indexDir(), other.ledger, w.bundle, w.options)
	w.must(err)
	if w.index = foreign; foreign.Position() != 0 {
		t.Error("it kept an index that was made from another ledger")
	}
}

func TestPurgeLeavesNoTrace(t *testing.T) {
	w := newWorld(t, 5)
	write := func(tx *ledger.Tx) {
		w.revise(tx, tenants[0], "secret", &ledger.Revise{Content: corpus.Content{From: tx.Now().Now, To: corpus.Forever}, Access: everyone}, "quillfeather")
	}
	traces := func() (n int) {
		paths, _ := filepath.Glob(filepath.Join(w.indexDir(), "*"))
		for _, path := range paths {
			raw, _ := os.ReadFile(path)
			n += bytes.Count(raw, []byte("quillfeath"))
		}
		return n
	}
	w.update(write)
	w.fill(100)
	w.must(w.index.Flush(t.Context()))
	w.update(write)
	if traces() == 0 {
		t.Fatal("the text is not in the files to begin with")
	}
	w.update(func(tx *ledger.Tx) { tx.Change(tenants[0], "secret", &ledger.Erase{}) })
	if w.must(w.index.Purge(t.Context())); traces() > 0 {
		t.Fatalf("%d traces are left", traces())
	}
}

func TestSearchesBesideWrites(t *testing.T) {
	w := newWorld(t, 6)
	g := w.fill(40)
	q, _ := w.query(10)
	stats := func() corpus.Statistics {
		scope, err := w.index.Scope(g)
		if err != nil {
			t.Error(err)
			return corpus.Statistics{}
		}
		result, err := scope.Search(q)
		if err != nil {
			t.Error(err)
		}
		return result.Stats
	}
	want := stats()
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for range 300 {
				if got := stats(); !reflect.DeepEqual(got, want) {
					t.Errorf("a pinned search saw %+v, and then %+v", want, got)
					return
				}
			}
		})
	}
	for range 8 {
		w.fill(40)
	}
	readers.Wait()
}

func TestRefusals(t *testing.T) {
	w := newWorld(t, 7)
	g := w.fill(1)
	g.Moment.Seq++
	if _, err := w.index.Scope(g); !errors.Is(err, corpus.IndexBehind) {
		t.Errorf("a search past the index's position gave %v", err)
	}
	narrow := index.Revision{Cut: &corpus.Cut{Vectors: [][]float32{make([]float32, dims-1)}}}
	if err := w.index.Append(t.Context(), []index.Revision{narrow}, w.ledger.Head()); !errors.Is(err, corpus.BundleMismatch) {
		t.Errorf("a vector of another width gave %v", err)
	}
}
