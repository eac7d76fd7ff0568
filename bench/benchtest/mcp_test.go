package benchtest_test

import (
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
)

// BenchmarkMCP asks each query of POST /context, and of get_context through the
// SDK's client, over loopback. Which goes first alternates, so that neither has
// the warmer caches. MCP's cost does not depend on the size of the corpus.
// Run it with -benchtime 1x.
func BenchmarkMCP(b *testing.B) {
	c := benchtest.Load(b)
	w := c.World(b, 5000, nil)
	web := httptest.NewServer(w.Server)
	defer web.Close()
	api := &client.Client{URL: web.URL, Key: w.Key, HTTP: web.Client()}
	agent, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(b.Context(), &mcp.StreamableClientTransport{
		Endpoint: web.URL + "/mcp", HTTPClient: oauth2.NewClient(b.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: w.Key})),
	}, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = agent.Close() }()

	var took [2]benchtest.Latencies
	ways := [2]func(query string) error{
		func(query string) error {
			return api.Call(b.Context(), "POST", "/context", corpus.Request{Query: query, Budget: 2000}, new(retrieve.Reply))
		},
		func(query string) error {
			result, err := agent.CallTool(b.Context(), &mcp.CallToolParams{Name: "get_context", Arguments: map[string]any{"query": query, "budget": 2000}})
			if err == nil && result.IsError {
				b.Fatal(result.Content[0])
			}
			return err
		},
	}
	for i, q := range c.Queries {
		for _, way := range []int{i % 2, 1 - i%2} {
			if took[way].Time(func() { err = ways[way](q.Text) }); err != nil {
				b.Fatal(err)
			}
		}
	}
	took[0].Report(b, "http-")
	took[1].Report(b, "mcp-")
	b.ReportMetric(took[1].Quantile(0.5)-took[0].Quantile(0.5), "added-p50-ms")
}
