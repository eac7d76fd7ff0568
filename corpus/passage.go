package corpus

import "time"

// A Flag warns the reader of a passage. Flags appear in its frame too.
type Flag string

// The flags.
const (
	FlagExcerpt      Flag = "excerpt"       // sentences were cut to fit the budget
	FlagOlderVersion Flag = "older_version" // a newer document seems to reword this text
	FlagOverdue      Flag = "overdue"       // past its source's review_after
	FlagUntrusted    Flag = "untrusted"     // from a source marked untrusted
)

// A Passage is one framed piece of a context.
type Passage struct {
	N         int        `json:"n" doc:"The passage's rank, which its frame shows too."`
	Document  string     `json:"document"`
	Revision  int        `json:"revision"`
	Title     string     `json:"title,omitempty"`
	Heading   string     `json:"heading,omitempty"`
	Page      int        `json:"page,omitempty"`
	Source    string     `json:"source,omitempty"`
	URI       string     `json:"uri,omitempty"`
	ValidFrom *time.Time `json:"valid_from,omitempty" doc:"Absent if the revision is undated."`
	Text      string     `json:"text"`
	Tokens    int        `json:"tokens" doc:"What it takes of the budget, with its frame."`
	Score     float64    `json:"score" doc:"Relevance, from 0 to 1."`
	Flags     []Flag     `json:"flags"`
}

// A Part is a step in writing a context: Literal, then the bytes [Start, End)
// of the revision recorded at Entry. A context is its parts, concatenated.
type Part struct {
	_       struct{} `cbor:",toarray"`
	Literal string   `json:"literal"`
	Entry   Seq      `json:"entry"`
	Start   int      `json:"start"`
	End     int      `json:"end"`
}

// A Fate says why a candidate is in the context, or why it is not.
type Fate string

// The fates.
const (
	Kept         Fate = "kept"
	Joined       Fate = "joined" // shown inside a better candidate's passage
	Duplicate    Fate = "duplicate"
	AlreadyHeld  Fate = "already_held" // shown by a manifest in exclude_manifests
	BelowFloor   Fate = "below_floor"
	OlderVersion Fate = "older_version"
	OverCap      Fate = "over_cap"
	OverBudget   Fate = "over_budget"
)
