package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/assemble"
	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

var seeds = flag.Int("seeds", 3, "how many histories to simulate")

const stepsPerSeed = 250

var (
	users   = []string{"user:ann", "user:bob", "user:cy"}
	groups  = []string{"group:a", "group:b", "group:c"}
	nouns   = strings.Fields("river budget lamp violin harbour pepper engine glacier ticket orchard helmet lawyer comet saddle kettle tunnel walnut mirror falcon carpet")
	markers = regexp.MustCompile(`mk\d+x`)
)

// A simulation takes each step on a server and on a model.
type simulation struct {
	model
	*rand.Rand
	t     *testing.T
	w     *servertest.World
	clock atomic.Int64 // in seconds
	keys  map[string]servertest.User

	serial    int
	migration migrate.Status
	answers   []answer
	vacant    []string  // ids that renames have left
	expired   time.Time // what was recorded before this may be gone
	thinned   bool      // some text is
	story     []string
}

// An answer is a reply, and the documents that it showed under whatever ids they had.
type answer struct {
	retrieve.Reply
	at     time.Time
	showed []*document
}

func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			s := newSimulation(t, uint64(seed))
			steps := []func(){
				s.write, s.write, s.write, s.write, s.write, s.write, s.write, s.write, s.relabel, s.relabel, s.regroup, s.regroup,
				s.delete, s.tick, s.tick, s.tick, s.migrate, s.replay, s.replay, s.disturb, s.retain,
			}
			for range stepsPerSeed {
				pick(s, steps...)()
				s.ask()
				s.ask()
			}
			for range 50 {
				s.replay()
			}
			verify(s.w)
		})
	}
}

func verify(w *servertest.World) {
	w.T.Helper()
	var report audit.Report
	if w.Do("POST /audit/verify", nil, &report); !report.Intact {
		w.T.Fatalf("the log does not verify: %+v", report)
	}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, keys: map[string]servertest.User{}}
	s.model = model{now: time.Unix(1_800_000_000, 0), groups: map[string][]string{}, clearance: map[string]corpus.Level{}}
	s.clock.Store(s.now.Unix())
	s.w = servertest.New(t, func(c *server.Config) {
		c.Clock = func() time.Time { return time.Unix(s.clock.Load(), 0) }
		c.Index.OverlayRows = pick(s, 3, 16, 4096)
	})
	for _, user := range users {
		s.keys[user] = s.w.Reader(strings.TrimPrefix(user, "user:"))
	}
	for range 7 {
		s.addDocument()
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("after:\n" + strings.Join(s.story, "\n"))
		}
	})
	return s
}

func pick[T any](s *simulation, from ...T) T { return from[s.IntN(len(from))] }

func (s *simulation) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

// hours returns a time some whole hours from now, so that dates often coincide.
func (s *simulation) hours(from, to int) *time.Time {
	return new(s.now.Add(time.Duration(from+s.IntN(to-from+1)) * time.Hour))
}

func (s *simulation) addDocument() {
	d := &document{id: fmt.Sprintf("dir/%s %d.md", nouns[len(s.documents)%len(nouns)], len(s.documents)), first: s.label()}
	d.labels = labels{d.first, s.rules()}
	s.documents = append(s.documents, d)
}

func (s *simulation) label() corpus.Label {
	names := slices.Concat(users, groups)
	l := corpus.Label{Allow: []string{pick(s, corpus.Everyone, pick(s, groups...)), pick(s, users...)}}
	if s.oneIn(4) {
		l.Deny = []string{pick(s, names...)}
	}
	if s.oneIn(5) {
		l.Classification = corpus.Confidential
	}
	return l
}

func (s *simulation) rules() []corpus.Rule {
	if s.oneIn(3) {
		return []corpus.Rule{}
	}
	return []corpus.Rule{{Heading: "Secret", Access: s.label()}}
}

func (s *simulation) sentence() (marker, text string) {
	s.serial++
	marker = fmt.Sprintf("mk%dx", s.serial)
	text = "Topic " + marker
	for range 6 {
		text += " " + pick(s, nouns...)
	}
	return marker, text + "."
}

