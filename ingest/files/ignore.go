package files

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// ignores are the rules of gitignore(5) in force in one folder, weakest first.
type ignores []ignore

type ignore struct {
	glob     string
	anchored bool   // glob is matched against the path, not only the name
	prefix   string // the path from the rule's folder to the present one
	folders  bool   // it matches folders only
	negated  bool
}

// plainBraces escapes braces, which mean nothing to git.
var plainBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

// with adds the rules in file, if it exists.
func (rules ignores) with(file string) (ignores, error) {
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.Mode().IsRegular() {
		return rules, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		if strings.HasSuffix(line, `\`) {
			line += " "
		}
		var r ignore
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.folders = strings.CutSuffix(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // what is in the folder, and not the folder
		}
		r.anchored = strings.Contains(line, "/")
		r.glob = plainBraces.Replace(strings.TrimPrefix(line, "/"))
		rules = append(rules, r)
	}
	return rules, nil
}

// enter returns the rules as they stand in a subfolder.
func (rules ignores) enter(name string) ignores {
	rules = slices.Clone(rules)
	for i := range rules {
		if rules[i].anchored {
			rules[i].prefix += name + "/"
		}
	}
	return rules
}

// match reports whether an entry of the folder is ignored. The last rule decides.
func (rules ignores) match(name string, folder bool) bool {
	for _, r := range slices.Backward(rules) {
		if (folder || !r.folders) && doublestar.MatchUnvalidated(r.glob, r.prefix+name) {
			return !r.negated
		}
	}
	return false
}
