package vec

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
	var sums [batchBlocks][Block]uint16 // by column
	size := len(tables) / 2 * Block
	for t := 0; t < len(tables); t += 4 {
		var first, second [256]uint8 // the tables of two lines, by whole bytes
		for x := range 256 {
			first[x] = tables[t][x&15] + tables[t+1][x>>4]
			second[x] = tables[t+2][x&15] + tables[t+3][x>>4]
		}
		for i, word := range mask {
			if word == 0 {
				continue
			}
			pair, sum := (*[2 * Block]byte)(sketches[i*size+t/2*Block:]), &sums[i]
			for c := range Block {
				sum[c] += uint16(first[pair[c]] + second[pair[Block+c]])
			}
		}
	}
	for i, word := range mask {
		for r := range Block {
			if b.scores[i][r] = sums[i][column(r)]; b.scores[i][r] < floor {
				word &^= 1 << r
			}
		}
		b.passed[i] = word
	}
}
