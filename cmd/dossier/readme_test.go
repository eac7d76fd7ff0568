package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestReadme runs the README's own commands, and the curl line against a server.
func TestReadme(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^bin/dossier .*`).FindAllString(string(readme), -1)
	curl := regexp.MustCompile(`(?m)^\$ (curl (?:.*\\\n)*.*)`).FindStringSubmatch(string(readme))
	if len(commands) == 0 || curl == nil {
		t.Fatal("the README's commands have moved")
	}
	script := filepath.Join(t.TempDir(), "readme.txtar")
	err = os.WriteFile(script, []byte(`
symlink examples -> '`+filepath.Join(root, "examples")+`'
exec sh -e commands.sh
stdout 'Report a lost laptop'

[!exec:curl] stop
exec dossier serve --listen 127.0.0.1:0 &server&
eventually test -s data/server.url
exec sh -e curl.sh
stdout '^\{"context":"<passage n=\\"1\\" doc=\\"people/leave.md\\".*Each parent has 20 weeks'
kill -INT server
wait

-- commands.sh --
`+strings.ReplaceAll(strings.Join(commands, "\n"), "bin/dossier", "dossier")+`
-- curl.sh --
`+strings.Replace(curl[1], "127.0.0.1:7700", `--noproxy '*' "$(cat data/server.url)"`, 1)+"\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	runScripts(t, testscript.Params{Files: []string{script}})
}
