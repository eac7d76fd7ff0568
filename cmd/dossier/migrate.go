package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/alecthomas/kong"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/server"
)

// The exit codes of a validation that does not open the gate.
const (
	exitWorse        exitCode = 3
	exitInconclusive exitCode = 4
)

type migrateCmd struct {
	All      migrateRunCmd      `cmd:"" name:"run" help:"Plan, backfill, validate, shadow and cut over."`
	Plan     migratePlanCmd     `cmd:"" help:"Estimate chunks, time and disk from a sample."`
	Start    migrateStartCmd    `cmd:"" help:"Start to backfill a new bundle."`
	Status   migrateStatusCmd   `cmd:"" help:"Show progress and reports."`
	List     migrateListCmd     `cmd:"" help:"List every migration."`
	Pause    migrateStepCmd     `cmd:"" help:"Stop the backfill until it is resumed."`
	Resume   migrateStepCmd     `cmd:"" help:"Go on with a paused or failed backfill."`
	Cancel   migrateStepCmd     `cmd:"" help:"Give up, and free the new bundle."`
	Validate migrateValidateCmd `cmd:"" help:"Compare the bundles on judged or derived queries."`
	Shadow   migrateShadowCmd   `cmd:"" help:"Rerun recent requests on both bundles."`
	Cutover  migrateCutoverCmd  `cmd:"" help:"Serve from the new bundle."`
	Rollback migrateStepCmd     `cmd:"" help:"Serve from the old bundle again."`
	Retire   migrateStepCmd     `cmd:"" help:"Free the bundle that is not serving. There is then no going back."`

	server.RuntimeFlags `group:"Without a server"`
}

func (*migrateCmd) Help() string {
	return `Exits 3 if validation finds the new bundle worse, 4 if it has too little data to tell, and 1 on any other failure.

	dossier migrate run --model intfloat/e5-small-v2
	dossier migrate rollback`
}

// AfterApply gives the flags to a server that is opened in this process.
func (c *migrateCmd) AfterApply(command *kong.Context) error {
	command.Model.Target.Addr().Interface().(*cli).config.Models.RuntimeFlags = c.RuntimeFlags
	return nil
}

// recipeArgs say what to change. What they leave out stays as it is.
type recipeArgs struct {
	server.RecipeFlags `group:"The new bundle"`
}

// send posts the recipe. Whoever can open the data folder may name any endpoint.
func (a *recipeArgs) send(ctx context.Context, s *session, route string, out any) error {
	s.config.Models.TrustEndpoint = []string{a.Endpoint}
	recipe := a.Recipe()
	if s.URL == "" { // the server is on this machine, but may have been started elsewhere
		if recipe.Tokenizer = absolute(recipe.Tokenizer); a.Endpoint == "" {
			recipe.Name = absolute(recipe.Name)
		}
	}
	return s.call(ctx, route, recipe, out)
}

// absolute returns a folder's whole path, and any other name as it is.
func absolute(name string) string {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		if path, err := filepath.Abs(name); err == nil {
			return path
		}
	}
	return name
}

// migrationArg names a migration.
type migrationArg struct {
	ID string `arg:"" optional:"" help:"The migration. The latest unless given."`
}

func (a *migrationArg) get(ctx context.Context, s *session) (*migrate.Status, error) {
	if a.ID != "" {
		m := new(migrate.Status)
		return m, s.call(ctx, client.Path("GET /migrations/%s", a.ID), nil, m)
	}
	var all server.Migrations
	if err := s.call(ctx, "GET /migrations", nil, &all); err != nil {
		return nil, err
	} else if len(all.Migrations) == 0 {
		return nil, corpus.NotFound.Errorf("there has been no migration; begin one with `dossier migrate start`")
	}
	a.ID = all.Migrations[0].ID
	return all.Migrations[0], nil
}

func (a *migrationArg) take(ctx context.Context, s *session, step string, body any) (*migrate.Status, error) {
	if _, err := a.get(ctx, s); err != nil {
		return nil, err
	}
	m := new(migrate.Status)
	return m, s.call(ctx, client.Path("POST /migrations/%s/%s", a.ID, step), body, m)
}

// show takes a step and prints the migration.
func (a *migrationArg) show(ctx context.Context, s *session, step string, body any) error {
	m, err := a.take(ctx, s, step, body)
	if err != nil {
		return err
	}
	return s.printMigration(m)
}

