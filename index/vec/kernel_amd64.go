//go:build !purego

package vec

import "golang.org/x/sys/cpu"

// GODEBUG=cpu.avx512bw=off or cpu.avx2=off turns these off.
var (
	hasAVX2   = cpu.X86.HasAVX2
	hasAVX512 = hasAVX2 && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VNNI
)

func cosines(out []float32, q Query, codes []byte, scales []float32, rows []uint32) {
	switch {
	case hasAVX512:
		cosinesAVX512(out, q, codes, scales, rows)
	case hasAVX2:
		cosinesAVX2(out, q, codes, scales, rows)
	default:
		cosinesGo(out, q, codes, scales, rows)
	}
}

func dot(a, b []byte) int32 {
	if hasAVX2 {
		return dotAVX2(a, b)
	}
	return dotGo(a, b)
}

func sift(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16) {
	switch {
	case hasAVX512:
		siftAVX512(b, tables, sketches, mask, floor)
	case hasAVX2:
		siftAVX2(b, tables, sketches, mask, floor)
	default:
		siftGo(b, tables, sketches, mask, floor)
	}
}

//go:noescape
func cosinesAVX2(out []float32, q Query, codes []byte, scales []float32, rows []uint32)

//go:noescape
func cosinesAVX512(out []float32, q Query, codes []byte, scales []float32, rows []uint32)

//go:noescape
func dotAVX2(a, b []byte) int32

//go:noescape
func siftAVX2(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16)

//go:noescape
func siftAVX512(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16)
