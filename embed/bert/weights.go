package bert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/x448/float16"
)

// weights is a safetensors file:
//
//	uint64   size of the header
//	JSON     for each tensor, its element type, shape and place in the data
//	[]byte   the data, little-endian and row-major
type weights struct {
	tensors map[string]tensor
	data    []byte
}

type tensor struct {
	Dtype   string
	Shape   []int
	Offsets [2]uint64 `json:"data_offsets"`
}

func parseWeights(file []byte) (*weights, error) {
	if len(file) < 8 || binary.LittleEndian.Uint64(file) > uint64(len(file)-8) {
		return nil, errors.New("not a safetensors file")
	}
	end := 8 + binary.LittleEndian.Uint64(file)
	var header map[string]tensor
	if err := json.Unmarshal(file[8:end], &header); err != nil {
		return nil, fmt.Errorf("not a safetensors file: %w", err)
	}
	// A model with a head keeps its encoder under a prefix, and the first BERTs had other names for a norm's weights.
	plain := strings.NewReplacer("roberta.", "", "bert.", "", ".gamma", ".weight", ".beta", ".bias")
	w := &weights{map[string]tensor{}, file[end:]}
	for name, t := range header {
		w.tensors[plain.Replace(name)] = t
	}
	return w, nil
}

// read returns the elements of a tensor, which must have the given shape.
func (w *weights) read(name string, shape ...int) ([]float32, error) {
	t, ok := w.tensors[name]
	if !ok || !slices.Equal(t.Shape, shape) {
		return nil, fmt.Errorf("config.json calls for a tensor %s of shape %v, which the weights lack", name, shape)
	}
	width := map[string]int{"F32": 4, "F16": 2, "BF16": 2}[t.Dtype]
	if width == 0 {
		return nil, fmt.Errorf("tensor %s has elements of type %s, not floating point", name, t.Dtype)
	}
	size := float64(width) // cannot overflow
	for _, n := range shape {
		size *= float64(n)
	}
	start, end := t.Offsets[0], t.Offsets[1]
	if start > end || end > uint64(len(w.data)) || float64(end-start) != size {
		return nil, fmt.Errorf("tensor %s is cut short", name)
	}
	data := w.data[start:end]
	out := make([]float32, len(data)/width)
	for i := range out {
		switch t.Dtype {
		case "F32":
			out[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
		case "F16":
			out[i] = float16.Frombits(binary.LittleEndian.Uint16(data[2*i:])).Float32()
		default:
			out[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
		}
	}
	return out, nil
}

// encode returns v as elements of type typeFloat32 or typeFloat16.
func encode(v []float32, elementType int) []byte {
	out := make([]byte, 0, 4*len(v))
	for _, x := range v {
		if elementType == typeFloat16 {
			out = binary.LittleEndian.AppendUint16(out, float16.Fromfloat32(x).Bits())
		} else {
			out = binary.LittleEndian.AppendUint32(out, math.Float32bits(x))
		}
	}
	return out
}

// transpose returns the transpose of a matrix with the given number of rows.
func transpose[T any](m []T, rows int) []T {
	out, columns := make([]T, len(m)), len(m)/rows
	for i, x := range m {
		out[i%columns*rows+i/columns] = x
	}
	return out
}

// maxCode is the largest magnitude of an int8 weight. Without VNNI, x86 sums
// two products of an unsigned and a signed byte in 16 bits, with saturation.
// 2 * 255 * 64 fits there, so every processor computes the same integers.
const maxCode = 64

// quantize rounds each row of a matrix to int8 codes, with a scale for each row.
func quantize(m []float32, rows int) (codes []byte, scales []float32) {
	for row := range slices.Chunk(m, len(m)/rows) {
		scale := max(slices.Max(row), -slices.Min(row), 1e-30) / maxCode
		for _, x := range row {
			codes = append(codes, byte(int8(math.Round(float64(x/scale)))))
		}
		scales = append(scales, scale)
	}
	return codes, scales
}
