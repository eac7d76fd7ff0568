package qdranttest

import (
	"context"
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

//go:embed testdata/edge.py
var edgeScript string

// startEdge runs Qdrant's engine in a Python process, and talks to it in the
// JSON form of the gRPC messages, one call at a time.
func startEdge(t testing.TB, python, dir string) backend {
	cmd := exec.Command(python, "-c", edgeScript, dir)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		must(t, stdin.Close())
		must(t, cmd.Wait())
	})

	var mu sync.Mutex
	calls, answers := json.NewEncoder(stdin), json.NewDecoder(stdout)
	return func(_ context.Context, method string, request, reply proto.Message) error {
		body, err := protojson.Marshal(request)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if err := calls.Encode([]any{method, json.RawMessage(body)}); err != nil {
			return err
		}
		var answer struct {
			Code    codes.Code
			Message string
			Reply   json.RawMessage
		}
		if err := answers.Decode(&answer); err != nil {
			return err
		} else if answer.Code != codes.OK {
			return status.Error(answer.Code, answer.Message)
		}
		return protojson.Unmarshal(answer.Reply, reply)
	}
}
