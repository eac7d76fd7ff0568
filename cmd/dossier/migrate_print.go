package main

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/migrate"
)

func (s *session) printMigration(m *migrate.Status) error {
	return s.print(m, func(row func(...any)) {
		progressRows(m, row)
		for _, step := range m.Steps {
			if step.Forced {
				row("forced", fmt.Sprintf("%s by %s at %s", step.Name, step.By, step.At.Format(time.RFC3339)))
			}
		}
		if m.Validation != nil {
			validationRows(m.Validation, row)
		}
		if m.Shadow != nil {
			shadowRows(m.Shadow, row)
		}
	})
}

func progressRows(m *migrate.Status, row func(...any)) {
	row("migration", fmt.Sprintf("%s, %s", m.ID, m.State))
	row("from", m.From)
	row("to", describeBundle(m.Bundle))
	if !m.State.Over() {
		row("backfill", fmt.Sprintf("%d of %d revisions%s", m.Done, m.Total, pace(m)))
	}
	if m.Cause != "" {
		row("stuck", m.Cause)
	}
}

func validationRows(v *migrate.Validation, row func(...any)) {
	kind := "derived queries"
	if v.Judged {
		kind = fmt.Sprintf("judged queries (%d skipped)", v.Skipped)
	}
	row("validation", fmt.Sprintf("%s on %d %s: %s", v.Verdict, v.Queries, kind, v.Reason))
	for _, c := range v.Comparisons {
		row("", fmt.Sprintf("%-6s %-9s  %.3f -> %.3f  %+.3f [%+.3f, %+.3f]  %s", c.Mode, c.Measure, c.Old, c.New, c.Change.Mean, c.Change.Low, c.Change.High, c.Verdict))
	}
}

func shadowRows(s *migrate.Shadow, row func(...any)) {
	if s.Requests == 0 {
		row("shadow", "no recent request to rerun")
		return
	}
	row("shadow", fmt.Sprintf("%d requests (%d skipped): %.0f%% of documents shared, the same first in %.0f%%, %d now empty",
		s.Requests, s.Skipped, 100*s.Overlap, 100*s.SameFirst, s.Emptied))
	row("", fmt.Sprintf("p50 %.1f -> %.1f ms, p95 %.1f -> %.1f ms", s.Old.P50, s.New.P50, s.Old.P95, s.New.P95))
	for _, c := range s.Changed {
		row("", fmt.Sprintf("manifest %s of tenant %s: %d -> %d documents, %.0f%% shared", c.Manifest, c.Tenant, c.Old, c.New, 100*c.Overlap))
	}
}

// pace words a backfill's rate and time left, if they are known.
func pace(m *migrate.Status) string {
	if m.Rate == 0 {
		return ""
	}
	return fmt.Sprintf(", %.1f a second, %s left", m.Rate, roughly(math.Ceil(m.SecondsLeft)))
}

func describeBundle(b *corpus.Bundle) string {
	return fmt.Sprintf("%s (%s, %d dimensions, chunks of %d tokens, %s)", b.ID, b.Embedder.Model.Name, b.Embedder.Dimensions, b.Chunking.MaxTokens, b.Analysis.Language)
}

func describePlan(p *migrate.Plan) string {
	if p.To.ID == p.From.ID {
		return "nothing would change"
	}
	return fmt.Sprintf("about %d chunks, %d to embed: %s on %s and %s of disk (from %d of %d revisions)",
		p.Chunks, p.ToEmbed, roughly(math.Ceil(p.Seconds)), p.Device, humanize.Bytes(uint64(p.Bytes)), p.Sampled, p.Revisions)
}
