package migrate_test

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// serveVariable names the data folder for which the test binary is a server.
const serveVariable = "MIGRATE_TEST_SERVE"

func TestMain(m *testing.M) {
	if dir := os.Getenv(serveVariable); dir != "" {
		s, err := server.Open(context.Background(), dir, server.Config{})
		if err == nil {
			err = s.Serve(context.Background(), server.ListenConfig{Listen: "127.0.0.1:0"}, func(url string) { fmt.Println(url) })
		}
		panic(err)
	}
	m.Run()
}

// A process is a server that is killed and started again while it is in use.
type process struct {
	t        *testing.T
	dir, key string
	command  *exec.Cmd

	mu     sync.RWMutex // locked while there is no server
	url    string
	starts int
}

func (p *process) start() {
	p.command = exec.Command(os.Args[0])
	p.command.Env, p.command.Stderr = append(os.Environ(), serveVariable+"="+p.dir), os.Stderr
	out, err := p.command.StdoutPipe()
	if err == nil {
		err = p.command.Start()
	}
	if err == nil {
		p.url, err = bufio.NewReader(out).ReadString('\n')
	}
	if err != nil {
		p.t.Fatal(err)
	}
	p.url = strings.TrimSpace(p.url)
	p.starts++
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}

func (p *process) crash() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kill()
	p.start()
}

func (p *process) address() (url string, starts int) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.url, p.starts
}

// call repeats a request only if a kill cut it short. Any other failure is the test's.
func (p *process) call(key, route string, in, out any) {
	method, path, _ := strings.Cut(route, " ")
	for {
		url, before := p.address()
		err := (&client.Client{URL: url, Key: key, HTTP: http.DefaultClient}).Call(context.Background(), method, path, in, out)
		if _, after := p.address(); err != nil && after != before && corpus.CodeOf(err) == "" {
			continue
		} else if err != nil {
			p.t.Errorf("%s: %s: %v", route, corpus.CodeOf(err), err)
		}
		return
	}
}

