//go:build !amd64 || purego

package vec

func cosines(out []float32, q Query, codes []byte, scales []float32, rows []uint32) {
	cosinesGo(out, q, codes, scales, rows)
}

func dot(a, b []byte) int32 { return dotGo(a, b) }

func sift(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16) {
	siftGo(b, tables, sketches, mask, floor)
}
