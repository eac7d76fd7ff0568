package embed

import (
	"slices"
	"strings"
	"testing"
)

func TestAVectorWithANullIsRefused(t *testing.T) {
	if vectors, _, err := decodeVectors(strings.NewReader(`{"data": [{"index": 0, "embedding": [0.6, null, 0.8]}]}`), 1); err == nil {
		t.Errorf("got %v", vectors)
	}
}

func FuzzEndpointReply(f *testing.F) {
	f.Add(`{"data": [{"index": 1, "embedding": [0.6, 0.8]}, {"index": 0, "embedding": [1e-3, -2]}], "usage": {"prompt_tokens": 9}}`)
	f.Fuzz(func(t *testing.T, reply string) {
		vectors, _, err := decodeVectors(strings.NewReader(reply), 2)
		if err == nil && (len(vectors) != 2 || slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) == 0 })) {
			t.Errorf("two texts got %v", vectors)
		}
	})
}