func (s *simulation) write() {
	i := s.IntN(len(s.documents))
	d := s.documents[i]
	v := &version{from: s.now, recorded: s.now, labels: d.labels}
	var open, secret string
	v.open, open = s.sentence()
	v.secret, secret = s.sentence()
	sent := corpus.Document{ID: d.id, Title: strings.TrimSuffix(d.id[4:], ".md"), Text: new("# Open\n\n" + open + "\n\n# Secret\n\n" + secret + "\n")}
	if !d.exists() || s.oneIn(2) {
		sent.Access = &d.first // sending it again undoes no change by hand
	}
	if !d.written {
		sent.Sections = d.labels.secret
	}
	if d.erased {
		s.w.Refused(corpus.Conflict, "POST /documents", server.Batch{Documents: []corpus.Document{sent}})
		return
	}
	if d.exists() && s.oneIn(4) {
		s.rename(d)
		sent.RenamedFrom, sent.ID = sent.ID, d.id
	}
	if s.oneIn(2) {
		sent.ValidFrom = s.hours(-8, 5)
		v.from = *sent.ValidFrom
	}
	if s.oneIn(6) {
		sent.ValidTo = new(v.from.Add(time.Duration(1+s.IntN(6)) * time.Hour))
		v.to = sent.ValidTo
	}
	if latest := !slices.ContainsFunc(d.versions, func(o *version) bool { return hasText(o) && o.from.After(v.from) }); i > 0 {
		if old := s.documents[i-1]; s.oneIn(8) {
			if sent.Supersedes = []string{old.id}; old.replaced == nil || v.from.Before(*old.replaced) {
				old.replaced, old.contested = &v.from, true
			}
		} else if latest && s.oneIn(2) {
			sent.Supersedes, old.replaced = []string{}, nil
		}
	}
	s.tell("write %q %s from %v to %v supersedes %#v", d.id, v.open, sent.ValidFrom, sent.ValidTo, sent.Supersedes)
	s.w.Put(sent)
	d.versions, d.written, d.said = append(d.versions, v), true, append(d.said, open, secret)
}

// rename gives d a new id, or one that it or another document has left.
func (s *simulation) rename(d *document) {
	former := d.id
	if d.id = fmt.Sprintf("dir/moved %d.md", s.serial); len(s.vacant) > 0 && !s.oneIn(3) {
		i := s.IntN(len(s.vacant))
		d.id, s.vacant = s.vacant[i], slices.Delete(slices.Clone(s.vacant), i, i+1)
	}
	if !d.contested { // or whatever took the id would be superseded too
		s.vacant = append(s.vacant, former)
	}
	s.tell("rename %q to %q", former, d.id)
}

func (s *simulation) delete() {
	d := pick(s, s.documents...)
	if !d.exists() {
		return
	}
	sent := corpus.Document{ID: d.id, Deleted: true}
	if s.oneIn(2) {
		d.versions = nil
	} else {
		sent.ValidFrom = s.hours(-4, 4)
		d.versions = append(d.versions, &version{from: *sent.ValidFrom, recorded: s.now})
	}
	s.tell("delete %q from %v", d.id, sent.ValidFrom)
	s.w.Put(sent)
}

func (s *simulation) relabel() {
	d := pick(s, s.documents...)
	route, next, change := client.Path("PUT /documents/%s/access", d.id), d.labels, server.AccessChange{}
	if s.oneIn(2) {
		next.whole = s.label()
		change.Access = &next.whole
	} else {
		next.secret = s.rules()
		change.Sections = next.secret
	}
	if !d.exists() {
		s.w.Refused(corpus.NotFound, route, change)
		return
	}
	s.tell("relabel %q %v", d.id, next)
	s.w.Do(route, change, nil)
	d.relabel(next, s.now)
}

func (s *simulation) regroup() {
	member, open := pick(s, users...), groups
	change := identity.PrincipalChange{MemberOf: []string{}}
	if i := s.IntN(6); i < len(groups) {
		member, open = groups[i], groups[i+1:] // so that there is no cycle
	} else {
		s.clearance[member] = pick(s, corpus.Internal, corpus.Confidential)
		change.Clearance = new(s.clearance[member])
	}
	for _, group := range open {
		if s.oneIn(2) {
			change.MemberOf = append(change.MemberOf, group)
		}
	}
	s.tell("%s is in %v, cleared for %q", member, change.MemberOf, s.clearance[member])
	s.w.Do(client.Path("PUT /principals/%s", member), change, nil)
	s.groups[member] = change.MemberOf
}

func (s *simulation) tick() {
	clock := time.Unix(s.clock.Add(int64(s.IntN(7)-2)*3600), 0)
	if s.tell("the clock shows %v", clock); clock.After(s.now) {
		s.now = clock
	}
}

func (s *simulation) disturb() {
	switch d := pick(s, s.documents...); {
	case s.oneIn(3) && d.written:
		s.erase(d)
	case s.oneIn(3):
		s.tell("flush")
		live, _ := s.w.Bundles.Live()
		if err := live.Index.Flush(s.t.Context()); err != nil {
			s.t.Fatal(err)
		}
	default:
		s.tell("restart")
		s.w.Restart()
	}
}

