package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/server"
)

// subjectFlags say what an erasure or a hold is about.
type subjectFlags struct {
	Document  string `xor:"subject" help:"Every revision of this document, under its former ids too." placeholder:"ID"`
	Principal string `xor:"subject" help:"The queries of this user." placeholder:"user:ID"`
}

func (f subjectFlags) check() error {
	if f == (subjectFlags{}) {
		return errors.New("give --document or --principal")
	}
	return nil
}

type eraseCmd struct {
	subjectFlags
	List bool `xor:"subject" help:"List the receipts of past erasures instead."`
}

func (*eraseCmd) Help() string {
	return `This cannot be undone, and a document's id cannot be used again. Backups keep what they had.

	dossier erase --document patients/1042.md
	dossier erase --principal user:alice`
}

func (c *eraseCmd) Validate() error {
	if c.List {
		return nil
	}
	return c.check()
}

func (c *eraseCmd) Run(ctx context.Context, s *session) error {
	if c.List {
		var list server.ReceiptList
		if err := s.call(ctx, "GET /erasures", nil, &list); err != nil {
			return err
		}
		return s.print(list, receiptTable(list.Erasures...))
	}
	var receipt audit.Receipt
	if err := s.call(ctx, "POST /erasures", audit.Subject(c.subjectFlags), &receipt); err != nil {
		return err
	}
	return s.print(receipt, receiptTable(&receipt))
}

func receiptTable(receipts ...*audit.Receipt) func(func(...any)) {
	return func(row func(...any)) {
		row("RECEIPT", "ERASED", "BY", "COMPLETED", "REVISIONS", "RECORDS")
		for _, r := range receipts {
			completed := "not yet"
			if r.Completed != nil {
				completed = r.Completed.Format(time.RFC3339)
			}
			for _, store := range r.Stores {
				completed += ", " + store.Name + " " + store.State
			}
			erased := r.String()
			for _, former := range r.Former {
				erased += fmt.Sprintf(", once %q", former.ID)
			}
			row(r.ID, erased, r.By, completed, r.Revisions, r.Records)
		}
	}
}

type holdCmd struct {
	List    holdListCmd    `cmd:"" default:"1" help:"List the holds in force."`
	Place   holdPlaceCmd   `cmd:"" help:"Place a legal hold."`
	Release holdReleaseCmd `cmd:"" help:"Release one."`
}

func (*holdCmd) Help() string {
	return `	dossier hold place --principal user:alice --reason "case 2026-17"
	dossier hold list`
}

type holdListCmd struct{}

func (*holdListCmd) Run(ctx context.Context, s *session) error {
	var list server.HoldList
	if err := s.call(ctx, "GET /holds", nil, &list); err != nil {
		return err
	}
	return s.print(list, holdTable(list.Holds...))
}

type holdPlaceCmd struct {
	subjectFlags
	Reason string `help:"Such as the name of the case." placeholder:"TEXT"`
}

func (*holdPlaceCmd) Help() string {
	return `	dossier hold place --document hr/pay.md --reason "Case 17"`
}

func (c *holdPlaceCmd) Validate() error { return c.check() }

func (c *holdPlaceCmd) Run(ctx context.Context, s *session) error {
	var hold audit.Hold
	if err := s.call(ctx, "POST /holds", audit.HoldRequest{Subject: audit.Subject(c.subjectFlags), Reason: c.Reason}, &hold); err != nil {
		return err
	}
	return s.print(hold, holdTable(&hold))
}

type holdReleaseCmd struct {
	ID string `arg:"" name:"hold"`
}

func (*holdReleaseCmd) Help() string {
	return `Give the id that "hold list" shows.

	dossier hold release ID`
}

func (c *holdReleaseCmd) Run(ctx context.Context, s *session) error {
	if err := s.call(ctx, client.Path("DELETE /holds/%s", c.ID), nil, nil); err != nil {
		return err
	}
	return s.print(map[string]string{"released": c.ID}, func(row func(...any)) { row("released hold " + c.ID) })
}

func holdTable(holds ...*audit.Hold) func(func(...any)) {
	return func(row func(...any)) {
		row("HOLD", "ON", "BY", "PLACED", "REASON")
		for _, h := range holds {
			row(h.ID, h.Subject, h.By, h.Placed.Format(time.RFC3339), h.Reason)
		}
	}
}

type retentionCmd struct {
	Show retentionShowCmd `cmd:"" default:"1" help:"Show the period."`
	Set  retentionSetCmd  `cmd:"" help:"Change the period."`
	Now  retentionRunCmd  `cmd:"" name:"run" help:"Expire now what a running server would within a day."`
}

func (*retentionCmd) Help() string {
	return `	dossier retention set 7y
	dossier retention show
	dossier retention run`
}

type retentionShowCmd struct{}

func (*retentionShowCmd) Run(ctx context.Context, s *session) error {
	return showRetention(ctx, s, "GET /retention", nil)
}

type retentionSetCmd struct {
	Period string `arg:"" help:"Such as 90d or 7y; 0 keeps everything."`
}

func (c *retentionSetCmd) Run(ctx context.Context, s *session) error {
	return showRetention(ctx, s, "PUT /retention", server.Retention{Period: c.Period})
}

func showRetention(ctx context.Context, s *session, route string, in any) error {
	var r server.Retention
	if err := s.call(ctx, route, in, &r); err != nil {
		return err
	}
	return s.print(r, func(row func(...any)) {
		if r.Period == "0" {
			row("nothing expires")
		} else {
			row("manifests, and history that none cites, expire after " + r.Period)
		}
	})
}

type retentionRunCmd struct{}

func (*retentionRunCmd) Run(ctx context.Context, s *session) error {
	var e audit.Expiry
	if err := s.call(ctx, "POST /retention/run", nil, &e); err != nil {
		return err
	}
	return s.print(e, func(row func(...any)) {
		row(fmt.Sprintf("%d records and %d revisions expired; holds kept %d records", e.Records, e.Revisions, e.Held))
	})
}
