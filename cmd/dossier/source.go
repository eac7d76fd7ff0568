package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
)

type freshnessCommands struct {
	Source  sourceCmd  `cmd:"" help:"List sources, and set how their documents age."`
	Changes changesCmd `cmd:"" help:"Ask whether an earlier context is still current."`
}

type sourceCmd struct {
	List sourceListCmd `cmd:"" default:"1" help:"List the sources, with their settings and last sync."`
	Set  sourceSetCmd  `cmd:"" help:"Change a source's settings."`
}

func (*sourceCmd) Help() string { return "\tdossier source set wiki --half-life 90d --review-after 1y" }

type sourceListCmd struct{}

func (*sourceListCmd) Run(ctx context.Context, s *session) error {
	var list server.SourceList
	if err := s.call(ctx, "GET /sources", nil, &list); err != nil {
		return err
	}
	return s.print(list, sourceTable(list.Sources...))
}

type sourceSetCmd struct {
	Name        string  `arg:"" help:"The source, as its documents name it."`
	HalfLife    *string `help:"How soon newer text is preferred; 0 for never." placeholder:"90d"`
	ReviewAfter *string `help:"Flag passages older than this as overdue; 0 for never." placeholder:"1y"`
	Untrusted   *bool   `negatable:"trusted" help:"Flag its passages, and never let them displace trusted text."`
}

func (*sourceSetCmd) Help() string {
	return `A setting that is not given stays as it is. Units are y, w, d, h, m (minutes) and s.

	dossier source set tickets --half-life 30d --untrusted`
}

func (c *sourceSetCmd) Run(ctx context.Context, s *session) error {
	var source server.SourceState
	change := server.SourceChange{HalfLife: c.HalfLife, ReviewAfter: c.ReviewAfter, Untrusted: c.Untrusted}
	if err := s.call(ctx, client.Path("PUT /sources/%s", c.Name), change, &source); err != nil {
		return err
	}
	return s.print(source, sourceTable(source))
}

const noSource = "(none)"

func sourceTable(sources ...server.SourceState) func(func(...any)) {
	return func(row func(...any)) {
		row("SOURCE", "DOCUMENTS", "OVERDUE", "HALF-LIFE", "REVIEW AFTER", "UNTRUSTED", "SYNCED")
		for _, s := range sources {
			synced := "never"
			if s.Synced != nil {
				synced = s.Synced.Format(time.RFC3339)
			}
			row(cmp.Or(s.Name, noSource), s.Documents, s.Overdue, cmp.Or(s.HalfLife, "-"), cmp.Or(s.ReviewAfter, "-"), s.Untrusted, synced)
		}
	}
}

type changesCmd struct {
	ID string `arg:"" name:"manifest" help:"The id that came with the context."`
}

func (*changesCmd) Help() string {
	return `Exits with 1 if a passage has been revised or superseded, or is unavailable.

	dossier changes 42-9f3c1a7be2d04c6a81f5`
}

func (c *changesCmd) Run(ctx context.Context, s *session) error {
	var changes retrieve.Changes
	if err := s.call(ctx, client.Path("GET /manifests/%s/changes", c.ID), nil, &changes); err != nil {
		return err
	}
	err := s.print(changes, func(row func(...any)) {
		if changes.Current {
			row("every passage is current")
		}
		for _, change := range changes.Changes {
			row(fmt.Sprint("passage ", change.N), change.Reason)
		}
	})
	if err == nil && !changes.Current {
		return exitFailed
	}
	return err
}

func freshnessRows(status server.FreshnessStatus, row func(...any)) {
	for _, s := range status.Sources {
		line := fmt.Sprintf("%d documents, %d overdue", s.Documents, s.Overdue)
		if s.SinceSync != nil {
			line += "; synced " + roughly(float64(*s.SinceSync)) + " ago"
		}
		if n := s.Served.Passages; n > 0 {
			line += fmt.Sprintf("; served %d passages, %.0f%% overdue", n, 100*float64(s.Served.Overdue)/float64(n))
		}
		if n := s.Served.Dated; n > 0 {
			line += ", mean age " + roughly(s.Served.AgeSum/float64(n))
		}
		row("source "+cmp.Or(s.Name, noSource), line)
	}
}

// roughly spells a number of seconds.
func roughly(seconds float64) string {
	if days := seconds / (24 * 60 * 60); days >= 2 {
		return fmt.Sprintf("%.0f days", days)
	}
	return (time.Duration(seconds) * time.Second).String()
}
