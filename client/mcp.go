package client

import (
	"context"
	"encoding/json"
	"errors"
)

// RPC makes one JSON-RPC call to the server's MCP endpoint, which is stateless
// and so needs no handshake.
func (c *Client) RPC(ctx context.Context, method string, params, result any) error {
	var reply struct {
		Result json.RawMessage
		Error  *struct{ Message string }
	}
	if err := c.Call(ctx, "POST", "/mcp", map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, &reply); err != nil {
		return err
	}
	if reply.Error != nil {
		return errors.New(reply.Error.Message)
	}
	return json.Unmarshal(reply.Result, result)
}
