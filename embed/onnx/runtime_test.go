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

func TestGPURuntimeIsCheckedAndThenFound(t *testing.T) {
	if platform != "linux/amd64" {
		t.Skip("no GPU runtime is pinned for", platform)
	}
	bin, cache := t.TempDir(), hub.Cache{Dir: t.TempDir(), Progress: io.Discard}
	if err := os.WriteFile(filepath.Join(bin, "python3"), []byte("#!/bin/sh\necho other > cuda.whl"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	// Each file that the cache lacks must come from a package with the pinned digest.
	for _, w := range gpuWheels {
		for _, file := range w.files {
			if _, err := InstallGPU(t.Context(), cache); err == nil || !strings.Contains(err.Error(), w.digest) {
				t.Fatalf("without %s: %v", file, err)
			}
			if library, err := locate(t.Context(), cache, ""); err == nil {
				t.Fatalf("without %s, %s is used", file, library)
			}
			if _, err := cache.Ensure(t.Context(), filepath.Join(gpuDir, filepath.Base(file)), func(io.Writer) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
	}
	dir, err := InstallGPU(t.Context(), cache)
	if library, _ := locate(t.Context(), cache, ""); err != nil || filepath.Dir(library) != dir {
		t.Errorf("installed in %q (%v), and found %q", dir, err, library)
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
