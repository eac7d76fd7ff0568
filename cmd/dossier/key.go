package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/server"
)

type keyCmd struct {
	Create  keyCreateCmd  `cmd:"" help:"Create a key, and show it once."`
	List    keyListCmd    `cmd:"" help:"List keys, without their secrets."`
	Revoke  keyRevokeCmd  `cmd:"" help:"Revoke a key."`
	Recover keyRecoverCmd `cmd:"" help:"Replace a data folder's admin key, while no server has it open."`
}

type keyCreateCmd struct {
	Principal   string         `arg:"" help:"The user whose rights the key has: user:ID."`
	Scopes      []corpus.Scope `default:"read" help:"Any of read, write, delegate, audit, admin and operate."`
	Owner       string         `help:"Who answers for the key." placeholder:"TEXT"`
	Expires     instant        `help:"When the key stops working." placeholder:"DATE"`
	Tenant      string         `help:"Another tenant, which this starts if it is new." placeholder:"NAME"`
	Clearance   corpus.Level   `help:"Cap the clearance of whoever the key acts as." placeholder:"LEVEL"`
	Sources     []string       `help:"The only sources that the key may change, or read for another user." placeholder:"NAME"`
	Rate        float64        `help:"The most requests a second." placeholder:"N"`
	Concurrency int            `help:"The most requests in flight." placeholder:"N"`
}

func (*keyCreateCmd) Help() string {
	return `The key alone goes to standard output.

	dossier key create user:helpdesk --scopes read,delegate --clearance internal --rate 20`
}

func (c *keyCreateCmd) Run(ctx context.Context, s *session) error {
	req := identity.KeyRequest{
		Principal: c.Principal, Scopes: c.Scopes, Owner: c.Owner, Expires: c.Expires.Time, Tenant: c.Tenant,
		Clearance: c.Clearance, Sources: c.Sources, Limits: corpus.Limits{Rate: c.Rate, Concurrency: c.Concurrency},
	}
	var key server.NewKey
	if err := s.call(ctx, "POST /keys", req, &key); err != nil {
		return err
	}
	if !s.JSON {
		defer s.notef("key %s, bounds: %s; it will not be shown again", key.ID, keyBounds(key.Record))
	}
	return s.print(key, func(row func(...any)) { row(key.Key) })
}

// keyBounds words whatever narrows a key.
func keyBounds(k *corpus.Key) string {
	var bounds []string
	add := func(set bool, format string, value any) {
		if set {
			bounds = append(bounds, fmt.Sprintf(format, value))
		}
	}
	if k.Expires != nil {
		add(true, "until %s", k.Expires.UTC().Format(time.RFC3339))
	}
	add(k.Clearance != "", "up to %s", k.Clearance)
	add(len(k.Sources) > 0, "sources %q", k.Sources)
	add(k.Limits.Rate > 0, "%g a second", k.Limits.Rate)
	add(k.Limits.Concurrency > 0, "%d at once", k.Limits.Concurrency)
	return cmp.Or(strings.Join(bounds, ", "), "none")
}

type keyListCmd struct {
	Tenant string `help:"Another tenant's keys." placeholder:"NAME"`
}

func (*keyListCmd) Help() string {
	return `Revoked and expired keys stay in the list, since records name them.

	dossier key list --tenant acme`
}

func (c *keyListCmd) Run(ctx context.Context, s *session) error {
	var list server.KeyList
	if err := s.call(ctx, "GET /keys?tenant="+url.QueryEscape(c.Tenant), nil, &list); err != nil {
		return err
	}
	return s.print(list, func(row func(...any)) {
		row("ID", "STATE", "PRINCIPAL", "SCOPES", "OWNER", "CREATED", "BY", "BOUNDS")
		for _, k := range list.Keys {
			state := "active"
			if k.Revoked {
				state = "revoked"
			} else if k.Expires != nil && k.Expires.Before(time.Now()) {
				state = "expired"
			}
			row(k.ID, state, k.Principal, listed(k.Scopes), cmp.Or(k.Owner, "-"), k.Created.Format(time.DateOnly), k.Maker, keyBounds(k))
		}
	})
}

type keyRevokeCmd struct {
	ID string `arg:"" help:"The key's id: the part between its underscores."`
}

func (*keyRevokeCmd) Help() string {
	return `The key's next request is refused. Keys that it made are not revoked.

	dossier key revoke 4fq2zr7kxm3a`
}

func (c *keyRevokeCmd) Run(ctx context.Context, s *session) error {
	if err := s.call(ctx, client.Path("DELETE /keys/%s", c.ID), nil, nil); err != nil {
		return err
	}
	return s.print(map[string]string{"revoked": c.ID}, func(row func(...any)) { row("revoked", c.ID) })
}

type keyRecoverCmd struct{}

func (*keyRecoverCmd) Help() string {
	return `Writes a new key with every scope to admin.key, revokes the one that was there, and enables user:admin.

	dossier key recover --data data`
}

func (*keyRecoverCmd) Run(ctx context.Context, s *session) error {
	if s.URL != "" {
		return errors.New("a key is recovered on the server's machine, with --data and without --url")
	}
	if err := s.checkFolder(); err != nil {
		return err
	}
	if err := s.open(ctx, slog.LevelWarn); errors.Is(err, ledger.ErrInUse) {
		return fmt.Errorf("%w; stop it first", err)
	} else if err != nil {
		return err
	}
	if err := s.opened.RecoverAdminKey(); err != nil {
		return err
	}
	file := filepath.Join(s.Data, server.AdminKeyFile)
	return s.print(map[string]string{"file": file}, func(row func(...any)) { row("the new key is in " + file) })
}
