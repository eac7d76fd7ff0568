package main

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
)

type whoamiCmd struct{}

func (*whoamiCmd) Help() string {
	return `An issuer's token works in place of a key.

	dossier whoami --url https://dossier.example.com --key "$TOKEN"`
}

func (*whoamiCmd) Run(ctx context.Context, s *session) error {
	var self server.Self
	if err := s.call(ctx, "GET /whoami", nil, &self); err != nil {
		return err
	}
	return s.print(self, func(row func(...any)) {
		row("tenant", self.Tenant)
		row("principal", self.Principal)
		row("agent", cmp.Or(self.Agent, "-"))
		row("key", cmp.Or(self.Key, "-"))
		row("scopes", listed(self.Scopes))
		row("sources", cmp.Or(strings.Join(self.Sources, ", "), "all"))
		rightsRows(self.Rights, row)
	})
}

func rightsRows(r entitle.Rights, row func(...any)) {
	row("matches", listed(r.Names))
	if len(r.Dormant) > 0 {
		row("only in denials", listed(r.Dormant))
	}
	row("cleared to", r.Clearance)
}

type principalCmd struct {
	Set  principalSetCmd  `cmd:"" help:"Create or change a user or a group."`
	Show principalShowCmd `cmd:"" help:"Show a user or a group, and the rights that follow."`
	List principalListCmd `cmd:"" help:"List users and groups."`
}

type principalSetCmd struct {
	Name      string        `arg:"" help:"user:ID or group:ID."`
	MemberOf  []string      `clears:"" help:"Replace its groups; --member-of= leaves none." placeholder:"group:ID"`
	Join      []string      `help:"Add it to these groups." placeholder:"group:ID"`
	Leave     []string      `help:"Take it out of these groups." placeholder:"group:ID"`
	Clearance *corpus.Level `clears:"" help:"public, internal, confidential or restricted; --clearance= removes it." placeholder:"LEVEL"`
	Disabled  *bool         `negatable:"enabled" help:"Refuse a user's requests, or suspend what a group gives."`
}

func (*principalSetCmd) Help() string {
	return `What is not given stays as it is. The change holds on the next request.

	dossier principal set user:alice --join group:hr --clearance confidential`
}

func (c *principalSetCmd) Run(ctx context.Context, s *session) error {
	change := identity.PrincipalChange{MemberOf: c.MemberOf, Join: c.Join, Leave: c.Leave, Clearance: c.Clearance, Disabled: c.Disabled}
	if err := s.call(ctx, client.Path("PUT /principals/%s", c.Name), change, nil); err != nil {
		return err
	}
	return (&principalShowCmd{c.Name}).Run(ctx, s)
}

type principalShowCmd struct {
	Name string `arg:"" help:"user:ID or group:ID."`
}

func (*principalShowCmd) Help() string {
	return `"matches" lists every label entry that it passes, through nested groups too.

	dossier principal show user:alice`
}

func (c *principalShowCmd) Run(ctx context.Context, s *session) error {
	var p identity.Profile
	if err := s.call(ctx, client.Path("GET /principals/%s", c.Name), nil, &p); err != nil {
		return err
	}
	return s.print(p, func(row func(...any)) {
		row("principal", p.ID)
		row("member of", listed(p.MemberOf))
		row("clearance", cmp.Or(p.Clearance, "-"))
		row("disabled", p.Disabled)
		rightsRows(p.Rights, row)
	})
}

type principalListCmd struct {
	MemberOf string `help:"Only this group's direct members." placeholder:"group:ID"`
}

func (*principalListCmd) Help() string {
	return `A group that is only named in labels or memberships has no record, and is not listed.

	dossier principal list --member-of group:hr`
}

func (c *principalListCmd) Run(ctx context.Context, s *session) error {
	all := server.PrincipalList{Principals: []identity.Member{}}
	for more, after := true, ""; more; more = after != "" {
		var page server.PrincipalList
		query := url.Values{"member_of": {c.MemberOf}, "after": {after}}
		if err := s.call(ctx, "GET /principals?"+query.Encode(), nil, &page); err != nil {
			return err
		}
		all.Principals, after = append(all.Principals, page.Principals...), page.Next
	}
	return s.print(all, func(row func(...any)) {
		row("PRINCIPAL", "CLEARANCE", "DISABLED", "MEMBER OF")
		for _, p := range all.Principals {
			row(p.ID, cmp.Or(p.Clearance, "-"), p.Disabled, listed(p.MemberOf))
		}
	})
}
