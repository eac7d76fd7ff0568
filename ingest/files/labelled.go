package files

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	rawFrontMatter = regexp.MustCompile(`\A\x{feff}?\s*---[ \t\r]*\n(?s:.*?)(?m:^(---|\.\.\.)[ \t\r]*$)`)
	labelKey       = regexp.MustCompile(`(?im)^["']?(access|allow|deny|classification|sections)["']?[ \t]*:`)
)

// Labelled reports whether Markdown text opens with front matter that has a label.
func Labelled(text string) bool {
	return labelKey.MatchString(rawFrontMatter.FindString(text[:min(len(text), maxFrontMatter)]))
}

// MayHoldRecords reports whether a file of this name may hold documents whose
// ids are not its name.
func (o *Options) MayHoldRecords(name string) bool {
	kind := strings.TrimPrefix(path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")), ".")
	if o.Type != "" {
		kind = strings.ToLower(o.Type)
	}
	return slices.Contains([]string{"json", "jsonl", "ndjson", "csv", "tsv", "tab"}, kind)
}
