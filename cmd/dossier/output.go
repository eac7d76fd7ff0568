package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// print writes v as JSON if that was asked for, and otherwise the table that
// rows fills in.
func (s *session) print(v any, rows func(row func(cells ...any))) error {
	if s.JSON {
		encoder := json.NewEncoder(s.out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(v)
	}
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	rows(func(cells ...any) {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = inert(fmt.Sprint(cell), "")
		}
		_, _ = fmt.Fprintln(table, strings.Join(texts, "\t")) // Flush reports it
	})
	return table.Flush()
}

// printText writes users' text: exactly to a pipe, and inert to a terminal.
func (s *session) printText(text string) error {
	if isTerminal(s.out) {
		text = inert(text, "\n\t")
	}
	_, err := fmt.Fprintln(s.out, text)
	return err
}

// notef writes a line for the person, apart from the output.
func (s *session) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(s.err, inert(fmt.Sprintf(format, args...), "\n\t")) // there is nowhere left to say so
}

// logger returns the log of a server in this process.
func (s *session) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if s.JSON {
		return slog.New(slog.NewJSONHandler(s.err, options))
	}
	return slog.New(slog.NewTextHandler(s.err, options))
}

// inert spells out the control characters in text, other than those to keep, so
// that a document cannot drive the terminal or break a table.
func inert(text, keep string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && !strings.ContainsRune(keep, r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// progress returns a bar of total steps, or with -1 of an unknown number.
// It shows only on a terminal.
func (s *session) progress(what string, total int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total,
		progressbar.OptionSetDescription(what), progressbar.OptionSetWriter(s.err), progressbar.OptionSetVisibility(isTerminal(s.err)),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// roughly spells a number of seconds.
func roughly(seconds float64) string {
	if days := seconds / (24 * 60 * 60); days >= 2 {
		return fmt.Sprintf("%.0f days", days)
	}
	return (time.Duration(seconds) * time.Second).String()
}

// listed joins items for a table's cell.
func listed[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return cmp.Or(strings.Join(texts, ", "), "-")
}