func TestMigrationUnderTrafficAndKills(t *testing.T) {
	second := embedtest.SecondModel(t)
	p := &process{t: t, dir: t.TempDir()}
	p.start()
	defer p.kill()
	raw, err := os.ReadFile(filepath.Join(p.dir, server.AdminKeyFile))
	if err != nil {
		t.Fatal(err)
	}
	p.key = strings.TrimSpace(string(raw))
	admin := func(route string, in, out any) { p.call(p.key, route, in, out) }
	put := func(documents ...corpus.Document) { admin("POST /documents", server.Batch{Documents: documents}, nil) }

	// Padding makes the backfill take several steps, with little to embed.
	documents, judged := subjects()
	for i, d := range documents {
		documents[i] = servertest.Doc(d.ID, *d.Text+strings.Repeat(" ", 64<<10))
	}
	put(append(documents, servertest.Doc("merger", "The merger with Zircon closes in spring.", "group:board"))...)
	var bea server.NewKey
	admin("POST /keys", identity.KeyRequest{Principal: "user:bea", Scopes: []corpus.Scope{corpus.Read}}, &bea)
	ask := func(key, query string) (reply retrieve.Reply) {
		p.call(key, "POST /context", corpus.Request{Query: query, Budget: 2000, MinRelevance: new(0.0)}, &reply)
		return reply
	}

	notes := make(map[string]corpus.Document)
	random := rand.New(rand.NewPCG(1, 1))
	traffic := []func(n int){
		func(n int) { ask(p.key, judged[n%len(judged)].Query) },
		func(n int) {
			id, code := fmt.Sprint("note-", random.IntN(8)), fmt.Sprint("KTX-", 1000+n)
			deleted := random.IntN(4) == 0
			if notes[id] = servertest.Doc(id, "The locker has the code "+code+"."); deleted {
				notes[id] = corpus.Document{ID: id, Deleted: true}
			}
			put(notes[id])
			if reply := ask(p.key, "locker code "+code); shows(reply, code) == deleted || deleted && shows(reply, id) {
				t.Errorf("bundle %s missed a write to %s", reply.Bundle, id)
			}
		},
		func(n int) {
			groups := [][]string{{}, {"group:board"}}[n%2]
			admin("PUT /principals/user:bea", identity.PrincipalChange{MemberOf: groups}, nil)
			if reply := ask(bea.Key, "merger with Zircon"); shows(reply, "Zircon") != (len(groups) > 0) {
				t.Errorf("bundle %s missed a change of groups to %v", reply.Bundle, groups)
			}
		},
	}
	var workers sync.WaitGroup
	var over atomic.Bool
	rounds := make([]atomic.Int64, len(traffic))
	for i, work := range traffic {
		workers.Go(func() {
			for !over.Load() && !t.Failed() {
				work(int(rounds[i].Add(1)))
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	quiet := sync.OnceFunc(func() {
		over.Store(true)
		workers.Wait()
	})
	defer quiet()
	busy := func() { // lets every worker finish a whole round
		for i := range rounds {
			want := rounds[i].Load() + 2
			eventually(t, "traffic", func() bool { return rounds[i].Load() >= want || t.Failed() })
		}
	}

	var s migrate.Status
	until := func(holds func() bool) {
		eventually(t, "the backfill", func() bool {
			admin("GET /migrations/1", nil, &s)
			return holds() || t.Failed()
		})
	}
	admin("POST /migrations", bundle.Recipe{Model: corpus.Model{Name: second}}, nil)
	until(func() bool { return s.Done > 0 })
	p.crash()
	until(func() bool { return s.State == migrate.Ready })
	admin("POST /migrations/1/validate", migrate.Trial{Sample: 40, Tolerance: new(0.2)}, nil)
	for _, c := range []struct {
		step, bundle string
		crash        bool
	}{{"cutover", s.To, true}, {"rollback", s.From, false}, {"cutover", s.To, false}, {"retire", s.To, true}} {
		admin("POST /migrations/1/"+c.step, nil, nil)
		if busy(); c.crash {
			p.crash()
			busy()
		}
		if got := ask(p.key, "honey").Bundle; got != c.bundle {
			t.Fatalf("after %s, bundle %s serves", c.step, got)
		}
	}
	quiet()

	fresh := servertest.New(t, func(c *server.Config) { c.Models.Model, c.Models.ChunkTokens = second, s.Bundle.Chunking.MaxTokens })
	fresh.Put(slices.Concat(documents, slices.Collect(maps.Values(notes)))...)
	for _, q := range append(judged, migrate.Judged{Query: "the code of the locker"}) {
		got, want := ask(p.key, q.Query), fresh.Ask(q.Query, servertest.NoFloor)
		for _, reply := range []retrieve.Reply{got, want} {
			for i := range reply.Passages {
				reply.Passages[i].Revision = 0
			}
		}
		if got.Bundle != want.Bundle || !reflect.DeepEqual(got.Passages, want.Passages) {
			t.Fatalf("%q: migrated to %s\n%+v\nfresh as %s\n%+v", q.Query, got.Bundle, got.Passages, want.Bundle, want.Passages)
		}
	}

	p.kill()
	live, _ := fresh.Bundles.Live()
	model, err := live.Model(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	checkUnmixed(t, p.dir, map[string]embed.Embedder{s.From: embedtest.Open(t), s.To: model})
}

// checkUnmixed checks that every answer came from the bundle that was live at its
// moment, and was searched with that bundle's vector of its query.
func checkUnmixed(t *testing.T, dir string, models map[string]embed.Embedder) {
	l, err := ledger.Open(dir, ledger.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	vectors := make(map[[2]string]vec.Query)
	for r, err := range l.Records(0, l.LastRecord()) {
		var m *corpus.Manifest
		if err == nil {
			m, err = r.Manifest()
		}
		if err != nil {
			t.Fatal(err)
		}
		key := [2]string{m.Bundle, m.Detail.Request.Query}
		if vectors[key] == nil {
			vector, err := models[m.Bundle].Query(t.Context(), m.Detail.Request.Query)
			if err != nil {
				t.Fatal(err)
			}
			vectors[key] = vec.Quantize(vector)
		}
		if live := ledger.Lineups.At(l, m.Moment.Seq, "", "").Live; m.Bundle != live || !slices.Equal(retrieve.Recorded(m, nil).Vector, vectors[key]) {
			t.Errorf("manifest %s is from bundle %s, while %s was live, or has another's vector", m.ID, m.Bundle, live)
		}
	}
}
