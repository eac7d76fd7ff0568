package main

import (
	"maps"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dossier/dossier/corpus"
)

// A limit on the size of files stands in for a full disk, which takes privileges to make.
func TestAFullDisk(t *testing.T) {
	o := newOrdeal(newProcess(t))
	limit := func(bytes uint64) {
		if err := unix.Prlimit(o.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	for _, room := range []uint64{0, 100 << 10, 1 << 20} {
		o.during(func() {
			time.Sleep(100 * time.Millisecond)
			limit(room)
			time.Sleep(700 * time.Millisecond)
		})
		limit(unix.RLIM_INFINITY)
		refused := maps.Clone(o.failures)
		for _, chore := range o.chores() {
			if !chore() {
				t.Fatalf("with room again, the failures went from %v to %v", refused, o.failures)
			}
		}
		o.check()
	}
	o.finish()
	delete(o.failures, corpus.IndexBehind) // an erasure that got as far as the index
	if len(o.failures) != 1 || o.failures[corpus.LedgerUnavailable] == 0 {
		t.Errorf("the failures were %v, want ledger_unavailable", o.failures)
	}
}
