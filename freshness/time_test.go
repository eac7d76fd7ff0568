package freshness_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// in returns the start of a year.
func in(year int) *time.Time { return new(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)) }

// A world is a server whose clock stands at the start of a year, at first 2030.
type world struct {
	*servertest.World
	year *atomic.Int64
}

func newWorld(t *testing.T) world {
	year := new(atomic.Int64)
	year.Store(2030)
	return world{servertest.New(t, func(c *server.Config) { c.Clock = func() time.Time { return *in(int(year.Load())) } }), year}
}

// dated returns a document that everyone may read, undated if year is 0.
func dated(id, title string, year int, text string) corpus.Document {
	d := servertest.Doc(id, text)
	if d.Title = title; year != 0 {
		d.ValidFrom = in(year)
	}
	return d
}

func asOf(year int) func(*corpus.Request)    { return func(r *corpus.Request) { r.AsOf = in(year) } }
func knownAt(year int) func(*corpus.Request) { return func(r *corpus.Request) { r.KnownAt = in(year) } }
func lexical(r *corpus.Request)              { r.Mode, r.MinRelevance = corpus.Lexical, new(0.0) }

func rule(id string, year int, word string) corpus.Document { return dated(id, id, year, "rule "+word) }

func replacing(d corpus.Document, ids ...string) corpus.Document {
	d.Supersedes = append([]string{}, ids...)
	return d
}

// rules returns the words of the rules that are served, sorted.
func (w world) rules(options ...func(*corpus.Request)) string {
	w.T.Helper()
	words := []string{}
	for _, p := range w.Ask("rule", append(options, lexical)...).Passages {
		words = append(words, p.Text[len("rule "):])
	}
	slices.Sort(words)
	return fmt.Sprint(words)
}

func (w world) serves(want string, options ...func(*corpus.Request)) {
	w.T.Helper()
	if got := w.rules(options...); got != "["+want+"]" {
		w.T.Errorf("served %s, want [%s]", got, want)
	}
}

func TestLateAndScheduledRevisions(t *testing.T) {
	w := newWorld(t)
	w.Put(rule("a", 2025, "second"), rule("a", 2035, "third"))
	w.year.Store(2032)
	if got := w.Put(rule("a", 2020, "first"))[0].Applies; got != "past" {
		t.Errorf("a late revision applies %q, want past", got)
	}
	w.serves("second")
	w.serves("first", asOf(2024))
	w.serves("", asOf(2019))
	w.serves("", asOf(2024), knownAt(2031))
	w.Refused(corpus.InvalidRequest, "POST /context", corpus.Request{Query: "rule", Budget: 100, AsOf: in(2035)})

	w.year.Store(2035)
	w.serves("third")
	w.year.Store(2033) // what has begun does not become scheduled again
	w.serves("third")
}

func TestReturnToAFormerText(t *testing.T) {
	w := newWorld(t)
	history := []corpus.Document{rule("a", 2020, "odd"), rule("a", 2022, "even"), rule("a", 2024, "odd")}
	if got := w.Put(history...)[2].Revision; got != 3 {
		t.Errorf("A, B, A ends at revision %d, want 3", got)
	}
	head := w.Ledger.Head()
	if w.Put(history...); w.Ledger.Head() != head {
		t.Error("sending the history again made entries")
	}
	w.serves("odd")
	w.serves("even", asOf(2023))
}

func TestEndsAndDeletions(t *testing.T) {
	w := newWorld(t)
	expiring := rule("a", 2025, "expiring")
	expiring.ValidTo = in(2031)
	w.Put(rule("a", 2020, "former"), expiring, rule("b", 2020, "ended"), rule("c", 2020, "deleted"), rule("c", 2040, "scheduled"))
	w.serves("deleted ended expiring")

	w.year.Store(2031)
	w.Put(corpus.Document{ID: "b", Deleted: true, ValidFrom: in(2028)}, corpus.Document{ID: "c", Deleted: true})
	w.serves("") // nor does the former revision come back
	w.serves("ended expiring", asOf(2027))
	w.serves("ended expiring", knownAt(2030))
	w.year.Store(2041)
	w.serves("")
}

