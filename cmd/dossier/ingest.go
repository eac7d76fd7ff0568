package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ingest/files"
	"github.com/dossier/dossier/mirror"
	"github.com/dossier/dossier/server"
)

type ingestCmd struct {
	Paths []string `arg:"" name:"path" help:"Files and folders."`

	Allow          []string     `group:"Labels" help:"Who may read them: everyone, group:ID or user:ID. Only their writer unless given." placeholder:"WHO"`
	Deny           []string     `group:"Labels" help:"Who may not, whatever else allows them." placeholder:"WHO"`
	Classification corpus.Level `group:"Labels" help:"The clearance needed: public, internal, confidential or restricted." placeholder:"LEVEL"`
	TrustRecords   bool         `group:"Labels" help:"Let records' own labels and sources stand, where the command gives none."`

	Source    string   `group:"Documents" help:"The name of their source. Unless given, the folder's name and a digest of its path." placeholder:"NAME"`
	Prefix    string   `group:"Documents" help:"Put this before every id." placeholder:"TEXT"`
	TakeOver  bool     `group:"Documents" help:"Replace documents that another source has under the same ids."`
	ValidFrom instant  `group:"Documents" help:"When the text takes effect." placeholder:"DATE"`
	ValidTo   instant  `group:"Documents" help:"When it stops applying." placeholder:"DATE"`
	Meta      []string `group:"Documents" sep:"none" help:"Metadata to set, or fields of the files to keep as metadata." placeholder:"NAME=VALUE|FIELD,..."`

	Exclude     []string `group:"Reading" sep:"none" help:"Leave out the files and folders that match." placeholder:"GLOB"`
	Type        string   `group:"Reading" help:"Read every file as if it had this extension." placeholder:"md"`
	Encoding    string   `group:"Reading" help:"The text's encoding, in place of detection." placeholder:"NAME"`
	DateOrder   string   `group:"Reading" enum:"day-first,month-first," default:"" help:"How to read 03/04/2026: day-first or month-first." placeholder:"ORDER"`
	IDField     string   `group:"Reading" help:"The field that has a record's id." placeholder:"FIELD"`
	TextField   string   `group:"Reading" help:"The field that has a record's text." placeholder:"FIELD"`
	IgnoreField []string `group:"Reading" help:"Fields that are not what their names suggest." placeholder:"FIELD"`

	Sync     bool          `group:"Staying in step" xor:"sync" help:"Also rename and delete, so that the source holds just what the files do."`
	Watch    bool          `group:"Staying in step" xor:"watch,check,dry" help:"Sync now, and whenever the files change."`
	Check    bool          `group:"Staying in step" xor:"check" help:"List what a sync would change, and exit with 1 if anything."`
	Git      bool          `group:"Staying in step" xor:"sync,watch" help:"Load a repository's history, dated by its commits."`
	DryRun   bool          `group:"Staying in step" xor:"dry" help:"List the changes, and make none."`
	Force    bool          `group:"Staying in step" help:"Let a sync delete much of its source, or a relabelled document while it adds files."`
	Interval time.Duration `group:"Staying in step" default:"2s" help:"How often --watch looks."`

	Models server.ModelConfig `embed:"" group:"Models"`
}

func (*ingestCmd) Help() string {
	return `A document's id is its path from the folder given. A file that cannot be read is named, the rest go in, and the exit code is 1.

	dossier ingest handbook --source handbook --allow everyone
	dossier ingest handbook --source handbook --allow everyone --sync --dry-run
	dossier ingest tickets.csv --id-field key --text-field body --meta team --allow group:support`
}

func (c *ingestCmd) Validate() error {
	if c.Interval <= 0 {
		return errors.New("--interval must be more than 0")
	}
	if c.Git && c.ValidFrom.Time != nil {
		return errors.New("--git takes its dates from the commits, and not from --valid-from")
	}
	_, err := entitle.Normalize(corpus.Label{Allow: c.Allow, Deny: c.Deny, Classification: c.Classification})
	return cmp.Or(err, c.job().Files.Check())
}

