package corpus

import (
	"slices"
	"time"
)

// System is the actor of the entries that dossier makes by itself.
const System = "system"

// A Scope is a kind of thing that a credential may do.
type Scope string

// The scopes.
const (
	Read     Scope = "read"
	Write    Scope = "write"
	Delegate Scope = "delegate"
	Audit    Scope = "audit"
	Admin    Scope = "admin"
	Operate  Scope = "operate"
)

// Scopes lists every scope.
var Scopes = []Scope{Read, Write, Delegate, Audit, Admin, Operate}

// A Caller is who a request is from, as its credential tells.
type Caller struct {
	Tenant    string   `json:"tenant"`
	Principal string   `json:"principal" doc:"The user whose rights apply."`
	Agent     string   `json:"agent,omitempty" doc:"Who acted for that user, if anyone."`
	Key       string   `json:"key,omitempty" doc:"The id of the key used."`
	Scopes    []Scope  `json:"scopes"`
	Groups    []string `json:"groups,omitempty" doc:"Memberships that a token vouches for."`
	Clearance Level    `json:"clearance,omitempty" doc:"The key's cap on clearance."`
	Sources   []string `json:"sources,omitempty" doc:"If any, the only sources that the key may change, or read for another user."`

	// Where tokens bring a tenant's groups, nobody can tell which of them a user is
	// not in without that user's token.
	TokenGroups   bool `json:"-"`
	GroupsUnknown bool `json:"groups_unknown,omitempty" doc:"The request came without the user's token, so a deny list that names any group applies."`
}

// May reports whether c has the scope.
func (c Caller) May(scope Scope) bool { return slices.Contains(c.Scopes, scope) }

// Capped reports whether c's key keeps it from some of its tenant's text.
func (c Caller) Capped() bool {
	return len(c.Sources) > 0 || c.Clearance != "" && c.Clearance != Restricted
}

// A Principal is the record of a user or a group.
type Principal struct {
	MemberOf  []string `json:"member_of"`
	Clearance Level    `json:"clearance,omitempty"`
	Disabled  bool     `json:"disabled"`
}

// A Key is the record of an API key. The secret itself is never stored.
type Key struct {
	ID        string     `json:"id"`
	Tenant    string     `json:"tenant"`
	Principal string     `json:"principal"`
	Scopes    []Scope    `json:"scopes"`
	Owner     string     `json:"owner,omitempty"`
	Expires   *time.Time `json:"expires,omitempty"`
	Clearance Level      `json:"clearance,omitempty"`
	Sources   []string   `json:"sources,omitempty"`
	Limits    Limits     `json:"limits,omitzero"`
	Created   time.Time  `json:"created"`
	Maker     string     `json:"maker" doc:"The principal that made the key, or system."`
	Revoked   bool       `json:"revoked,omitempty"`
	Hash      []byte     `json:"-" cbor:"hash"` // SHA-256 of the secret
}

// Limits bound one credential's requests to one node. Zero means no limit.
type Limits struct {
	Rate        float64 `json:"rate,omitempty" minimum:"0" doc:"Requests a second. One second's worth may come at once."`
	Concurrency int     `json:"concurrency,omitempty" minimum:"0" doc:"Requests in flight."`
}

// Within returns the tighter of l and m, limit by limit.
func (l Limits) Within(m Limits) Limits {
	return Limits{tighter(l.Rate, m.Rate), tighter(l.Concurrency, m.Concurrency)}
}

func tighter[T int | float64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// A Source holds the settings for the documents from one system.
// A zero duration turns its setting off.
type Source struct {
	HalfLife    time.Duration `json:"half_life,omitempty"`
	ReviewAfter time.Duration `json:"review_after,omitempty"`
	Untrusted   bool          `json:"untrusted,omitempty"`
}
