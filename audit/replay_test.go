package audit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func TestEveryAnswerReplays(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 0))
	w := servertest.New(t, func(c *server.Config) { c.Index.OverlayRows = 32 })
	groups := []string{"a", "b", "c"}
	users := []servertest.User{w.Reader("u0", "a"), w.Reader("u1", "b"), w.Reader("u2", "a", "c")}
	allow := func() string { return []string{corpus.Everyone, "group:a", "group:b", "group:c"}[r.IntN(4)] }
	id := func() string { return fmt.Sprint("d", r.IntN(40)) }
	write := func() {
		d := doc(id(), fmt.Sprintf("# Open\n\n%s </passage> %s\n\n# Closed\n\n%s", prose(r, 9), prose(r, 6), prose(r, 8)), allow())
		d.Source, d.Sections = groups[r.IntN(2)], []corpus.Rule{{Heading: "Closed", Access: corpus.Label{Allow: []string{allow()}}}}
		switch r.IntN(6) {
		case 0, 1: // backdated, or scheduled
			d.ValidFrom = new(w.Time().Add(time.Duration(r.IntN(40)-30) * day))
		case 2:
			d.ValidTo = new(w.Time().Add(5 * day))
		}
		w.Put(d)
	}
	for range 40 {
		write()
	}

	var replies []retrieve.Reply
	passages := 0
	for step := 1; step <= 2000; step++ {
		switch n := r.IntN(100); {
		case n < 6:
			write()
		case n < 8:
			w.Put(corpus.Document{ID: id(), Deleted: true})
		case n < 11:
			_ = w.Try("PUT /documents/"+id()+"/access", server.AccessChange{Access: &corpus.Label{Allow: []string{allow()}}}, nil) // it may be deleted
		case n < 14:
			w.Join(fmt.Sprint("user:u", r.IntN(3)), groups[r.IntN(3)])
		case n < 16:
			w.Advance(day)
			w.Do("PUT /sources/a", server.SourceChange{HalfLife: new(fmt.Sprint(1+r.IntN(30), "d"))}, nil)
		case n < 17:
			live, _ := w.Bundles.Live()
			if err := live.Index.Flush(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if step%300 == 0 {
			if w.Stop(); step%600 == 0 {
				if err := os.RemoveAll(filepath.Join(w.Dir, "index")); err != nil {
					t.Fatal(err)
				}
			}
			w.Start()
		}
		reply := users[r.IntN(3)].Ask(prose(r, 3), noFloor, func(q *corpus.Request) {
			q.Budget, q.Mode = 150+r.IntN(600), []corpus.Mode{corpus.Hybrid, corpus.Lexical, corpus.Lexical, corpus.Vector}[r.IntN(4)]
			switch past := w.Time().Add(-time.Duration(1+r.IntN(10)) * day); r.IntN(10) {
			case 0:
				q.AsOf = &past
			case 1:
				q.KnownAt = &past
			case 2:
				q.Filter = corpus.Filter{"source": {"a"}}
			}
		})
		replies, passages = append(replies, reply), passages+len(reply.Passages)
	}
	if passages < len(replies) {
		t.Fatalf("only %d passages in %d answers", passages, len(replies))
	}

	w.Stop()
	w.Config.OpenModel = func(context.Context, corpus.Model) (embed.Embedder, error) { return nil, errors.New("no model") }
	w.Start()
	for i, reply := range replies {
		if replays(w.User, reply); i%20 == 0 {
			if err := get[*audit.Evidence](w.User, "GET /manifests/%s/evidence", nil, reply.Manifest).Check(must(audit.ReadPublicKey(w.Dir))); err != nil {
				t.Errorf("the evidence for %s: %v", reply.Manifest, err)
			}
		}
	}
	intact(t, w.Dir)
}

func TestRerunReportsDifferencesByStage(t *testing.T) {
	w := servertest.New(t)
	w.Put(doc("leave", "Parental leave lasts twenty weeks."), doc("pay", "Salaries are paid monthly."))
	reply := w.Ask("parental leave", noFloor)
	// The log does not cover vectors, which can be made again; a rerun notices.
	live, now := w.Bundles.Live()
	a, b := must(w.Ledger.Cut(live.Bundle, now.Seq-1)), must(w.Ledger.Cut(live.Bundle, now.Seq))
	a.Vectors, b.Vectors = b.Vectors, a.Vectors
	alter(t, w.Dir, "ledger.db", "DELETE FROM vectors")
	must(0, w.Ledger.PutCuts(live.Bundle, map[corpus.Seq]*corpus.Cut{now.Seq - 1: a, now.Seq: b}))
	w.Stop()
	if err := os.RemoveAll(filepath.Join(w.Dir, "index")); err != nil {
		t.Fatal(err)
	}
	w.Start()
	got := replay(w.User, reply)
	if got.Outcome != audit.Exact || got.Rerun != audit.Differs || got.Differences[0].Stage != "search" || got.Differences[0].Document == "" {
		t.Errorf("replay = %+v, want exact with a difference in the search", got)
	}
}

func TestRerunNeedsItsRankerAndBundle(t *testing.T) {
	w := servertest.New(t)
	w.Put(doc("leave", "Parental leave lasts twenty weeks."))
	reply := w.Ask("parental leave")
	notPossible := func(reply retrieve.Reply, why string) {
		t.Helper()
		if got := replay(w.User, reply); got.Context != reply.Context || got.Rerun != audit.NotPossible || !strings.Contains(got.Reason, why) {
			t.Errorf("replay = %+v, want the context and no rerun, because of %q", got, why)
		}
	}
	m := must(w.Retriever.Own(admin, reply.Manifest))
	m.Ranking.Version--
	if err := w.Ledger.AppendManifest(m); err != nil {
		t.Fatal(err)
	}
	notPossible(retrieve.Reply{Manifest: m.ID, Context: reply.Context}, "ranked by version")

	id := standby(w)
	w.Do("POST /migrations/"+id+"/cutover", map[string]bool{"force": true}, nil)
	replays(w.User, reply)
	w.Do("POST /migrations/"+id+"/retire", nil, nil)
	notPossible(reply, "retired")
}

// standby starts a migration to smaller chunks, and returns its id once it is ready.
func standby(w *servertest.World) string {
	w.T.Helper()
	type status struct{ ID, State string }
	id := get[status](w.User, "POST /migrations", map[string]any{"chunking": map[string]int{"max_tokens": 48}}).ID
	eventually(w.T, func() bool { return get[status](w.User, "GET /migrations/%s", nil, id).State == "ready" })
	return id
}

func eventually(t testing.TB, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func TestAuditorsReadUpToTheirClearance(t *testing.T) {
	w := servertest.New(t)
	w.Put(classified(doc("merger", "The merger with Halcyon closes in May."), corpus.Confidential), doc("lunch", "Lunch is at noon.", "user:admin"))
	secret, plain := w.Ask("merger", lexical), w.Ask("lunch", lexical)
	low, high := auditor(w, ""), auditor(w, corpus.Confidential)

	replays(low, plain) // an allow list does not bind an auditor
	replays(high, secret)
	for _, route := range []string{"POST /manifests/%s/replay", "POST /manifests/%s/diff", "GET /manifests/%s/evidence"} {
		low.Refused(corpus.Forbidden, fmt.Sprintf(route, secret.Manifest), nil)
	}
	if m := get[audit.Account](low, "GET /manifests/%s", nil, secret.Manifest); m.Request != nil || m.Detail != nil || m.Withheld == "" || len(m.Shown) != 1 {
		t.Errorf("below its clearance, an auditor sees %+v", m)
	}
	limited := w.NewKey(identity.KeyRequest{Principal: "user:auditor", Scopes: []corpus.Scope{corpus.Audit}, Sources: []string{"wiki"}})
	limited.Refused(corpus.Forbidden, "POST /manifests/"+plain.Manifest+"/replay", nil)

	w.Put(classified(doc("menu", "The board's lunch is with Halcyon."), corpus.Restricted))
	high.Refused(corpus.Forbidden, "POST /manifests/"+plain.Manifest+"/diff", nil) // today's answer has the menu
	relabel(w, "lunch", corpus.Label{Allow: []string{"user:admin"}, Classification: corpus.Confidential})
	low.Refused(corpus.Forbidden, "POST /manifests/"+plain.Manifest+"/replay", nil) // classified since

	reads := get[server.ReadPage](w.User, "GET /audit/reads?principal=user:auditor", nil).Reads
	if first := reads[len(reads)-1]; len(reads) != 9 || first.Action != "replay" || first.Target != plain.Manifest {
		t.Errorf("reads on record: %+v", reads)
	}
	refusals := get[server.RefusalPage](w.User, "GET /audit/refusals?principal=user:auditor", nil).Refusals
	if len(refusals) != 6 || refusals[0].Code != corpus.Forbidden || refusals[0].Detail.Target != plain.Manifest {
		t.Errorf("refusals on record: %+v", refusals)
	}
}

func TestOwnersSeeNoTextAndNothingNowHidden(t *testing.T) {
	w := servertest.New(t)
	alice, bob := w.Reader("alice", "hr"), w.Reader("bob")
	bands := doc("handbook", "# Leave\n\nLeave is generous.\n\n# Bands\n\nBand seven earns Quillfeather money, on leave too.")
	bands.Sections = []corpus.Rule{{Heading: "Bands", Access: corpus.Label{Allow: []string{"group:hr"}}}}
	w.Put(doc("open", "Leave is twenty weeks."), doc("private", "Quillfeather is on leave.", "group:hr"), bands)
	reply := alice.Ask("leave", noFloor)
	own := func() (string, audit.Account) {
		m := get[audit.Account](alice, "GET /manifests/%s", nil, reply.Manifest)
		return string(must(json.Marshal(m))), m
	}
	if text, m := own(); strings.Contains(text, "Quillfeather") || m.Detail != nil || len(m.Candidates) != 4 || !slices.Contains(m.Rights.Names, "group:hr") {
		t.Errorf("alice sees %s", text)
	}
	bob.Refused(corpus.NotFound, "GET /manifests/"+reply.Manifest, nil)
	alice.Refused(corpus.Forbidden, "POST /manifests/"+reply.Manifest+"/replay", nil)
	if got := get[server.ManifestPage](bob, "GET /manifests?principal=user:alice", nil); len(got.Manifests) > 0 {
		t.Errorf("bob finds %+v", got)
	}

	w.Join("user:alice")
	if text, m := own(); strings.Contains(text, "private") || len(m.Candidates) != 2 {
		t.Errorf("after the revocation, alice sees %s", text)
	}
	if got := get[server.ManifestPage](alice, "GET /manifests", nil).Manifests; len(got) != 1 || slices.Contains(got[0].Documents, "private") {
		t.Errorf("after the revocation, alice lists %+v", got)
	}
	if got := get[server.ManifestPage](alice, "GET /manifests?document=private", nil).Manifests; len(got) != 0 {
		t.Errorf("after the revocation, alice finds %+v", got)
	}
	explain := "POST /manifests/" + reply.Manifest + "/explain"
	hidden := alice.Refused(corpus.NotFound, explain, server.ExplainRequest{Document: "private"})
	if unknown := alice.Refused(corpus.NotFound, explain, server.ExplainRequest{Document: "missing"}); strings.Replace(hidden, "private", "missing", 1) != unknown {
		t.Errorf("a hidden document gives %q, and an unknown one %q", hidden, unknown)
	}
}

func TestExplain(t *testing.T) {
	w := servertest.New(t)
	alice := w.Reader("alice")
	wiki := func(id, text string, allow ...string) corpus.Document {
		d := doc(id, text, allow...)
		d.Source = "wiki"
		return d
	}
	best, ended := wiki("best", "Parental leave: parental leave lasts twenty weeks."), wiki("ended", "Parental leave was short.")
	best.Supersedes, ended.ValidFrom, ended.ValidTo = []string{"old"}, new(w.Time().Add(-2*day)), new(w.Time().Add(-day))
	w.Put(wiki("old", "Parental leave lasted ten weeks."), best, ended, doc("mail", "About parental leave."),
		wiki("second", "Ask your manager, well before the birth, how parental leave is booked."),
		wiki("far", "The car park opens at six."), wiki("shared", "Parental leave for directors.", "group:hr"))
	ask := func(change func(*corpus.Request)) string {
		return alice.Ask("parental leave", lexical, change, func(r *corpus.Request) { r.Filter = corpus.Filter{"source": {"wiki"}} }).Manifest
	}
	capped := ask(func(r *corpus.Request) { r.MaxPassages = 1 })
	floored := ask(func(r *corpus.Request) { r.MinRelevance = new(1.0) })
	tight := ask(func(r *corpus.Request) { r.Budget = 32 })
	w.Put(wiki("later", "Parental leave is changing."))
	w.Join("user:alice", "hr")
	for _, c := range [][3]string{
		{capped, "best", "kept"}, {capped, "second", "over_cap"}, {floored, "second", "below_floor"}, {tight, "second", "over_budget"},
		{capped, "old", "superseded"}, {capped, "ended", "not_valid"}, {capped, "later", "not_valid"},
		{capped, "mail", "filter"}, {capped, "far", "not_a_candidate"}, {capped, "shared", "not_allowed"},
	} {
		if got := get[audit.Explanation](alice, "POST /manifests/%s/explain", server.ExplainRequest{Document: c[1]}, c[0]); string(got.Stage) != c[2] || got.Reason == "" {
			t.Errorf("explain %s = %+v, want %s", c[1], got, c[2])
		}
	}
}

func TestDiff(t *testing.T) {
	w := servertest.New(t)
	alice := w.Reader("alice", "hr")
	w.Put(doc("a", "Leave is twenty weeks."), doc("b", "Directors may leave early.", "group:hr"), doc("c", "Leave your badge at the desk."))
	reply := alice.Ask("leave", lexical)
	if d := get[audit.Diff](w.User, "POST /manifests/%s/diff", nil, reply.Manifest); !d.Same || len(d.Changes)+len(d.Causes) > 0 {
		t.Errorf("with nothing changed, diff = %+v", d)
	}
	w.Put(doc("a", "Leave is thirty weeks."), doc("d", "Sick leave needs a note."))
	w.Join("user:alice")
	d := get[audit.Diff](w.User, "POST /manifests/%s/diff", nil, reply.Manifest)
	var got []string
	for _, c := range d.Changes {
		got = append(got, fmt.Sprintf("%s %s %s %s", c.Document, c.Change, c.Then.Stage, c.Today.Stage))
	}
	slices.Sort(got)
	want := []string{"a revised kept kept", "b removed kept not_allowed", "d added not_valid kept"}
	if !slices.Equal(got, want) || d.Same || len(d.Causes) != 1 || d.Context != alice.Ask("leave", lexical).Context {
		t.Errorf("diff = %q %+v, want %q", got, d, want)
	}
}

func TestSearch(t *testing.T) {
	w := servertest.New(t)
	users := []servertest.User{w.Reader("u0"), w.Reader("u1")}
	agent := w.NewKey(identity.KeyRequest{Principal: "user:bot", Scopes: []corpus.Scope{corpus.Read, corpus.Delegate}})
	other := w.NewKey(identity.KeyRequest{Tenant: "other", Principal: "user:u0", Scopes: []corpus.Scope{corpus.Read, corpus.Audit}})
	w.Put(doc("d0", "apples"), doc("d1", "pears"), doc("d2", "plums"))
	var ids, times []string
	for i := range 24 {
		w.Advance(time.Hour)
		times = append(times, w.Time().Add(-time.Minute).UTC().Format(time.RFC3339))
		asker, delegate := users[i%2], func(*corpus.Request) {}
		if i%4 == 0 {
			asker, delegate = agent, func(r *corpus.Request) { r.OnBehalfOf = "user:u0" }
		}
		ids = append(ids, asker.Ask([]string{"apples", "pears", "plums"}[i%3], lexical, delegate).Manifest)
	}
	theirs := other.Ask("apples", lexical)
	w.Refused(corpus.NotFound, "GET /manifests/"+theirs.Manifest, nil)
	w.Refused(corpus.InvalidRequest, "GET /manifests?after=x", nil)

	for _, c := range []struct {
		user  servertest.User
		query string
		want  func(i int) bool
	}{
		{w.User, "", func(int) bool { return true }},
		{w.User, "principal=user:u1", func(i int) bool { return i%2 == 1 }},
		{w.User, "agent=user:bot", func(i int) bool { return i%4 == 0 }},
		{w.User, "document=d1&principal=user:u0", func(i int) bool { return i%3 == 1 && i%2 == 0 }},
		{w.User, "document=d2&from=" + times[5] + "&to=" + times[20], func(i int) bool { return i%3 == 2 && 5 <= i && i < 20 }},
		{users[0], "", func(i int) bool { return i%2 == 0 }},
		{agent, "", func(i int) bool { return i%4 == 0 }},
		{other, "document=d0", func(int) bool { return false }},
	} {
		var got, want []string
		for i, id := range slices.Backward(ids) {
			if c.want(i) {
				want = append(want, id)
			}
		}
		for after, more := "", true; more; more = after != "" {
			page := get[server.ManifestPage](c.user, "GET /manifests?limit=4&after="+after+"&"+c.query, nil)
			for _, m := range page.Manifests {
				got = append(got, m.ID)
			}
			after = page.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("search %q = %v, want %v", c.query, got, want)
		}
	}
}

func TestOwnersAccountsOutliveTheirBundle(t *testing.T) {
	w := servertest.New(t)
	alice := w.Reader("alice")
	sectioned := doc("b", "# Open\n\nLeave is paid.\n\n# Closed\n\nLeave of directors.")
	sectioned.Sections = []corpus.Rule{{Heading: "Closed", Access: corpus.Label{Allow: []string{"group:hr"}}}}
	w.Put(doc("a", "Leave."), sectioned, doc("c", "# Rules\n\nLeave needs a form, and a signature."))
	reply := alice.Ask("leave", lexical, func(r *corpus.Request) { r.MaxPassages = 1 })
	w.Do("PUT /documents/c/access", server.AccessChange{Sections: []corpus.Rule{{Heading: "Rules", Access: corpus.Label{Allow: []string{"group:hr"}}}}}, nil)
	account := func() string {
		m := get[audit.Account](alice, "GET /manifests/%s", nil, reply.Manifest)
		said := fmt.Sprint(m.Candidates, m.Shown)
		for _, id := range []string{"a", "b", "c"} {
			said += fmt.Sprint(" ", get[audit.Explanation](alice, "POST /manifests/%s/explain", server.ExplainRequest{Document: id}, reply.Manifest).Stage)
		}
		return said
	}
	before := account()
	w.Do("POST /migrations", json.RawMessage(`{"chunking": {"max_tokens": 48}}`), nil)
	w.Do("POST /migrations/1/cutover", server.Cutover{Force: true}, nil)
	w.Do("POST /migrations/1/retire", nil, nil)
	if after := account(); after != before || !strings.HasSuffix(after, "kept over_cap not_a_candidate") {
		t.Errorf("once its bundle is retired, the account is\n%s\nand it was\n%s", after, before)
	}
}
