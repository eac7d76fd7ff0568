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
	"sync"

	"github.com/dossier/dossier/embed/bert"
	"github.com/dossier/dossier/embed/hub"
	"github.com/dossier/dossier/embed/onnx"
)

// A network is a model loaded on a device: what an embedder and a reranker share.
type network struct {
	engine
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

	graph := func(form bert.Form) (g onnx.Graph, err error) {
		if filepath.Base(reference) == safetensors {
			g, err = f.compiled(ctx, cache, reference, digest(n.version, c, form, bert.Version), form)
		} else {
			g, err = f.exported(ctx, form)
		}
		if g.Width = c.Hidden; head == bert.Logit {
			g.Width = 1
		}
		return g, err
	}
	l := loader{f, o, n.device, head, graph}
	if n.device != onnx.CPU || o.batched {
		n.engine, n.precision, err = l.admit(ctx)
	} else {
		if n.precision = bert.Precision(o.Precision); o.Precision == "auto" {
			if n.precision = bert.FP32; slices.Contains(goodInInt8, n.weights) {
				n.precision = bert.Int8
			}
		}
		n.engine, err = l.solo(n.precision)
	}
	if err != nil {
		return n, err
	}
	o.Log.Info("loaded a model", "model", f.Name, "device", n.device, "precision", n.precision, "max_tokens", f.maxTokens)
	return n, nil
}

// A loader makes engines for one model.
type loader struct {
	*files
	Options
	device onnx.Device
	head   bert.Head
	graph  func(bert.Form) (onnx.Graph, error)
}

func (l loader) solo(p bert.Precision) (engine, error) {
	g, err := l.graph(bert.Form{Head: l.head, Precision: p})
	if err != nil {
		return nil, err
	}
	session, err := onnx.Open(g, onnx.CPU, 0)
	return solo{session, l.workers}, err
}

func (l loader) batcher(p bert.Precision) (engine, error) {
	g, err := l.graph(bert.Form{Head: l.head, Precision: p, Batched: true})
	if err != nil {
		return nil, err
	}
	session, err := onnx.Open(g, l.device, l.GPUMemory<<20)
	return newBatcher(session, gpu(), l.maxTokens), err
}

// admit returns a batcher in the first precision that reproduces what the CPU
// makes of the probes in fp32. Unlike Admit, it needs no bundle, and so covers a
// new bundle's probes and a reranker.
func (l loader) admit(ctx context.Context) (e engine, p bert.Precision, err error) {
	reference, err := l.solo(bert.FP32)
	if err != nil {
		return nil, "", err
	}
	probes := probeTexts(l.files, l.head)
	want, err := reference.urgent(ctx, probes...)
	if err := errors.Join(err, reference.Close()); err != nil {
		return nil, "", err
	}
	try := func(p bert.Precision) (engine, error) {
		e, err := l.batcher(p)
		if err != nil {
			return nil, err
		}
		if err := reproduces(ctx, e, probes, want); err != nil {
			return nil, errors.Join(fmt.Errorf("in %s on %s: %w", p, l.device, err), e.Close())
		}
		return e, nil
	}
	if p = bert.Precision(l.Precision); p == "auto" {
		if e, err = try(bert.FP16); err == nil || ctx.Err() != nil {
			return e, bert.FP16, err
		}
		l.Log.Warn("a model cannot run in fp16", "model", l.Name, "reason", err)
		p = bert.FP32
	}
	e, err = try(p)
	return e, p, err
}

// compiled returns the graph made from the weights, which is cached under key.
func (f *files) compiled(ctx context.Context, cache hub.Cache, weights, key string, form bert.Form) (_ onnx.Graph, err error) {
	const modelFile, dataFile = "model.onnx", "model.data"
	compile := sync.OnceValues(func() (map[string][]byte, error) {
		file, err := os.ReadFile(weights)
		if err != nil {
			return nil, err
		}
		model, data, err := bert.Compile(f.config, file, form, dataFile)
		return map[string][]byte{modelFile: model, dataFile: data}, err
	})
	var path string
	for _, name := range []string{dataFile, modelFile} {
		path, err = cache.Ensure(ctx, filepath.Join("graphs", key, name), func(w io.Writer) error {
			made, err := compile()
			if err == nil {
				_, err = w.Write(made[name])
			}
			return err
		})
		if err != nil {
			return onnx.Graph{}, fmt.Errorf("compiling %s: %w", safetensors, err)
		}
	}
	return onnx.Graph{Path: path, Inputs: form.Inputs(), Output: bert.Output}, nil
}

// exported returns the graph that the model's publisher exported.
func (f *files) exported(ctx context.Context, form bert.Form) (onnx.Graph, error) {
	path, err := f.first(ctx, exports(form.Precision))
	if err != nil {
		return onnx.Graph{}, err
	}
	if form.Head == bert.Logit {
		return onnx.Inspect(path, "logits")
	}
	g, err := onnx.Inspect(path, "last_hidden_state", "token_embeddings")
	g.PerToken = true
	return g, err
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
