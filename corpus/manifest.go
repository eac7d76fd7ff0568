package corpus

import (
	"strings"
	"time"
)

// A Mode says which legs of the search run.
type Mode string

// The modes.
const (
	Hybrid  Mode = "hybrid"
	Lexical Mode = "lexical"
	Vector  Mode = "vector"
)

// A Request asks for a context.
type Request struct {
	Query            string     `json:"query"`
	Budget           int        `json:"budget" doc:"The most tokens that the whole context may take."`
	OnBehalfOf       string     `json:"on_behalf_of,omitempty" minLength:"1" doc:"Use this user's rights. Needs scope delegate."`
	Filter           Filter     `json:"filter,omitempty" doc:"Keys are source or meta.NAME. A document must have one of the values of every key."`
	AsOf             *time.Time `json:"as_of,omitempty" doc:"Search the text that applied then."`
	KnownAt          *time.Time `json:"known_at,omitempty" doc:"Ignore text recorded after then."`
	MaxPassages      int        `json:"max_passages,omitempty" doc:"8 unless given."`
	MinRelevance     *float64   `json:"min_relevance,omitempty" doc:"From 0 to 1, like score. Absent or null: the bundle's floor, which exact identifiers pass."`
	Mode             Mode       `json:"mode,omitempty" enum:"hybrid,lexical,vector"`
	Rerank           bool       `json:"rerank,omitempty" doc:"Order the best candidates with a cross-encoder."`
	Tokenizer        string     `json:"tokenizer,omitempty" enum:"o200k_base,cl100k_base"`
	ExcludeManifests []string   `json:"exclude_manifests,omitempty" doc:"Leave out the text that these earlier answers showed."`
}

// A Filter maps a field, "source" or "meta.NAME", to the values it may have.
type Filter map[string][]string

// MetaPrefix begins the fields of a Filter that name metadata.
const MetaPrefix = "meta."

// Matches reports whether c has one of the listed values in every field.
func (f Filter) Matches(c *Content) bool {
fields:
	for field, values := range f {
		have, ok := c.Source, true
		if name, isMeta := strings.CutPrefix(field, MetaPrefix); isMeta {
			have, ok = c.Meta[name]
		}
		for _, value := range values {
			if ok && value == have {
				continue fields
			}
		}
		return false
	}
	return true
}

// A Manifest is the record of one answer. It holds no text: that is in its
// Detail, which can be erased while the rest stays on record.
type Manifest struct {
	ID         string      `json:"id" cbor:"-"`
	Caller     Caller      `json:"caller"`
	Trace      string      `json:"trace,omitempty"`
	Moment     Moment      `json:"moment"`
	Bundle     string      `json:"bundle"`
	Device     string      `json:"device,omitempty"`
	Ranking    Ranking     `json:"ranking"`
	Tokens     int         `json:"tokens"`
	Candidates []Candidate `json:"candidates"` // best first
	Shown      []Shown     `json:"shown"`      // in the order of the reply's passages
	Detail     *Detail     `json:"detail,omitempty" cbor:"-"`
}

// Ranking holds the versions and parameters that ordered an answer.
type Ranking struct {
	_        struct{} `cbor:",toarray"`
	Version  int      `json:"version" doc:"Changes whenever the same inputs could give another context."`
	Reranker string   `json:"reranker,omitempty"`
	Depth    int      `json:"depth" doc:"Candidates from each leg."`
	K1       float32  `json:"k1"`
	B        float32  `json:"b"`
	Lexical  float32  `json:"lexical" doc:"The weight of the lexical leg in the fused score."`
	Floor    float32  `json:"floor"`
	Recency  float32  `json:"recency" doc:"The most of its score that age can cost a passage."`
	Families bool     `json:"families" doc:"Whether undeclared editions were looked for."`
}

// A Candidate is a chunk that the search proposed, and what became of it.
type Candidate struct {
	_      struct{} `cbor:",toarray"`
	Entry  Seq      `json:"entry"`
	Chunk  int      `json:"chunk"`
	BM25   float32  `json:"bm25"`
	Cosine float32  `json:"cosine"`
	Rerank float32  `json:"rerank,omitempty"`
	Score  float32  `json:"score"`
	Fate   Fate     `json:"fate"`
}

// Shown says which text one passage showed.
type Shown struct {
	_         struct{} `cbor:",toarray"`
	Document  string   `json:"document"`
	Revision  int      `json:"revision"`
	Entry     Seq      `json:"entry"`
	Spans     []Span   `json:"spans"`
	Flags     []Flag   `json:"flags"`
	Level     Level    `json:"classification" doc:"The highest classification over the text."`
	Candidate int      `json:"candidate" doc:"Its position among the manifest's candidates."`
}

// Detail is the part of a manifest that holds or betrays text.
type Detail struct {
	Request   Request    `json:"request"`
	Vector    []byte     `json:"vector,omitempty" doc:"The query's vector, as little-endian 16-bit integers."`
	Shortlist []byte     `json:"shortlist,omitempty" doc:"With Qdrant: the chunks that the vector leg chose among."`
	Stats     Statistics `json:"statistics"`
	Parts     []Part     `json:"parts"`
	Digest    []byte     `json:"digest" doc:"SHA-256 of the context."`
}

// Statistics are BM25's view of the collection, counted over the chunks that
// the request could see and no others.
type Statistics struct {
	_           struct{} `cbor:",toarray"`
	Chunks      int      `json:"chunks"`
	Length      int64    `json:"length" doc:"Their total length, in terms."`
	Frequencies []int    `json:"frequencies" doc:"For each term of the query, the chunks that have it."`
}
