package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/server"
)

type auditCmd struct {
	Verify     verifyCmd     `cmd:"" help:"Check the log, or an evidence file."`
	Checkpoint checkpointCmd `cmd:"" help:"Print a signed checkpoint, to keep elsewhere."`
	Key        publicKeyCmd  `cmd:"" help:"Print the public key that checks checkpoints and evidence."`
	Refusals   refusalsCmd   `cmd:"" help:"List the requests that were refused."`
	Reads      readsCmd      `cmd:"" help:"List what auditors have read."`
}

func (*auditCmd) Help() string {
	return `	dossier audit checkpoint > monday.txt
	dossier audit verify --since monday.txt
	dossier audit refusals --principal user:alice --from 2026-03-01
	dossier audit reads --principal user:auditor
	dossier audit key > log.pub`
}

// trustFlags name what was kept outside the data folder.
type trustFlags struct {
	PublicKey string `help:"The log's public key, or a file that has it. The data folder's own unless given." placeholder:"KEY|FILE"`
	Since     string `help:"A file with an earlier checkpoint, which the log must extend." placeholder:"FILE"`
}

func (f trustFlags) trust() (t audit.Trust, err error) {
	read := func(path string) string {
		raw, failed := os.ReadFile(path)
		if failed == nil && len(raw) == 0 { // it must not pass for a flag that was not given
			failed = fmt.Errorf("%s is empty", path)
		}
		err = errors.Join(err, failed)
		return string(raw)
	}
	if t.PublicKey = f.PublicKey; t.PublicKey != "" && strings.Count(t.PublicKey, "+") < 2 { // a key is NAME+HASH+BYTES
		t.PublicKey = read(f.PublicKey)
	}
	// Or the log would be called damaged, in words that quote what may be the signing key.
	if _, wrong := note.NewVerifier(strings.TrimSpace(t.PublicKey)); err == nil && t.PublicKey != "" && wrong != nil {
		return t, errors.New("--public-key is not a public key, such as log.pub has and `dossier audit key` prints")
	}
	if f.Since != "" {
		t.Since = read(f.Since)
	}
	return t, err
}

type verifyCmd struct {
	File string `arg:"" optional:"" help:"An evidence file. Without one, the whole log."`
	trustFlags
}

func (*verifyCmd) Help() string {
	return `Exits with 0 only if everything checks. A server may be running.

	dossier audit verify --data data --since monday.txt --public-key log.pub
	dossier audit verify evidence.json --public-key log.pub`
}

func (c *verifyCmd) Validate() error {
	if c.File != "" && c.Since != "" {
		return errors.New("--since checks a log; an evidence file has its own checkpoint")
	}
	return nil
}

func (c *verifyCmd) Run(ctx context.Context, s *session) error {
	trust, err := c.trust()
	var report audit.Report
	switch {
	case err != nil:
	case c.File != "":
		return c.evidence(s, trust)
	case s.URL != "":
		err = s.call(ctx, "POST /audit/verify", trust, &report)
	default:
		if s.Postgres == "" || trust.PublicKey == "" { // with both, it needs no folder
			err = s.checkFolder()
		}
		if err == nil {
			report = audit.Verify(ctx, s.Data, s.Postgres, trust)
			err = ctx.Err() // which the report would give as the log's fault
		}
	}
	if err != nil {
		return err
	}
	err = s.print(report, func(row func(...any)) {
		if !report.Intact {
			row("NOT INTACT: " + report.Fault)
			return
		}
		row("log", "intact")
		row("entries", report.Entries)
		row("records", report.Records)
		row("erased or expired", report.Purged)
		row("not yet sealed", report.Unsealed)
		row("last checkpoint", report.Signed.Format(time.RFC3339))
		if report.Epoch > 0 {
			row("restores", report.Epoch)
		}
	})
	return failUnless(report.Intact, err)
}

