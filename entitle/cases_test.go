package entitle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// These tests put the rules to work in a whole server.

const (
	marker = "quillfeather"
	pay    = "# Pay\n\nSalaries are paid monthly.\n\n## Salary bands\n\nThe top salary band is called " + marker + ".\n"
)

func allow(names ...string) *corpus.Label { return &corpus.Label{Allow: names} }

func asOf(t time.Time) func(*corpus.Request) { return func(r *corpus.Request) { r.AsOf = &t } }

// expectMarker checks whether u can get at the marker in document "pay", by a
// search and by its id.
func expectMarker(t *testing.T, u servertest.User, want bool) {
	t.Helper()
	var reading retrieve.Reading
	if err := u.Try("GET /documents/pay", nil, &reading); err != nil && corpus.CodeOf(err) != corpus.NotFound {
		t.Fatal(err)
	}
	found := u.Ask("top salary band", servertest.NoFloor).Context
	if strings.Contains(found, marker) != want || strings.Contains(reading.Text, marker) != want {
		t.Fatalf("the marker should show: %v\nsearch: %s\nreading: %s", want, found, reading.Text)
	}
}

// counting counts the passages that are embedded.
type counting struct {
	embed.Embedder
	passages atomic.Int64
}

func (c *counting) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	c.passages.Add(int64(len(texts)))
	return c.Embedder.Passages(ctx, texts)
}

func (c *counting) install(config *server.Config) {
	open := config.OpenModel
	config.OpenModel = func(ctx context.Context, m corpus.Model) (_ embed.Embedder, err error) {
		c.Embedder, err = open(ctx, m)
		return c, err
	}
}

func TestRemovingAGroupKeepsADirectGrant(t *testing.T) {
	var model counting
	w := servertest.New(t, model.install)
	alice, bob := w.Reader("alice", "hr"), w.Reader("bob", "hr")
	w.Put(servertest.Doc("pay", pay, "group:hr", "user:alice"))
	expectMarker(t, bob, true)
	embedded := model.passages.Load()
	w.Do("PUT /documents/pay/access", server.AccessChange{Access: allow("user:alice")}, nil)
	expectMarker(t, bob, false)
	expectMarker(t, alice, true)
	if n := model.passages.Load() - embedded; n != 0 {
		t.Errorf("%d passages were embedded", n)
	}
}

func TestARevocationHoldsWithWarmCaches(t *testing.T) {
	for name, c := range map[string]struct {
		route string
		body  any
	}{
		"leave":   {"PUT /principals/user:bob", identity.PrincipalChange{Leave: []string{"group:payroll"}}},
		"disable": {"PUT /principals/group:hr", identity.PrincipalChange{Disabled: new(true)}},
		"deny":    {"PUT /documents/pay/access", server.AccessChange{Access: &corpus.Label{Allow: []string{"group:hr"}, Deny: []string{"user:bob"}}}},
		"section": {"PUT /documents/pay/access", server.AccessChange{Sections: []corpus.Rule{{Heading: "salary BANDS", Access: corpus.Label{Classification: corpus.Restricted}}}}},
		"delete":  {"POST /documents", server.Batch{Documents: []corpus.Document{{ID: "pay", Deleted: true}}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := servertest.New(t)
			w.Join("group:payroll", "hr")
			bob := w.Reader("bob", "payroll")
			w.Put(servertest.Doc("pay", pay, "group:hr"))
			then := asOf(w.Time())
			w.Put(servertest.Doc("pay", pay+"\nIt is reviewed yearly.\n", "group:hr"))
			expect := func(want bool) {
				t.Helper()
				expectMarker(t, bob, want)
				if past := bob.Ask("top salary band", servertest.NoFloor, then).Context; strings.Contains(past, marker) != want {
					t.Fatalf("the marker should show: %v\nas_of: %s", want, past)
				}
			}
			expect(true)
			w.Do(c.route, c.body, nil)
			expect(false)
			w.Restart()
			expect(false)
		})
	}
}

