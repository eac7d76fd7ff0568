package dossier

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestImportsFollowTheArchitecture(t *testing.T) {
	guide, err := os.ReadFile("ARCHITECTURE.md")
	if err != nil {
		t.Fatal(err)
	}
	var layers []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z]+)` \\|").FindAllSubmatch(guide, -1) {
		layers = append(layers, string(row[1]))
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}

	const module = "github.com/dossier/dossier/"
	layer := func(path string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		return slices.Index(layers, top)
	}
	for line := range strings.Lines(string(listing)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, module) })
		for _, path := range paths {
			if layer(path) < 0 {
				t.Errorf("ARCHITECTURE.md does not list %s", path)
			} else if layer(path) > layer(paths[0]) {
				t.Errorf("%s imports %s, which is below it", paths[0], path)
			}
		}
	}
}
