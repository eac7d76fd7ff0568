package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// knock makes a request with this Authorization header.
func knock(w *servertest.World, authorization, route string, body io.Reader) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	req, reply := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	req.Header.Set("Authorization", authorization)
	w.ServeHTTP(reply, req)
	return reply
}

// A heldReply is written only once it is released.
type heldReply struct {
	*httptest.ResponseRecorder
	begun, released chan struct{}
}

func (h heldReply) WriteHeader(int) {
	close(h.begun)
	<-h.released
}

// occupy starts a request that keeps its place until release is called.
func occupy(w *servertest.World, key, route string) (release func()) {
	method, path, _ := strings.Cut(route, " ")
	req, reply := httptest.NewRequest(method, path, nil), heldReply{httptest.NewRecorder(), make(chan struct{}), make(chan struct{})}
	req.Header.Set("Authorization", "Bearer "+key)
	var running sync.WaitGroup
	running.Go(func() { w.ServeHTTP(reply, req) })
	<-reply.begun
	return func() { close(reply.released); running.Wait() }
}

// A stillClock moves only when it is told to.
type stillClock struct{ atomic.Int64 }

func (s *stillClock) install(c *server.Config) {
	c.Clock = func() time.Time { return time.Unix(2e9+s.Load(), 0) }
}

func expectStatus(t *testing.T, reply *httptest.ResponseRecorder, status int, header, value string) {
	t.Helper()
	if got := reply.Header().Get(header); reply.Code != status || got != value {
		t.Fatalf("got %d with %s %q, want %d with %q: %s", reply.Code, header, got, status, value, reply.Body)
	}
}

func TestTheBearerScheme(t *testing.T) {
	w := servertest.New(t)
	for _, header := range []string{"bearer " + w.Key, "BEARER  " + w.Key} {
		expectStatus(t, knock(w, header, "GET /whoami", nil), http.StatusOK, "WWW-Authenticate", "")
	}
	for _, header := range []string{"", "Bearer", w.Key, "Basic " + w.Key, "Bearer " + w.Key + "x"} {
		expectStatus(t, knock(w, header, "GET /whoami", nil), http.StatusUnauthorized, "WWW-Authenticate", `Bearer realm="dossier"`)
	}
	if counted, recorded := w.Refusals()[corpus.Unauthenticated], w.Ledger.LastRecord(); counted != 5 || recorded != 0 {
		t.Errorf("%d counted and %d recorded, want 5 and 0", counted, recorded)
	}
}

func TestRateLimits(t *testing.T) {
	var seconds stillClock
	w := servertest.New(t, seconds.install, func(c *server.Config) { c.Access.KeyRate = 2 })
	slow := w.NewKey(identity.KeyRequest{Principal: "user:a", Scopes: []corpus.Scope{corpus.Read}, Limits: corpus.Limits{Rate: 0.1}})
	slow.Do("GET /whoami", nil, nil)
	seconds.Add(3)
	expectStatus(t, knock(w, "Bearer "+slow.Key, "GET /whoami", nil), http.StatusTooManyRequests, "Retry-After", "7")
	seconds.Add(7)
	slow.Do("GET /whoami", nil, nil)

	var self server.Self
	w.Do("GET /whoami", nil, nil)
	w.Do("GET /whoami", nil, &self)
	w.Refused(corpus.RateLimited, "GET /whoami", nil)
	w.Do("DELETE /keys/"+self.Key, nil, nil) // a revocation is never held back
}

func TestConcurrencyLimits(t *testing.T) {
	w := servertest.New(t, func(c *server.Config) { c.Access.KeyConcurrency = 1 })
	a, b := w.Reader("a"), w.Reader("b")
	release := occupy(w, a.Key, "POST /context")
	expectStatus(t, knock(w, "Bearer "+a.Key, "GET /whoami", nil), http.StatusTooManyRequests, "Retry-After", "1")
	b.Do("GET /whoami", nil, nil)
	release()
	a.Do("GET /whoami", nil, nil)
}

func TestAFullQueueHoldsBackOnlyItsOwnKind(t *testing.T) {
	w := servertest.New(t, func(c *server.Config) { c.Access.MaxQueries, c.Access.MaxWrites, c.Access.MaxQueue = 1, 1, 1 })
	reader := w.Reader("a")
	var self server.Self
	defer occupy(w, w.Key, "POST /documents")()
	reader.Do("GET /whoami", nil, &self)

	// Of two more queries, one takes the place in the queue.
	release, replies := occupy(w, w.Key, "POST /context"), make(chan *httptest.ResponseRecorder)
	for range 2 {
		go func() { replies <- knock(w, "Bearer "+reader.Key, "GET /whoami", nil) }()
	}
	expectStatus(t, <-replies, http.StatusServiceUnavailable, "Retry-After", "1")
	w.Do("GET /healthz", nil, nil)
	w.Do("DELETE /keys/"+self.Key, nil, nil)
	release()
	expectStatus(t, <-replies, http.StatusUnauthorized, "Retry-After", "")
	w.Do("GET /whoami", nil, nil)
}

func TestRefusalsGoOnRecordWithinBounds(t *testing.T) {
	var seconds stillClock
	w := servertest.New(t, seconds.install)
	reader := w.Reader("a")
	for range 100 {
		reader.Refused(corpus.NotFound, "GET /documents/plans%2Fmerger", nil)
	}
	reader.Refused(corpus.Forbidden, "GET /keys", nil)
	reader.Refused(corpus.InvalidRequest, "POST /context", map[string]int{"bogus": 1})
	seconds.Add(60)
	message := reader.Refused(corpus.NotFound, "GET /documents/plans%2Fmerger", nil)

	var last corpus.Refused
	var detail corpus.RefusedDetail
	recorded := map[corpus.Code]int{}
	for r, err := range w.Ledger.Records(0, w.Ledger.LastRecord()) {
		if err != nil || r.Kind != corpus.KindRefusal || r.Body.Open(&last) != nil || r.Detail.Open(&detail) != nil || strings.Contains(string(r.Body.Body), "merger") {
			t.Fatalf("%+v, %v", r, err)
		}
		recorded[last.Code]++
	}
	if recorded[corpus.NotFound] != 21 || recorded[corpus.Forbidden] != 1 || recorded[corpus.InvalidRequest] != 1 || w.Refusals()[corpus.NotFound] != 101 {
		t.Errorf("recorded %v, and counted %v", recorded, w.Refusals())
	}
	if last.Caller.Principal != "user:a" || last.Operation != "GET /documents/{id}" || last.Skipped != 80 || detail != (corpus.RefusedDetail{Target: "plans/merger", Message: message}) {
		t.Errorf("the last record is %+v, %+v", last, detail)
	}
}
