package identity

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"github.com/dossier/dossier/corpus"
)

// OIDC says whose bearer tokens to accept, and how to read them.
// Its tags make the CLI's flags.
type OIDC struct {
	Issuer      string   `help:"Accept bearer tokens from this OpenID Connect issuer." placeholder:"URL"`
	Audience    string   `help:"The audience that a token must name." placeholder:"NAME"`
	UserClaim   string   `help:"The claim that has the user's id." placeholder:"sub"`
	GroupsClaim string   `help:"The claim that has the user's groups." placeholder:"groups"`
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

	discovery singleflight.Group
	keys      atomic.Pointer[oidc.RemoteKeySet]
}

// NewIssuer returns the issuer that c names, or nil if it names none.
// A nil clock is the real one.
func NewIssuer(c OIDC, clock func() time.Time, log *slog.Logger) (*Issuer, error) {
	if c.Issuer == "" && c.Audience == "" {
		return nil, nil
	}
	switch {
	case !protected(c.Issuer):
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
	return &Issuer{config: c, clock: clock, log: log}, nil
}

// protected reports whether nobody on a network could answer for a URL.
func protected(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()))
}

var asymmetric = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// verify checks a token's signature, issuer, audience and dates, and returns
// the caller that it stands for.
func (i *Issuer) verify(ctx context.Context, raw string) (corpus.Caller, error) {
	keys := &keySet{issuer: i}
	config := &oidc.Config{ClientID: i.config.Audience, SupportedSigningAlgs: asymmetric, Now: i.clock}
	token, err := oidc.NewVerifier(i.config.Issuer, keys, config).Verify(ctx, raw)
	if keys.outage != nil {
		if ctx.Err() != nil {
			return corpus.Caller{}, ctx.Err()
		}
		i.log.WarnContext(ctx, "the issuer's keys could not be fetched", "issuer", i.config.Issuer, "cause", keys.outage)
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

// A keySet checks one token's signature. The verifier flattens errors to text,
// so this keeps what tells an issuer that is down from a token that is bad.
type keySet struct {
	issuer *Issuer
	outage error
}

func (k *keySet) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	if k.issuer.keys.Load() == nil {
		if _, k.outage, _ = k.issuer.discovery.Do("", k.issuer.discover); k.outage != nil {
			return nil, k.outage
		}
	}
	payload, err := k.issuer.keys.Load().VerifySignature(ctx, token)
	k.outage = errors.Unwrap(err) // only a failed fetch has a cause
	return payload, err
}

// discover finds where the issuer publishes its keys. Several requests may be
// waiting for it, so it heeds none of their contexts.
func (i *Issuer) discover() (any, error) {
	ctx := oidc.ClientContext(context.Background(), &http.Client{Timeout: 5 * time.Second})
	provider, err := oidc.NewProvider(ctx, i.config.Issuer)
	if err != nil {
		return nil, err
	}
	var found oidc.ProviderConfig
	if err := provider.Claims(&found); err != nil {
		return nil, err
	}
	if !protected(found.JWKSURL) {
		return nil, errors.New("its jwks_uri is not an https URL")
	}
	i.keys.Store(oidc.NewRemoteKeySet(ctx, found.JWKSURL))
	return nil, nil
}
