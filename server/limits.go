package server

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dossier/dossier/corpus"
)

// A lane runs so many requests at once, and keeps so many more waiting, in order.
type lane struct{ running, waiting chan struct{} }

func newLane(running, waiting int) *lane {
	return &lane{make(chan struct{}, running), make(chan struct{}, waiting)}
}

// enter returns once the request may run. Unless it fails, leave must follow.
func (l *lane) enter(ctx context.Context) (waited bool, err error) {
	select {
	case l.running <- struct{}{}:
		return false, nil
	default:
	}
	select {
	case l.waiting <- struct{}{}:
		defer func() { <-l.waiting }()
	default:
		return false, corpus.Overloaded.Errorf("the server's queue is full; %w", retryAfter(1))
	}
	select {
	case l.running <- struct{}{}:
		return true, nil
	case <-ctx.Done():
		return true, ctx.Err()
	}
}

func (l *lane) leave() { <-l.running }

// An account is one credential's use of this node. All of a user's tokens share
// one. Only a genuine credential gets an account, and only once it needs one.
type account struct {
	mu       sync.Mutex
	inFlight int
	requests *rate.Limiter
	refusals map[corpus.Code]*allowance
}

type accountID struct{ tenant, principal, key string }

func (g *gate) accountOf(c corpus.Caller) *account {
	id := accountID{c.Tenant, c.Principal, c.Key}
	a, ok := g.accounts.Load(id)
	if !ok {
		a, _ = g.accounts.LoadOrStore(id, &account{refusals: map[corpus.Code]*allowance{}})
	}
	return a.(*account)
}

// enter charges a request to a, whose limits never change. Unless it fails,
// leave must follow. A refused request costs nothing.
func (a *account) enter(limits corpus.Limits, now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if limits.Concurrency > 0 && a.inFlight >= limits.Concurrency {
		return corpus.RateLimited.Errorf("this credential may have %d requests in flight; %w", limits.Concurrency, retryAfter(1))
	}
	if limits.Rate > 0 {
		if a.requests == nil {
			a.requests = rate.NewLimiter(rate.Limit(limits.Rate), int(min(math.Ceil(limits.Rate), math.MaxInt32)))
		}
		if !a.requests.AllowN(now, 1) {
			wait := retryAfter((1 - a.requests.TokensAt(now)) / limits.Rate)
			return corpus.RateLimited.Errorf("this credential may make %g requests a second; %w", limits.Rate, wait)
		}
	}
	a.inFlight++
	return nil
}

func (a *account) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inFlight--
}
