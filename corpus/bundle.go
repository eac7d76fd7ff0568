package corpus

// A Model says where an embedder comes from and how to use it.
// Only Name is required; the rest overrides nothing that the model's files state.
type Model struct {
	Name          string `json:"model,omitempty" doc:"A Hugging Face name, a folder, or the name that the endpoint knows."`
	Dimensions    int    `json:"dimensions,omitempty" doc:"Keep only this many leading dimensions, for a model trained for it."`
	Endpoint      string `json:"endpoint,omitempty" doc:"The base URL of an OpenAI-compatible embeddings API."`
	Tokenizer     string `json:"tokenizer,omitempty" doc:"With an endpoint: the Hugging Face name or folder that has its tokenizer and length limit."`
	QueryPrefix   string `json:"query_prefix,omitempty"`
	PassagePrefix string `json:"passage_prefix,omitempty"`
}

// An Embedder describes a loaded model. Vectors are comparable only if their
// embedders have one Version.
type Embedder struct {
	Model      Model  `json:"model"`
	Version    string `json:"version" doc:"A digest of the reference weights, tokenizer, pooling, prefixes and length limit."`
	Dimensions int    `json:"dimensions"`
	Pooling    string `json:"pooling,omitempty"`
	MaxTokens  int    `json:"max_tokens" doc:"The longest input, special tokens and prefix included."`
}

// Chunking says how text is split.
type Chunking struct {
	Version   int `json:"version,omitempty" readOnly:"true"`
	MaxTokens int `json:"max_tokens,omitempty" minimum:"0" doc:"The most embedder tokens in a chunk, title and headings included."`
}

// Analysis says how text becomes terms.
type Analysis struct {
	Version  int    `json:"version"`
	Language string `json:"language"`
}

// Calibration places an embedder's cosines on a common scale. It is measured
// on fixed text, never on the corpus, where hidden documents would move it.
type Calibration struct {
	Unrelated float32 `json:"unrelated" doc:"The usual cosine between a question and a passage on another subject."`
	Related   float32 `json:"related" doc:"The usual cosine between a question and the passage that answers it."`
	Floor     float32 `json:"floor" doc:"The default min_relevance."`

	// Fillers are the vectors of one sentence that says nothing, in English and
	// then in other languages.
	Fillers [][]float32 `json:"-" cbor:"fillers"`
}

// A Bundle is one way of turning text into something searchable.
// Its ID is a digest of the embedder's version, the chunking and the analysis.
type Bundle struct {
	ID          string      `json:"id"`
	Embedder    Embedder    `json:"embedder"`
	Chunking    Chunking    `json:"chunking"`
	Analysis    Analysis    `json:"analysis"`
	Calibration Calibration `json:"calibration"`
	Sieve       bool        `json:"sieve" doc:"Whether large searches begin with one-bit codes."`

	// Probes are the vectors of fixed sentences, which an embedder must
	// reproduce before it serves this bundle.
	Probes [][]float32 `json:"-" cbor:"probes"`
}

// A Lineup says which bundles are in use. One entry replaces it whole, which
// makes cutover and rollback atomic.
type Lineup struct {
	Live    string `json:"live"`
	Standby string `json:"standby,omitempty"` // follows the ledger without serving
	Paused  bool   `json:"paused,omitempty"`  // the standby does not follow for now
}
