package server

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dossier/dossier/corpus"
)

// How many of a credential's refusals with one code go on record: so many at
// once, and then one in each period. The rest are counted in the next record, so
// a retry loop costs neither disk nor commits, and cannot drown another code.
const (
	refusalBurst  = 20
	refusalPeriod = time.Minute
)

// recordRefusal counts a refused visit, and records it if its caller is known.
func (s *Server) recordRefusal(ctx context.Context, v *visit, o op, target string) {
	code := v.problem.Code
	s.gate.refusals.add(code)
	if v.caller.Principal == "" {
		return
	}
	skipped, ok := s.gate.accountOf(v.caller).mayRecord(code, s.gate.clock())
	if !ok {
		return
	}
	body := corpus.Refused{Caller: v.caller, Operation: o.pattern, Code: code, Skipped: skipped}
	body.Caller.Groups = nil // a token may have thousands
	detail := corpus.RefusedDetail{Target: fmt.Sprintf("%.1024s", target), Message: fmt.Sprintf("%.1024s", v.problem.Detail)}
	if o.pattern == "DELETE /keys/{id}" && strings.Contains(target, "_") {
		detail.Target = "" // it is a key, sent in place of its id
	}
	if _, err := s.Ledger.Append(v.caller.Tenant, corpus.KindRefusal, body, detail); err != nil {
		s.log.ErrorContext(ctx, "a refusal could not be recorded", "cause", err)
	}
}

type allowance struct {
	*rate.Limiter
	skipped int
}

// mayRecord reports whether a refusal goes on record, and if so how many like it
// have not since the last that did.
func (a *account) mayRecord(code corpus.Code, now time.Time) (skipped int, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	left := a.refusals[code]
	if left == nil {
		left = &allowance{Limiter: rate.NewLimiter(rate.Every(refusalPeriod), refusalBurst)}
		a.refusals[code] = left
	}
	if !left.AllowN(now, 1) {
		left.skipped++
		return 0, false
	}
	skipped, left.skipped = left.skipped, 0
	return skipped, true
}

// A tally counts refusals by code.
type tally struct {
	mu     sync.Mutex
	counts map[corpus.Code]int64
}

func (t *tally) add(code corpus.Code) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[corpus.Code]int64{}
	}
	t.counts[code]++
}

// Refusals returns how many requests have been refused with each code since the
// server was opened, on record or not.
func (s *Server) Refusals() map[corpus.Code]int64 {
	t := &s.gate.refusals
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}
