// Package corpus holds the plain types that every other package shares:
// documents, chunks, labels, bundles, manifests and refusals.
//
// The JSON names are the API's. The ledger stores the same types as CBOR under
// the same names, so renaming a field changes the stored format too.
package corpus

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits on input. Each is refused by name, with code TooLarge.
const (
	MaxQueryBytes   = 32 << 10
	MaxBudget       = 1_000_000
	MaxPassages     = 200
	MaxTextBytes    = 32 << 20
	MaxRequestBytes = 64 << 20
	MaxValues       = 1_000_000 // in a JSON request, names included
	MaxList         = 100_000   // items in any one of its lists
	MaxFileBytes    = 256 << 20
	MaxBatch        = 10_000
	MaxChunks       = 100_000 // in a document, as its pages and headings force them
	MaxBatchChunks  = 250_000
	MaxSuperseded   = 1_000 // by one document
	MaxGroups       = 10_000
	MaxRules        = 1_000
	MaxExcluded     = 1_000    // manifests in exclude_manifests
	MaxNameBytes    = 1 << 10  // an id, a source or a principal
	MaxTitleBytes   = 4 << 10  // a title or a URI
	MaxMetaBytes    = 64 << 10 // all of a document's metadata
)

// CheckSize refuses a size over its limit.
func CheckSize(what string, size, limit int) error {
	if size > limit {
		return TooLarge.Errorf("%s: %d is over the limit of %d", what, size, limit)
	}
	return nil
}

// CheckName refuses a name that is empty, too long or not a line of text.
func CheckName(what, name string) error {
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return InvalidRequest.Errorf("%s %.80q must be text, with no control characters and not empty", what, name)
	}
	return CheckSize("bytes in the "+what, len(name), MaxNameBytes)
}

// A Format says how a document's text is structured.
type Format string

// The formats. The empty format means Markdown.
const (
	Markdown  Format = "markdown"
	PlainText Format = "text"
)

// A Document is one write: a revision of a document, or its deletion.
type Document struct {
	ID         string            `json:"id" doc:"Unique within the tenant."`
	Title      string            `json:"title,omitempty"`
	Text       *string           `json:"text,omitempty" doc:"Required unless deleted is true. A form feed starts a new page."`
	Format     Format            `json:"format,omitempty" enum:"markdown,text" doc:"Markdown unless given. Plain text has no headings or tables."`
	Source     string            `json:"source,omitempty" doc:"The system the document comes from."`
	URI        string            `json:"uri,omitempty"`
	Meta       map[string]string `json:"meta,omitempty" doc:"Filtered on as meta.NAME."`
	ValidFrom  *time.Time        `json:"valid_from,omitempty" doc:"When this revision, or this deletion, takes effect."`
	ValidTo    *time.Time        `json:"valid_to,omitempty" doc:"When this revision stops applying."`
	Supersedes []string          `json:"supersedes,omitzero" doc:"Documents that this one replaces. Absent keeps the list; empty withdraws it."`
	Access     *Label            `json:"access,omitempty" doc:"Absent keeps the label. A new document without one is private to its writer."`
	Sections   []Rule            `json:"sections,omitzero" doc:"Absent keeps the rules; empty removes them."`
	IfRevision *int              `json:"if_revision,omitempty" doc:"Refuse unless this is the last revision written; 0 means that none exists."`
	Deleted    bool              `json:"deleted,omitempty"`

	RenamedFrom string `json:"renamed_from,omitempty" doc:"The document's former id. That document is deleted, and this one takes over its labels, its lineage and, if new, its history."`

	// The rest is for writers that mirror another system.
	IfSource   []string `json:"if_source,omitempty" doc:"Refuse if the document exists, and its source is none of these."`
	CopiedFrom string   `json:"copied_from,omitempty" doc:"A document that has or had this text. If its labels were restricted by hand, a new revision gets them."`
	Latest     bool     `json:"latest,omitempty" doc:"This is the source's last word: withdraw the revisions that are dated later, or scheduled."`
	SkipErased bool     `json:"skip_erased,omitempty" doc:"If the document was erased, answer with the status erased instead of refusing the batch."`
}

// A note is a document that a model wrote for itself, and has this metadata.
// It may repeat whatever the model read, so it is untrusted in any source.
const (
	NoteField = "dossier"
	NoteValue = "note"

	MaxNoteBytes = 64 << 10
)

// IsNote reports whether a revision with this metadata is a note.
func IsNote(meta map[string]string) bool { return meta[NoteField] == NoteValue }

// A Span is the bytes [Start, End) of a revision's text.
type Span struct {
	Start int `json:"start" minimum:"0"`
	End   int `json:"end" minimum:"0"`
}

// Of returns the part of text that s covers.
func (s Span) Of(text string) string { return text[s.Start:s.End] }

// Len returns the number of bytes in s.
func (s Span) Len() int { return s.End - s.Start }

// Overlaps reports whether s and t share a byte.
func (s Span) Overlaps(t Span) bool { return max(s.Start, t.Start) < min(s.End, t.End) }

// A Chunk is the unit of search and of access: a span of one revision's text.
//
// Chunks that continue each other touch: one's End is the next one's Start.
type Chunk struct {
	Span
	Lead     Span     // text shown before the span, such as its table's header; usually empty
	Headings []string // the headings above the span, outermost first
	Page     int      // the page on which the span starts, or 0 in text without pages
}

// A Cut is a revision as one bundle sees it: its chunks and their vectors.
type Cut struct {
	Chunks  []Chunk
	Keys    []VectorKey
	Vectors [][]float32
}

// A VectorKey names a vector by its tenant, embedder and text.
type VectorKey [16]byte
