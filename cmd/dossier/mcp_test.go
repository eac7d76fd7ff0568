package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMCPOverStdio(t *testing.T) {
	t.Setenv("DOSSIER_DATA", t.TempDir())
	dossier := func(args ...string) string {
		t.Helper()
		command := exec.Command("dossier", args...)
		command.Stderr = t.Output()
		out, err := command.Output()
		if err != nil {
			t.Fatalf("dossier %s: %v", args, err)
		}
		return strings.TrimSpace(string(out))
	}
	connect := func(args ...string) *mcp.ClientSession {
		t.Helper()
		command := exec.Command("dossier", append([]string{"mcp"}, args...)...)
		command.Stderr = os.Stderr
		agent, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = agent.Close() })
		return agent
	}
	expect := func(agent *mcp.ClientSession, tool string, args map[string]any, refused bool, want string) {
		t.Helper()
		result, err := agent.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		if err != nil {
			t.Fatal(err)
		}
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError != refused || !strings.Contains(text, want) {
			t.Fatalf("%s: got %q, want %q", tool, text, want)
		}
	}
	ask := map[string]any{"query": "how long is parental leave?"}

	// The first agent opens the folder, and other commands and agents go through it.
	dossier("ingest", "../../examples/handbook", "--allow", "everyone")
	first := connect()
	expect(first, "get_context", ask, false, "20 weeks")
	key := dossier("key", "create", "user:bot", "--scopes", "read,write", "--sources", "memory")
	second := connect("--key", key)
	expect(second, "save_note", map[string]any{"name": "plan", "text": "Ask on Monday."}, false, "memory/user:bot/plan: created")
	address, err := os.ReadFile(os.Getenv("DOSSIER_DATA") + "/server.url")
	if err != nil {
		t.Fatal(err)
	}
	remote := connect("--url", strings.TrimSpace(string(address)), "--key", key)
	expect(remote, "read_document", map[string]any{"id": "memory/user:bot/plan"}, false, "Monday")

	// When it leaves, the second takes the folder over.
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	expect(remote, "get_context", ask, true, "does not mean that nothing is relevant")
	expect(second, "get_context", ask, false, "20 weeks")
	dossier("key", "revoke", strings.Split(key, "_")[1])
	expect(second, "get_context", ask, true, "unauthenticated")
}
