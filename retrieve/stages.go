package retrieve

import "time"

// A Stage is one part of a request's time.
type Stage int

// The stages, in order.
const (
	Embed  Stage = iota
	Mask         // and the lexical leg, as far as they outlast Embed, which they run beside
	Search       // the vector leg, fusion and families
	Rerank
	Pack
	Record
)

var stageNames = [...]string{"embed", "mask", "search", "rerank", "pack", "record"}

func (s Stage) String() string { return stageNames[s] }

// Stages says how long each stage took. One that did not run took 0.
type Stages struct {
	Took  [len(stageNames)]time.Duration
	since time.Time
}

func (s *Stages) begin() { s.since = time.Now() }

// end ends one stage and begins the next.
func (s *Stages) end(stage Stage) {
	now := time.Now()
	s.Took[stage], s.since = now.Sub(s.since), now
}
