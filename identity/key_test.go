package identity_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

type object = map[string]any

func scopes(list ...corpus.Scope) []corpus.Scope { return list }

func self(u servertest.User) (s server.Self) {
	u.T.Helper()
	u.Do("GET /whoami", nil, &s)
	return s
}

func TestAKeyEndsByRevocationOrExpiry(t *testing.T) {
	w := servertest.New(t)
	w.Refused(corpus.InvalidRequest, "POST /keys", object{"principal": "user:a", "scopes": scopes(corpus.Read), "expires": w.Time().Add(-time.Second)})
	w.Refused(corpus.InvalidRequest, "POST /keys", object{"principal": "user:a", "scopes": scopes(corpus.Read), "sources": []string{}})
	brief := w.NewKey(identity.KeyRequest{Principal: "user:a", Scopes: scopes(corpus.Read), Expires: new(w.Time().Add(time.Hour))})
	lasting := w.Reader("b")
	w.Do("DELETE /keys/"+self(lasting).Key, nil, nil)
	lasting.Refused(corpus.Unauthenticated, "GET /whoami", nil)
	w.Restart()
	lasting.Refused(corpus.Unauthenticated, "GET /whoami", nil)
	self(brief)
	w.Advance(time.Hour)
	brief.Refused(corpus.Unauthenticated, "GET /whoami", nil)
}

func TestASecretIsNeitherListedNorStored(t *testing.T) {
	w := servertest.New(t)
	key := w.Reader("a").Key
	w.Refused(corpus.NotFound, "DELETE /keys/"+key, nil)
	parts := strings.Split(key, "_")
	var listing json.RawMessage
	if w.Do("GET /keys", nil, &listing); !bytes.Contains(listing, []byte(parts[1])) || bytes.Contains(listing, []byte(parts[2])) || bytes.Contains(listing, []byte("hash")) {
		t.Errorf("the list is %s", listing)
	}
	files, _ := filepath.Glob(filepath.Join(w.Dir, "*.db*"))
	for _, file := range files {
		if raw, err := os.ReadFile(file); err != nil || bytes.Contains(raw, []byte(parts[2])) {
			t.Errorf("%s has the secret, or %v", file, err)
		}
	}
}

func TestAKeyGivesNoMoreThanItHolds(t *testing.T) {
	w := servertest.New(t)
	bounds := identity.KeyRequest{
		Principal: "user:deputy", Scopes: scopes(corpus.Read, corpus.Admin), Clearance: corpus.Internal,
		Sources: []string{"wiki"}, Expires: new(w.Time().Add(time.Hour)), Limits: corpus.Limits{Concurrency: 3},
	}
	deputy := w.NewKey(bounds)
	for field, value := range (object{
		"tenant": "other", "clearance": "confidential", "sources": []string{"wiki", "hr"}, "expires": w.Time().Add(2 * time.Hour), "scopes": scopes(corpus.Audit),
	}) {
		req := object{"principal": "user:admin", "scopes": scopes(corpus.Read)}
		req[field] = value
		deputy.Refused(corpus.Forbidden, "POST /keys", req)
	}
	var made server.NewKey
	deputy.Do("POST /keys", object{"principal": "user:admin", "scopes": scopes(corpus.Read), "limits": object{"concurrency": 9}}, &made)
	if k := made.Record; k.Clearance != bounds.Clearance || !slices.Equal(k.Sources, bounds.Sources) || !k.Expires.Equal(*bounds.Expires) || k.Limits != bounds.Limits {
		t.Errorf("the new key is %+v", k)
	}

	w.Join("user:b", "contractors")
	for _, change := range []object{{"join": []string{"group:board"}}, {"member_of": []string{}}, {"clearance": "restricted"}} {
		deputy.Refused(corpus.Forbidden, "PUT /principals/user:b", change)
	}
	deputy.Do("PUT /principals/user:b", object{"disabled": true}, nil)
	deputy.Refused(corpus.Forbidden, "PUT /principals/user:b", object{"disabled": false})
}

func TestAnAdministratorCannotDisplaceTheOperator(t *testing.T) {
	w := servertest.New(t)
	admin := w.NewKey(identity.KeyRequest{Principal: "user:a", Scopes: scopes(corpus.Admin)})
	admin.Refused(corpus.Forbidden, "POST /keys", object{"principal": "user:a", "scopes": scopes(corpus.Operate)})
	admin.Refused(corpus.Forbidden, "DELETE /keys/"+self(w.User).Key, nil)
	admin.Refused(corpus.Forbidden, "PUT /principals/user:admin", object{"disabled": true})
	admin.Refused(corpus.Forbidden, "GET /keys?tenant=other", nil)
	w.Refused(corpus.Conflict, "PUT /principals/user:admin", object{"disabled": true})
}

