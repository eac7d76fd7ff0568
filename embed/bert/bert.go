// Package bert compiles the published weights of a BERT or XLM-RoBERTa model
// into an ONNX graph for one unpadded text.
//
// An exported graph is general: it has masks, a batch dimension and hundreds of
// nodes that only shuffle shapes. This one has a dozen operators a layer, pools
// its own output, and comes in any precision from the one reference file.
package bert

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
)

// Version changes whenever Compile could write another graph for the same model.
const Version = 2

// Inputs names the graph's inputs, each of shape [1, tokens].
var Inputs = []string{"input_ids", "token_type_ids", "position_ids"}

// Output names the graph's output: one vector, or one logit.
const Output = "output"

// Config is the part of config.json that describes the network.
type Config struct {
	ModelType    string  `json:"model_type"`
	Hidden       int     `json:"hidden_size"`
	Intermediate int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Vocabulary   int     `json:"vocab_size"`
	Segments     int     `json:"type_vocab_size"`
	Positions    int     `json:"max_position_embeddings"`
	Padding      int     `json:"pad_token_id"`
	Epsilon      float32 `json:"layer_norm_eps"`
	Activation   string  `json:"hidden_act"`
	PositionKind string  `json:"position_embedding_type"`
}

// Supported reports whether Compile knows the network.
func (c Config) Supported() bool {
	return (c.ModelType == "bert" || c.ModelType == "xlm-roberta") &&
		c.Activation == "gelu" && cmp.Or(c.PositionKind, "absolute") == "absolute" &&
		min(c.Hidden, c.Intermediate, c.Layers, c.Heads, c.Vocabulary, c.Segments, c.MaxTokens()) > 0 && c.Padding >= 0
}

// MaxTokens returns how many tokens the network has positions for.
func (c Config) MaxTokens() int {
	if slices.Contains([]string{"xlm-roberta", "roberta", "mpnet"}, c.ModelType) {
		return c.Positions - c.Padding - 1 // these count from after the padding token's id
	}
	return c.Positions
}

// A Head says what a network makes of its tokens' states.
type Head string

// The heads.
const (
	Mean  Head = "mean"  // their mean
	First Head = "cls"   // the first
	Logit Head = "logit" // a cross-encoder's score
)

// A Precision is the number format of the matrix products.
type Precision string

// The precisions.
const (
	FP32 Precision = "fp32"
	FP16 Precision = "fp16"
	Int8 Precision = "int8"
)

// Compile returns an ONNX model and its constants, which belong beside it in a
// file named dataFile. The configuration must be Supported.
func Compile(c Config, safetensors []byte, head Head, precision Precision, dataFile string) (model, data []byte, err error) {
	w, err := parseWeights(safetensors)
	if err != nil {
		return nil, nil, err
	}
	b := &builder{graph: graph{dataFile: dataFile}, Config: c, weights: w, precision: precision}
	x := b.embeddings()
	for i := 0; i < c.Layers && b.err == nil; i++ {
		x = b.layer("encoder.layer."+strconv.Itoa(i)+".", x, i == c.Layers-1 && head != Mean)
	}
	switch head {
	case Mean:
		x = b.op("ReduceMean", x, b.integer(1))
	case Logit:
		x = b.classify(x)
	}
	if b.err != nil {
		return nil, nil, b.err
	}
	return b.model(x), b.data, nil
}

// A builder adds the parts of a network to a graph. States have shape [1, tokens, Hidden].
type builder struct {
	graph
	Config
	weights   *weights
	precision Precision
	err       error // the first; the graph is then worthless
}

func (b *builder) read(name string, shape ...int) []float32 {
	v, err := b.weights.read(name, shape...)
	b.err = cmp.Or(b.err, err)
	return v
}

func (b *builder) floats(v []float32, shape ...int) value {
	elementType := typeFloat32
	if b.precision == FP16 {
		elementType = typeFloat16
	}
	return b.constant(elementType, encode(v, elementType), shape...)
}

func (b *builder) integer(n uint64) value {
	return b.constant(typeInt64, binary.LittleEndian.AppendUint64(nil, n), 1)
}

func (b *builder) embeddings() value {
	lookup := func(input, table string, rows, used int) value {
		v := b.read("embeddings."+table+"_embeddings.weight", rows, b.Hidden)
		if b.err != nil {
			return ""
		}
		return b.op("Gather", b.floats(v[(rows-used)*b.Hidden:], used, b.Hidden), b.input(input))
	}
	words := lookup(Inputs[0], "word", b.Vocabulary, b.Vocabulary)
	segments := lookup(Inputs[1], "token_type", b.Segments, b.Segments)
	positions := lookup(Inputs[2], "position", b.Positions, b.MaxTokens())
	return b.addAndNorm("embeddings.", b.op("Add", words, segments), positions)
}