func (c *verifyCmd) evidence(s *session, trust audit.Trust) (err error) {
	if trust.PublicKey == "" {
		if trust.PublicKey, err = audit.ReadPublicKey(s.Data); err != nil {
			return errors.New("give the log's public key with --public-key; `dossier audit key` prints it")
		}
	}
	raw, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	var e audit.Evidence
	if err = json.Unmarshal(raw, &e); err == nil {
		err = e.Check(trust.PublicKey)
	}
	if err != nil {
		return fmt.Errorf("%s is not valid evidence: %w", c.File, err)
	}
	f := e.Findings
	return s.print(f, func(row func(...any)) {
		row("evidence", "valid")
		row("manifest", f.ID)
		row("recorded", f.Recorded.Format(time.RFC3339))
		row("for", actingFor(f.Caller.Principal, f.Caller.Agent))
		row("query", f.Request.Query)
		for _, p := range f.Passages {
			row(fmt.Sprint("passage ", p.N), fmt.Sprintf("%s revision %d: %s", p.Document, p.Revision, p.Labels[0].Verdict))
		}
	})
}

type checkpointCmd struct{}

func (*checkpointCmd) Run(ctx context.Context, s *session) error {
	return printCheckpoint(ctx, s, func(c audit.Checkpoint) string { return c.Note })
}

type publicKeyCmd struct{}

func (*publicKeyCmd) Run(ctx context.Context, s *session) error {
	return printCheckpoint(ctx, s, func(c audit.Checkpoint) string { return c.PublicKey })
}

func printCheckpoint(ctx context.Context, s *session, part func(audit.Checkpoint) string) error {
	var c audit.Checkpoint
	if err := s.call(ctx, "GET /audit/checkpoint", nil, &c); err != nil {
		return err
	} else if s.JSON {
		return s.print(c, nil)
	}
	return s.printText(strings.TrimSpace(part(c)))
}

// searchFlags select records.
type searchFlags struct {
	Principal string  `help:"Whose rights applied." placeholder:"user:ID"`
	Agent     string  `help:"Who acted for them." placeholder:"user:ID"`
	From      instant `help:"Recorded at or after this." placeholder:"DATE"`
	To        instant `help:"Recorded before this." placeholder:"DATE"`
	Limit     int     `default:"50" help:"The most to list, newest first."`
	After     string  `help:"Continue an earlier list." placeholder:"NEXT"`
}

// search gets one page of a route, and prints it as rows says.
func (f searchFlags) search(ctx context.Context, s *session, route, document string, page any, next *string, rows func(func(...any))) error {
	query := url.Values{"limit": {strconv.Itoa(f.Limit)}}
	for name, value := range map[string]string{"principal": f.Principal, "agent": f.Agent, "after": f.After, "document": document} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, value := range map[string]instant{"from": f.From, "to": f.To} {
		if value.Time != nil {
			query.Set(name, value.Time.Format(time.RFC3339Nano))
		}
	}
	if err := s.call(ctx, route+"?"+query.Encode(), nil, page); err != nil {
		return err
	}
	if *next != "" && !s.JSON {
		defer s.notef("there are more: add --after %s", *next)
	}
	return s.print(page, rows)
}

func actingFor(principal, agent string) string {
	if agent == "" {
		return principal
	}
	return principal + " by " + agent
}

type refusalsCmd struct{ searchFlags }

func (*refusalsCmd) Help() string {
	return `	dossier audit refusals --agent user:helpdesk --from 2026-03-01`
}

func (c *refusalsCmd) Run(ctx context.Context, s *session) error {
	var page server.RefusalPage
	return c.search(ctx, s, "GET /audit/refusals", "", &page, &page.Next, func(row func(...any)) {
		row("TIME", "CALLER", "OPERATION", "CODE", "MESSAGE")
		for _, r := range page.Refusals {
			message := "(erased)"
			if r.Detail != nil {
				message = r.Detail.Message
			}
			if r.Skipped > 0 {
				message += fmt.Sprintf(" (after %d more like it)", r.Skipped)
			}
			row(r.Recorded.Format(time.RFC3339), actingFor(r.Caller.Principal, r.Caller.Agent), r.Operation, r.Code, message)
		}
	})
}

type readsCmd struct{ searchFlags }

func (c *readsCmd) Run(ctx context.Context, s *session) error {
	var page server.ReadPage
	return c.search(ctx, s, "GET /audit/reads", "", &page, &page.Next, func(row func(...any)) {
		row("TIME", "AUDITOR", "ACTION", "TARGET")
		for _, r := range page.Reads {
			row(r.Recorded.Format(time.RFC3339), r.Caller.Principal, r.Action, r.Target)
		}
	})
}
