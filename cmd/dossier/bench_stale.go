package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dossier/dossier/bench/stale"
	"github.com/dossier/dossier/server"
)

type benchStaleCommands struct {
	Stale benchStaleCmd `cmd:"" help:"Measure how often contexts show outdated text, on a history of your own."`
}

type benchStaleCmd struct {
	Path          string `arg:"" help:"A git repository or a folder in one, or a JSON lines file of dated revisions."`
	stale.Options `embed:"" envprefix:"BENCH_"`
	SVG           string `name:"svg" help:"Draw a chart in this file." placeholder:"FILE"`

	Models server.ModelConfig `embed:"" group:"Models"`
}

func (*benchStaleCmd) Help() string {
	return `Questions come from the sentences that were reworded. It runs in a temporary data
folder, and touches no other. ` + stale.Caveat + `

	dossier bench stale ~/src/handbook --svg stale.svg`
}

func (c *benchStaleCmd) Run(ctx context.Context, s *session) error {
	var skipped []error
	history, err := stale.Read(c.Path, func(err error) { skipped = append(skipped, err) })
	if err != nil {
		return err
	}
	if len(skipped) > 0 {
		s.notef("skipped %d revisions; the first: %v", len(skipped), skipped[0])
	}

	bar := s.progress("deriving questions", -1)
	c.Server = server.Config{Models: c.Models, Progress: s.err}
	c.Progress = func(step string, done, total int) {
		if done == 0 {
			_ = bar.Finish()
			bar = s.progress(step, int64(total))
		}
		_ = bar.Set(done)
	}
	report, err := stale.Run(ctx, history, c.Options)
	if _ = bar.Finish(); err != nil {
		return err
	}

	if err := s.print(report, staleTable(report)); err != nil {
		return err
	}
	if !s.JSON {
		s.notef("%s.\nPercentages of questions, with 95%% confidence intervals. %s", report.Summary(), stale.Caveat)
	}
	if c.SVG == "" {
		return nil
	}
	path, err := filepath.Abs(c.Path) // so that "." has a name
	if err != nil {
		return err
	}
	return os.WriteFile(c.SVG, report.SVG(filepath.Base(path)), 0o666)
}

func staleTable(report *stale.Report) func(func(...any)) {
	return func(row func(...any)) {
		header := []any{"CHANGES", "RANKING"}
		for _, m := range (stale.Row{}).Measures() {
			header = append(header, strings.ToUpper(m.Name))
		}
		row(header...)
		for _, r := range report.Rows {
			cells := []any{r.Scenario, r.Ranking}
			for _, m := range r.Measures() {
				cells = append(cells, fmt.Sprintf("%6s (%.0f-%.0f)", m.Percent(), 100*m.Low, 100*m.High))
			}
			row(cells...)
		}
	}
}