func TestSupersession(t *testing.T) {
	w := newWorld(t)
	w.Put(replacing(rule("b", 2032, "successor"), "a"))
	w.Put(rule("a", 2020, "original")) // it may arrive after its successor
	w.serves("original")
	w.year.Store(2032)
	w.serves("successor")
	w.serves("original", asOf(2031))
	w.Refused(corpus.InvalidRequest, "POST /documents", server.Batch{Documents: []corpus.Document{replacing(rule("a", 0, "cycle"), "b")}})

	w.Put(corpus.Document{ID: "b", Deleted: true})
	w.serves("")
	w.year.Store(2033)
	w.Put(replacing(rule("b", 0, "beside")))
	w.serves("beside original")
	w.serves("", knownAt(2032))
}

// An event is one write, as the model keeps it.
type event struct {
	id, word string // a deletion has no word
	recorded int
	from, to int // 0 for none
	replaces []string
	dropped  bool // by a later undated deletion
}

type link struct {
	old, by        string
	from, recorded int
	withdrawn      int
}

// A model answers by reading every write each time.
type model struct {
	events []*event
	links  []*link
}

func (m *model) reaches(from, to string) bool {
	return from == to || slices.ContainsFunc(m.links, func(l *link) bool { return l.withdrawn == 0 && l.by == from && m.reaches(l.old, to) })
}

// write reports whether e is accepted.
func (m *model) write(e event) bool {
	if slices.ContainsFunc(e.replaces, func(old string) bool { return m.reaches(old, e.id) }) {
		return false
	}
	deletes := e.word == "" && e.from == 0
	if e.from == 0 {
		e.from = e.recorded
	}
	latest := true
	for _, o := range m.events {
		if o.id == e.id {
			o.dropped = o.dropped || deletes
			latest = latest && (o.dropped || o.word == "" || o.from <= e.from)
		}
	}
	stands := func(old string, when func(from int) bool) bool {
		return slices.ContainsFunc(m.links, func(l *link) bool { return l.by == e.id && l.old == old && l.withdrawn == 0 && when(l.from) })
	}
	var withdrawn []*link
	for _, l := range m.links {
		omitted := l.by == e.id && l.withdrawn == 0 && e.replaces != nil && !slices.Contains(e.replaces, l.old)
		if omitted && stands(l.old, func(from int) bool { return latest || from == e.from }) {
			withdrawn = append(withdrawn, l)
		}
	}
	for _, l := range withdrawn {
		l.withdrawn = e.recorded
	}
	for _, old := range e.replaces {
		if !stands(old, func(from int) bool { return from <= e.from }) {
			m.links = append(m.links, &link{old: old, by: e.id, from: e.from, recorded: e.recorded})
		}
	}
	if !deletes {
		m.events = append(m.events, &e)
	}
	return true
}

func (m *model) rules(asOf, known int) string {
	applies := map[string]*event{}
	for _, e := range m.events {
		if last := applies[e.id]; !e.dropped && e.recorded <= known && e.from <= asOf && (last == nil || e.from >= last.from) {
			applies[e.id] = e
		}
	}
	for _, l := range m.links {
		if l.recorded <= known && l.from <= asOf && (l.withdrawn == 0 || l.withdrawn > known) {
			delete(applies, l.old)
		}
	}
	words := []string{}
	for _, e := range applies {
		if e.word != "" && (e.to == 0 || e.to > asOf) {
			words = append(words, e.word)
		}
	}
	slices.Sort(words)
	return fmt.Sprint(words)
}

func randomWrite(random *rand.Rand, step, now int) (event, corpus.Document) {
	id := func() string { return string(rune('a' + random.IntN(5))) }
	e := event{id: id(), recorded: now}
	if random.IntN(4) > 0 {
		e.from = now - 12 + random.IntN(18)
	}
	if random.IntN(6) == 0 {
		d := corpus.Document{ID: e.id, Deleted: true}
		if e.from != 0 {
			d.ValidFrom = in(e.from)
		}
		return e, d
	}
	e.word = fmt.Sprint("w", step)
	d := rule(e.id, e.from, e.word)
	if e.from != 0 && random.IntN(4) == 0 {
		e.to = e.from + 1 + random.IntN(10)
		d.ValidTo = in(e.to)
	}
	switch random.IntN(6) {
	case 0:
		e.replaces = []string{id()}
	case 1, 2:
		e.replaces = []string{}
	}
	d.Supersedes = e.replaces
	return e, d
}