func (c *ingestCmd) job() *mirror.Job {
	o := files.Options{
		Base:    corpus.Document{Source: c.Source, ValidFrom: c.ValidFrom.Time, ValidTo: c.ValidTo.Time, Meta: map[string]string{}},
		IDField: c.IDField, TextField: c.TextField, Ignore: c.IgnoreField, TrustRecords: c.TrustRecords,
		Type: strings.TrimPrefix(c.Type, "."), Encoding: c.Encoding, DateOrder: files.DateOrder(c.DateOrder),
		Untimed: !c.Watch, // a watcher has nobody to interrupt it
	}
	if c.Allow != nil || c.Deny != nil || c.Classification != "" {
		o.Base.Access = &corpus.Label{Allow: c.Allow, Deny: c.Deny, Classification: c.Classification}
	}
	for _, meta := range c.Meta {
		if name, value, ok := strings.Cut(meta, "="); ok {
			o.Base.Meta[name] = value
		} else {
			o.Meta = append(o.Meta, strings.Split(meta, ",")...)
		}
	}
	return &mirror.Job{Paths: c.Paths, Files: o, Prefix: c.Prefix, Exclude: c.Exclude, DryRun: c.DryRun || c.Check, TakeOver: c.TakeOver, Force: c.Force}
}

func (c *ingestCmd) Run(ctx context.Context, s *session) error {
	job := c.job()
	if s.URL == "" {
		job.Data = s.Data
	}
	s.config.Models, s.create = c.Models, !c.Check
	if !c.Watch {
		return c.once(ctx, s, job)
	}
	s.notef("watching %s; interrupt to stop", strings.Join(c.Paths, ", "))
	job.Watch(ctx, c.Interval, func() bool {
		// Between syncs the data folder is free, for other commands or a server.
		err := errors.Join(c.once(ctx, s, job), s.close())
		s.client, s.opened = nil, nil
		if errors.Is(err, exitFailed) || err == nil || ctx.Err() != nil {
			return true
		}
		s.notef("dossier: %v; will try again", err)
		return false
	})
	return nil
}

// An ingestReport is what --json prints.
type ingestReport struct {
	mirror.Report
	DryRun   bool             `json:"dry_run,omitempty"`
	Changes  []mirror.Change  `json:"changes,omitempty"`
	Failures []mirror.Failure `json:"failures,omitempty"`
}

func (c *ingestCmd) once(ctx context.Context, s *session, job *mirror.Job) error {
	api, err := s.connect(ctx)
	if err != nil {
		return err
	}
	out, bar := ingestReport{DryRun: job.DryRun}, s.progress("ingesting", 1)
	if isTerminal(s.err) {
		job.Progress = func(done, total int) {
			if done == 1 {
				_ = bar.Clear()
				bar = s.progress("ingesting", int64(total)+1) // the last batches are still in flight when reading ends
			}
			_ = bar.Set(done)
		}
	}
	job.Failed = func(f mirror.Failure) {
		_ = bar.Clear()
		if s.notef("%s: %s", f.File, f.Detail); s.JSON {
			out.Failures = append(out.Failures, f)
		}
	}
	if job.DryRun || c.Watch {
		job.Changed = func(change mirror.Change) { out.Changes = append(out.Changes, change) }
	}

	run := job.Load
	if c.Git {
		run = job.History
	} else if c.Sync || c.Watch || c.Check {
		run = job.Sync
	}
	out.Report, err = run(ctx, api)
	if err == nil && s.opened != nil {
		err = s.opened.Ready(ctx) // so that the next command finds the index up to date
	}
	_ = bar.Finish()
	if err == nil && !c.Watch && out.Drift()+out.Unchanged+out.Erased+out.Failed == 0 {
		out.Notes = append(out.Notes, "no file was found; hidden files, links, what git ignores, what --exclude matches and the data folder are left out")
	}
	if out.Drift()+out.Failed > 0 || err == nil && (!c.Watch || out.Notes != nil) {
		err = errors.Join(err, out.print(s))
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted; what went in stays, so run it again for the rest")
	case err == nil && (out.Failed > 0 || c.Check && out.Drift() > 0):
		return exitFailed
	}
	return err
}

func (r *ingestReport) print(s *session) error {
	if r.Notes != nil {
		defer s.notef("%s", strings.Join(r.Notes, "\n"))
	}
	return s.print(r, func(row func(...any)) {
		for _, change := range r.Changes {
			if change.From != "" {
				change.ID = change.From + " -> " + change.ID
			}
			row(change.Status, change.ID)
		}
		summary := fmt.Sprintf("%d created, %d updated, %d renamed, %d deleted, %d unchanged, %d failed", r.Created, r.Updated, r.Renamed, r.Deleted, r.Unchanged, r.Failed)
		if r.DryRun {
			summary = "dry run: " + summary
		}
		row(summary)
	})
}
