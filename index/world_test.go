package index_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/analyze"
	"github.com/dossier/dossier/ledger"
)

const dims = 48

var (
	tenants  = []string{"acme", "zenith"}
	names    = []string{"everyone", "group:hr", "group:ops", "user:ann", "user:bo"}
	headings = []string{"Pay", "Leave", "Travel"}
	words    = strings.Fields("harbour lantern copper violin meadow saddle pepper glacier ribbon tunnel KTX-4471 v1.2.3")
)

// A world is a ledger and an index under a seeded history. Its vectors are
// random: what is tested is the search, and any vectors must be searched right.
type world struct {
	t *testing.T
	*rand.Rand
	dir     string
	now     time.Time
	clock   atomic.Int64 // now, for the index's goroutine
	ledger  *ledger.Ledger
	bundle  *corpus.Bundle
	index   *index.Index
	options index.Options
	written map[corpus.Seq]index.Revision
	moments []corpus.Moment
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, Rand: rand.New(rand.NewPCG(seed, 1)), dir: t.TempDir(), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		bundle: &corpus.Bundle{ID: "test", Embedder: corpus.Embedder{Dimensions: dims}}, written: map[corpus.Seq]index.Revision{},
	}
	w.options = index.Options{OverlayRows: 8 + w.IntN(100), MaskBytes: 2000 + w.IntN(2)<<20, PostingBytes: 2000 + w.IntN(2)<<20}
	var err error
	w.ledger, err = ledger.Open(w.dir, ledger.Options{Clock: func() time.Time { return time.UnixMicro(w.clock.Load()) }})
	w.must(err)
	w.advance(0)
	w.open()
	t.Cleanup(func() { w.must(w.index.Close()); w.must(w.ledger.Close()) })
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) advance(d time.Duration) {
	w.now = w.now.Add(d)
	w.clock.Store(w.now.UnixMicro())
}

func (w *world) indexDir() string { return filepath.Join(w.dir, "index") }

func (w *world) open() {
	var err error
	w.index, err = index.Open(w.indexDir(), w.ledger, w.bundle, w.options)
	w.must(err)
	w.follow()
}

func (w *world) follow() {
	var revisions []index.Revision
	for seq := w.index.Position() + 1; seq <= w.ledger.Head(); seq++ {
		if r, ok := w.written[seq]; ok {
			revisions = append(revisions, r)
		}
	}
	w.must(w.index.Append(w.t.Context(), revisions, w.ledger.Head()))
}

func pick[T any](w *world, list []T) T { return list[w.IntN(len(list))] }

