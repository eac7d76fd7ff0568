package onnx

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dossier/dossier/embed/hub"
)

func TestNamedRuntimeIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	library := filepath.Join(dir, "libonnxruntime.so.1")
	if err := os.WriteFile(library, []byte("not a library"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{library, dir} {
		if err := Load(t.Context(), hub.Cache{}, path); err == nil || !strings.Contains(err.Error(), library) {
			t.Errorf("loading %s: %v", path, err)
		}
	}
}

func TestFetchChecksWhatItGets(t *testing.T) {
	for _, c := range []struct{ program, script, want string }{
		{"python3", `[ "$3" != download ] || echo other > onnxruntime.whl`, "SHA-256"},
		{"npm", "echo other > onnxruntime-node.tgz", "SHA-256"},
		{"npm", "echo no route; exit 1", "no route"},
		{"neither", "", "--runtime"},
	} {
		bin := t.TempDir()
		if err := os.WriteFile(filepath.Join(bin, c.program), []byte("#!/bin/sh\n"+c.script), 0o755); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", bin)
		if err := builds["linux/amd64"].fetch(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.program, err, c.want)
		}
	}
}
