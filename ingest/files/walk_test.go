package files

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
)

// write makes files under dir, from pairs of a name and its content.
func write(dir string, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		name := filepath.Join(dir, pair[0])
		must(0, os.MkdirAll(filepath.Dir(name), 0o755))
		must(0, os.WriteFile(name, []byte(pair[1]), 0o644))
	}
}

func newRepo(t *testing.T) string {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := t.TempDir()
	runGit(t, dir, "init", "-b", "main")
	return dir
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return string(out)
}

func walked(root string) (names []string) {
	for f, err := range Walk(root) {
		names = append(names, must(f, err).Name)
	}
	return names
}

func TestWalk(t *testing.T) {
	outside, dir := t.TempDir(), t.TempDir()
	write(outside, "secret.md", "")
	write(dir, "b.md", "", "a/c d.md", "", ".env", "", ".hidden/e.md", "", "~$lock.docx", "", "f.log", "", ".gitignore", "\ufeff*.log\r\n")
	for name, target := range map[string]string{"out.md": filepath.Join(outside, "secret.md"), "out": outside, "env.md": ".env", "loop": ".", "broken": "none"} {
		must(0, os.Symlink(target, filepath.Join(dir, name)))
	}
	for root, want := range map[string][]string{
		dir:                        {"a/c d.md", "b.md"},
		filepath.Join(dir, "out"):  {"secret.md"},
		filepath.Join(dir, ".env"): {".env"},
	} {
		if got := walked(root); !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", root, got, want)
		}
	}
}

func TestWalkAgreesWithGit(t *testing.T) {
	dir := newRepo(t)
	for _, folder := range []string{"", "a/", "a/b/", "a/b/a/", "b/"} {
		for _, name := range []string{"x.md", "y.txt", "#z", "{x,y}.md", "s "} {
			write(dir, folder+name, "")
		}
	}
	patterns := []string{
		"*", "*/", "*.md", "/x.md", "a", "b/", "/b", "a/b", "a/*", "a/**", "b/**/", "**/b", "**/a/x.md", "a/**/y.txt", "*/x.md",
		"x.md/", "[xy].*", "[!x].*", "?.txt  ", `\#z`, "#z", "{x,y}.md", `s\ `, "x**",
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 150 {
		var all []string
		for _, file := range []string{".git/info/exclude", ".gitignore", "a/.gitignore"} {
			rules := ""
			for range random.IntN(4) {
				rules += []string{"", "!"}[random.IntN(2)] + patterns[random.IntN(len(patterns))] + "\n"
			}
			write(dir, file, rules)
			all = append(all, rules)
		}
		for _, root := range []string{dir, filepath.Join(dir, "a")} {
			want := slices.DeleteFunc(strings.Split(runGit(t, root, "ls-files", "-oz", "--exclude-standard"), "\x00"),
				func(name string) bool { return name == "" || name == ".gitignore" || name == "a/.gitignore" })
			// Git lists nothing in a folder that is itself ignored.
			if got := slices.Sorted(slices.Values(walked(root))); !slices.Equal(got, want) && (root == dir || len(want) > 0) {
				t.Fatalf("under %q, %s holds\n%q, want\n%q", all, root, got, want)
			}
		}
	}
	write(dir, ".git/info/exclude", "", ".gitignore", "*\n")
	if got := walked(filepath.Join(dir, "b")); len(got) != 5 {
		t.Errorf("an ignored folder that is asked for holds %q", got)
	}
}

func TestUnreadableFolderIsNamed(t *testing.T) {
	dir := t.TempDir()
	write(dir, "a.md", "", "b/c.md", "", "d.md", "")
	var got []string
	for f, err := range Walk(dir) {
		// Permissions would not stop a test that runs as root.
		must(0, os.RemoveAll(filepath.Join(dir, "b")))
		if folder, ok := errors.AsType[*FolderError](err); ok && errors.Is(err, corpus.UnreadableFile) && folder.Covers("b/c.md") && !folder.Covers("b.md") {
			f.Name = folder.Name + " unread"
		}
		got = append(got, f.Name)
	}
	if want := []string{"a.md", "b unread", "d.md"}; !slices.Equal(got, want) {
		t.Errorf("walk gives %q, want %q", got, want)
	}
	var last error
	for _, last = range Walk(filepath.Join(dir, "b")) {
	}
	if folder, ok := errors.AsType[*FolderError](last); !ok || !folder.Covers("any.md") {
		t.Errorf("a missing root gives %v", last)
	}
}