func (w *world) some(list []string, most int) []string {
	chosen := []string{}
	for _, item := range list {
		if w.IntN(len(list)) < most {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

func (w *world) around() corpus.Time {
	return corpus.TimeOf(w.now.Add(time.Duration(w.IntN(60)-40) * time.Hour))
}

func (w *world) vector() []float32 {
	v, sum := make([]float32, dims), 0.0
	for i := range v {
		v[i] = float32(w.NormFloat64())
		sum += float64(v[i] * v[i])
	}
	for i := range v {
		v[i] /= float32(math.Sqrt(sum))
	}
	return v
}

func (w *world) sentence() string {
	var text []string
	for range 1 + w.IntN(6) {
		text = append(text, pick(w, words))
	}
	return strings.Join(text, " ") + ". "
}

func (w *world) terms(query string) []analyze.Term {
	terms, _ := w.index.Analyzer().Query(query)
	return terms
}

func (w *world) label() corpus.Label {
	l := corpus.Label{Allow: w.some(names, 3), Classification: pick(w, []corpus.Level{"", "", corpus.Public, corpus.Confidential})}
	if w.IntN(5) == 0 {
		l.Deny = w.some(names[1:], 1)
	}
	return l
}

func (w *world) access() corpus.Access {
	a := corpus.Access{Label: w.label()}
	for w.IntN(3) == 0 {
		rule := corpus.Rule{Heading: pick(w, headings), Access: w.label()}
		if start := w.IntN(60); w.IntN(3) == 0 {
			rule.Heading, rule.Range = "", &corpus.Span{Start: start, End: start + 20}
		}
		if w.IntN(3) == 0 {
			rule.Access.Allow = nil
		}
		a.Sections = append(a.Sections, rule)
	}
	return a
}

// revise writes a version whose chunks are the given sentences.
func (w *world) revise(tx *ledger.Tx, tenant, id string, c *ledger.Revise, sentences ...string) {
	r := index.Revision{Cut: new(corpus.Cut)}
	for _, sentence := range sentences {
		span := corpus.Span{Start: len(r.Text), End: len(r.Text) + len(sentence)}
		r.Text += sentence
		r.Cut.Chunks = append(r.Cut.Chunks, corpus.Chunk{Span: span, Headings: w.some(headings, 1)})
		r.Cut.Vectors = append(r.Cut.Vectors, w.vector())
	}
	entry := tx.Change(tenant, id, c)
	r.Revision = tx.History(tenant, id).Revision(entry)
	w.written[entry] = r
}

// change makes one random entry.
func (w *world) change(tx *ledger.Tx) {
	tenant, id := pick(w, tenants), fmt.Sprint("doc", w.IntN(25))
	h := tx.History(tenant, id)
	switch n := w.IntN(100); {
	case h.Erased != 0:
	case n < 65:
		c := corpus.Content{From: tx.Now().Now, To: corpus.Forever, Source: pick(w, []string{"", "wiki", "drive"}), Meta: map[string]string{}}
		if w.IntN(2) == 0 {
			c.From, c.Dated = w.around(), true
		}
		if w.IntN(8) == 0 {
			c.To = w.around()
		}
		if w.IntN(2) == 0 {
			c.Meta["region"] = pick(w, []string{"eu", "us"})
		}
		sentences := make([]string, w.IntN(6))
		for i := range sentences {
			sentences[i] = w.sentence()
		}
		revise := &ledger.Revise{Content: c, Access: w.access()}
		if n < 20 { // as if a rename had brought it
			revise.Origin = tx.Now().Seq / 2
		}
		w.revise(tx, tenant, id, revise, sentences...)
	case n < 83 && len(h.Revisions) > 0:
		if r := pick(w, h.Revisions); !r.Ending() {
			tx.Change(tenant, id, &ledger.Relabel{Revision: r.Entry, Access: w.access()})
		}
	case n < 88:
		tx.Change(tenant, id, &ledger.Delete{})
	case n < 92:
		tx.Change(tenant, id, &ledger.End{From: w.around()})
	case n < 99:
		tx.Change(tenant, id, &ledger.Supersede{By: "successor", From: w.around(), Withdraw: w.IntN(2) == 0})
	default:
		tx.Change(tenant, id, &ledger.Erase{})
	}
}

func (w *world) update(fn func(*ledger.Tx)) {
	w.must(w.ledger.Update("user:writer", func(tx *ledger.Tx) error { fn(tx); return nil }))
	w.follow()
}

// step changes the documents, the time or the index's layout.
func (w *world) step() {
	switch n := w.IntN(40); {
	case n == 0:
		w.must(w.index.Flush(w.t.Context()))
	case n == 1:
		w.must(w.index.Purge(w.t.Context()))
	case n == 2:
		w.must(w.index.Close())
		w.open()
	case n < 10:
		w.advance(time.Duration(w.IntN(5)) * time.Hour)
	default:
		w.update(func(tx *ledger.Tx) {
			for range 1 + w.IntN(2)*w.IntN(12) {
				w.change(tx)
			}
		})
	}
	w.moments = append(w.moments, w.ledger.Now())
}

// gate returns one of a few readers, so that masks are met again, at a random moment.
func (w *world) gate() index.Gate {
	g := index.Gate{Moment: w.ledger.Now(), Rights: &entitle.Rights{Tenant: tenants[0], Names: names, Clearance: corpus.Restricted}}
	switch w.IntN(6) {
	case 0:
		g.Rights = &entitle.Rights{Tenant: tenants[1], Names: names[:2], Clearance: corpus.Internal}
	case 1:
		g.Rights = &entitle.Rights{Tenant: tenants[0], Names: names[:1], Dormant: names[2:3], Clearance: corpus.Confidential, Sources: []string{"wiki", ""}}
	case 2, 3:
		g.Rights = &entitle.Rights{Tenant: pick(w, tenants), Names: w.some(names, 3), Clearance: pick(w, corpus.Levels)}
	case 4:
		g.Rights = &entitle.Rights{Tenant: tenants[0], Names: names[:2], Dormant: []string{entitle.AnyGroup}, Clearance: corpus.Restricted}
	}
	switch w.IntN(8) {
	case 0:
		g.Filter = corpus.Filter{"meta.region": {"eu"}}
	case 1:
		g.Filter = corpus.Filter{"source": {"wiki", "drive"}, "meta.region": {"eu", "us"}}
	}
	switch past := pick(w, w.moments); w.IntN(8) {
	case 0:
		g.Moment = past
	case 1:
		g.Moment.AsOf = w.moments[len(w.moments)/16*8].Now
	case 2:
		g.Moment.Known, g.Moment.AsOf = past.Seq, past.Now
	}
	return g
}
