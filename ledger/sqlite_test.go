package ledger

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
)

func TestDamageNamesItsFile(t *testing.T) {
	const pageSize, marker = 16384, "a marker phrase"
	dir := t.TempDir()
	l := open(t, dir)
	check(t, write(l, "a", marker))
	check(t, l.Close())
	path := filepath.Join(dir, "ledger.db")
	file := must(os.ReadFile(path))
	file[bytes.Index(file, []byte(marker))/pageSize*pageSize] = 0xff // the kind of the page that has the text
	check(t, os.WriteFile(path, file, 0o600))

	l = open(t, dir)
	_, reading := l.Text(l.Head())
	for _, err := range []error{reading, write(l, "b", "more")} {
		if !errors.Is(err, corpus.LedgerUnavailable) || !strings.HasPrefix(err.Error(), "ledger.db is damaged") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheWriteAheadLogShrinksAfterALargeWrite(t *testing.T) {
	const limit = 64 << 20
	dir := t.TempDir()
	l := open(t, dir)
	size := func() int64 { return must(os.Stat(filepath.Join(dir, "ledger.db-wal"))).Size() }
	check(t, l.entries.write(func(tx txn) error {
		tx.exec("INSERT INTO vectors VALUES ('key', 'embedder', zeroblob($1))", limit+1<<20)
		return nil
	}))
	large := size()
	check(t, write(l, "a", "text"))
	if large <= limit || size() > limit {
		t.Errorf("the log went from %d bytes to %d", large, size())
	}
}