func (s *simulation) migrate() {
	m, step, body := &s.migration, "", any(nil)
	switch m.State {
	case "", "retired", "cancelled":
		live, _ := s.w.Bundles.Live()
		sizes := slices.DeleteFunc([]int{64, 96, 128}, func(n int) bool { return n == live.Chunking.MaxTokens })
		s.tell("start a migration")
		s.w.Do("POST /migrations", bundle.Recipe{Chunking: corpus.Chunking{MaxTokens: pick(s, sizes...)}}, m)
		return
	case "live":
		step = pick(s, "rollback", "rollback", "retire")
	case "rolled_back":
		step = pick(s, "cutover", "retire")
	case "paused":
		step = "resume"
	default:
		step = pick(s, "cutover", "cutover", "cutover", "pause", "cancel")
	}
	if step == "cutover" {
		body = server.Cutover{Force: true}
		for m.State == "backfilling" {
			time.Sleep(5 * time.Millisecond)
			s.w.Do("GET /migrations/"+m.ID, nil, m)
		}
	}
	s.tell("%s", step)
	s.w.Do("POST /migrations/"+m.ID+"/"+step, body, m)
}

// ask makes one request. Every chunk has the word "topic", so a lexical search
// for that with room to spare shows exactly what is visible.
func (s *simulation) ask() {
	user, at := pick(s, users...), s.now
	req := corpus.Request{Query: "topic", Mode: corpus.Lexical, Budget: 8000, MaxPassages: 200, MinRelevance: new(0.0)}
	if s.oneIn(3) {
		req.AsOf = s.hours(-10, 0)
		at = *req.AsOf
	}
	known := s.now
	if s.oneIn(5) {
		req.AsOf, req.KnownAt = &at, s.hours(-10, 0)
		known = *req.KnownAt
	}
	visible := s.visible(user, at, known)
	wanted := visible
	switch s.IntN(4) {
	case 0:
		req.Mode, req.Budget, wanted = pick(s, corpus.Hybrid, corpus.Vector, corpus.Lexical), 100+s.IntN(300), nil
	case 1:
		req.Mode, req.MinRelevance, req.MaxPassages = corpus.Hybrid, nil, 0
		if req.Query = fmt.Sprintf("mk%dx", s.IntN(s.serial+1)); len(visible) > 0 && s.oneIn(2) {
			req.Query = pick(s, visible...)
		}
		wanted = slices.DeleteFunc(slices.Clone(visible), func(marker string) bool { return marker != req.Query })
	}
	var reply retrieve.Reply
	s.keys[user].Do("POST /context", req, &reply)
	a, shown := answer{Reply: reply, at: s.now}, markers.FindAllString(reply.Context, -1)
	for _, d := range s.documents {
		if slices.ContainsFunc(reply.Passages, func(p corpus.Passage) bool { return p.Document == d.id }) {
			a.showed = append(a.showed, d)
		}
		if d.contested && req.KnownAt != nil { // the model has only today's supersessions
			its := markers.FindAllString(strings.Join(d.said, " "), -1)
			shown, visible = append(shown, its...), append(visible, its...)
		}
	}
	s.answers = append(s.answers, a)
	if !within(shown, visible) || !within(wanted, shown) {
		s.t.Fatalf("%s asked for %q (%s, as of %v, known at %v) and got %v; they may see %v, and must see %v", user, req.Query, req.Mode, req.AsOf, req.KnownAt, shown, visible, wanted)
	}
	counter, err := assemble.Tokenizer("") // which its own tests hold to tiktoken
	if err != nil || counter.Count(reply.Context) != reply.Tokens || reply.Tokens > req.Budget {
		s.t.Fatalf("%d tokens of %d, %v:\n%s", reply.Tokens, req.Budget, err, reply.Context)
	}
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(marker string) bool { return !slices.Contains(all, marker) })
}

func (s *simulation) replay() {
	if len(s.answers) == 0 {
		return
	}
	old := pick(s, s.answers...)
	want := audit.Replay{Outcome: audit.Exact, Context: old.Context}
	if slices.ContainsFunc(old.showed, func(d *document) bool { return d.erased }) {
		want = audit.Replay{Outcome: audit.Erased}
	}
	var got audit.Replay
	s.w.Do("POST /manifests/"+old.Manifest+"/replay", nil, &got)
	if got.Outcome == audit.Expired && old.at.Before(s.expired) && !slices.ContainsFunc(old.showed, func(d *document) bool { return d.keeps(old.at) }) {
		return
	}
	rerunnable := !s.thinned && s.migration.State == ""
	if got.Outcome != want.Outcome || got.Context != want.Context || got.Rerun == "differs" || rerunnable && got.Rerun != "same" {
		s.t.Fatalf("replay of %s: %+v, want %+v", old.Manifest, got, want)
	}
}
