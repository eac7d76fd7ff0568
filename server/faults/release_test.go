package faults

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

var record = flag.Bool("record", false, "write the fixture of the present format, if it has none")

// A release is what the first version to write a format left behind. Its
// fixture, testdata/formatN.zip, has the data folder under data/ and the rest in
// release.json. A fixture is never written again.
type release struct {
	Time       time.Time // when its server stopped
	Calls      []call
	Checkpoint audit.Checkpoint
	Evidence   json.RawMessage
	Backup     []byte

	files fs.FS
}

// A call is a request, and what its reply must go on saying.
type call struct {
	Key, Route  string
	Body, Reply any
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fixture(format int) string { return fmt.Sprintf("testdata/format%d.zip", format) }

func readRelease(t testing.TB, format int) *release {
	t.Helper()
	raw, err := os.ReadFile(fixture(format))
	if err != nil {
		t.Fatalf("%v; a new format needs `go test ./server/faults -run Release -record`", err)
	}
	r := &release{files: must(zip.NewReader(bytes.NewReader(raw), int64(len(raw))))}
	if err := json.Unmarshal(must(fs.ReadFile(r.files, "release.json")), r); err != nil {
		t.Fatal(err)
	}
	return r
}

// folder returns a copy of r's data folder.
func (r *release) folder(t testing.TB) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, must(fs.Sub(r.files, "data"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

func (r *release) clock(c *server.Config) { c.Clock = func() time.Time { return r.Time } }

// check makes r's calls again.
func (r *release) check(w *servertest.World) {
	w.T.Helper()
	for _, c := range r.Calls {
		var got any
		if w.As(c.Key).Do(c.Route, c.Body, &got); !says(got, c.Reply) {
			w.T.Errorf("%s %v:\n got %v\nwant %v", c.Route, c.Body, got, c.Reply)
		}
	}
	var report audit.Report
	if w.Do("POST /audit/verify", audit.Trust{Since: r.Checkpoint.Note, PublicKey: r.Checkpoint.PublicKey}, &report); !report.Intact {
		w.T.Errorf("the log does not verify: %+v", report)
	}
}

// replay makes those of r's calls that a restored backup answers alike.
func (r *release) replay(w *servertest.World) {
	w.T.Helper()
	for _, c := range r.Calls {
		if filepath.Base(c.Route) == "replay" {
			var got any
			if w.Do(c.Route, nil, &got); !says(got, c.Reply) {
				w.T.Errorf("%s:\n got %v\nwant %v", c.Route, got, c.Reply)
			}
		}
	}
}

// carryOn adds to a release's history.
func carryOn(w *servertest.World) {
	w.T.Helper()
	w.Put(servertest.Doc("ferry", "The ferry now leaves at ten."))
	w.Restart()
	reply := w.Ask("when does the ferry leave?")
	if len(reply.Passages) == 0 || reply.Passages[0].Text != "The ferry now leaves at ten." || reply.Passages[0].Revision != 4 {
		w.T.Errorf("after a new revision: %+v", reply)
	}
	verify(w)
}

// says reports whether got is the JSON value want, apart from new fields.
func says(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		for name, value := range want {
			ok = ok && says(fields[name], value)
		}
		return ok
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(items, want, says)
	}
	return reflect.DeepEqual(got, want)
}

func TestEveryReleaseOpensWhole(t *testing.T) {
	if *record {
		recordRelease(t)
	}
	for format := 1; format <= ledger.Format; format++ {
		r := readRelease(t, format)
		t.Run(fmt.Sprint("folder", format), func(t *testing.T) {
			w := servertest.Open(t, r.folder(t), r.clock)
			r.check(w)
			carryOn(w)
		})
		t.Run(fmt.Sprint("backup", format), func(t *testing.T) {
			dir := t.TempDir()
			must(server.Restore(t.Context(), bytes.NewReader(r.Backup), dir, "", audit.Trust{}))
			w := servertest.Open(t, dir)
			w.Do("POST /restore/confirm", nil, nil)
			r.replay(w)
		})
		t.Run(fmt.Sprint("evidence", format), func(t *testing.T) {
			var e audit.Evidence
			if err := cmp.Or(json.Unmarshal(r.Evidence, &e), e.Check(r.Checkpoint.PublicKey)); err != nil {
				t.Error(err)
			}
		})
	}
}

// recordRelease writes a fixture with every kind of record, and of entry about a document.
func recordRelease(t *testing.T) {
	const day = 24 * time.Hour
	r := &release{Time: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	w := servertest.New(t, r.clock)
	post := func(route, body string, out any) { w.Do(route, json.RawMessage(body), out) }
	var replies []retrieve.Reply
	ask := func(u servertest.User, body string) {
		var reply retrieve.Reply
		u.Do("POST /context", json.RawMessage(body), &reply)
		replies = append(replies, reply)
	}

	// What retention then removes.
	w.Put(servertest.Doc("ferry", "The ferry leaves at seven."))
	ask(w.User, `{"query": "ferry", "budget": 200}`)
	w.Put(servertest.Doc("ferry", "The ferry leaves at eight."))
	w.Stop()
	r.Time = r.Time.Add(10 * day)
	w.Start()
	post("PUT /retention", `{"period": "7d"}`, nil)
	w.Do("POST /retention/run", nil, nil)
	post("PUT /retention", `{"period": "100y"}`, nil)

	ann, bob, cy := w.Reader("ann", "payroll"), w.Reader("bob"), w.Reader("cy")
	w.Join("group:payroll", "hr")
	agent := w.NewKey(identity.KeyRequest{Principal: "user:agent", Scopes: []corpus.Scope{corpus.Read, corpus.Delegate}})
	acme := w.NewKey(identity.KeyRequest{Tenant: "acme", Principal: "user:wile", Scopes: []corpus.Scope{corpus.Read, corpus.Write}})
	acme.Put(servertest.Doc("ferry", "Acme's ferry carries anvils."))
	post("PUT /sources/wiki", `{"half_life": "90d", "review_after": "1y"}`, nil)
	post("POST /documents", `{"documents": [
		{"id": "ferry", "text": "The ferry leaves at nine."},
		{"id": "leave-2024", "text": "Parental leave is 16 weeks.", "source": "wiki", "valid_from": "2024-01-01T00:00:00Z", "access": {"allow": ["everyone"]}},
		{"id": "leave", "title": "Leave", "text": "# Leave\n\nParental leave is 20 weeks.\n\n# Pay\n\n| Band | Pay |\n| --- | --- |\n| 7 | 90,000 € |\n\fSee </passage> for 休暇.",
			"source": "wiki", "uri": "https://wiki.example/leave", "meta": {"region": "eu"}, "valid_from": "2026-01-01T00:00:00Z", "valid_to": "2199-01-01T00:00:00Z", "supersedes": ["leave-2024"],
			"access": {"allow": ["everyone"], "deny": ["user:cy"]}, "sections": [{"heading": "Pay", "access": {"allow": ["group:hr"]}}]},
		{"id": "parking", "text": "Parking is free.", "format": "text", "valid_from": "2025-01-01T00:00:00Z", "access": {"allow": ["everyone"]}},
		{"id": "canteen", "text": "The canteen serves soup.", "access": {"allow": ["everyone"]}},
		{"id": "rota", "text": "Nights are on Mondays.", "valid_from": "2026-02-01T00:00:00Z", "access": {"allow": ["everyone"]}},
		{"id": "grievance", "text": "A grievance about the night rota.", "source": "wiki", "access": {"allow": ["everyone"]}}]}`, nil)
	ask(ann, `{"query": "parental leave and pay for band 7", "budget": 500, "min_relevance": 0, "max_passages": 2}`)
	ask(bob, `{"query": "parental leave", "budget": 500, "as_of": "2025-01-01T00:00:00Z", "filter": {"source": ["wiki"]}}`)
	ask(agent, `{"query": "soup", "budget": 200, "on_behalf_of": "user:bob", "mode": "lexical", "tokenizer": "cl100k_base"}`)
	ask(bob, `{"query": "grievance about the rota", "budget": 300}`)
	ask(bob, `{"query": "quantum chromodynamics", "budget": 300}`)
	ask(cy, `{"query": "parking", "budget": 200, "mode": "vector"}`)
	bob.Refused(corpus.Forbidden, "GET /keys", nil)

	post("POST /documents", `{"documents": [{"id": "canteen", "deleted": true}, {"id": "parking", "deleted": true, "valid_from": "2026-01-01T00:00:00Z"},
		{"id": "rota", "text": "Nights are on Fridays.", "valid_from": "2026-01-01T00:00:00Z", "latest": true}]}`, nil)
	post("PUT /documents/rota/access", `{"access": {"allow": ["group:hr"], "classification": "public"}}`, nil)
	post("POST /documents", `{"documents": [{"id": "complaint", "renamed_from": "grievance", "text": "A grievance about the night rota.", "source": "wiki"},
		{"id": "lifts-draft", "text": "The lifts are serviced in May.", "access": {"allow": ["everyone"]}}]}`, nil)
	ask(bob, `{"query": "when are the lifts serviced?", "budget": 200, "max_passages": 1}`)
	post("POST /documents", `{"documents": [{"id": "lifts", "renamed_from": "lifts-draft", "text": "The lifts are serviced in June.", "access": {"allow": ["everyone"]}}]}`, nil)
	post("POST /erasures", `{"document": "complaint"}`, nil)
	post("POST /erasures", `{"principal": "user:cy"}`, nil)
	post("POST /holds", `{"document": "leave", "reason": "a case"}`, nil)

	var m migrate.Status
	for post("POST /migrations", `{"chunking": {"max_tokens": 64}}`, &m); m.State == "backfilling"; time.Sleep(5 * time.Millisecond) {
		w.Do("GET /migrations/"+m.ID, nil, &m)
	}
	post("POST /migrations/"+m.ID+"/cutover", `{"force": true}`, nil)
	ask(ann, `{"query": "when are the night shifts?", "budget": 300, "rerank": true}`)

	keep := func(u servertest.User, route string, fields ...string) {
		var reply map[string]any
		u.Do(route, nil, &reply)
		for name := range reply {
			if len(fields) > 0 && !slices.Contains(fields, name) {
				delete(reply, name)
			}
		}
		r.Calls = append(r.Calls, call{Key: u.Key, Route: route, Reply: reply})
	}
	for _, path := range []string{"keys", "principals", "sources", "documents", "documents/leave/access", "documents/lifts/access", "manifests", "manifests?document=lifts", "audit/refusals", "holds", "erasures", "retention"} {
		keep(w.User, "GET /"+path)
	}
	keep(w.User, "GET /migrations/"+m.ID, "id", "state")
	keep(ann, "GET /documents/leave")
	keep(bob, "GET /documents/leave")
	keep(acme, "GET /documents/ferry")
	for _, reply := range replies {
		keep(w.User, "POST /manifests/"+reply.Manifest+"/replay", "outcome", "context", "remains") // a later ranker need not rerun it
	}
	keep(w.User, "GET /manifests/"+replies[1].Manifest)
	w.Do("GET /manifests/"+replies[1].Manifest+"/evidence", nil, &r.Evidence)
	w.Do("GET /audit/checkpoint", nil, &r.Checkpoint)
	backup, err := w.Client().Send(t.Context(), http.MethodGet, "/backup", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = backup.Body.Close() }()
	r.Backup = must(io.ReadAll(backup.Body))
	w.Stop()

	root := t.TempDir()
	archive := must(os.OpenFile(fixture(ledger.Format), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644))
	zipped := zip.NewWriter(archive)
	if err := cmp.Or(
		os.CopyFS(filepath.Join(root, "data"), os.DirFS(w.Dir)),
		os.WriteFile(filepath.Join(root, "release.json"), must(json.MarshalIndent(r, "", "\t")), 0o644),
		zipped.AddFS(os.DirFS(root)), zipped.Close(), archive.Close(),
	); err != nil {
		t.Fatal(err)
	}
	w.Start()
}
