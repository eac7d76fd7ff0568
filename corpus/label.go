package corpus

import "slices"

// Everyone is the principal that every user of a tenant matches.
const Everyone = "everyone"

// A Level is a document's classification or a caller's clearance.
// The empty level means Internal.
type Level string

// The levels, lowest first.
const (
	Public       Level = "public"
	Internal     Level = "internal"
	Confidential Level = "confidential"
	Restricted   Level = "restricted"
)

// Levels lists every level, lowest first.
var Levels = []Level{Public, Internal, Confidential, Restricted}

// Rank returns l's position in Levels, or -1 if l is not a level.
func (l Level) Rank() int {
	if l == "" {
		l = Internal
	}
	return slices.Index(Levels, l)
}

// A Label says who may read a document or a section of one.
// Its entries are "user:ID", "group:ID" or Everyone.
//
// A nil Allow was not given, which differs from an empty one that admits nobody.
type Label struct {
	Allow          []string `json:"allow,omitzero" doc:"The caller must match one entry: user:ID, group:ID or everyone."`
	Deny           []string `json:"deny,omitempty" doc:"The caller must match no entry."`
	Classification Level    `json:"classification,omitempty" enum:"public,internal,confidential,restricted" doc:"The clearance needed; internal unless given."`
}

// A Rule puts a further label on part of a document: on every section with a
// given heading, or on a range of bytes.
type Rule struct {
	Heading string `json:"heading,omitempty" doc:"Every section of this name, with its subsections."`
	Range   *Span  `json:"range,omitempty" doc:"Bytes of the text's UTF-8."`
	Access  Label  `json:"access"`
}

// Access is everything that limits the reading of one revision.
type Access struct {
	Label    Label  `json:"access"`
	Sections []Rule `json:"sections,omitempty"`
}

// Equal reports whether l and m say the same, entry for entry.
func (l Label) Equal(m Label) bool {
	return (l.Allow == nil) == (m.Allow == nil) && slices.Equal(l.Allow, m.Allow) &&
		slices.Equal(l.Deny, m.Deny) && l.Classification.Rank() == m.Classification.Rank()
}

// Equal reports whether r and s put one label on one part.
func (r Rule) Equal(s Rule) bool {
	sameRange := r.Range == s.Range || r.Range != nil && s.Range != nil && *r.Range == *s.Range
	return r.Heading == s.Heading && sameRange && r.Access.Equal(s.Access)
}

// Equal reports whether a and b have the same label and rules.
func (a Access) Equal(b Access) bool {
	return a.Label.Equal(b.Label) && slices.EqualFunc(a.Sections, b.Sections, Rule.Equal)
}
