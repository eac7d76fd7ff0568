package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server/servertest"
)

func TestAnErasureOutlastsAnIndexThatCannotBeWritten(t *testing.T) {
	w := servertest.New(t)
	w.Put(servertest.Doc("a", "The ferry is late."), servertest.Doc("b", "The bus is early."))
	index := filepath.Join(w.Dir, "index", w.Ask("ferry").Bundle)
	away := filepath.Join(w.Dir, "away")
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	move(index, away)
	w.Refused(corpus.IndexBehind, "POST /erasures", audit.Subject{Document: "a"})
	w.Refused(corpus.NotFound, "GET /documents/a", nil)

	move(away, index)
	var receipt audit.Receipt
	if w.Do("POST /erasures", audit.Subject{Document: "a"}, &receipt); receipt.Completed == nil {
		t.Errorf("the erasure is unfinished: %+v", receipt)
	}
}
