package main

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

var kills = flag.Int("kills", 6, "how many times TestKills kills the server")

// An ordeal keeps a server busy while something goes wrong, and remembers what
// it acknowledged. Each chore has its own fields, and its own goroutine.
type ordeal struct {
	*process
	admin string

	written, sent int  // the versions of "notice" last acknowledged, and last sent
	open, unsure  bool // whether "safe" is open to all, unless the last change had no reply
	revoked       []string
	erased        []string
	secrets       int
	bulk          int
	answers       []retrieve.Reply

	mu       sync.Mutex
	failures map[corpus.Code]int // "" for no reply
}

func newProcess(t *testing.T) *process {
	embedtest.Open(t) // fetched before anything is killed
	p := &process{t: t, dir: t.TempDir(), flags: []string{"--log-level", "warn"}}
	p.start()
	t.Cleanup(p.kill)
	return p
}

func newOrdeal(p *process) *ordeal {
	p.await()
	key, err := os.ReadFile(filepath.Join(p.dir, server.AdminKeyFile))
	o := &ordeal{process: p, admin: strings.TrimSpace(string(key)), failures: map[corpus.Code]int{}}
	if err != nil || !o.put(servertest.Doc("safe", "The combination is in the drawer.", "group:nobody")) || !o.write() {
		p.t.Fatal("the first writes failed", err, o.failures)
	}
	return o
}

func (o *ordeal) callAs(key, route string, in, out any) error {
	api := o.api.Load()
	if api == nil {
		return os.ErrProcessDone
	}
	method, path, _ := strings.Cut(route, " ")
	return api.As(key).Call(context.Background(), method, path, in, out)
}

// call reports whether a request was acknowledged.
func (o *ordeal) call(route string, in, out any) bool {
	err := o.callAs(o.admin, route, in, out)
	if err != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.failures[corpus.CodeOf(err)]++
	}
	return err == nil
}

func (o *ordeal) put(documents ...corpus.Document) bool {
	return o.call("POST /documents", server.Batch{Documents: documents}, nil)
}

func notice(version int) string { return fmt.Sprintf("This notice is in version %d.", version) }

// write changes two documents, which must stay alike.
func (o *ordeal) write() (ok bool) {
	o.sent++
	if ok = o.put(servertest.Doc("notice", notice(o.sent)), servertest.Doc("twin", notice(o.sent))); ok {
		o.written = o.sent
	}
	return ok
}

func (o *ordeal) relabel() bool {
	label := corpus.Label{Allow: []string{"group:nobody"}}
	if o.open = !o.open; o.open {
		label.Allow[0] = corpus.Everyone
	}
	o.unsure = !o.call("PUT /documents/safe/access", server.AccessChange{Access: &label}, nil)
	return !o.unsure && o.checkSafe()
}

func (o *ordeal) checkSafe() bool {
	var reply retrieve.Reply
	ok := o.call("POST /context", corpus.Request{Query: "combination drawer", Budget: 500, MinRelevance: new(0.0)}, &reply)
	if ok && !o.unsure && strings.Contains(reply.Context, "combination") != o.open {
		o.t.Errorf("open is %v, and the context is %q", o.open, reply.Context)
	}
	return ok
}

func (o *ordeal) revoke() (ok bool) {
	var key server.NewKey
	if ok = o.call("POST /keys", identity.KeyRequest{Principal: "user:temp", Scopes: []corpus.Scope{corpus.Read}}, &key) && o.call("DELETE /keys/"+key.ID, nil, nil); ok {
		o.revoked = append(o.revoked, key.Key)
	}
	return ok
}

func (o *ordeal) erase() (ok bool) {
	o.secrets++
	id := fmt.Sprint("secret", o.secrets)
	if ok = o.put(servertest.Doc(id, "The password is "+id+"zq.", "group:nobody")) && o.call("POST /erasures", audit.Subject{Document: id}, nil); ok {
		o.erased = append(o.erased, id)
	}
	return ok
}

// churn adds enough chunks to keep the index writing segments. They are alike, and so embedded once.
func (o *ordeal) churn() bool {
	o.bulk++
	return o.put(servertest.Doc("bulk", strings.Repeat("Left blank.\f", 700)+fmt.Sprint(o.bulk), "group:nobody"))
}

func (o *ordeal) query() (ok bool) {
	var reply retrieve.Reply
	if ok = o.call("POST /context", corpus.Request{Query: "notice version", Budget: 500}, &reply); ok {
		o.answers = append(o.answers, reply)
	}
	return ok
}

