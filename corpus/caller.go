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
	Sources   []string `json:"sources,omitempty" doc:"The key's sources."`
}

// May reports whether c has the scope.
func (c Caller) May(scope Scope) bool { return slices.Contains(c.Scopes, scope) }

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
	Revoked   bool       `json:"revoked,omitempty"`
	Hash      []byte     `json:"-" cbor:"hash"` // SHA-256 of the secret
}

// A Source holds the settings for the documents from one system.
// A zero duration turns its setting off.
type Source struct {
	HalfLife    time.Duration `json:"half_life,omitempty"`
	ReviewAfter time.Duration `json:"review_after,omitempty"`
	Untrusted   bool          `json:"untrusted,omitempty"`
}
