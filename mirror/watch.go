package mirror

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"time"
)

const (
	patience = 10              // looks, after which files that never settle are synced anyway
	refresh  = 5 * time.Minute // after which a sync runs unasked, to undo changes made on the server
)

// Watch calls sync at once, and again whenever the job's files have changed and
// then stayed the same for an interval. A sync that reports failure is tried
// again later. Watch returns when ctx ends.
//
// It looks at sizes and times instead of asking for events, which network file
// systems do not send and which need a watch on every folder.
func (j *Job) Watch(ctx context.Context, interval time.Duration, sync func() (ok bool)) {
	var synced, previous uint64
	var due time.Time
	for restless := 0; ctx.Err() == nil; {
		state := j.state()
		settled := state == previous || restless >= patience || due.IsZero()
		if previous, restless = state, restless+1; settled {
			restless = 0
		}
		if settled && (state != synced || time.Now().After(due)) {
			wait := refresh
			if !sync() {
				wait = min(wait, patience*interval)
			}
			synced, due = state, time.Now().Add(wait)
		}
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}

// state returns a number that changes when any of the job's files does.
func (j *Job) state() uint64 {
	sum := fnv.New64a()
	roots, _ := j.roots() // the sync says what is wrong
	for f, err := range j.walk(roots) {
		facts := []any{f.Path, err}
		if info, err := os.Stat(f.Path); err == nil {
			facts = append(facts, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
		_, _ = fmt.Fprintln(sum, facts...) // a hash takes anything
	}
	return sum.Sum64()
}
