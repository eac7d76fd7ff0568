package server_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func TestACapHoldsOnEveryRoute(t *testing.T) {
	w := servertest.New(t)
	key := func(clearance corpus.Level, sources []string, scopes ...corpus.Scope) servertest.User {
		return w.NewKey(identity.KeyRequest{Principal: "user:desk", Scopes: scopes, Clearance: clearance, Sources: sources})
	}
	shows := func(u servertest.User, route, word string, want bool) {
		t.Helper()
		var reply json.RawMessage
		if u.Do(route, nil, &reply); strings.Contains(string(reply), word) != want {
			t.Errorf("%s, which should show %q: %v, gave %s", route, word, want, reply)
		}
	}
	wiki, restricted := []string{"wiki"}, corpus.Label{Allow: []string{corpus.Everyone}, Classification: corpus.Restricted}
	secret, raised := servertest.Doc("merger", "# Acme\nIt closes in June."), servertest.Doc("raised", "Pay rises in May.")
	secret.Source, secret.Access, secret.Sections = "board", &restricted, []corpus.Rule{{Heading: "Acme", Access: restricted}}
	w.Put(secret, raised)
	w.Do("PUT /documents/raised/access", server.AccessChange{Access: &restricted}, nil)
	w.Do("POST /holds", audit.Subject{Document: "merger"}, nil)
	secret.Text = new("It is off.")
	w.Refused(corpus.UnmatchedSection, "POST /documents", server.Batch{Documents: []corpus.Document{secret}})

	shows(key(corpus.Restricted, nil, corpus.Audit), "GET /audit/refusals", "Acme", true)
	shows(key(corpus.Restricted, wiki, corpus.Audit), "GET /audit/refusals", "Acme", false)
	shows(key("", nil, corpus.Audit), "GET /audit/refusals", "Acme", false)

	capped := key(corpus.Internal, nil, corpus.Write, corpus.Admin)
	shows(capped, "GET /documents", "merger", false)
	shows(capped, "GET /documents", "raised", true)
	capped.Refused(corpus.Forbidden, "PUT /sources/board", server.SourceChange{Untrusted: new(true)})

	confined := key("", wiki, corpus.Scopes...)
	shows(confined, "GET /holds", "merger", true) // as an auditor
	for _, admin := range []servertest.User{capped, key("", wiki, corpus.Admin)} {
		admin.Refused(corpus.Forbidden, "GET /holds", nil)
		admin.Refused(corpus.Forbidden, "GET /erasures", nil)
	}
	confined.Refused(corpus.Forbidden, "POST /keys", identity.KeyRequest{Tenant: "other", Principal: "user:desk", Scopes: []corpus.Scope{corpus.Read, corpus.Write}})
}
