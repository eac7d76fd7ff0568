package identity

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/dossier/dossier/corpus"
)

// OIDC says whose bearer tokens to accept, and how to read them.
// Its tags make the CLI's flags.
type OIDC struct {
	Issuer      string   `help:"Accept bearer tokens from this OpenID Connect issuer." placeholder:"URL"`
	Audience    string   `help:"The audience that a token must name." placeholder:"NAME"`
	UserClaim   string   `help:"The claim that has the user's id." placeholder:"sub"`
	GroupsClaim string   `help:"The claim that has the user's groups, or none if they are all on record." placeholder:"groups"`
	ScopesClaim string   `help:"The claim in which dossier:SCOPE gives a scope beyond read. None unless given." placeholder:"CLAIM"`
	TenantClaim string   `help:"The claim that has the tenant. None unless given." placeholder:"CLAIM"`
	Tenants     []string `help:"The tenant of every token; with a tenant claim, those that it may name, where * is any but default." placeholder:"default"`
}

// An Issuer checks one OpenID Connect provider's tokens. It first calls the
// provider when a token comes, so that keys work while the provider is down.
type Issuer struct {
	config OIDC
	clock  func() time.Time
	log    *slog.Logger

	fetching sync.Mutex
	last     atomic.Pointer[keySet]
}

// NewIssuer returns the issuer that c names, or nil if it names none.
func NewIssuer(c OIDC, clock func() time.Time, log *slog.Logger) (*Issuer, error) {
	if c.Issuer == "" && c.Audience == "" {
		return nil, nil
	}
	switch address, err := url.Parse(c.Issuer); {
	case err != nil || !protected(address):
		return nil, errors.New("--oidc-issuer must be an https URL, or an http one on loopback")
	case c.Audience == "":
		return nil, errors.New("--oidc-issuer needs --oidc-audience, or a token meant for any other service would pass")
	case c.TenantClaim != "" && len(c.Tenants) == 0:
		return nil, errors.New("--oidc-tenant-claim needs --oidc-tenants, to say which tenants a token may name")
	case c.TenantClaim == "" && (len(c.Tenants) > 1 || len(c.Tenants) == 1 && c.Tenants[0] == anyTenant):
		return nil, errors.New("several --oidc-tenants need --oidc-tenant-claim, to choose among them")
	}
	c.UserClaim, c.GroupsClaim = cmp.Or(c.UserClaim, "sub"), cmp.Or(c.GroupsClaim, "groups")
	if len(c.Tenants) == 0 {
		c.Tenants = []string{firstTenant}
	}
	i := &Issuer{config: c, clock: clock, log: log}
	i.last.Store(new(keySet))
	return i, nil
}

var asymmetric = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// verify checks a token's signature, issuer, audience and dates, and returns
// the caller that it stands for.
func (i *Issuer) verify(ctx context.Context, raw string) (corpus.Caller, error) {
	signature := &signatureCheck{issuer: i}
	config := &oidc.Config{ClientID: i.config.Audience, SupportedSigningAlgs: asymmetric, Now: i.clock}
	token, err := oidc.NewVerifier(i.config.Issuer, signature, config).Verify(ctx, raw)
	if signature.down {
		return corpus.Caller{}, corpus.IssuerUnavailable.Errorf("the token cannot be checked, since its issuer's keys could not be fetched; retry shortly")
	}
	var c corpus.Caller
	var all claims
	if err == nil {
		err = token.Claims(&all)
	}
	if err == nil {
		c, err = i.config.caller(all)
	}
	if err != nil {
		return corpus.Caller{}, corpus.Unauthenticated.Errorf("the token is not valid: %.300s", err.Error())
	}
	return c, nil
}
