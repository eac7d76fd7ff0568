package main

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/server"
)

type mcpCmd struct {
	Models server.ModelConfig `embed:""`
}

func (*mcpCmd) Help() string {
	return `An MCP client runs this command. The agent has the rights of the key, which is
the admin key unless you give one. With no server running, this command serves
the data folder on a loopback port, so that other commands still work.

	DOSSIER_KEY=... dossier mcp --data /srv/dossier
	DOSSIER_KEY=... dossier mcp --url https://dossier.example.com`
}

func (c *mcpCmd) Run(ctx context.Context, s *session) (err error) {
	s.config.Models = c.Models
	r := newRelay(ctx, s)
	defer func() { err = errors.Join(err, r.close()) }()

	var list mcp.ListToolsResult
	if err := r.call(ctx, "tools/list", struct{}{}, &list); err != nil {
		return err
	}
	stdio := server.NewMCPServer()
	for _, tool := range list.Tools {
		stdio.AddTool(tool, r.callTool)
	}
	if err := stdio.Run(ctx, &mcp.StdioTransport{}); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// A relay passes an agent's calls to POST /mcp, where the tools are defined.
// It outlives the servers that it finds, since an agent's session is long.
type relay struct {
	mu      sync.Mutex
	session *session

	life    context.Context // of a server in this process
	stop    context.CancelFunc
	serving errgroup.Group
}

func newRelay(ctx context.Context, s *session) *relay {
	life, stop := context.WithCancel(ctx)
	return &relay{session: s, life: life, stop: stop}
}

// close stops a server in this process, once its requests have finished.
func (r *relay) close() error {
	r.stop()
	return r.serving.Wait()
}

func (r *relay) callTool(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	// The rest of _meta is about the protocol between the agent and this process.
	trace := mcp.Meta{"traceparent": req.Params.Meta["traceparent"], "tracestate": req.Params.Meta["tracestate"]}
	var result mcp.CallToolResult
	if err := r.call(ctx, "tools/call", mcp.CallToolParamsRaw{Meta: trace, Name: req.Params.Name, Arguments: req.Params.Arguments}, &result); err != nil {
		return server.ToolError(err), nil
	}
	return &result, nil
}

// call looks for a server again if the last one has gone. Every call is safe to repeat.
func (r *relay) call(ctx context.Context, method string, params, result any) error {
	c, err := r.connect(ctx, nil)
	if err != nil {
		return err
	}
	err = c.RPC(ctx, method, params, result)
	if _, gone := errors.AsType[net.Error](err); !gone {
		return err
	}
	if c, err = r.connect(ctx, c); err != nil {
		return err
	}
	return c.RPC(ctx, method, params, result)
}

// connect returns a client other than failed. If that takes opening the data
// folder, it serves the folder too: other commands could not open it themselves.
func (r *relay) connect(ctx context.Context, failed *client.Client) (*client.Client, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.session
	if s.client != nil && (s.client != failed || s.opened != nil) {
		return s.client, nil
	}
	s.client = nil
	c, err := s.connect(ctx)
	if s.opened != nil {
		r.serving.Go(func() error {
			return s.opened.Serve(r.life, server.ListenConfig{Listen: "127.0.0.1:0"}, func(string) {})
		})
	}
	return c, err
}
