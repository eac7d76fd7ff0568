package audit

import (
	"context"

	"github.com/dossier/dossier/corpus"
)

// EraseStepwise is Erase without its last entry. It calls between after the
// order and after each step, where a test can copy what a crash would leave.
func (a *Auditor) EraseStepwise(c corpus.Caller, s Subject, between func()) error {
	claim, err := a.ledger.Lock(context.Background(), removal)
	if err != nil {
		return err
	}
	defer claim.Release()
	order, err := a.order(c, s)
	if err != nil {
		return err
	}
	r := *order
	for _, step := range purgeSteps {
		between()
		if err := step(a, context.Background(), &r); err != nil {
			return err
		}
	}
	between()
	return nil
}

// Paused runs fn while nothing is sealed.
func (a *Auditor) Paused(fn func()) {
	a.sealer.mu.Lock()
	defer a.sealer.mu.Unlock()
	fn()
}

// ExpireAll is the daily pass.
func (a *Auditor) ExpireAll(ctx context.Context) error { return a.expireAll(ctx) }