func TestARevocationHoldsInExplanationsAndAfterARollback(t *testing.T) {
	w := servertest.New(t)
	bob := w.Reader("bob")
	w.Put(servertest.Doc("pay", pay))
	explain := "POST /manifests/" + bob.Ask("top salary band").Manifest + "/explain"
	bob.Do(explain, server.ExplainRequest{Document: "pay"}, nil)

	var m migrate.Status
	w.Do("POST /migrations", bundle.Recipe{Chunking: corpus.Chunking{MaxTokens: 64}}, &m)
	for path := "/migrations/" + m.ID; m.State == "backfilling"; time.Sleep(5 * time.Millisecond) {
		w.Do("GET "+path, nil, &m)
	}
	w.Do("POST /migrations/"+m.ID+"/cutover", server.Cutover{Force: true}, nil)
	expectMarker(t, bob, true)
	w.Do("PUT /documents/pay/access", server.AccessChange{Access: allow("group:hr")}, nil)
	w.Do("POST /migrations/"+m.ID+"/rollback", nil, nil)
	expectMarker(t, bob, false)
	bob.Refused(corpus.NotFound, explain, server.ExplainRequest{Document: "pay"})
}

func TestRenamingARestrictedHeadingIsRefused(t *testing.T) {
	w := servertest.New(t)
	bob, d := w.Reader("bob"), servertest.Doc("pay", pay)
	d.Sections = []corpus.Rule{{Heading: "Salary bands", Access: *allow("group:hr")}}
	w.Put(d)
	d.Text = new(strings.Replace(pay, "Salary bands", "Grades", 1))
	for _, d.Sections = range [][]corpus.Rule{d.Sections, nil} {
		if message := w.Refused(corpus.UnmatchedSection, "POST /documents", server.Batch{Documents: []corpus.Document{d}}); !strings.Contains(message, "Salary bands") {
			t.Errorf("%q does not name the rule", message)
		}
	}
	expectMarker(t, bob, false)
}

func TestSharingADraftDoesNotShareItsPast(t *testing.T) {
	w := servertest.New(t)
	bob := w.Reader("bob")
	w.Put(corpus.Document{ID: "pay", Text: new(pay)})
	then := w.Time()
	w.Put(corpus.Document{ID: "pay", Text: new(strings.Replace(pay, marker, "nothing", 1))})
	w.Do("PUT /documents/pay/access", server.AccessChange{Access: allow(corpus.Everyone)}, nil)
	bob.Do("GET /documents/pay", nil, nil)
	for _, past := range []func(*corpus.Request){asOf(then), func(r *corpus.Request) { r.KnownAt = &then }} {
		if own, others := w.Ask("top salary band", past), bob.Ask("top salary band", servertest.NoFloor, past); !strings.Contains(own.Context, marker) || others.Context != "" {
			t.Errorf("the writer got %q, and the new reader %q", own.Context, others.Context)
		}
	}
}

func TestASyncDoesNotUndoATightening(t *testing.T) {
	w := servertest.New(t)
	bob := w.Reader("bob")
	w.Put(servertest.Doc("pay", pay))
	w.Do("PUT /documents/pay/access", server.AccessChange{Access: allow("group:hr")}, nil)
	for _, text := range []string{pay, pay + "\nIt is reviewed yearly.\n"} {
		w.Put(servertest.Doc("pay", text))
		expectMarker(t, bob, false)
	}
}

