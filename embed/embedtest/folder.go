package embedtest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dossier/dossier/embed/hub"
)

// Folder returns the second model as a folder of links into the cache. To change
// one of its files, remove the link first.
func Folder(t testing.TB) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	cache, err := os.UserCacheDir()
	check(err)
	repo, err := hub.Cache{Dir: filepath.Join(cache, "dossier"), Progress: t.Output()}.Open(t.Context(), SecondModel(t), hub.Pin{})
	check(err)
	dir := t.TempDir()
	for _, file := range []string{"model.safetensors", "config.json", "tokenizer.json", "modules.json", "1_Pooling/config.json"} {
		from, err := repo.Path(t.Context(), file)
		to := filepath.Join(dir, file)
		check(errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o700), os.Symlink(from, to)))
	}
	return dir
}
