package audit_test

import (
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/ledger/ledgertest"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func TestPostgresRemovals(t *testing.T) {
	url := ledgertest.New(t).Database()
	a := servertest.New(t, servertest.Postgres(url))
	b := a.Peer()
	eventually := func(what string, done func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for %s", what)
			}
		}
	}

	a.Put(doc("leave", "Leave is Zyxwort weeks."), doc("held", "Held evidence."), doc("secret", "A secret."))
	old, evidence := b.Ask("leave", lexical), b.Ask("evidence", lexical)
	a.Put(doc("leave", "Leave is twenty weeks."))
	b.Do("POST /holds", audit.Subject{Document: "held"}, nil)
	b.Restart() // which writes its index out
	if len(holding(t, b.Dir, []byte("Zyxwort"))) == 0 {
		t.Fatal("the other node's index lacks the word, so this test shows nothing")
	}
	a.Advance(100 * day)
	a.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
	if got, want := get[audit.Expiry](a.User, "POST /retention/run", nil), (audit.Expiry{Records: 1, Held: 1, Revisions: 1}); got != want {
		t.Errorf("expiry = %+v, want %+v", got, want)
	}
	if replays(b.User, evidence); replay(b.User, old).Outcome != audit.Expired {
		t.Error("the manifest has not expired on the other node")
	}
	eventually("the other node's purge", func() bool {
		return must(b.Ledger.Nodes())[0].Purged == b.Ledger.Head() && must(b.Ledger.Nodes())[1].Purged == b.Ledger.Head()
	})
	if files := holding(t, b.Dir, []byte("Zyxwort")); len(files) > 0 {
		t.Errorf("%v still have the expired revision", files)
	}

	// The node that took the order goes before it can finish.
	must(0, a.Auditor.EraseStepwise(admin, audit.Subject{Document: "secret"}, func() {}))
	a.Stop()
	eventually("the erasure", func() bool { return get[server.ReceiptList](b.User, "GET /erasures", nil).Erasures[0].Completed != nil })
	if report := get[audit.Report](b.User, "POST /audit/verify", nil); !report.Intact || report.Purged != 3 {
		t.Errorf("the log: %+v", report)
	}
}