// Every chunk that the caller may not read is nearer to the query than any that
// they may. The measure is an exact search of the readable ones.
func TestANarrowCallerGetsTheirNearestChunks(t *testing.T) {
	const query, total = "when are salaries paid?", 10_000
	w, model := servertest.New(t), embedtest.Open(t)
	topics := strings.Fields("otters volcanoes sonnets glaciers trumpets orchids comets chess pasta canoes owls lichen")
	bands := []int{1, total / 100, total / 5}
	documents, texts := make([]corpus.Document, total), make([]string, len(topics)*len(topics))
	for i := range documents {
		d := servertest.Doc(fmt.Sprint(i), "Salaries are paid monthly.", "group:hr")
		for _, n := range bands {
			if i < n {
				j := min(i, len(texts)-1) // the rest are copies, which are embedded once
				texts[j] = "On " + topics[j/len(topics)] + " and " + topics[j%len(topics)]
				d.Text, d.Access.Allow = &texts[j], append(d.Access.Allow, fmt.Sprint("group:", n))
			}
		}
		documents[i] = d
	}
	w.Put(documents...)
	live, now := w.Bundles.Live()
	raw, err1 := model.Query(t.Context(), query)
	vectors, err2 := model.Passages(t.Context(), texts)
	if err := errors.Join(err1, err2, w.Ready(t.Context()), live.Index.Flush(t.Context())); err != nil {
		t.Fatal(err)
	}
	cosine := func(i int) (sum float32) {
		for d, x := range vectors[min(i, len(texts)-1)] {
			sum += x * raw[d]
		}
		return sum
	}

	for _, n := range bands {
		var exact []float32
		for i := range n {
			exact = append(exact, cosine(i))
		}
		slices.Sort(exact)
		exact = exact[max(n-10, 0):]

		caller := corpus.Caller{Tenant: "default", Principal: "user:a", Groups: []string{fmt.Sprint("group:", n)}}
		rights := entitle.Resolve(caller, w.Ledger.Directory(caller.Tenant, now.Seq))
		scope, err := live.Index.Scope(index.Gate{Moment: now, Rights: &rights})
		if err != nil {
			t.Fatal(err)
		}
		found, err := scope.Search(index.Query{Vector: vec.Quantize(raw), Depth: 100})
		if err != nil || len(found.Hits) < min(n, 100) {
			t.Fatalf("of %d readable chunks, %d are candidates: %v", n, len(found.Hits), err)
		}
		nearest := 0
		for _, hit := range found.Hits {
			chunk, _ := scope.Chunk(hit.Row)
			if i, _ := strconv.Atoi(chunk.History.ID); i >= n {
				t.Fatalf("chunk %d is a candidate, and only %d are readable", i, n)
			} else if cosine(i) >= exact[0] {
				nearest++
			}
		}
		if nearest < len(exact) {
			t.Errorf("of %d readable chunks, %d of the nearest %d were found", n, nearest, len(exact))
		}
	}
}

func TestInspection(t *testing.T) {
	w := servertest.New(t)
	w.Join("user:bob")
	d := servertest.Doc("pay", pay, "user:admin")
	w.Put(d)
	d.Text, d.Access = new(pay+"\nIt is reviewed yearly.\n"), allow(corpus.Everyone)
	d.Sections = []corpus.Rule{{Heading: "Salary bands", Access: corpus.Label{Allow: []string{"group:hr"}, Classification: corpus.Confidential}}}
	w.Put(d)
	d.Text, d.ValidFrom = new(pay), new(w.Time().Add(time.Hour))
	w.Put(d)

	for query, want := range map[string]string{
		"user:bob":                "past current scheduled; true allowed to everyone; false allowed to everyone, Salary bands matches no allow entry",
		"user:new?group=group:hr": "past current scheduled; true allowed to everyone; false allowed to everyone, Salary bands needs confidential clearance",
		"user:bob?revision=1":     "past current scheduled; false matches no allow entry, today allowed to everyone; false matches no allow entry, today allowed to everyone, today Salary bands matches no allow entry",
	} {
		var found retrieve.Inspection
		w.Do("GET /documents/pay/access/"+query, nil, &found)
		var got []string
		for _, e := range found.Timeline {
			got = append(got, e.State)
		}
		for _, s := range found.Sections {
			var layers []string
			for _, l := range s.Labels {
				layers = append(layers, map[bool]string{true: "today "}[l.Today]+strings.TrimSpace(l.Heading+" "+l.Verdict.String()))
			}
			got[len(got)-1] += fmt.Sprintf("; %v %s", *s.Readable, strings.Join(layers, ", "))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s:\n got %s\nwant %s", query, strings.Join(got, " "), want)
		}
	}
	w.Refused(corpus.UnknownPrincipal, "GET /documents/pay/access/user:bbo", nil)

	for _, outsider := range []identity.KeyRequest{
		{Principal: "user:bob", Scopes: []corpus.Scope{corpus.Read, corpus.Write}},
		{Principal: "user:admin", Scopes: []corpus.Scope{corpus.Admin}, Sources: []string{"wiki"}},
		{Principal: "user:admin", Scopes: []corpus.Scope{corpus.Admin}, Clearance: corpus.Internal},
	} {
		if got := w.NewKey(outsider).Refused(corpus.NotFound, "GET /documents/pay/access", nil); got != corpus.NoDocument("pay").Error() {
			t.Errorf("%+v was told %q", outsider, got)
		}
	}
}
