package vec

// Sketches lie in blocks of 64 rows, one block for each word of a mask. A block
// is a run of 64-byte lines. Line j has one byte for each row, whose bit k says
// that the row's dimension 8j+k is positive:
//
//	         byte 0   1        2       3            62       63
//	line 0 | row 0  | row 32 | row 1 | row 33 | … | row 31 | row 63 |  dimensions 0-7
//	line 1 | row 0  | row 32 | row 1 | row 33 | … | row 31 | row 63 |  dimensions 8-15
//
// One byte shuffle thus looks up four dimensions of 64 rows (André, Kermarrec
// and Le Scouarnec's "fast scan"). Rows alternate so that the low and the high
// bytes of 16-bit lanes, which is how sums are widened, each come out in order.

// Block is the number of rows whose sketches are interleaved.
const Block = 64

// lines returns the number of lines in a block. Kernels take them in pairs.
func lines(dims int) int { return (dims + 15) / 16 * 2 }

// column returns the place of a row's byte in each line of its block.
func column(row int) int { return row%32*2 + row%Block/32 }

// SketchSize returns the size in bytes of the sketches of that many rows.
func SketchSize(dims, rows int) int {
	return (rows + Block - 1) / Block * Block * lines(dims)
}

// Sketch sets the sketch of one row to the signs of v. It writes no byte of
// another row, but must not run beside a Scan of the same block.
func Sketch(sketches []byte, dims, row int, v []float32) {
	at := row/Block*Block*lines(dims) + column(row)
	for i := 0; i < dims; i += 8 {
		var signs byte
		for k, x := range v[i:min(i+8, dims)] {
			var positive byte
			if x > 0 {
				positive = 1
			}
			signs |= positive << k
		}
		sketches[at+i/8*Block] = signs
	}
}