// layer adds one transformer layer. With onlyFirst it computes the state of the
// first token alone, which saves most of the layer's work.
func (b *builder) layer(name string, x value, onlyFirst bool) value {
	self, h := name+"attention.self.", b.Hidden
	var qkv []value
	if onlyFirst {
		kv := b.split(b.linear(x, h, h, self+"key", self+"value"), 2)
		x = b.opWith("Gather", []value{x, b.integer(0)}, intAttribute("axis", 1))
		qkv = append([]value{b.linear(x, h, h, self+"query")}, kv...)
	} else {
		qkv = b.split(b.linear(x, h, h, self+"query", self+"key", self+"value"), 3)
	}
	attended := b.opWith("Attention", qkv, intAttribute("q_num_heads", b.Heads), intAttribute("kv_num_heads", b.Heads))
	x = b.addAndNorm(name+"attention.output.", b.linear(attended, h, h, name+"attention.output.dense"), x)
	wide := b.op("Gelu", b.widen(name, x))
	return b.addAndNorm(name+"output.", b.linear(wide, b.Intermediate, h, name+"output.dense"), x)
}

// widen applies the first dense layer of a feed-forward block.
//
// In int8 one scale serves all of a text's states, and a few features, which the
// norm before this layer amplifies, would take most of its range. So they are
// shrunk by that gain, and their weights grown to match: SmoothQuant (Xiao et
// al., 2023) with the gains in place of calibration data.
func (b *builder) widen(name string, x value) value {
	matrix, bias := b.dense(b.Hidden, b.Intermediate, name+"intermediate.dense")
	gains := b.read(name+"attention.output.LayerNorm.weight", b.Hidden)
	if b.precision == Int8 && b.err == nil {
		usual, shrink := max(slices.Sorted(slices.Values(gains))[b.Hidden/2], 1e-3), make([]float32, b.Hidden)
		for i, gain := range gains {
			shrink[i] = usual / max(gain, usual)
		}
		for i := range matrix {
			matrix[i] /= shrink[i%b.Hidden]
		}
		x = b.op("Mul", x, b.floats(shrink, b.Hidden))
	}
	return b.product(x, matrix, bias)
}

// classify adds the head of a sequence classifier with one label.
func (b *builder) classify(first value) value {
	dense, out := "pooler.dense", "classifier"
	if b.ModelType == "xlm-roberta" {
		dense, out = "classifier.dense", "classifier.out_proj"
	}
	return b.linear(b.op("Tanh", b.linear(first, b.Hidden, b.Hidden, dense)), b.Hidden, 1, out)
}

// addAndNorm keeps to two plain operators: on a CPU, the runtime's fused
// SkipLayerNormalization takes several times as long as both.
func (b *builder) addAndNorm(name string, x, y value) value {
	scale := b.floats(b.read(name+"LayerNorm.weight", b.Hidden), b.Hidden)
	bias := b.floats(b.read(name+"LayerNorm.bias", b.Hidden), b.Hidden)
	return b.opWith("LayerNormalization", []value{b.op("Add", x, y), scale, bias},
		floatAttribute("epsilon", math.Float32bits(cmp.Or(b.Epsilon, 1e-12))))
}

// linear applies the named dense layers, each from in to out features, in one
// product, and returns their results side by side.
func (b *builder) linear(x value, in, out int, names ...string) value {
	matrix, bias := b.dense(in, out, names...)
	return b.product(x, matrix, bias)
}

// dense returns the stacked weights of dense layers, with a row for each output.
func (b *builder) dense(in, out int, names ...string) (matrix, bias []float32) {
	for _, name := range names {
		matrix = append(matrix, b.read(name+".weight", out, in)...)
		bias = append(bias, b.read(name+".bias", out)...)
	}
	return matrix, bias
}

func (b *builder) product(x value, matrix, bias []float32) value {
	if b.err != nil {
		return ""
	}
	in, out := len(matrix)/len(bias), len(bias)
	if b.precision != Int8 {
		return b.op("Add", b.op("MatMul", x, b.floats(transpose(matrix, out), in, out)), b.floats(bias, out))
	}
	codes, scales := quantize(matrix, out)
	y := b.fresh()
	inputs := []value{x, b.constant(typeInt8, transpose(codes, out), in, out), b.floats(scales, out), "", b.floats(bias, out)}
	b.node(microsoft, "DynamicQuantizeMatMul", inputs, []value{y})
	return y
}

// split cuts each token's features into n equal parts.
func (b *builder) split(x value, n int) []value {
	parts := make([]value, n)
	for i := range parts {
		parts[i] = b.fresh()
	}
	b.node("", "Split", []value{x}, parts, intAttribute("axis", 2), intAttribute("num_outputs", n))
	return parts
}
