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
