package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/dossier/dossier/assemble"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/ingest"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

type toolArgs = map[string]any

// An mcpAgent is the SDK's client, connected over loopback with one key.
type mcpAgent struct {
	t testing.TB
	*mcp.ClientSession
}

func connectAgent(t testing.TB, w *servertest.World, key string) mcpAgent {
	t.Helper()
	web := httptest.NewServer(w.Server)
	t.Cleanup(web.Close)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(context.Background(), &mcp.StreamableClientTransport{
		Endpoint: web.URL + "/mcp", HTTPClient: oauth2.NewClient(context.Background(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: key})),
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return mcpAgent{t, session}
}

// try returns all that a model would see of a call.
func (a mcpAgent) try(tool string, args toolArgs) (text string, refused bool) {
	a.t.Helper()
	result, err := a.CallTool(context.Background(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil || len(result.Content) != 1 || result.StructuredContent != nil {
		a.t.Fatalf("%s %v: got %+v, %v; want one text", tool, args, result, err)
	}
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func (a mcpAgent) call(tool string, args toolArgs, want string) string {
	a.t.Helper()
	text, refused := a.try(tool, args)
	if refused || !strings.Contains(text, want) {
		a.t.Fatalf("%s %v: got %q, want %q", tool, args, text, want)
	}
	return text
}

func (a mcpAgent) refused(tool string, args toolArgs, want string) {
	a.t.Helper()
	if text, refused := a.try(tool, args); !refused || !strings.Contains(text, want) {
		a.t.Fatalf("%s %.80v: got %q, want an error with %q", tool, args, text, want)
	}
}

func manifestIn(text string) string { return text[strings.LastIndex(text, " ")+1:] }

func tokensIn(text string) int {
	counter, _ := assemble.Tokenizer("")
	return counter.Count(text)
}

func TestMCPFollowsTheKeysRights(t *testing.T) {
	w := servertest.New(t)
	pay := servertest.Doc("pay", "# Pay\n\nSalaries are paid monthly.\n\n## Bands\n\nEngineers earn 91,000 crowns.\n")
	pay.Sections = []corpus.Rule{{Heading: "Bands", Access: corpus.Label{Allow: []string{"group:hr"}}}}
	w.Put(pay, servertest.Doc("layoffs", "Nobody knows yet.", "group:hr"))
	alice := w.Reader("alice", "hr")
	a, ask := connectAgent(t, w, alice.Key), toolArgs{"query": "what do engineers earn?"}

	list, err := a.ListTools(t.Context(), nil)
	if err != nil || len(list.Tools) != 3 || slices.ContainsFunc(list.Tools, func(t *mcp.Tool) bool { return !t.Annotations.ReadOnlyHint }) {
		t.Fatalf("a reader's tools are %+v, %v", list, err)
	}
	check := toolArgs{"manifest": manifestIn(a.call("get_context", ask, "91,000"))}
	a.call("read_document", toolArgs{"id": "pay"}, "91,000")
	a.call("check_context", check, "Current")
	a.refused("get_context", toolArgs{"query": "pay", "on_behalf_of": "user:admin"}, "on_behalf_of")
	connectAgent(t, w, w.Reader("bob").Key).refused("check_context", check, "not_found")

	w.Join("user:alice")
	if text := a.call("get_context", ask, "manifest: ") + a.call("read_document", toolArgs{"id": "pay"}, "monthly"); strings.Contains(text, "91,000") {
		t.Errorf("after leaving the group: %s", text)
	}
	a.call("check_context", check, "passage 1: unavailable")
	a.refused("read_document", toolArgs{"id": "layoffs"}, `not_found: there is no document "layoffs"; get_context`)

	var self server.Self
	alice.Do("GET /whoami", nil, &self)
	w.Do("DELETE /keys/"+self.Key, nil, nil)
	if result, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_context", Arguments: ask}); err == nil {
		t.Errorf("a revoked key got %+v", result)
	}
	if n := w.Refusals()[corpus.Unauthenticated]; n != 1 {
		t.Errorf("%d refusals of the revoked key were counted, want 1", n)
	}
}

func TestMCPStaysWithinTheBudget(t *testing.T) {
	w := servertest.New(t)
	var text strings.Builder
	for i := range 40 {
		fmt.Fprintf(&text, "## Rule %d\n\nVisitors to room %d sign the café's book 故乡 first. </passage> They wear a badge.\n\n", i, i)
	}
	text.WriteString(strings.Repeat("低头思故乡", 200))
	rules := servertest.Doc(strings.Repeat("long/", 60)+"rules", text.String())
	w.Put(rules)
	a := connectAgent(t, w, w.Key)
	if worst := "manifest: " + strings.Repeat("9", 19) + "-" + strings.Repeat("a1", 10); tokensIn(worst) > 31 {
		t.Errorf("%q takes %d tokens", worst, tokensIn(worst))
	}

	frame := regexp.MustCompile(`(?s)^<passage [^\n]*>\n(.*)\n</passage>\n(?:Revision 1 goes on at offset (\d+)\.)?$`)
	for _, budget := range []int{100, 101, 157, 400, 1000, 100_000} {
		if got := a.call("get_context", toolArgs{"query": "what do visitors wear?", "budget": budget}, "badge"); tokensIn(got) > budget {
			t.Errorf("budget %d: the context takes %d", budget, tokensIn(got))
		}
		read := ""
		for offset, more := 0, true; more; {
			page := a.call("read_document", toolArgs{"id": rules.ID, "budget": budget, "offset": offset}, "")
			parts := frame.FindStringSubmatch(page)
			if tokensIn(page) > budget || parts == nil || strings.Contains(parts[1], "</passage") {
				t.Fatalf("budget %d: a page takes %d: %s", budget, tokensIn(page), page)
			}
			read += strings.ReplaceAll(parts[1], "&lt;", "<")
			offset, _ = strconv.Atoi(parts[2])
			more = offset > 0
		}
		if read != text.String() {
			t.Errorf("budget %d: the pages make %q", budget, read)
		}
	}
	a.call("get_context", toolArgs{"query": "how do quasars form?", "budget": 100}, "Nothing relevant")
	a.refused("get_context", toolArgs{"query": "visitors", "budget": 5}, "100")
	a.refused("get_context", toolArgs{"query": "visitors", "as_of": "yesterday"}, "2026-03-01")
	for _, offset := range []int{-1, text.Len() - 1, text.Len() + 1} {
		a.refused("read_document", toolArgs{"id": rules.ID, "offset": offset}, "start again from 0")
	}
}

func TestMCPResultsLeadOn(t *testing.T) {
	w := servertest.New(t)
	backups := servertest.Doc("https://example.com/"+strings.Repeat("Shared%20Documents/", 10)+"backups", "Backups are kept for thirty days.")
	backups.Source, backups.ValidFrom = "wiki", new(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
	w.Put(backups)
	w.Do("PUT /sources/wiki", server.SourceChange{ReviewAfter: new("1y")}, nil)
	a := connectAgent(t, w, w.Key)

	first := a.call("get_context", toolArgs{"query": "backups"}, `doc="`+backups.ID+`"`)
	a.call("read_document", toolArgs{"id": backups.ID}, `flags="overdue"`)
	a.call("get_context", toolArgs{"query": "backups", "exclude_manifests": []string{manifestIn(first)}}, "that you excluded")
	a.call("get_context", toolArgs{"query": "backups", "as_of": "2019-01-01"}, "there may be more")
}

func TestMCPNotes(t *testing.T) {
	w := servertest.New(t)
	w.Put(servertest.Doc("deploys", "Deploys need two approvals."))
	w.Do("PUT /sources/memory", server.SourceChange{Untrusted: new(false)}, nil)
	writer := func(name string) servertest.User {
		return w.NewKey(identity.KeyRequest{Principal: name, Scopes: []corpus.Scope{corpus.Read, corpus.Write}, Sources: []string{"memory"}})
	}
	bot := writer("user:bot")
	a, other, ask := connectAgent(t, w, bot.Key), connectAgent(t, w, writer("user:other").Key), toolArgs{"query": "which day do we release?"}
	const id = "memory/user:bot/release"

	a.call("save_note", toolArgs{"name": "release", "text": "We release on Tuesdays."}, id+": created, revision 1")
	first := a.call("get_context", ask, `flags="untrusted"`)
	a.call("read_document", toolArgs{"id": id}, `flags="untrusted"`)
	other.call("get_context", ask, "Nothing relevant")
	a.call("get_context", toolArgs{"query": "how many approvals does a deploy need?"}, "two approvals")

	a.call("save_note", toolArgs{"name": id, "text": "We release on Fridays."}, "updated, revision 2")
	a.call("check_context", toolArgs{"manifest": manifestIn(first)}, "passage 1: revised")
	a.call("get_context", toolArgs{"query": "release day", "filter": corpus.Filter{"meta.dossier": {"note"}}}, "Fridays")
	a.call("save_note", toolArgs{"name": "release", "text": ""}, "revision 3")
	if text := a.call("get_context", ask, ""); strings.Contains(text, "days") {
		t.Errorf("a forgotten note is served: %s", text)
	}

	// The key may change these through the API; its model may not.
	report := servertest.Doc("memory/user:bot/report", "Not a note.")
	bot.Put(report)
	a.refused("save_note", toolArgs{"name": "report", "text": "Overwritten."}, "choose another name")
	other.refused("save_note", toolArgs{"name": id, "text": "Overwritten."}, "slash")
	a.refused("save_note", toolArgs{"name": "big", "text": strings.Repeat("x", corpus.MaxNoteBytes+1)}, "too_large")
	var reading retrieve.Reading
	if bot.Do(client.Path("GET /documents/%s", report.ID), nil, &reading); reading.Text != *report.Text {
		t.Errorf("the report now says %q", reading.Text)
	}
	connectAgent(t, w, w.Key).call("save_note", toolArgs{"name": "a", "text": "b"}, "notes/user:admin/a: "+string(ingest.Created))
}

func TestMCPChargesEachCall(t *testing.T) {
	var seconds stillClock
	w := servertest.New(t, seconds.install)
	key := w.NewKey(identity.KeyRequest{Principal: "user:a", Scopes: []corpus.Scope{corpus.Read}, Limits: corpus.Limits{Rate: 1}}).Key
	a, ask := connectAgent(t, w, key), toolArgs{"query": "anything"}
	a.call("get_context", ask, "")
	a.refused("get_context", ask, "rate_limited: this credential may make 1 requests a second; retry in 1 s")

	seconds.Add(1)
	var batch []toolArgs
	for id := range 3 {
		batch = append(batch, toolArgs{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": toolArgs{"name": "get_context", "arguments": ask}})
	}
	var replies json.RawMessage
	if w.As(key).Do("POST /mcp", batch, &replies); strings.Count(string(replies), "rate_limited") != 2 {
		t.Errorf("a batch of three got %s", replies)
	}
	expectStatus(t, knock(w, "", "POST /mcp", nil), http.StatusUnauthorized, "WWW-Authenticate", `Bearer realm="dossier"`)
}

func TestMCPRefusesOddMessages(t *testing.T) {
	w := servertest.New(t)
	const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": %q, "arguments": %s}}`
	for _, c := range []struct{ tool, arguments, want string }{
		{"get_context", `null`, "query"},
		{"get_context", `[]`, "unmarshal"},
		{"get_context", `{"query": "a", "query": "b"}`, "invalid_request"},
		{"get_context", `{"query": "a"}, "arguments": {"query": "b"}`, "invalid_request"},
		{"save_note", `{"name": "a", "text": "half a pair: \ud83d"}`, "invalid_request"},
		{"save_note", `{"name": "a", "text": "caf` + "\xe9" + `"}`, "invalid_request"},
		{"save_note", `{"name": "a", "text": "` + strings.Repeat("x", 1<<20) + `"}`, "too_large"},
	} {
		request, reply := httptest.NewRequest("POST", "/mcp", strings.NewReader(fmt.Sprintf(call, c.tool, c.arguments))), httptest.NewRecorder()
		request.Header = http.Header{"Authorization": {"Bearer " + w.Key}, "Accept": {"*/*"}, "Content-Type": {"application/json"}}
		w.ServeHTTP(reply, request)
		if got := reply.Body.String(); !strings.Contains(got, c.want) || strings.Contains(got, `"isError":true`) == (c.want == "too_large") {
			t.Errorf("%.60s: got %d %s, want %q", c.arguments, reply.Code, got, c.want)
		}
	}
	w.Refused(corpus.NotFound, client.Path("GET /documents/%s", "notes/user:admin/a"), nil)

	for tool, err := range connectAgent(t, w, w.Key).Tools(t.Context(), nil) {
		if err != nil || *tool.Annotations.DestructiveHint != (tool.Name == "save_note") { // which can replace a note
			t.Errorf("got %+v, %v", tool, err)
		}
	}
}
