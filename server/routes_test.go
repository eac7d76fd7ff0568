package server_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server/servertest"
)

// routeRows has a row for every route. The test's own tenant has a document
// "plan", a user "user:keeper" and a source "vault".
var routeRows = []struct {
	route    string
	scopes   string // any one of which admits a caller; none for a public route
	stranger int    // the status for another tenant's key with every scope but operate
	body     string
}{
	{"GET /healthz", "", 200, ""},
	{"GET /readyz", "", 200, ""},
	{"GET /openapi.json", "", 200, ""},
	{"GET /", "", 302, ""},
	{"GET /ui", "", 200, ""},
	{"GET /ui/*", "", 200, ""},
	{"GET /whoami", "read write delegate audit admin operate", 200, ""},
	{"GET /status", "operate", 403, ""},
	{"GET /metrics", "operate", 403, ""},
	{"GET /nodes", "operate", 403, ""},
	{"DELETE /nodes/{id}", "operate", 403, ""},
	{"POST /mcp", "read", 415, ""},

	{"POST /context", "read", 200, `{"query": "merger", "budget": 500, "min_relevance": 0}`},
	{"GET /documents", "write", 200, ""},
	{"GET /documents/{id}", "read", 404, ""},
	{"GET /documents/{id}/access", "write admin", 404, ""},
	{"GET /documents/{id}/access/{principal}", "admin", 404, ""},
	{"PUT /documents/{id}/access", "write", 404, `{"access": {"allow": ["user:admin"]}}`},
	{"POST /documents", "write", 200, `{"documents": [{"id": "plan", "deleted": true}]}`},
	{"POST /files", "write", 422, ""},
	{"GET /sources", "admin", 200, ""},
	{"PUT /sources/{name}", "admin", 200, `{"untrusted": true}`},
	{"POST /sources/{name}/synced", "write", 204, ""},

	{"GET /principals", "admin", 200, ""},
	{"GET /principals/{id}", "admin", 404, ""},
	{"PUT /principals/{id}", "admin", 200, `{"disabled": true}`},
	{"GET /keys", "admin", 200, ""},
	{"POST /keys", "admin", 403, `{"principal": "user:a", "scopes": ["read"], "tenant": "default"}`},
	{"DELETE /keys/{id}", "admin", 404, ""},

	{"GET /manifests", "audit read", 200, ""},
	{"GET /manifests/{id}", "audit read", 404, ""},
	{"GET /manifests/{id}/changes", "read", 404, ""},
	{"POST /manifests/{id}/explain", "read", 404, `{"document": "plan"}`},
	{"POST /manifests/{id}/replay", "audit", 404, ""},
	{"POST /manifests/{id}/diff", "audit", 404, ""},
	{"GET /manifests/{id}/evidence", "audit", 404, ""},
	{"GET /audit/refusals", "audit", 200, ""},
	{"GET /audit/reads", "audit", 200, ""},
	{"GET /audit/checkpoint", "audit operate", 200, ""},
	{"POST /audit/verify", "operate", 403, ""},
	{"GET /holds", "admin audit", 200, ""},
	{"DELETE /holds/{id}", "admin", 404, ""},
	{"GET /erasures", "admin audit", 200, ""},
	{"POST /erasures", "admin", 404, `{"document": "plan"}`},
	{"POST /holds", "admin", 200, `{"principal": "user:keeper"}`},
	{"GET /retention", "admin audit", 200, ""},
	{"PUT /retention", "admin", 200, `{"period": "90d"}`},
	{"POST /retention/run", "admin", 200, ""},
	{"GET /backup", "operate", 403, ""},
	{"POST /restore/confirm", "operate", 403, ""},

	{"GET /migrations", "operate", 403, ""},
	{"POST /migrations", "operate", 403, ""},
	{"POST /migrations/plan", "operate", 403, ""},
	{"GET /migrations/{id}", "operate", 403, ""},
	{"POST /migrations/{id}/pause", "operate", 403, ""},
	{"POST /migrations/{id}/resume", "operate", 403, ""},
	{"POST /migrations/{id}/cancel", "operate", 403, ""},
	{"POST /migrations/{id}/validate", "operate", 403, ""},
	{"POST /migrations/{id}/shadow", "operate", 403, ""},
	{"POST /migrations/{id}/cutover", "operate", 403, ""},
	{"POST /migrations/{id}/rollback", "operate", 403, ""},
	{"POST /migrations/{id}/retire", "operate", 403, ""},
}

