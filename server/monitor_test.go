package server_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

const (
	callersTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersSpan  = "00f067aa0ba902b7"
	traceparent  = "00-" + callersTrace + "-" + callersSpan + "-01"
)

// collect starts a collector, and names it in the environment. Once the server
// has stopped, sent returns what it was sent: exports concatenate to an export.
func collect(t *testing.T) (sent func() []byte) {
	var mu sync.Mutex
	var all bytes.Buffer
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(&all, r.Body)
	}))
	t.Cleanup(web.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", web.URL)
	return func() []byte { web.Close(); return all.Bytes() }
}

// askInTrace makes a request as part of the caller's trace, and returns its manifest.
func askInTrace(t *testing.T, w *servertest.World) *corpus.Manifest {
	req := httptest.NewRequest("POST", "/context", strings.NewReader(`{"query": "leave", "budget": 200}`))
	req.Header.Set("Authorization", "Bearer "+w.Key)
	req.Header.Set("Traceparent", traceparent)
	reply := httptest.NewRecorder()
	w.ServeHTTP(reply, req)
	_, id, _ := strings.Cut(reply.Body.String(), `"manifest":"`)
	id, _, _ = strings.Cut(id, `"`)
	m, err := w.Retriever.Own(corpus.Caller{Tenant: "default", Principal: "user:admin"}, id)
	if err != nil {
		t.Fatal(err, reply.Body)
	}
	return m
}

func scrape(w *servertest.World) string {
	return knock(w, "Bearer "+w.Key, "GET /metrics", nil).Body.String()
}

func TestTracesContinueTheCallers(t *testing.T) {
	sent := collect(t)
	w := servertest.New(t)
	w.Put(servertest.Doc("leave", "Leave is 25 days."))
	if m := askInTrace(t, w); m.Trace != callersTrace {
		t.Errorf("the manifest's trace is %q", m.Trace)
	}
	if _, err := connectAgent(t, w, w.Key).CallTool(t.Context(), &mcp.CallToolParams{
		Meta: mcp.Meta{"traceparent": traceparent}, Name: "get_context", Arguments: toolArgs{"query": "leave"},
	}); err != nil {
		t.Fatal(err)
	}
	w.Stop()

	var export collector.ExportTraceServiceRequest
	if err := proto.Unmarshal(sent(), &export); err != nil {
		t.Fatal(err)
	}
	children := map[string][]*otlp.Span{}
	for _, resource := range export.ResourceSpans {
		for _, span := range resource.ScopeSpans[0].Spans {
			if parent := hex.EncodeToString(span.ParentSpanId); hex.EncodeToString(span.TraceId) == callersTrace {
				children[parent] = append(children[parent], span)
			}
		}
	}
	var tree []string
	for _, request := range children[callersSpan] {
		tree = append(tree, request.Name+":")
		for _, stage := range slices.Backward(children[hex.EncodeToString(request.SpanId)]) {
			if tree = append(tree, stage.Name); stage.StartTimeUnixNano < request.StartTimeUnixNano || stage.EndTimeUnixNano > request.EndTimeUnixNano {
				t.Errorf("%s lies outside %s", stage.Name, request.Name)
			}
		}
	}
	if got, want := strings.Join(tree, " "), "POST /context: embed mask search pack record tools/call get_context: embed mask search pack record"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTracesThatAreOffStillReachTheManifest(t *testing.T) {
	sent := collect(t)
	t.Setenv("OTEL_SDK_DISABLED", "true")
	w := servertest.New(t)
	m := askInTrace(t, w)
	if w.Stop(); m.Trace != callersTrace || len(sent()) > 0 {
		t.Errorf("the manifest's trace is %q, and %d bytes were exported", m.Trace, len(sent()))
	}
}

func TestMetrics(t *testing.T) {
	w := servertest.New(t)
	documents := []corpus.Document{servertest.Doc("leave", "Leave is 25 days."), servertest.Doc("pay", "Pay is monthly.")}
	documents[0].Source, documents[1].Source, documents[0].ValidFrom = `the "wiki"`, `the "wiki"`, new(w.Time().AddDate(0, 0, -3))
	for i := range 120 {
		d := servertest.Doc(fmt.Sprint(i), "Nothing.")
		d.Source = "feed " + d.ID
		documents = append(documents, d)
	}
	w.Put(documents...)
	w.Do("PUT /sources/the%20%22wiki%22", server.SourceChange{ReviewAfter: new("1d")}, nil)
	w.Ask("how many days of leave?")
	w.Refused(corpus.NotFound, "GET /documents/none", nil)
	for i := range 3 {
		knock(w, "", fmt.Sprintf("VERB%d /context", i), nil)
		knock(w, "", fmt.Sprintf("GET /nowhere/%d", i), nil)
	}
	w.Do("POST /migrations", toolArgs{"chunking": toolArgs{"max_tokens": 100}}, nil)
	w.Do("POST /migrations/1/pause", nil, nil)

	text := scrape(w)
	for _, line := range []string{
		`dossier_requests_total{route="POST /context",status="200"} 1`,
		`dossier_requests_total{route="GET /documents/{id}",status="404"} 1`,
		`dossier_request_seconds_count{route="unmatched"} 6`,
		`dossier_stage_seconds_count{stage="embed"} 1`,
		`dossier_stage_seconds_count{stage="record"} 1`,
		`dossier_refusals_total{code="not_found"} 1`,
		`dossier_refusals_total{code="rate_limited"} 0`,
		`dossier_documents_overdue{source="the \"wiki\""} 1`,
		`dossier_passages_flagged_total{flag="overdue",source="the \"wiki\""} 1`,
		`dossier_passage_age_seconds_bucket{source="the \"wiki\"",le="604800"} 1`,
		`dossier_sources 121`,
		`dossier_index_chunks 122`,
		`dossier_migration_state{state="paused"} 1`,
		`dossier_migration_revisions 122`,
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
	if n := strings.Count(text, "\ndossier_documents{"); n != 100 {
		t.Errorf("%d sources have series, want 100", n)
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
}

func TestMonitoringHoldsNoText(t *testing.T) {
	const marker = "quillfeather"
	var log bytes.Buffer
	sent := collect(t)
	w := servertest.New(t, func(c *server.Config) {
		c.Log = slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	d := servertest.Doc(marker, "# "+marker+"\n\nThe merger is called "+marker)
	d.Title = marker
	w.Put(d)
	w.Ask(marker)
	w.Do("GET /documents/"+marker, nil, nil)
	w.Refused(corpus.NotFound, "GET /documents/no-"+marker, nil)
	w.Refused(corpus.NotFound, "GET /"+marker+"?q="+marker, nil)
	w.Refused(corpus.InvalidRequest, "POST /context", toolArgs{"query": marker, "budget": marker, marker: 1})
	a := connectAgent(t, w, w.Key)
	a.call("get_context", toolArgs{"query": marker}, marker)
	a.call("save_note", toolArgs{"name": marker, "text": marker}, marker)
	a.refused("get_context", toolArgs{"query": marker, "as_of": marker}, marker)
	if _, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: marker}); err == nil {
		t.Error("an unknown tool was called")
	}

	metrics := scrape(w)
	w.Stop()
	for name, text := range map[string]string{"metrics": metrics, "traces": string(sent()), "log": log.String()} {
		if strings.Contains(text, marker) || strings.Contains(text, w.Key) || !strings.Contains(text, "tools/call save_note") {
			t.Errorf("the %s should have the routes, and no text or key: %q", name, text)
		}
	}
}
