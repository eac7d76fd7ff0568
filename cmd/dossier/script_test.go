package main

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dossier/dossier/embed/embedtest"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare their output with")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dossier": main}) }

// TestScripts runs each script in testdata in a folder of its own, where dossier
// is the real command and ./data its data folder.
func TestScripts(t *testing.T) {
	runScripts(t, testscript.Params{Dir: "testdata", UpdateScripts: *update})
}

func runScripts(t *testing.T, p testscript.Params) {
	embedtest.Open(t) // fetched once, before the scripts need it
	p.Setup = func(env *testscript.Env) error {
		// The scripts find the model in the user's cache.
		for _, name := range []string{"HOME", "XDG_CACHE_HOME", "HF_ENDPOINT", "DOSSIER_CACHE", "DOSSIER_RUNTIME"} {
			if value, ok := os.LookupEnv(name); ok {
				env.Setenv(name, value)
			}
		}
		return nil
	}
	p.Cmds = map[string]func(*testscript.TestScript, bool, []string){"eventually": eventually, "capture": capture}
	testscript.Run(t, p)
}

// eventually COMMAND... runs a command until it succeeds, or with ! until it fails.
func eventually(ts *testscript.TestScript, negated bool, args []string) {
	for deadline := time.Now().Add(2 * time.Minute); (ts.Exec(args[0], args[1:]...) != nil) != negated; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting")
		}
	}
}

// capture NAME puts the last command's output, trimmed, in a variable.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}
