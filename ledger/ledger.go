// Package ledger is the only source of truth.
//
// The ledger is a list of entries, numbered from 1 without gaps. Every change to
// a document, label, principal, key or setting is an entry, and state is their
// fold, which is kept in memory. Each fact in the fold carries the number that
// recorded it, so one fold answers for every past moment.
//
// Beside the entries lie what is too large to fold: the text of each revision,
// its chunks under each bundle, and their vectors. Records, which say what was
// answered and refused, have a sequence and a database of their own, so that a
// reply never waits behind a large write. The log, which seals both sequences
// and indexes the records, is a third.
package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/dossier/dossier/corpus"
)

// ErrInUse means that another process has the data folder open.
var ErrInUse = errors.New("another dossier process has this data folder open")

// Options are the settings of a Ledger. The zero value is ready to use.
type Options struct {
	Clock func() time.Time
}

// A Ledger is an open data folder. Its methods may be called concurrently.
type Ledger struct {
	Store
	lock *flock.Flock

	clock  func() time.Time
	latest atomic.Int64 // the latest time handed out

	mu        sync.RWMutex // guards the maps, not the cells in them
	documents map[name]*Document
	registers map[scope]map[string]*cell[[]version]
	head      atomic.Pointer[head]

	updates    group[func(*Tx) error]
	appends    group[*pending]
	lastRecord atomic.Int64
}

// Open opens the ledger in dir, creating it if need be, and folds its entries.
func Open(dir string, o Options) (_ *Ledger, err error) {
	if o.Clock == nil {
		o.Clock = time.Now
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	l := &Ledger{
		lock:      flock.New(filepath.Join(dir, "lock")),
		clock:     o.Clock,
		documents: make(map[name]*Document),
		registers: make(map[scope]map[string]*cell[[]version]),
	}
	l.updates.init(l.commitUpdates)
	l.appends.init(l.commitRecords)
	l.head.Store(&head{marks: make([]mark, 1), replaced: make(chan struct{})})

	if locked, err := l.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s: %w", dir, ErrInUse)
	}
	defer func() {
		if err != nil {
			_ = l.Close()
		}
	}()
	if err := l.open(dir, openDatabase); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.load(), l.findLastRecord(), l.checkEnds()); err != nil {
		return nil, fmt.Errorf("the ledger in %s is damaged (`dossier audit verify` says where); restore a backup: %w", dir, err)
	}
	return l, nil
}

// checkEnds refuses a ledger that has lost its last rows. Their numbers would be
// given out again.
func (l *Ledger) checkEnds() error {
	mark, _, err := l.LastMark()
	if mark.Entries > l.Head() || mark.Records > l.LastRecord() {
		return fmt.Errorf("its log covers %d entries and %d records, but it has %d and %d", mark.Entries, mark.Records, l.Head(), l.LastRecord())
	}
	return err
}

// Close releases the data folder.
func (l *Ledger) Close() error {
	return errors.Join(l.Store.Close(), l.lock.Close())
}

// Now returns the present moment: the last committed entry, and the time.
func (l *Ledger) Now() corpus.Moment {
	seq := l.Head() // before the clock is read, so that no entry is from the future
	return corpus.Moment{Seq: seq, Now: l.tick()}.Present()
}

// tick reads the clock. If that steps back, time stands still until it catches
// up: a revision that has begun must not become scheduled again.
func (l *Ledger) tick() corpus.Time {
	now := l.clock().UnixMicro()
	for {
		latest := l.latest.Load()
		if now <= latest || l.latest.CompareAndSwap(latest, now) {
			return corpus.Time(max(now, latest))
		}
	}
}
