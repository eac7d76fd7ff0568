//go:build !purego

package vec

func init() {
	if hasAVX2 {
		paths = append(paths, path{"avx2", cosinesAVX2, dotAVX2, siftAVX2})
	}
	if hasAVX512 {
		paths = append(paths, path{"avx512", cosinesAVX512, dotAVX2, siftAVX512})
	}
}