func (o *ordeal) chores() []func() bool {
	return []func() bool{o.write, o.relabel, o.revoke, o.erase, o.churn, o.query}
}

// during runs fault while each chore is repeated until it fails, or fault returns.
func (o *ordeal) during(fault func()) {
	ctx, stop := context.WithCancel(o.t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	for _, chore := range o.chores() {
		working.Go(func() {
			for ctx.Err() == nil && chore() {
			}
		})
	}
	fault()
}

// check fails unless everything acknowledged still holds.
func (o *ordeal) check() {
	t := o.t
	var reply retrieve.Reply
	var one, other retrieve.Reading
	if !o.checkSafe() || !o.call("GET /documents/notice", nil, &one) || !o.call("GET /documents/twin", nil, &other) ||
		!o.call("POST /context", corpus.Request{Query: "notice version", Budget: 500}, &reply) {
		t.Fatal("the server does not answer", o.failures)
	}
	found := false
	for version := o.written; version <= o.sent; version++ {
		found = found || strings.Contains(reply.Context, notice(version))
	}
	if !found || one.Revision != other.Revision {
		t.Fatalf("version %d was acknowledged; the revisions are %d and %d, and the context is %q", o.written, one.Revision, other.Revision, reply.Context)
	}
	for _, key := range lastFew(o.revoked) {
		if err := o.callAs(key, "GET /whoami", nil, nil); corpus.CodeOf(err) != corpus.Unauthenticated {
			t.Fatalf("a revoked key got %v", err)
		}
	}
	for _, old := range lastFew(o.answers) {
		var replay audit.Replay
		if !o.call(client.Path("POST /manifests/%s/replay", old.Manifest), nil, &replay) || replay.Context != old.Context || replay.Rerun == "differs" {
			t.Fatalf("replay of %s: %+v %v", old.Manifest, replay, o.failures)
		}
	}
}

func lastFew[T any](list []T) []T { return list[max(0, len(list)-3):] }

// finish kills the server, and checks the folder that it leaves.
func (o *ordeal) finish() {
	o.kill()
	if out, err := exec.Command("dossier", "audit", "verify", "--data", o.dir).CombinedOutput(); err != nil {
		o.t.Errorf("verify: %v: %s", err, out)
	}
	err := filepath.WalkDir(o.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		raw, err := os.ReadFile(path)
		text := string(raw)
		if slices.ContainsFunc(o.erased, func(id string) bool { return strings.Contains(text, id+"zq") }) {
			o.t.Errorf("%s holds erased text", path)
		}
		return err
	})
	if err != nil {
		o.t.Error(err)
	}
	o.t.Logf("acknowledged: version %d, %d answers, %d revocations, %d erasures; failures: %v", o.written, len(o.answers), len(o.revoked), len(o.erased), o.failures)
}

// One kill in five falls in a first start, and one in five in a later one.
func TestKills(t *testing.T) {
	const killsPerFolder = 10
	random := rand.New(rand.NewPCG(1, 1))
	for left := *kills; left > 0; left -= killsPerFolder {
		p := newProcess(t)
		killWithin := func(d time.Duration) {
			time.Sleep(time.Duration(random.Int64N(int64(d))))
			p.kill()
		}
		var o *ordeal
		for i := range min(left, killsPerFolder) {
			switch {
			case i < 2, i%5 == 4:
				killWithin(400 * time.Millisecond)
			case o == nil:
				o = newOrdeal(p)
				o.during(func() { killWithin(time.Second) })
			default:
				p.await()
				o.check()
				o.during(func() { killWithin(time.Second) })
			}
			p.start()
		}
		if o == nil {
			o = newOrdeal(p)
		}
		p.await()
		o.check()
		if o.finish(); len(o.failures) > 1 {
			t.Errorf("some requests were refused: %v", o.failures)
		}
	}
}

func TestASecondServerLeavesTheFirstAlone(t *testing.T) {
	o := newOrdeal(newProcess(t))
	o.during(func() {
		out, err := exec.Command("dossier", "serve", "--data", o.dir, "--listen", "127.0.0.1:0").CombinedOutput()
		if err == nil || !strings.Contains(string(out), "stop that server") {
			t.Errorf("the second server: %v: %s", err, out)
		}
	})
	o.await() // by the address in the folder
	o.check()
	if o.finish(); len(o.failures) > 0 {
		t.Errorf("some requests failed: %v", o.failures)
	}
}