func TestEveryRouteChecksItsCaller(t *testing.T) {
	const private = "quillfeather" // is in all that the tenant has, and in no request
	w := servertest.New(t)
	d := servertest.Doc("plan", "The merger is called "+private)
	d.Source = "vault"
	w.Put(d, servertest.Doc(private, "Nothing."))
	w.Join("user:keeper", private)
	w.Do("PUT /sources/"+private, json.RawMessage(`{"untrusted": true}`), nil)
	w.Refused(corpus.NotFound, "GET /documents/no-"+private, nil)
	var key, hold struct{ ID string }
	w.Do("POST /keys", identity.KeyRequest{Principal: "user:" + private, Scopes: []corpus.Scope{corpus.Read}}, &key)
	w.Do("POST /holds", map[string]string{"document": private}, &hold)
	manifest := w.Ask("merger " + private).Manifest
	w.Do("POST /manifests/"+manifest+"/replay", nil, nil)
	fill := strings.NewReplacer(
		"documents/{id}", "documents/plan", "principals/{id}", "principals/user:keeper", "{principal}", "user:admin", "{name}", "vault",
		"keys/{id}", "keys/"+key.ID, "holds/{id}", "holds/"+hold.ID, "manifests/{id}", "manifests/"+manifest, "{id}", "1", "*", "app.js")

	// Every key is for a user of the owner's name.
	holding := func(tenant string, scopes ...corpus.Scope) string {
		return "Bearer " + w.NewKey(identity.KeyRequest{Tenant: tenant, Principal: "user:admin", Scopes: scopes}).Key
	}
	stranger, only := holding("other", corpus.Read, corpus.Write, corpus.Delegate, corpus.Audit, corpus.Admin), map[corpus.Scope]string{}
	for _, scope := range corpus.Scopes {
		only[scope] = holding("default", scope)
	}

	head, unlisted := w.Ledger.Head(), w.Routes()
	for _, row := range routeRows {
		if !slices.Contains(unlisted, row.route) {
			t.Errorf("%s has a row too many", row.route)
		}
		unlisted = slices.DeleteFunc(unlisted, func(route string) bool { return route == row.route })
		expect := func(who, authorization string, status int) {
			reply := knock(w, authorization, fill.Replace(row.route), strings.NewReader(row.body))
			if text := reply.Body.String(); reply.Code != status || strings.Contains(text, private) || strings.Contains(text, `"id":"`+manifest) {
				t.Errorf("%s with %s: got %d, want %d and nothing of the tenant's: %.300s", row.route, who, reply.Code, status, text)
			}
		}
		expect("another tenant's key", stranger, row.stranger)
		if row.scopes == "" {
			expect("no key", "", row.stranger)
			continue
		}
		expect("no key", "", http.StatusUnauthorized)
		for scope, authorization := range only {
			if !slices.Contains(strings.Fields(row.scopes), string(scope)) {
				expect("scope "+string(scope), authorization, http.StatusForbidden)
			}
		}
	}
	for _, route := range unlisted {
		t.Errorf("%s has no row in routeRows", route)
	}
	for e, err := range w.Ledger.Entries(head, w.Ledger.Head()) {
		if err != nil || cmp.Or(e.Tenant, e.Subject) != "other" {
			t.Errorf("entry %+v was made, or %v", e, err)
		}
	}

	// What the stranger did not find is there for its owner.
	for _, row := range routeRows {
		if row.stranger == http.StatusNotFound {
			if reply := knock(w, "Bearer "+w.Key, fill.Replace(row.route), strings.NewReader(row.body)); reply.Code >= 300 {
				t.Errorf("%s with the owner's key: got %d: %s", row.route, reply.Code, reply.Body)
			}
		}
	}
}
