package identity_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// A provider is an issuer on loopback, and a server that trusts it.
type provider struct {
	*servertest.World
	url  string
	key  *ecdsa.PrivateKey
	site atomic.Pointer[oidctest.Server]
	down atomic.Bool

	moved    atomic.Pointer[string] // where it redirects to
	requests atomic.Int32
}

func newProvider(t *testing.T, c identity.OIDC) *provider {
	p := new(provider)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.requests.Add(1); p.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else if to := p.moved.Swap(nil); to != nil {
			http.Redirect(w, r, *to+r.URL.Path, http.StatusFound)
		} else {
			p.site.Load().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(web.Close)
	p.url, c.Issuer, c.Audience = web.URL, web.URL, "dossier"
	p.World = servertest.New(t, func(config *server.Config) { config.Access.OIDC = c })
	p.rotate(true)
	return p
}

// rotate makes p sign with a new key, which it may publish.
func (p *provider) rotate(publish bool) {
	var err error
	if p.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		p.T.Fatal(err)
	}
	if publish {
		site := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "k", Algorithm: oidc.ES256}}}
		site.SetIssuer(p.url)
		p.site.Store(site)
	}
}

// holder returns the holder of a good token for alice, but for the given claims.
func (p *provider) holder(claims object) servertest.User {
	all := object{"iss": p.url, "aud": "dossier", "sub": "alice", "exp": p.Time().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	if err != nil {
		p.T.Fatal(err)
	}
	return p.As(oidctest.SignIDToken(p.key, "k", oidc.ES256, string(payload)))
}

func TestATokenReadsAsItsUserAndGroups(t *testing.T) {
	p := newProvider(t, identity.OIDC{})
	p.Join("group:hr", "staff")
	p.Put(servertest.Doc("pay", "Salaries are paid monthly.", "group:staff"))
	alice := p.holder(object{"groups": []string{"hr", "user:admin"}, "act": object{"sub": "bot"}, "scope": "dossier:admin", "tenant": "other"})
	want := corpus.Caller{Tenant: "default", Principal: "user:alice", Agent: "user:bot", Scopes: scopes(corpus.Read), Groups: []string{"group:hr", "group:user:admin"}}
	reply := alice.Ask("when are salaries paid?")
	if m, err := p.Retriever.Own(want, reply.Manifest); err != nil || !reflect.DeepEqual(m.Caller, want) || len(reply.Passages) != 1 {
		t.Fatalf("got %+v, on record as %+v, %v", reply, m, err)
	}
	p.holder(nil).Refused(corpus.NotFound, "GET /documents/pay", nil)
	p.Do("PUT /principals/user:alice", object{"disabled": true}, nil)
	alice.Refused(corpus.Forbidden, "GET /documents/pay", nil)
}

func TestWithoutTheUsersTokenNoDenialOfAGroupIsPassed(t *testing.T) {
	for claim, want := range map[string][]string{"groups": {"not-bob"}, "none": {"not-bob", "not-temps"}} {
		p := newProvider(t, identity.OIDC{GroupsClaim: claim})
		for id, denied := range map[string]string{"not-temps": "group:temps", "not-bob": "user:bob"} {
			doc := servertest.Doc(id, "The bonus for "+id, corpus.Everyone)
			doc.Access.Deny = []string{denied}
			p.Put(doc)
		}
		p.Join("user:alice")
		agent := p.NewKey(identity.KeyRequest{Principal: "user:bot", Scopes: scopes(corpus.Read, corpus.Delegate)})
		reads := func(u servertest.User, name string) (ids []string) {
			reply := u.Ask("bonus", servertest.NoFloor, func(r *corpus.Request) { r.OnBehalfOf = name })
			var replay audit.Replay
			if p.Do("POST /manifests/"+reply.Manifest+"/replay", nil, &replay); replay.Rerun != audit.Same {
				t.Errorf("claim %s: replay gives %+v", claim, replay)
			}
			for _, passage := range reply.Passages {
				ids = append(ids, passage.Document)
			}
			return slices.Sorted(slices.Values(ids))
		}
		if temp, delegated := reads(p.holder(object{"groups": "temps"}), ""), reads(agent, "user:alice"); !slices.Equal(temp, want) || !slices.Equal(delegated, want) {
			t.Errorf("claim %s: alice reads %v, and the agent %v for her; want %v", claim, temp, delegated, want)
		}
		if keyed := reads(p.Reader("alice"), ""); !slices.Equal(keyed, want) {
			t.Errorf("claim %s: alice reads %v with a key; want %v", claim, keyed, want)
		}
		if admin, staff := reads(p.User, ""), reads(p.holder(object{"act": object{"sub": "bot"}}), ""); len(admin) != 2 || len(staff) != 2 {
			t.Errorf("claim %s: the administrator reads %v, and the agent %v with a token", claim, admin, staff)
		}
	}
}

func TestBadTokens(t *testing.T) {
	p := newProvider(t, identity.OIDC{})
	for _, claims := range []object{
		{"iss": p.url + "/other"}, {"aud": "mail"}, {"aud": nil}, {"exp": nil}, {"exp": p.Time().Add(-time.Minute).Unix()}, {"nbf": p.Time().Add(time.Hour).Unix()},
		{"sub": nil}, {"sub": "admin"}, {"act": object{"sub": "admin"}}, {"act": "bot"}, {"groups": []int{1}},
		{"_claim_names": object{"groups": "far"}, "_claim_sources": object{"far": object{"endpoint": p.url}}}, {"hasgroups": true},
		{"events": object{"http://schemas.openid.net/event/backchannel-logout": object{}}},
	} {
		if err := p.holder(claims).Try("GET /whoami", nil, nil); corpus.CodeOf(err) != corpus.Unauthenticated {
			t.Errorf("%v: got %v", claims, err)
		}
	}
	p.As("a.b.c").Refused(corpus.Unauthenticated, "GET /whoami", nil)
	p.rotate(false)
	p.holder(nil).Refused(corpus.Unauthenticated, "GET /whoami", nil)
	if n := p.Ledger.LastRecord(); n != 0 {
		t.Errorf("strangers left %d records", n)
	}
}

func TestChosenClaims(t *testing.T) {
	p := newProvider(t, identity.OIDC{UserClaim: "email", GroupsClaim: "realm.teams", ScopesClaim: "scope", TenantClaim: "https://example.com/org", Tenants: []string{"*"}})
	good := object{
		"email": "a@example.com", "email_verified": true, "realm": object{"teams": "hr"}, "https://example.com/org": "acme",
		"scope": "admin dossier:write dossier:operate",
	}
	want := corpus.Caller{Tenant: "acme", Principal: "user:a@example.com", Scopes: scopes(corpus.Read, corpus.Write), Groups: []string{"group:hr"}}
	if got := self(p.holder(good)).Caller; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, change := range []object{{"email_verified": false}, {"https://example.com/org": "default"}, {"https://example.com/org": nil}} {
		bad := maps.Clone(good)
		maps.Copy(bad, change)
		p.holder(bad).Refused(corpus.Unauthenticated, "GET /whoami", nil)
	}
}

func TestAnIssuerThatIsDown(t *testing.T) {
	p := newProvider(t, identity.OIDC{})
	p.down.Store(true)
	p.holder(nil).Refused(corpus.IssuerUnavailable, "GET /whoami", nil)
	self(p.User)
	p.down.Store(false)
	p.Advance(10 * time.Second)
	old := p.holder(nil)
	self(old)

	p.down.Store(true)
	p.rotate(true)
	p.Advance(10 * time.Minute)
	p.holder(nil).Refused(corpus.IssuerUnavailable, "GET /whoami", nil)
	self(old) // its key is remembered
	p.down.Store(false)
	p.Advance(10 * time.Second)
	self(p.holder(nil))
	old.Refused(corpus.Unauthenticated, "GET /whoami", nil)
}

func TestAWithdrawnKeyStopsWorking(t *testing.T) {
	p := newProvider(t, identity.OIDC{})
	old := p.holder(nil)
	self(old)
	p.rotate(true)
	p.Advance(5 * time.Minute)
	old.Refused(corpus.Unauthenticated, "GET /whoami", nil)
}

func TestBadTokensDoNotReachTheIssuer(t *testing.T) {
	p := newProvider(t, identity.OIDC{})
	p.rotate(false)
	for range 50 {
		p.holder(nil).Refused(corpus.Unauthenticated, "GET /whoami", nil)
	}
	if n := p.requests.Load(); n > 10 {
		t.Errorf("the issuer got %d requests", n)
	}
}

func TestKeysComeOnlyByAProtectedRoute(t *testing.T) {
	p := newProvider(t, identity.OIDC{})
	p.moved.Store(new(strings.Replace(p.url, "127.0.0.1", "LOCALHOST", 1))) // the same server, by a name that is not taken for loopback
	p.holder(nil).Refused(corpus.IssuerUnavailable, "GET /whoami", nil)
	p.moved.Store(&p.url)
	p.Advance(10 * time.Second)
	self(p.holder(nil))
}

func TestUnsafeSettingsFailTheStart(t *testing.T) {
	const issuer = "https://issuer.example"
	for _, c := range []identity.OIDC{
		{Issuer: issuer}, {Audience: "a"}, {Issuer: "http://issuer.example", Audience: "a"},
		{Issuer: issuer, Audience: "a", TenantClaim: "org"}, {Issuer: issuer, Audience: "a", Tenants: []string{"*"}},
	} {
		if _, err := identity.NewIssuer(c, nil, nil); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
}
