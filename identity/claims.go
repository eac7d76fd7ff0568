package identity

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
)

const (
	anyTenant   = "*"
	noClaim     = "none"
	scopePrefix = "dossier:" // an issuer's plain "admin" is about something else
)

// claims are the payload of a verified token.
type claims map[string]any

// caller returns who the claims stand for. A claim is always an id behind our
// own prefix, so it cannot name everyone, the system, or a user as a group.
func (o *OIDC) caller(all claims) (corpus.Caller, error) {
	c := corpus.Caller{Tenant: o.Tenants[0], Scopes: []corpus.Scope{corpus.Read}}
	if all["events"] != nil { // a logout token has our audience and a subject, but no groups
		return c, errors.New("it reports an event, and grants nothing")
	}
	var err error
	if c.Principal, err = all.user(o.UserClaim); err != nil {
		return c, err
	}
	if verified := all["email_verified"]; o.UserClaim == "email" && verified != true && verified != "true" {
		return c, errors.New("it does not say that its email is verified")
	}
	if all["act"] != nil { // RFC 8693, section 4.1
		if c.Agent, err = all.user("act.sub"); err != nil {
			return c, err
		}
	}
	if o.TenantClaim != "" {
		c.Tenant, _ = all.find(o.TenantClaim).(string)
		if !o.serves(c.Tenant) || corpus.CheckName("tenant", c.Tenant) != nil {
			return c, fmt.Errorf("its claim %q names no tenant that tokens may use", o.TenantClaim)
		}
	}
	if c.Groups, err = all.groups(o.GroupsClaim); err != nil {
		return c, err
	}

	if o.ScopesClaim == "" {
		return c, nil
	}
	granted, err := all.list(o.ScopesClaim)
	granted = strings.Fields(strings.Join(granted, " ")) // OAuth's own scope claim is one string
	for _, scope := range []corpus.Scope{corpus.Write, corpus.Delegate, corpus.Audit, corpus.Admin} {
		if slices.Contains(granted, scopePrefix+string(scope)) {
			c.Scopes = append(c.Scopes, scope)
		}
	}
	return c, err
}

// serves reports whether tokens may be of this tenant.
func (o *OIDC) serves(tenant string) bool {
	return slices.Contains(o.Tenants, tenant) || tenant != firstTenant && slices.Contains(o.Tenants, anyTenant)
}

// groups returns the groups that a claim names. Taking unreadable ones for none
// would let the user past a deny list.
func (c claims) groups(claim string) (names []string, _ error) {
	if claim == noClaim {
		return nil, nil
	}
	// Entra ID sends hasgroups in their place when they would not fit in a URL.
	elsewhere, _ := c["_claim_names"].(map[string]any)
	if elsewhere[claim] != nil || claim == "groups" && c["hasgroups"] != nil {
		return nil, fmt.Errorf("its claim %q is held elsewhere; have the issuer put the groups in the token", claim)
	}
	ids, err := c.list(claim)
	for _, id := range set(ids) {
		names = append(names, entitle.Group+id)
	}
	return names, cmp.Or(err, corpus.CheckSize("groups", len(ids), corpus.MaxGroups))
}

// find returns the claim of this name, or else the one at this dotted path.
func (c claims) find(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[outer].(map[string]any); ok {
		return claims(inner).find(rest)
	}
	return nil
}

// user returns the principal that a claim names.
func (c claims) user(claim string) (string, error) {
	id, _ := c.find(claim).(string)
	switch name := entitle.User + id; {
	case entitle.CheckName(name, entitle.User) != nil:
		return "", fmt.Errorf("its claim %q is not a user's id", claim)
	case name == firstUser:
		return "", fmt.Errorf("%s is reserved for keys", name)
	default:
		return name, nil
	}
}

// list returns a claim that is absent, a string or a list of strings.
func (c claims) list(claim string) (texts []string, _ error) {
	value := c.find(claim)
	items, isList := value.([]any)
	if !isList && value != nil {
		items = []any{value}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			return nil, fmt.Errorf("its claim %q is not a list of strings", claim)
		}
		texts = append(texts, text)
	}
	return texts, nil
}
