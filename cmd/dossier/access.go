package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
)

type accessCmd struct {
	Set   accessSetCmd   `cmd:"" help:"Change the label of a document, or of a section."`
	Show  accessShowCmd  `cmd:"" help:"Show a document's revisions, and the labels over each section."`
	Check accessCheckCmd `cmd:"" help:"Say which label allows or denies a principal each section."`
}

type accessSetCmd struct {
	Document       string       `arg:"" help:"The document's id."`
	Allow          []string     `clears:"" help:"Replace the allow list: user:ID, group:ID or everyone. --allow= allows nobody." placeholder:"NAME"`
	Deny           []string     `clears:"" help:"Replace the deny list; --deny= empties it." placeholder:"NAME"`
	Classification corpus.Level `help:"public, internal, confidential or restricted." placeholder:"LEVEL"`
	Heading        string       `xor:"part" help:"Label every section of this name, in place of the document." placeholder:"TEXT"`
	Range          byteRange    `xor:"part" help:"Label these bytes, in place of the document." placeholder:"START-END"`
	Remove         bool         `help:"Remove the rule for --heading or --range."`
}

func (*accessSetCmd) Help() string {
	return `What is not given stays as it is. The change holds on the next request, and embeds nothing.

	dossier access set hr/pay.md --allow everyone --deny group:contractors
	dossier access set hr/pay.md --heading "Salary bands" --allow group:hr`
}

func (c *accessSetCmd) whole() bool { return c.Heading == "" && c.Range.Span == nil }

func (c *accessSetCmd) Validate() error {
	if labelled := c.Allow != nil || c.Deny != nil || c.Classification != ""; labelled == c.Remove || c.Remove && c.whole() {
		return errors.New("give --allow, --deny or --classification; or --remove with --heading or --range")
	}
	return nil
}

func (c *accessSetCmd) Run(ctx context.Context, s *session) error {
	path := client.Path("/documents/%s/access", c.Document)
	var now retrieve.Inspection
	if err := s.call(ctx, "GET "+path, nil, &now); err != nil {
		return err
	}
	change, err := c.change(now.Access)
	if err != nil {
		return err
	}
	if err := s.call(ctx, "PUT "+path, change, nil); err != nil {
		return err
	}
	return (&accessShowCmd{Document: c.Document}).Run(ctx, s)
}

// change returns what the flags make of a document's labels.
func (c *accessSetCmd) change(old corpus.Access) (change server.AccessChange, _ error) {
	if c.whole() {
		change.Access = new(c.amend(old.Label))
		return change, nil
	}

	part := corpus.Rule{Heading: strings.Join(strings.Fields(c.Heading), " "), Range: c.Range.Span}
	change.Sections = []corpus.Rule{}
	found := false
	for _, rule := range old.Sections {
		if part.Range == nil && entitle.Names(&rule, part.Heading) || part.Range != nil && rule.Range != nil && *rule.Range == *part.Range {
			if found = true; c.Remove {
				continue
			}
			rule.Access = c.amend(rule.Access)
		}
		change.Sections = append(change.Sections, rule)
	}
	if !found && c.Remove {
		return change, fmt.Errorf("there is no rule for %s; `dossier access show` lists them", ruleName(part))
	} else if !found {
		part.Access = c.amend(corpus.Label{})
		change.Sections = append(change.Sections, part)
	}
	return change, nil
}

func (c *accessSetCmd) amend(l corpus.Label) corpus.Label {
	if c.Allow != nil {
		l.Allow = c.Allow
	}
	if c.Deny != nil {
		l.Deny = c.Deny
	}
	l.Classification = cmp.Or(c.Classification, l.Classification)
	return l
}

type accessShowCmd struct {
	Document string `arg:"" help:"The document's id."`
	Revision int    `help:"Show this revision's sections, in place of the present one's." placeholder:"N"`
}

func (*accessShowCmd) Help() string {
	return `For administrators, and for writers who may change the document.

	dossier access show hr/pay.md`
}

