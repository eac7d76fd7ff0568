package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	commit  = strings.Repeat("c", 40)
	weights = strings.Repeat("w", 2<<20)
)

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// fakeHub serves one private model, whose weights are behind a redirect as on the real hub.
type fakeHub struct {
	*httptest.Server
	downloads atomic.Int32
	fault     atomic.Pointer[http.HandlerFunc] // replaces the next download
}

func serve(t *testing.T) (*fakeHub, Cache) {
	h := new(fakeHub)
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", commit)
		switch file := path.Base(r.URL.Path); {
		case file == "blob":
			h.downloads.Add(1)
			w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
			if fault := h.fault.Swap(nil); fault != nil {
				(*fault)(w, r)
			} else {
				_, _ = io.WriteString(w, weights)
			}
		case r.Header.Get("Authorization") != "Bearer token":
			w.WriteHeader(http.StatusUnauthorized)
		case file == "config.json":
			_, _ = io.WriteString(w, "{}")
		case r.URL.Path == "/acme/model/resolve/"+commit+"/weights":
			w.Header().Set("X-Linked-Etag", `"`+sum(weights)+`"`)
			http.Redirect(w, r, "/blob", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(h.Close)
	t.Setenv("HF_ENDPOINT", h.URL)
	t.Setenv("HF_TOKEN", "token")
	return h, Cache{t.TempDir(), io.Discard}
}

func get(t *testing.T, c Cache, pin Pin, file string) (string, error) {
	repo, err := c.Open(t.Context(), "acme/model", pin)
	if err != nil {
		return "", err
	}
	data, err := repo.Read(t.Context(), file)
	return string(data), err
}

func TestDownloadsOnceThenWorksOffline(t *testing.T) {
	h, cache := serve(t)
	var progress strings.Builder
	cache.Progress = &progress
	check := func() {
		if got, err := get(t, cache, Pin{}, "weights"); err != nil || got != weights {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
		if _, err := get(t, cache, Pin{}, "optional.json"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("an absent file: %v", err)
		}
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(check)
	}
	group.Wait()
	h.Close()
	check()
	if n := h.downloads.Load(); n != 1 || !strings.Contains(progress.String(), "acme/model weights") {
		t.Errorf("%d downloads, with progress %q", n, progress.String())
	}
}

func TestBadDownloadIsNotKept(t *testing.T) {
	for name, body := range map[string]string{"cut short": weights[:100], "altered": "x" + weights[1:]} {
		h, cache := serve(t)
		h.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })))
		if _, err := get(t, cache, Pin{}, "weights"); err == nil {
			t.Errorf("%s: accepted", name)
		}
		if got, err := get(t, cache, Pin{}, "weights"); err != nil || got != weights {
			t.Errorf("%s: the next try got %d bytes, %v", name, len(got), err)
		}
	}
}

func TestRefusals(t *testing.T) {
	_, cache := serve(t)
	expect := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := get(t, cache, Pin{commit, map[string]string{"weights": sum("others")}}, "weights")
	expect(err, "SHA-256")
	_, err = get(t, cache, Pin{}, "../weights")
	expect(err, "outside")
	_, err = cache.Open(t.Context(), "./no/such/folder", Pin{})
	expect(err, "neither a folder")
	t.Setenv("HF_TOKEN", "")
	_, err = get(t, cache, Pin{}, "weights")
	expect(err, "HF_TOKEN")
}

func TestDigestNoticesAReplacedFile(t *testing.T) {
	cache, file := Cache{Dir: t.TempDir()}, filepath.Join(t.TempDir(), "weights")
	var first fs.FileInfo
	for _, text := range []string{"old", "new"} {
		err := errors.Join(os.WriteFile(file+".next", []byte(text), 0o644), os.Rename(file+".next", file))
		if err == nil && first == nil {
			first, err = os.Stat(file)
		}
		if err != nil || os.Chtimes(file, first.ModTime(), first.ModTime()) != nil {
			t.Fatal(err)
		}
		if got, err := cache.Digest(t.Context(), file); err != nil || got != sum(text) {
			t.Errorf("the digest of %q is %s, %v", text, got, err)
		}
	}
}
