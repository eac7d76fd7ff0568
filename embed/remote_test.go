package embed

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
)

// An endpoint serves the default model over the OpenAI API, on loopback.
type endpoint struct {
	model    corpus.Model
	requests atomic.Int32
	faults   chan http.HandlerFunc // each answers one request
	swapped  atomic.Bool           // whether it has other weights under the same name
}

func serve(t *testing.T) *endpoint {
	t.Setenv(keyVariable, "secret")
	p, backend := &endpoint{faults: make(chan http.HandlerFunc, 10)}, open(t, corpus.Model{}, Options{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		select {
		case fault := <-p.faults:
			fault(w, r)
			return
		default:
		}
		var request struct {
			Model string
			Input []string
		}
		err := json.NewDecoder(r.Body).Decode(&request)
		vectors, tooLong := backend.Passages(r.Context(), request.Input)
		if err = errors.Join(err, tooLong); err != nil || r.URL.Path != "/v1/embeddings" ||
			r.Header.Get("Authorization") != "Bearer secret" || request.Model != "minilm" || len(vectors) > remoteBatch {
			t.Errorf("bad request for %s with %d texts: %v", r.URL, len(request.Input), err)
		}
		var data []map[string]any
		for i, v := range slices.Backward(vectors) { // the API promises neither order nor unit length
			for j := range v {
				v[j] *= 4
			}
			if p.swapped.Load() {
				slices.Reverse(v)
			}
			data = append(data, map[string]any{"index": i, "embedding": v})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
	}))
	t.Cleanup(server.Close)
	p.model = corpus.Model{Name: "minilm", Endpoint: server.URL + "/v1/", Tokenizer: DefaultModel}
	return p
}

func answer(status int, retryAfter, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestEndpoint(t *testing.T) {
	p := serve(t)
	e, backend := open(t, p.model, Options{}), open(t, corpus.Model{}, Options{})
	reference("mean").check(t, e, 0.98)

	p.requests.Store(0)
	passages := texts(2*remoteBatch+1, 1, 10)
	want := must(backend.Passages(t.Context(), passages))
	for i, v := range must(e.Passages(t.Context(), passages)) {
		if Dot(v, want[i]) < 0.99999 {
			t.Errorf("passage %d has another's vector", i)
		}
	}
	long := strings.Repeat("故乡 naïveté ", 300)
	_, err := e.Passages(t.Context(), []string{"short", long})
	refused(t, err, corpus.TooLarge)
	if n := p.requests.Load(); n != 3 {
		t.Errorf("%d requests, want 3", n)
	}
	if cosine := Dot(must(e.Query(t.Context(), long)), must(backend.Query(t.Context(), long))); cosine < 0.98 {
		t.Errorf("a long query has cosine %v with its local vector", cosine)
	}

	bundle := corpus.Bundle{Embedder: e.Spec(), Probes: must(Probe(t.Context(), e))}
	if err := Admit(t.Context(), open(t, serve(t).model, Options{}), bundle); err != nil {
		t.Errorf("the same model at another address: %v", err)
	}
	p.swapped.Store(true)
	refused(t, Admit(t.Context(), e, bundle), corpus.BundleMismatch, "cosine")
}

func TestEndpointRetries(t *testing.T) {
	p := serve(t)
	e := open(t, p.model, Options{})
	p.faults <- answer(http.StatusInternalServerError, "", "")
	for range remoteRetries + 2 {
		p.faults <- answer(http.StatusTooManyRequests, "0", "")
	}
	reference("mean").check(t, e, 0.98)

	// Without Retry-After, the next try would succeed before the deadline.
	p.faults <- answer(http.StatusTooManyRequests, "3600", "")
	ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
	defer cancel()
	if _, err := e.Query(ctx, "cats"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("told to wait an hour: %v", err)
	}
}

func TestEndpointHasRoomForQueries(t *testing.T) {
	p := serve(t)
	e := open(t, p.model, Options{})
	p.requests.Store(0)
	ctx, stop := context.WithCancel(t.Context())
	for range remoteWorkers {
		p.faults <- func(http.ResponseWriter, *http.Request) { <-ctx.Done() }
	}
	var writes sync.WaitGroup
	for range 3 * remoteWorkers {
		writes.Go(func() { _, _ = e.Passages(ctx, []string{"cats"}) })
	}
	for len(p.faults) > 0 {
		time.Sleep(time.Millisecond)
	}
	must(e.Query(ctx, "cats"))
	if n := p.requests.Load(); n != remoteWorkers+1 {
		t.Errorf("%d requests, want %d and the query", n, remoteWorkers)
	}
	stop()
	writes.Wait()
}

func TestEndpointFaults(t *testing.T) {
	p := serve(t)
	e := open(t, p.model, Options{})
	zeros := "[0" + strings.Repeat(",0", 383) + "]"
	for _, c := range []struct {
		status, times int
		body, want    string
	}{
		{401, 1, "wrong key: secret", "401"},
		{503, 6, "", "503"},
		{200, 1, "<html>", "not a list"},
		{200, 1, `{"data": []}`, "one vector of numbers"},
		{200, 1, `{"data": [{"index": 7, "embedding": [1]}]}`, "one vector of numbers"},
		{200, 1, `{"data": [{"index": 0, "embedding": [1]}]}`, "1 dimensions"},
		{200, 1, `{"data": [{"index": 0, "embedding": ` + zeros + `}]}`, "zero"},
	} {
		for range c.times {
			p.faults <- answer(c.status, "0", c.body)
		}
		_, err := e.Passages(t.Context(), []string{"cats"})
		if refused(t, err, corpus.EmbedderUnavailable, c.want); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the key is in %q", err)
		}
	}
	for _, rest := range []string{`[1, 2]}]}`, `[1, 2.001]}], "usage": {"prompt_tokens": 256}}`} {
		p.faults <- answer(200, "", `{"data": [{"index": 0, "embedding": [1, 2]}, {"index": 1, "embedding": `+rest)
		_, err := Open(t.Context(), p.model, Options{})
		refused(t, err, corpus.EmbedderUnavailable, "cuts a text of 256 tokens")
	}
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	_, err := Open(t.Context(), corpus.Model{Name: DefaultModel, Endpoint: untrusted.URL + "?key=secret"}, Options{})
	if refused(t, err, corpus.EmbedderUnavailable, "certificate"); err != nil && strings.Contains(err.Error(), "secret") {
		t.Errorf("the URL is in %q", err)
	}
	for _, url := range []string{"localhost", strings.Replace(p.model.Endpoint, "//", "//user:password@", 1)} {
		_, err := Open(t.Context(), corpus.Model{Name: "minilm", Endpoint: url}, Options{})
		refused(t, err, corpus.InvalidRequest)
	}
}
