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
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.downloads.Add(1); r.Header.Get("Authorization") != "" {
			t.Error("the token went to the file store")
		}
		w.Header().Set("Etag", `"`+sum("not of the content")+`"`)
		w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
		if fault := h.fault.Swap(nil); fault != nil {
			(*fault)(w, r)
		} else {
			_, _ = io.WriteString(w, weights)
		}
	}))
	t.Cleanup(store.Close)
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if renamed, ok := strings.CutPrefix(r.URL.Path, "/acme/former/"); ok {
			http.Redirect(w, r, "/acme/model/"+renamed, http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("X-Repo-Commit", commit)
		switch file := path.Base(r.URL.Path); {
		case r.Header.Get("Authorization") != "Bearer token":
			w.WriteHeader(http.StatusUnauthorized)
		case file == "config.json":
			_, _ = io.WriteString(w, "{}")
		case r.URL.Path == "/acme/model/resolve/"+commit+"/weights":
			w.Header().Set("X-Linked-Etag", `"`+sum(weights)+`"`)
			http.Redirect(w, r, store.URL, http.StatusFound)
		case !strings.Contains(r.URL.Path, commit):
			w.Header().Set("X-Error-Code", "RevisionNotFound")
			http.NotFound(w, r)
		default:
			w.Header().Set("X-Error-Code", "EntryNotFound")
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
	if n := h.downloads.Load(); n != 1 || progress.String() != fmt.Sprintf("Fetching acme/model weights (%d MB)\n", len(weights)/1e6) {
		t.Errorf("%d downloads, with progress %q", n, progress.String())
	}
}

func TestBadDownloadIsNotKept(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"cut short": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, weights[:100]) },
		"altered":   func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "x"+weights[1:]) },
		"mislaid":   http.NotFound,
		"stalled": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, weights[:1<<20])
			<-r.Context().Done()
		},
	} {
		h, cache := serve(t)
		h.fault.Store(&fault)
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
		repo, err := cache.Open(t.Context(), "acme/former", Pin{})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := repo.Path(t.Context(), "weights"); err == nil {
			t.Errorf("%s: accepted", name)
		}
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "")
		if got, err := repo.Read(t.Context(), "weights"); err != nil || string(got) != weights {
			t.Errorf("%s: the next try got %d bytes, %v", name, len(got), err)
		}
	}
}

func TestADamagedFileIsFetchedAgain(t *testing.T) {
	h, cache := serve(t)
	damage := func(text string) {
		t.Helper()
		if got, err := get(t, cache, Pin{}, "weights"); err != nil || got != weights {
			t.Fatalf("got %d bytes, %v", len(got), err)
		}
		if err := os.WriteFile(filepath.Join(cache.Dir, "models/acme/model", commit, "weights"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	damage(weights[:100])
	damage("x" + weights[1:])
	damage("")
	h.Close()
	if _, err := get(t, cache, Pin{}, "weights"); err == nil || !strings.Contains(err.Error(), "weights is damaged") {
		t.Errorf("with no hub: %v", err)
	}
}

func TestABusyHubIsAskedAgain(t *testing.T) {
	h, cache := serve(t)
	h.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })))
	if got, err := get(t, cache, Pin{}, "weights"); err != nil || got != weights {
		t.Errorf("got %d bytes, %v", len(got), err)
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
	_, err = get(t, cache, Pin{Commit: strings.Repeat("d", 40)}, "optional.json")
	expect(err, "RevisionNotFound")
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
