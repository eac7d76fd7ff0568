package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/index/qdrant/qdranttest"
	"github.com/dossier/dossier/ledger/ledgertest"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
)

// A process is one `dossier serve`, which may be killed and started again.
type process struct {
	t     *testing.T
	dir   string
	flags []string
	cmd   *exec.Cmd
	api   atomic.Pointer[client.Client] // nil from just before a kill until it is ready again
}

func (p *process) start() {
	p.cmd = exec.Command("dossier", append([]string{"serve", "--data", p.dir, "--listen", "127.0.0.1:0"}, p.flags...)...)
	p.cmd.Stderr = p.t.Output()
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) await() {
	until(p.t, "a node to be ready", func() bool {
		url, _, err := server.Dial(p.dir)
		api := &client.Client{URL: url, HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
		if err != nil || !ready(api) {
			return false
		}
		p.api.Store(api)
		return true
	})
}

func ready(api *client.Client) bool {
	return api != nil && api.Call(context.Background(), "GET", "/readyz", nil, nil) == nil
}

func (p *process) kill() {
	p.api.Store(nil)
	_, _ = p.cmd.Process.Kill(), p.cmd.Wait() // which says that it was killed
	_ = os.Remove(filepath.Join(p.dir, server.AddressFile))
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) || t.Failed() {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A locker is one document and its one reader, who sees its text only while
// their group is on its label and they are in the group.
type locker struct {
	text            string
	labelled, joins bool
}

// An action changes one field of a locker, or with the verb "read" none.
type action struct {
	name, verb string
	to         locker
}

var lockers = porcupine.Model{
	Init: func() any { return locker{"Nothing yet.", true, true} },
	Step: func(state, input, output any) (bool, any) {
		l, a := state.(locker), input.(action)
		switch a.verb {
		case "write":
			l.text = a.to.text
		case "label":
			l.labelled = a.to.labelled
		case "join":
			l.joins = a.to.joins
		case "read":
			return output == l.text && l.labelled && l.joins || output == "" && (!l.labelled || !l.joins), l
		}
		return true, l
	},
}

// A trial is some nodes, and the history of what they were asked.
type trial struct {
	t     *testing.T
	nodes []*process
	admin string
	keys  map[string]string // of each locker's reader
	began time.Time

	mu       sync.Mutex
	history  map[string][]porcupine.Operation
	answers  map[*process][]retrieve.Reply
	refusals map[corpus.Code]int
	done     int
}

func (tr *trial) send(api *client.Client, a action, mode corpus.Mode, reply *retrieve.Reply) error {
	ctx, admin, groups := context.Background(), api.As(tr.admin), []string{"group:" + a.name}
	if !a.to.labelled && !a.to.joins {
		groups = []string{"group:" + a.verb} // which shuts the reader out either way
	}
	switch a.verb {
	case "write":
		return admin.Call(ctx, "POST", "/documents", server.Batch{Documents: []corpus.Document{{ID: a.name, Title: "Locker", Text: &a.to.text}}}, nil)
	case "label":
		return admin.Call(ctx, "PUT", "/documents/"+a.name+"/access", server.AccessChange{Access: &corpus.Label{Allow: groups}}, nil)
	case "join":
		return admin.Call(ctx, "PUT", "/principals/user:"+a.name, identity.PrincipalChange{MemberOf: groups}, nil)
	}
	return api.As(tr.keys[a.name]).Call(ctx, "POST", "/context", corpus.Request{Query: "locker", Budget: 500, Mode: mode, MinRelevance: new(0.0)}, reply)
}

// try puts an action on record, and reports whether it was acknowledged.
func (tr *trial) try(p *process, a action, mode corpus.Mode) bool {
	api := p.api.Load()
	if api == nil {
		return false
	}
	var reply retrieve.Reply
	op := porcupine.Operation{Input: a, Output: "", Call: int64(time.Since(tr.began))}
	err := tr.send(api, a, mode, &reply)
	op.Return = int64(time.Since(tr.began))

	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err != nil {
		code := corpus.CodeOf(err)
		tr.refusals[code]++
		if killed := code == "" && p.api.Load() != api; !killed && !slices.Contains([]corpus.Code{corpus.LedgerUnavailable, corpus.IndexBehind, corpus.QdrantUnavailable}, code) {
			tr.t.Errorf("%+v: %s: %v", a, code, err)
		}
		op.Return = math.MaxInt64 // it may yet happen, or never
	} else if tr.done++; len(reply.Passages) > 0 {
		op.Output, tr.answers[p] = reply.Passages[0].Text, append(tr.answers[p], reply)
	}
	if err == nil || a.verb != "read" {
		tr.history[a.name] = append(tr.history[a.name], op)
	}
	return err == nil
}

// work acts on a locker, through any node, until ctx ends.
func (tr *trial) work(ctx context.Context, seed uint64, name string, verbs ...string) {
	r, healthy := rand.New(rand.NewPCG(seed, 0)), true
	for n := 0; ctx.Err() == nil; n++ {
		p, open := tr.nodes[r.IntN(len(tr.nodes))], r.IntN(4) > 0
		// Each change whose outcome is unknown doubles the orders that must be checked.
		if healthy || ready(p.api.Load()) {
			a := action{name, verbs[r.IntN(len(verbs))], locker{fmt.Sprintf("It holds parcel %d-%d.", seed, n), open, open}}
			healthy = tr.try(p, a, []corpus.Mode{corpus.Lexical, corpus.Hybrid, corpus.Vector}[r.IntN(3)])
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (tr *trial) count(code corpus.Code) (done, refused int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.done, tr.refusals[code]
}

// goesOn waits for some more to be acknowledged.
func (tr *trial) goesOn() {
	before, _ := tr.count("")
	until(tr.t, "progress", func() bool { done, _ := tr.count(""); return done > before+60 })
}

// refuses causes a fault, and waits for it to show as code.
func (tr *trial) refuses(code corpus.Code, fault func()) {
	_, before := tr.count(code)
	fault()
	until(tr.t, string(code), func() bool { _, refused := tr.count(code); return refused > before })
}

func newTrial(t *testing.T, flags []string, names ...string) *trial {
	tr := &trial{
		t: t, keys: map[string]string{}, began: time.Now(),
		history: map[string][]porcupine.Operation{}, answers: map[*process][]retrieve.Reply{}, refusals: map[corpus.Code]int{},
	}
	for range 3 {
		p := &process{t: t, dir: t.TempDir(), flags: flags}
		p.start()
		t.Cleanup(p.kill)
		tr.nodes = append(tr.nodes, p)
	}
	for _, p := range tr.nodes {
		p.await()
		key, _ := os.ReadFile(filepath.Join(p.dir, server.AdminKeyFile)) // only the first has one
		tr.admin += strings.TrimSpace(string(key))
	}
	for _, name := range names {
		var key server.NewKey
		api, first := tr.nodes[0].api.Load(), lockers.Init().(locker)
		err := api.As(tr.admin).Call(t.Context(), "POST", "/keys", identity.KeyRequest{Principal: "user:" + name, Scopes: []corpus.Scope{corpus.Read}}, &key)
		for _, verb := range []string{"write", "label", "join"} {
			err = errors.Join(err, tr.send(api, action{name, verb, first}, "", nil))
		}
		if tr.keys[name] = key.Key; err != nil {
			t.Fatal(err)
		}
	}
	return tr
}

// Whatever is killed, the nodes together must behave as one server would: each
// answer has the last acknowledged text, and nothing that has been revoked.
func TestPostgresNodesAreLinearizable(t *testing.T) {
	postgres := ledgertest.New(t)
	embedtest.Open(t) // fetched once, before the nodes need it
	url, names := postgres.Database(), []string{"ash", "elm"}
	flags := []string{"--postgres", url}
	var vectors *qdranttest.Server
	if os.Getenv("DOSSIER_TEST_QDRANT")+os.Getenv("DOSSIER_TEST_QDRANT_EDGE") != "" {
		vectors = qdranttest.New(t)
		flags = append(flags, "--qdrant", vectors.URL, "--qdrant-scan-below", "1")
	}
	tr := newTrial(t, flags, names...)

	var workers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer workers.Wait()
	defer stop()
	for i, name := range names {
		for j, verbs := range [][]string{{"write", "read"}, {"label", "join", "read"}, {"read"}} {
			workers.Go(func() { tr.work(ctx, uint64(10*i+j), name, verbs...) })
		}
	}
	for i, p := range tr.nodes { // so that each job loses its node
		tr.goesOn()
		p.kill()
		if tr.goesOn(); i == 0 { // it comes back with nothing
			p.dir = filepath.Join(p.dir, "new")
		}
		p.start()
		p.await()
	}
	tr.goesOn()
	tr.refuses(corpus.LedgerUnavailable, postgres.Crash)
	postgres.Start()
	if tr.goesOn(); vectors != nil {
		release := vectors.Stall("Upsert", "Delete")
		tr.goesOn()
		release()
		tr.goesOn()
		tr.refuses(corpus.QdrantUnavailable, vectors.Stop)
		vectors.Start()
		tr.goesOn()
	}
	stop()
	workers.Wait()

	for _, name := range names { // each node must end with the last text
		for _, p := range tr.nodes {
			for _, verb := range []string{"label", "join", "read"} {
				until(t, "a last "+verb, func() bool { return tr.try(p, action{name, verb, locker{"", true, true}}, corpus.Hybrid) })
			}
		}
		if got := porcupine.CheckOperationsTimeout(lockers, tr.history[name], time.Minute); got != porcupine.Ok {
			t.Errorf("the history of %s is %s: %+v", name, got, tr.history[name])
		}
	}
	t.Logf("%d acknowledged, and refused: %v", tr.done, tr.refusals)
	tr.replayElsewhere()

	for _, args := range [][]string{{"audit", "verify"}, {"node", "list"}, {"backup", filepath.Join(t.TempDir(), "backup.tar.gz")}} {
		cmd := exec.Command("dossier", append(args, "--data", tr.nodes[1].dir, "--key", tr.admin, "--postgres", url)...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %v: %s", args, err, out)
		}
	}
}

func (tr *trial) replayElsewhere() {
	for i, p := range tr.nodes {
		other, answers := tr.nodes[(i+1)%len(tr.nodes)].api.Load().As(tr.admin), tr.answers[p]
		for few := range slices.Chunk(answers, len(answers)/20+1) {
			var got audit.Replay
			err := other.Call(tr.t.Context(), "POST", "/manifests/"+few[0].Manifest+"/replay", nil, &got)
			if err != nil || got.Outcome != audit.Exact || got.Rerun != audit.Same || got.Context != few[0].Context {
				tr.t.Errorf("the replay of %s on another node is %+v, %v", few[0].Manifest, got, err)
			}
		}
	}
}
