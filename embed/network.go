package embed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dossier/dossier/embed/bert"
	"github.com/dossier/dossier/embed/hub"
	"github.com/dossier/dossier/embed/onnx"
)

// A network is a model loaded on a device: what an embedder and a reranker share.
type network struct {
	*onnx.Session
	device    onnx.Device
	precision bert.Precision
	weights   string // the digest of the reference weights
	version   string // the same on every device and in every precision
}

const safetensors = "model.safetensors"

// load compiles the model's weights if it can, and otherwise runs its exported graph.
func (f *files) load(ctx context.Context, head bert.Head, o Options) (n network, err error) {
	cache := o.cache()
	if err := onnx.Load(ctx, cache, o.Runtime); err != nil {
		return n, err
	}
	if n.device, err = onnx.Choose(o.Device, o.Log); err != nil {
		return n, err
	}
	references := exports(bert.FP32)
	if f.config.Supported() {
		references = slices.Insert(references, 0, safetensors)
	}
	reference, err := f.first(ctx, references)
	if err != nil {
		return n, err
	}
	if n.weights, err = cache.Digest(ctx, reference); err != nil {
		return n, err
	}
	c := f.config
	n.version = digest(n.weights, f.version, string(head), c.ModelType, c.Layers, c.Heads, c.Padding, c.Epsilon)

	n.precision = bert.Precision(o.Precision)
	if o.Precision == "auto" {
		n.precision = bert.FP32
		if n.device == onnx.CPU && slices.Contains(goodInInt8, n.weights) {
			n.precision = bert.Int8
		}
	}
	var graph onnx.Graph
	if filepath.Base(reference) == safetensors {
		graph, err = f.compiled(ctx, cache, reference, digest(n.version, c, n.precision, bert.Version), head, n.precision)
	} else {
		graph, err = f.exported(ctx, head, n.precision)
	}
	if err != nil {
		return n, err
	}
	if n.Session, err = onnx.Open(graph, n.device); err != nil {
		return n, err
	}
	o.Log.Info("loaded a model", "model", f.Name, "device", n.device, "precision", n.precision, "max_tokens", f.maxTokens)
	return n, nil
}

// compiled returns the graph made from the weights, which is cached under key.
func (f *files) compiled(ctx context.Context, cache hub.Cache, weights, key string, head bert.Head, p bert.Precision) (onnx.Graph, error) {
	const dataFile = "model.data"
	path, err := cache.Ensure(ctx, filepath.Join("graphs", key, "model.onnx"), func(w io.Writer) error {
		file, err := os.ReadFile(weights)
		if err != nil {
			return err
		}
		model, data, err := bert.Compile(f.config, file, head, p, dataFile)
		if err != nil {
			return fmt.Errorf("%s: %w", safetensors, err)
		}
		_, err = cache.Ensure(ctx, filepath.Join("graphs", key, dataFile), func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		})
		if err == nil {
			_, err = w.Write(model)
		}
		return err
	})
	return onnx.Graph{Path: path, Inputs: bert.Inputs, Output: bert.Output, Tuned: true}, err
}

// exported returns the graph that the model's publisher exported.
func (f *files) exported(ctx context.Context, head bert.Head, p bert.Precision) (onnx.Graph, error) {
	path, err := f.first(ctx, exports(p))
	if err != nil {
		return onnx.Graph{}, err
	}
	if head == bert.Logit {
		return onnx.Inspect(path, "logits")
	}
	return onnx.Inspect(path, "last_hidden_state", "token_embeddings")
}

// exports returns the usual names of an exported graph.
func exports(p bert.Precision) []string {
	name := "model" + map[bert.Precision]string{bert.Int8: "_quantized", bert.FP16: "_fp16"}[p] + ".onnx"
	return []string{"onnx/" + name, name}
}

// first returns the path of the first of the named files that the model has.
func (f *files) first(ctx context.Context, names []string) (string, error) {
	for _, name := range names {
		if path, err := f.Path(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
	}
	return "", fmt.Errorf("it has none of the files %v", names)
}