func TestRecoveryReplacesTheFolderKey(t *testing.T) {
	w := servertest.New(t)
	lost, other := w.User, w.NewKey(identity.KeyRequest{Principal: "user:other", Scopes: corpus.Scopes})
	other.Do("PUT /principals/user:admin", object{"disabled": true}, nil)
	if err := w.RecoverAdminKey(); err != nil {
		t.Fatal(err)
	}
	w.Restart()
	if got := self(w.User); !slices.Equal(got.Scopes, corpus.Scopes) || got.Rights.Clearance != corpus.Restricted {
		t.Errorf("the new key is %+v", got)
	}
	lost.Refused(corpus.Unauthenticated, "GET /whoami", nil)
	self(other)
}

func TestPrincipals(t *testing.T) {
	w := servertest.New(t)
	w.Join("user:a", "it", "hr")
	w.Join("group:hr", "staff")
	w.Refused(corpus.InvalidRequest, "PUT /principals/group:staff", object{"join": []string{"group:hr"}})
	w.Refused(corpus.InvalidRequest, "PUT /principals/user:a", object{"leave": []string{"it"}})
	w.Do("PUT /principals/group:staff", object{"clearance": "confidential"}, nil)
	w.Do("PUT /principals/user:a", object{"join": []string{"group:eu"}, "leave": []string{"group:it"}, "clearance": "restricted"}, nil)
	w.Do("PUT /principals/user:a", object{"clearance": ""}, nil)
	var p identity.Profile
	w.Do("GET /principals/user:a", nil, &p)
	if want := []string{"everyone", "group:eu", "group:hr", "group:staff", "user:a"}; !slices.Equal(p.Rights.Names, want) || p.Rights.Clearance != corpus.Confidential {
		t.Errorf("got %+v", p)
	}
	head := w.Ledger.Head()
	if w.Join("user:a", "hr", "eu", "hr"); w.Ledger.Head() != head {
		t.Error("the same groups again made an entry")
	}

	for query, want := range map[string][]string{
		"limit=2": {"group:hr", "group:staff", "group:staff"}, "after=group:staff": {"user:a", "user:admin", ""}, "member_of=group:hr": {"user:a", ""},
	} {
		var page server.PrincipalList
		w.Do("GET /principals?"+query, nil, &page)
		var got []string
		for _, member := range page.Principals {
			got = append(got, member.ID)
		}
		if got = append(got, page.Next); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestDelegationIsCappedByTheAgentsKey(t *testing.T) {
	w := servertest.New(t)
	for id, level := range map[string]corpus.Level{"wiki/open": corpus.Internal, "wiki/secret": corpus.Confidential, "mail/open": corpus.Internal} {
		d := servertest.Doc(id, "The merger is described in "+id, "user:a")
		d.Source, d.Access.Classification = id[:4], level
		w.Put(d)
	}
	agent := w.NewKey(identity.KeyRequest{Principal: "user:bot", Scopes: scopes(corpus.Read, corpus.Write, corpus.Delegate), Clearance: corpus.Internal, Sources: []string{"wiki"}})
	req := corpus.Request{Query: "merger", Budget: 500, OnBehalfOf: "user:a"}
	agent.Refused(corpus.UnknownPrincipal, "POST /context", req)

	user := w.NewKey(identity.KeyRequest{Principal: "user:a", Scopes: scopes(corpus.Read)})
	user.Refused(corpus.Forbidden, "POST /context", req)
	agent.Do("POST /context", req, nil) // a key makes its user known
	w.Do("PUT /principals/user:a", object{"clearance": "restricted"}, nil)
	if got := agent.Ask("merger", servertest.NoFloor, func(r *corpus.Request) { r.OnBehalfOf = "user:a" }).Passages; len(got) != 1 || got[0].Document != "wiki/open" {
		t.Errorf("the agent got %+v", got)
	}
	w.Do("PUT /principals/user:a", object{"disabled": true}, nil)
	agent.Refused(corpus.Forbidden, "POST /context", req)
	user.Refused(corpus.Forbidden, "GET /whoami", nil)
}

func TestSourcesCapAReaderAndNotAWritersReading(t *testing.T) {
	w := servertest.New(t)
	mail := servertest.Doc("mail", "The merger is on.")
	mail.Source = "mail"
	w.Put(mail)
	wiki := func(principal string, scopes ...corpus.Scope) identity.KeyRequest {
		return identity.KeyRequest{Principal: principal, Scopes: scopes, Sources: []string{"wiki"}}
	}
	w.NewKey(wiki("user:a", corpus.Read)).Refused(corpus.NotFound, "GET /documents/mail", nil)

	writer := w.NewKey(wiki("user:a", corpus.Read, corpus.Write, corpus.Admin))
	writer.Do("GET /documents/mail", nil, nil)
	writer.Refused(corpus.Forbidden, "POST /documents", object{"documents": []corpus.Document{{ID: "mail", Deleted: true}}})
	writer.Refused(corpus.Forbidden, "POST /keys", wiki("user:b", corpus.Read, corpus.Write))
	writer.NewKey(wiki("user:b", corpus.Read)).Refused(corpus.NotFound, "GET /documents/mail", nil)
}
