package embed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed/bert"
	"github.com/dossier/dossier/embed/hub"
	"github.com/dossier/dossier/embed/tokenizer"
)

// files is a model in the layout of sentence-transformers, with what every
// kind of model must state.
type files struct {
	*hub.Repo
	config    bert.Config
	tokenizer *tokenizer.Tokenizer
	maxTokens int
	version   string // of the tokenizer and length limit
}

func openFiles(ctx context.Context, name string, o Options) (*files, error) {
	repo, err := o.cache().Open(ctx, name, pins[name])
	if err != nil {
		return nil, err
	}
	f := &files{Repo: repo}
	data, err := f.Read(ctx, "tokenizer.json")
	if err != nil {
		return nil, err
	}
	var sentence struct {
		MaxTokens int  `json:"max_seq_length"`
		Lower     bool `json:"do_lower_case"`
	}
	var general struct {
		MaxTokens float64 `json:"model_max_length"` // 1e30 if it was never set
	}
	if err := errors.Join(
		f.JSON(ctx, "config.json", &f.config),
		f.JSON(ctx, "sentence_bert_config.json", &sentence),
		f.JSON(ctx, "tokenizer_config.json", &general),
	); err != nil {
		return nil, err
	}
	if f.tokenizer, err = tokenizer.Parse(data, sentence.Lower); err != nil {
		return nil, fmt.Errorf("tokenizer.json: %w", err)
	}
	if general.MaxTokens > 1e9 {
		general.MaxTokens = 0
	}
	positions := f.config.MaxTokens()
	if f.maxTokens = cmp.Or(sentence.MaxTokens, int(general.MaxTokens), positions); positions > 0 {
		f.maxTokens = min(f.maxTokens, positions)
	}
	if f.maxTokens <= f.tokenizer.Specials(2) {
		return nil, errors.New("its files state no length limit: set max_seq_length in sentence_bert_config.json")
	}
	f.version = digest(fmt.Sprintf("%x", sha256.Sum256(data)), sentence.Lower, f.maxTokens)
	return f, nil
}

// pooling returns how the model makes one vector of its tokens' states.
func (f *files) pooling(ctx context.Context) (bert.Head, error) {
	var modules []struct{ Type, Path string }
	if err := f.JSON(ctx, "modules.json", &modules); err != nil {
		return "", err
	}
	var config map[string]json.RawMessage
	for _, m := range modules {
		switch path.Ext(m.Type) {
		case ".Transformer", ".Normalize":
		case ".Pooling":
			if err := f.JSON(ctx, path.Join(m.Path, "config.json"), &config); err != nil {
				return "", err
			}
		default:
			return "", fmt.Errorf("its module %s is not supported", m.Type)
		}
	}
	var modes []string
	for key, value := range config {
		if mode, ok := strings.CutPrefix(key, "pooling_mode_"); ok && string(value) == "true" {
			modes = append(modes, mode)
		} else if key == "pooling_mode" && string(value) != "null" {
			modes = append(modes, strings.Trim(string(value), `"`))
		}
	}
	slices.Sort(modes)
	switch mode := strings.Join(modes, " and "); {
	case mode == "":
		return "", errors.New("its files state no pooling: name the original sentence-transformers model, which has modules.json")
	case string(config["include_prompt"]) == "false":
		return "", errors.New("pooling that leaves out the prefix is not supported")
	case mode == "mean_tokens", mode == "mean":
		return bert.Mean, nil
	case mode == "cls_token", mode == "cls":
		return bert.First, nil
	default:
		return "", fmt.Errorf("pooling by %s is not supported: only mean and first-token pooling are", mode)
	}
}

// A reader is what local and remote embedders share: how a model reads text.
type reader struct {
	*tokenizer.Tokenizer
	spec                       corpus.Embedder
	queryPrefix, passagePrefix string
}

// reader settles the prefixes. The digest of the weights is empty if unknown.
func (f *files) reader(ctx context.Context, model corpus.Model, weights string) (reader, error) {
	var stated struct {
		Prompts map[string]string
		Default string `json:"default_prompt_name"`
	}
	if err := f.JSON(ctx, "config_sentence_transformers.json", &stated); err != nil {
		return reader{}, err
	}
	prompts := stated.Prompts
	query := cmp.Or(prompts["query"], prompts[stated.Default])
	passage := cmp.Or(prompts["document"], prompts["passage"], prompts["corpus"], prompts[stated.Default])
	cardQuery, cardPassage := cardPrefixes(f.Name, weights)
	r := reader{
		Tokenizer:     f.tokenizer,
		spec:          corpus.Embedder{Model: model, MaxTokens: f.maxTokens},
		queryPrefix:   cmp.Or(model.QueryPrefix, query, cardQuery),
		passagePrefix: cmp.Or(model.PassagePrefix, passage, cardPassage),
	}
	switch {
	case query != "" && query != r.queryPrefix, passage != "" && passage != r.passagePrefix:
		return reader{}, corpus.InvalidRequest.Errorf("its files state the prefixes %q and %q: give no others", query, passage)
	case min(r.Room(), r.limit()-r.Count(r.queryPrefix)) <= 0:
		return reader{}, corpus.InvalidRequest.Errorf("a prefix leaves no room for text in %d tokens", f.maxTokens)
	}
	return r, nil
}

// identify completes the spec of a model whose vectors have the given width.
// The identity covers all that decides them, apart from what r holds.
func (r *reader) identify(width int, identity string) error {
	r.spec.Dimensions = cmp.Or(r.spec.Model.Dimensions, width)
	if r.spec.Dimensions < 1 || r.spec.Dimensions > width {
		return corpus.InvalidRequest.Errorf("it has %d dimensions, so %d cannot be kept", width, r.spec.Dimensions)
	}
	r.spec.Version = digest(identity, r.queryPrefix, r.passagePrefix, r.spec.Dimensions)
	return nil
}

func (r *reader) Spec() corpus.Embedder { return r.spec }

// limit is the most tokens that a text and its prefix may have.
func (r *reader) limit() int { return r.spec.MaxTokens - r.Specials(1) }

func (r *reader) Room() int { return r.limit() - r.Count(r.passagePrefix) }

// passage returns the tokens of a passage and its prefix.
func (r *reader) passage(text string) ([]int32, error) {
	ids := r.Append(make([]int32, 0, min(len(text), r.limit())), r.passagePrefix+text)
	if len(ids) > r.limit() {
		return nil, corpus.TooLarge.Errorf("a passage has %d tokens, and there is room for %d", r.Count(text), r.Room())
	}
	return ids, nil
}