func TestTimeAgreesWithModel(t *testing.T) {
	for seed := range uint64(6) {
		w, m, random, now := newWorld(t), new(model), rand.New(rand.NewPCG(seed, 0)), 2030
		for step := range 50 {
			clock := now - 1 + random.IntN(3) // it may step back
			w.year.Store(int64(clock))
			now = max(now, clock)

			e, d := randomWrite(random, step, now)
			err := w.Try("POST /documents", server.Batch{Documents: []corpus.Document{d}}, nil)
			if accepted := m.write(e); accepted && err != nil || !accepted && !errors.Is(err, corpus.InvalidRequest) {
				t.Fatalf("seed %d, step %d: writing %+v: %v, but the model accepts it: %v", seed, step, e, err, accepted)
			}
			if step == 25 {
				w.year.Store(int64(now))
				w.Restart()
			}

			then, known := now-random.IntN(14), now-random.IntN(8)
			for name, pair := range map[string][2]string{
				"now":      {w.rules(), m.rules(now, now)},
				"as_of":    {w.rules(asOf(then)), m.rules(then, now)},
				"known_at": {w.rules(knownAt(known)), m.rules(known, known)},
				"both":     {w.rules(asOf(then), knownAt(known)), m.rules(then, known)},
			} {
				if pair[0] != pair[1] {
					t.Fatalf("seed %d, step %d: %s (now %d, as of %d, known at %d): served %s, want %s", seed, step, name, now, then, known, pair[0], pair[1])
				}
			}
		}
	}
}

func TestChanges(t *testing.T) {
	w := newWorld(t)
	sectioned := dated("sectioned", "Sectioned", 2020, "# Open\n\nnothing\n\n# Pay\n\nrule sectioned")
	for _, id := range []string{"kept", "revised", "superseded", "deleted", "revoked", "hidden"} {
		w.Put(rule(id, 2020, id))
	}
	w.Put(sectioned)
	alice := w.Reader("alice")
	reply := alice.Ask("rule", lexical)
	route := "GET /manifests/" + reply.Manifest + "/changes"
	var got retrieve.Changes
	if alice.Do(route, nil, &got); !got.Current || len(reply.Passages) != 7 {
		t.Fatalf("%d passages have changed at once: %+v", len(reply.Passages), got)
	}

	private := corpus.Label{Allow: []string{"user:admin"}}
	hidden := rule("hidden", 2025, "in secret")
	hidden.Access = &private
	sectioned.Sections = []corpus.Rule{{Heading: "Pay", Access: private}}
	w.Put(rule("revised", 2025, "anew"), replacing(rule("next", 2025, "next"), "superseded"), corpus.Document{ID: "deleted", Deleted: true}, hidden, sectioned)
	w.Do("PUT /documents/revoked/access", server.AccessChange{Access: &private}, nil)

	alice.Do(route, nil, &got)
	var reasons []string
	for _, c := range got.Changes {
		reasons = append(reasons, fmt.Sprint(reply.Passages[c.N-1].Document, ":", c.Reason))
	}
	slices.Sort(reasons)
	want := "[deleted:unavailable hidden:unavailable revised:revised revoked:unavailable sectioned:unavailable superseded:superseded]"
	if got.Current || fmt.Sprint(reasons) != want {
		t.Errorf("current %v, changes %v, want %s", got.Current, reasons, want)
	}
	w.Reader("bob").Refused(corpus.NotFound, route, nil)

	// An agent is told what its user would be, and not what it may read itself.
	reply = w.Ask("rule kept", lexical, func(r *corpus.Request) { r.OnBehalfOf, r.MaxPassages = "user:alice", 1 })
	w.Do("PUT /documents/kept/access", server.AccessChange{Access: &private}, nil)
	if w.Do("GET /manifests/"+reply.Manifest+"/changes", nil, &got); got.Current {
		t.Error("a passage that the user may no longer read is current")
	}
}
