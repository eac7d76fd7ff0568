// Package embed turns text into vectors and rerank scores.
//
// A vector does not depend on the texts beside it, their order or the number of
// cores. On a CPU a text runs alone and unpadded, and on a GPU in a batch whose
// shape its own length decides. All the models in a process share the device,
// and queries go ahead of passages.
package embed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed/hub"
	"github.com/dossier/dossier/embed/onnx"
)

// The models used unless others are named.
const (
	DefaultModel    = "sentence-transformers/all-MiniLM-L6-v2"
	DefaultReranker = "cross-encoder/ms-marco-MiniLM-L6-v2"
)

// Options say how models run. None changes an embedder's version. The zero value works.
type Options struct {
	Cache     string       // for the runtime and models; "dossier" in the user's cache folder unless set
	Runtime   string       // the ONNX Runtime library or its folder; the first that a process loads stays
	Device    string       // auto, cpu, cuda or cuda:N
	Precision string       // auto, int8, fp16 or fp32
	GPUMemory int          // the most MiB that a model and its batches take on a GPU; 4,096 unless set
	Progress  io.Writer    // for the progress of downloads
	Log       *slog.Logger // for the choice of device and precision

	// For the tests of what must make no difference.
	workers int  // the most texts that one call runs at once on a CPU
	batched bool // run as on a GPU, whatever the device
}

// An Embedder turns text into vectors of unit length. It is safe for concurrent
// use. Its failures are corpus.EmbedderUnavailable, or the context's error.
type Embedder interface {
	Spec() corpus.Embedder
	// Device is the one really in use: "cpu", "cuda:N" or "remote".
	Device() string
	// Count returns the tokens in text, without special ones, in linear time.
	Count(text string) int
	// Room is the most tokens that a passage may have, after special tokens and prefix.
	Room() int
	// Query embeds as much of a query as the model can take.
	Query(ctx context.Context, text string) ([]float32, error)
	// Passages never cuts a text: one of more than Room tokens is corpus.TooLarge.
	Passages(ctx context.Context, texts []string) ([][]float32, error)
	Close() error
}

// Open loads a model, getting its files and the runtime on first use.
// An empty name means DefaultModel.
func Open(ctx context.Context, model corpus.Model, options Options) (Embedder, error) {
	err := options.complete()
	if err != nil {
		return nil, err
	}
	var e Embedder
	if model.Endpoint != "" {
		e, err = openRemote(ctx, model, options)
	} else {
		model.Name = cmp.Or(model.Name, DefaultModel)
		e, err = openLocal(ctx, model, options)
	}
	if err != nil {
		return nil, failure(ctx, model.Name, err)
	}
	return e, nil
}

// InstallGPU gets the runtime for NVIDIA GPUs, which later processes then use.
// It returns the runtime's folder, and the device that they will choose.
func InstallGPU(ctx context.Context, o Options) (dir, device string, err error) {
	if err := o.complete(); err != nil {
		return "", "", err
	}
	if dir, err = onnx.InstallGPU(ctx, o.cache()); err == nil {
		err = onnx.Load(ctx, o.cache(), dir)
	}
	if err != nil {
		return "", "", err
	}
	chosen, err := onnx.Choose(o.Device, o.Log)
	return dir, string(chosen), err
}

func (o *Options) complete() error {
	o.Device, o.Precision = cmp.Or(o.Device, "auto"), cmp.Or(o.Precision, "auto")
	switch {
	case !onnx.DeviceName.MatchString(o.Device):
		return corpus.InvalidRequest.Errorf("device %q is not auto, cpu, cuda or cuda:N", o.Device)
	case !slices.Contains([]string{"auto", "int8", "fp16", "fp32"}, o.Precision):
		return corpus.InvalidRequest.Errorf("precision %q is not auto, int8, fp16 or fp32", o.Precision)
	case o.GPUMemory < 0 || o.GPUMemory > 1<<30:
		return corpus.InvalidRequest.Errorf("%d MiB is not a size of GPU memory", o.GPUMemory)
	case o.Precision == "int8" && strings.HasPrefix(o.Device, "cuda"):
		return corpus.InvalidRequest.Errorf("int8 runs only on a CPU: on %s use fp16 or fp32", o.Device)
	case o.Precision == "int8":
		o.Device = "cpu"
	}
	if o.Cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return corpus.InvalidRequest.Errorf("name a folder for models with --cache: %w", err)
		}
		o.Cache = filepath.Join(dir, "dossier")
	}
	o.GPUMemory, o.workers = cmp.Or(o.GPUMemory, 4096), cmp.Or(o.workers, runtime.GOMAXPROCS(0))
	o.Progress = cmp.Or(o.Progress, io.Discard)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	return nil
}

func (o *Options) cache() hub.Cache { return hub.Cache{Dir: o.Cache, Progress: o.Progress} }

// failure returns what the caller sees of an error from the named model.
func failure(ctx context.Context, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return cmp.Or(corpus.CodeOf(err), corpus.EmbedderUnavailable).Errorf("model %s: %w", name, err)
}

// digest returns a version that changes with any of its parts.
func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:12])
}

// unit returns the first n dimensions of v, scaled to length one.
func unit(v []float32, n int) ([]float32, error) {
	length := math.Sqrt(Dot(v[:n], v[:n]))
	if !(length > 0) || math.IsInf(length, 0) {
		return nil, errors.New("it returned a vector that is zero or not finite")
	}
	out := make([]float32, n)
	for i := range out {
		out[i] = float32(float64(v[i]) / length)
	}
	return out, nil
}

// Dot returns the dot product, which for unit vectors is their cosine.
func Dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}
