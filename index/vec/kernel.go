package vec

import "math/bits"

// These are the portable kernels, and the contracts of those in assembly.

// cosinesGo is Cosines for a query that is one stride long.
func cosinesGo(out []float32, q Query, codes []byte, scales []float32, rows []uint32) {
	for i, row := range rows {
		code := codes[int(row)*len(q):][:len(q)]
		var sum int32
		for j := 0; j < len(q); j += 4 {
			x, c := q[j:j+4:j+4], code[j:j+4:j+4]
			sum += int32(x[0])*int32(int8(c[0])) + int32(x[1])*int32(int8(c[1])) +
				int32(x[2])*int32(int8(c[2])) + int32(x[3])*int32(int8(c[3]))
		}
		out[i] = float32(sum) * scales[row] / one
	}
}

// dotGo returns the dot product of two codes.
func dotGo(a, b []byte) (sum int32) {
	for i, x := range a {
		sum += int32(int8(x)) * int32(int8(b[i]))
	}
	return sum
}

// siftGo scores one block for each word of mask, which must fit in a batch.
func siftGo(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16) {
	for i, word := range mask {
		block := sketches[i*len(tables)/2*Block:]
		b.passed[i] = 0
		for ; word != 0; word &= word - 1 {
			r := bits.TrailingZeros64(word)
			var score uint16
			for t, at := 1, column(r); t < len(tables); t, at = t+2, at+Block {
				score += uint16(tables[t-1][block[at]&15] + tables[t][block[at]>>4])
			}
			if score >= floor {
				b.scores[i][r] = score
				b.passed[i] |= 1 << r
			}
		}
	}
}