// inspect calls a route that describes c's revision.
func (c *accessShowCmd) inspect(ctx context.Context, s *session, suffix string, query url.Values) (found retrieve.Inspection, err error) {
	if c.Revision != 0 {
		query.Set("revision", strconv.Itoa(c.Revision))
	}
	err = s.call(ctx, client.Path("GET /documents/%s/access", c.Document)+suffix+"?"+query.Encode(), nil, &found)
	return found, err
}

func (c *accessShowCmd) Run(ctx context.Context, s *session) error {
	found, err := c.inspect(ctx, s, "", url.Values{})
	if err != nil {
		return err
	}
	return s.print(found, func(row func(...any)) {
		row("REVISION", "STATE", "VALID FROM", "LABEL")
		for _, e := range found.Timeline {
			label := "(a deletion)"
			if len(e.Labels) > 0 {
				label = labelText(e.Labels[len(e.Labels)-1].Label)
			}
			row(e.Revision, e.State, e.ValidFrom.Format(time.RFC3339), label)
		}
		row()
		row("BYTES", "SECTION", "RULE", "LABEL")
		for _, section := range found.Sections {
			bytes, name := sectionCells(section)
			for _, layer := range section.Labels {
				row(bytes, name, layerName(layer), labelText(layer.Access))
				bytes, name = "", ""
			}
		}
	})
}

type accessCheckCmd struct {
	Principal string `arg:"" help:"user:ID, or group:ID for a member of just that group."`
	accessShowCmd
	Group []string `help:"Groups that the user's token would vouch for." placeholder:"group:ID"`
}

func (*accessCheckCmd) Help() string {
	return `A key's own clearance and sources may narrow this further.

	dossier access check user:bob hr/pay.md`
}

func (c *accessCheckCmd) Run(ctx context.Context, s *session) error {
	found, err := c.inspect(ctx, s, client.Path("/%s", c.Principal), url.Values{"group": c.Group})
	if err != nil {
		return err
	}
	if len(found.Rights.Names) == 0 {
		s.notef("%s is disabled", c.Principal)
	}
	for _, e := range found.Timeline {
		if e.Revision == found.Revision && e.State != "current" {
			s.notef("revision %d is %s, so a search of the present leaves it out", e.Revision, e.State)
		}
	}
	return s.print(found, func(row func(...any)) {
		row("BYTES", "SECTION", "ACCESS", "WHY")
		for _, section := range found.Sections {
			var reasons []string
			for _, layer := range section.Labels {
				if layer.Verdict.Allowed == *section.Readable {
					reasons = append(reasons, layerName(layer)+": "+layer.Verdict.String())
				}
			}
			bytes, name := sectionCells(section)
			row(bytes, name, map[bool]string{true: "allowed", false: "denied"}[*section.Readable], strings.Join(slices.Compact(reasons), "; "))
		}
	})
}

func sectionCells(s retrieve.Section) (bytes, name string) {
	return fmt.Sprintf("%d-%d", s.Range.Start, s.Range.End), cmp.Or(strings.Join(s.Headings, " > "), "-")
}

func layerName(l retrieve.Layer) string {
	if l.Today {
		return "today's " + ruleName(l.Rule)
	}
	return ruleName(l.Rule)
}

func ruleName(r corpus.Rule) string {
	switch {
	case r.Range != nil:
		return fmt.Sprintf("range %d-%d", r.Range.Start, r.Range.End)
	case r.Heading != "":
		return fmt.Sprintf("heading %q", r.Heading)
	}
	return "document"
}

func labelText(l corpus.Label) string {
	var parts []string
	if l.Allow != nil {
		parts = append(parts, "allow "+cmp.Or(strings.Join(l.Allow, ", "), "nobody"))
	}
	if len(l.Deny) > 0 {
		parts = append(parts, "deny "+listed(l.Deny))
	}
	return strings.Join(append(parts, string(cmp.Or(l.Classification, corpus.Internal))), "; ")
}
