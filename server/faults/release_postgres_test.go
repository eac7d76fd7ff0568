package faults

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/ledger/ledgertest"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// dump names the fixture that has a release's backup, as that release restored it into
// Postgres. Its first line is a comment with the admin key.
func dump(format int) string { return fmt.Sprintf("testdata/format%d.sql.gz", format) }

func TestEveryPostgresDatabaseOpensWhole(t *testing.T) {
	pg := ledgertest.New(t)
	if *record {
		recordDump(t, pg)
	}
	for format := 1; format <= ledger.Format; format++ {
		r, url, dir := readRelease(t, format), pg.Database(), t.TempDir()
		key, sql, _ := bytes.Cut(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(dump(format)))))))), []byte("\n"))
		ledgertest.Exec(t, url, string(sql))
		if err := os.WriteFile(filepath.Join(dir, server.AdminKeyFile), key[len("-- "):], 0o600); err != nil {
			t.Fatal(err)
		}
		w := servertest.Open(t, dir, servertest.Postgres(url))
		w.Do("POST /restore/confirm", nil, nil)
		r.replay(w)
		carryOn(w)
	}
}

func recordDump(t *testing.T, pg *ledgertest.Server) {
	url, dir := pg.Database(), t.TempDir()
	must(server.Restore(t.Context(), bytes.NewReader(readRelease(t, ledger.Format).Backup), dir, url, audit.Trust{}))
	file := must(os.OpenFile(dump(ledger.Format), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644))
	zipped := gzip.NewWriter(file)
	must(fmt.Fprintf(zipped, "-- %s%s", must(os.ReadFile(filepath.Join(dir, server.AdminKeyFile))), pg.Dump(url)))
	if err := cmp.Or(zipped.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}