// wait shows the backfill's progress until it is ready, paused or failed.
func (a *migrationArg) wait(ctx context.Context, s *session) (*migrate.Status, error) {
	bar := s.progress("backfilling", 1)
	defer func() {
		_ = bar.Clear() // a bar that cannot be drawn changes nothing
		if ctx.Err() != nil {
			s.notef("the migration stays under way; run this again to follow it, or `dossier migrate cancel`")
		}
	}()
	for noted := time.Now(); ; {
		m, err := a.get(ctx, s)
		if err != nil || m.State != migrate.Backfilling {
			return m, err
		}
		bar.Describe("backfilling" + pace(m))
		bar.ChangeMax(m.Total)
		_ = bar.Set(m.Done)
		if !isTerminal(s.err) && time.Since(noted) > 30*time.Second {
			s.notef("backfilling: %d of %d revisions%s", m.Done, m.Total, pace(m))
			noted = time.Now()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

type migratePlanCmd struct{ recipeArgs }

func (*migratePlanCmd) Help() string { return `	dossier migrate plan --chunk-tokens 128` }

func (c *migratePlanCmd) Run(ctx context.Context, s *session) error {
	var plan migrate.Plan
	if err := c.send(ctx, s, "POST /migrations/plan", &plan); err != nil {
		return err
	}
	return s.print(plan, func(row func(...any)) {
		row("from", describeBundle(plan.From))
		row("to", describeBundle(plan.To))
		row("revisions", plan.Revisions)
		row("estimate", describePlan(&plan))
	})
}

type migrateStartCmd struct{ recipeArgs }

func (*migrateStartCmd) Help() string { return `	dossier migrate start --language de` }

func (c *migrateStartCmd) Run(ctx context.Context, s *session) error {
	var m migrate.Status
	if err := c.send(ctx, s, "POST /migrations", &m); err != nil {
		return err
	}
	if s.opened != nil {
		s.notef("no server has this folder open, so the backfill goes on under `dossier serve` or `dossier migrate status --wait`")
	}
	return s.printMigration(&m)
}

type migrateStatusCmd struct {
	migrationArg
	Wait bool `help:"Show a progress bar until the backfill is done."`
}

func (*migrateStatusCmd) Help() string {
	return `Exits 1 if the migration has failed, or with --wait is paused or cancelled.

	dossier migrate status --wait`
}

func (c *migrateStatusCmd) Run(ctx context.Context, s *session) error {
	get := c.get
	if c.Wait {
		get = c.wait
	}
	m, err := get(ctx, s)
	if err != nil {
		return err
	}
	stopped := m.State == migrate.Failed || c.Wait && (m.State == migrate.Paused || m.State == migrate.Cancelled)
	return failUnless(!stopped, s.printMigration(m))
}

type migrateListCmd struct{}

func (*migrateListCmd) Help() string { return `	dossier migrate list --json` }

func (*migrateListCmd) Run(ctx context.Context, s *session) error {
	var all server.Migrations
	if err := s.call(ctx, "GET /migrations", nil, &all); err != nil {
		return err
	}
	return s.print(all, func(row func(...any)) {
		row("ID", "STATE", "STARTED", "FROM", "TO")
		for _, m := range all.Migrations {
			row(m.ID, m.State, m.Steps[0].At.Format(time.RFC3339), m.From, describeBundle(m.Bundle))
		}
	})
}

// migrateStepCmd takes the step that it is named after.
type migrateStepCmd struct{ migrationArg }

func (*migrateStepCmd) Help() string {
	return `	dossier migrate pause
	dossier migrate resume
	dossier migrate cancel
	dossier migrate rollback
	dossier migrate retire 2`
}

func (c *migrateStepCmd) Run(ctx context.Context, s *session, command *kong.Context) error {
	return c.show(ctx, s, command.Selected().Name, nil)
}

type trialFlags struct {
	Judged    string   `type:"existingfile" help:"Judged queries, a JSON object on each line: {\"query\": \"...\", \"relevant\": {\"DOCUMENT\": 1}}." placeholder:"FILE"`
	As        string   `help:"Run the judged queries with this user's rights." placeholder:"user:ID"`
	Sample    int      `help:"Without --judged: how many queries to derive from the corpus." placeholder:"400"`
	Tolerance *float64 `help:"The loss to accept in each measure." placeholder:"0.05"`
}

func (f *trialFlags) trial() (migrate.Trial, error) {
	t := migrate.Trial{OnBehalfOf: f.As, Sample: f.Sample, Tolerance: f.Tolerance}
	if f.Judged == "" {
		return t, nil
	}
	file, err := os.Open(f.Judged)
	if err != nil {
		return t, err
	}
	defer func() { _ = file.Close() }()
	lines := json.NewDecoder(file)
	lines.DisallowUnknownFields()
	for {
		var q migrate.Judged
		switch err := lines.Decode(&q); {
		case errors.Is(err, io.EOF) && len(t.Queries) > 0:
			return t, nil
		case err != nil:
			return t, fmt.Errorf("%s: query %d: %w", f.Judged, len(t.Queries)+1, err)
		}
		t.Queries = append(t.Queries, q)
	}
}

// verdictExit returns the error that ends a command after a validation, if any.
func verdictExit(v *migrate.Validation) error {
	return map[migrate.Verdict]error{migrate.Worse: exitWorse, migrate.Inconclusive: exitInconclusive}[v.Verdict]
}

type migrateValidateCmd struct {
	migrationArg
	trialFlags
}

func (*migrateValidateCmd) Help() string {
	return `Exits 3 if the new bundle is worse, and 4 if there is too little data to tell.

	dossier migrate validate --judged queries.jsonl`
}

func (c *migrateValidateCmd) Run(ctx context.Context, s *session) error {
	trial, err := c.trial()
	if err != nil {
		return err
	}
	m, err := c.take(ctx, s, "validate", trial)
	if err != nil {
		return err
	}
	return cmp.Or(s.printMigration(m), verdictExit(m.Validation))
}

type trafficFlags struct {
	Last int64 `help:"How many of the latest requests to rerun." placeholder:"250"`
}

type migrateShadowCmd struct {
	migrationArg
	trafficFlags
}

func (*migrateShadowCmd) Help() string { return `	dossier migrate shadow --last 1000` }

func (c *migrateShadowCmd) Run(ctx context.Context, s *session) error {
	return c.show(ctx, s, "shadow", migrate.Traffic(c.trafficFlags))
}

type migrateCutoverCmd struct {
	migrationArg
	Force bool `help:"Cut over without a passing validation. This goes on record."`
}

func (*migrateCutoverCmd) Help() string { return `	dossier migrate cutover` }

func (c *migrateCutoverCmd) Run(ctx context.Context, s *session) error {
	return c.show(ctx, s, "cutover", server.Cutover{Force: c.Force})
}
