//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// The contract is in kernel.go and the layout in sketch.go. No slice is empty.
//
// Both kernels take two lines at a time, and add their four table entries in
// bytes. Each 16-bit lane then holds low + 256*high, the sums of two rows. One
// accumulator adds the lanes as they are and another adds only high, so that
// low can be had by subtraction at the end of the block.
//
//	DI  the block's scores    R8 tables   R9  their end   AX the next four tables
//	R10 the block's passed    BX mask     CX  words left  DX the block's word
//	R11 bytes in a block      SI the next two lines

// AHEAD is how many bytes early a line is fetched: a page, which pays once the
// sketches outgrow the cache.
#define AHEAD 4096

#define BEGIN_SIFT \
	LEAQ batch_passed(DI), R10 \
	ADDQ $batch_scores, DI     \
	SHLQ $4, R9                \
	LEAQ (R9)(R9*1), R11       \
	ADDQ R8, R9

#define END_BLOCK \
	MOVQ DX, (R10)            \
	ADDQ $8, R10              \
	ADDQ $8, BX               \
	ADDQ $(2*const_Block), DI \
	DECQ CX

// HALF adds 32 bytes of each of two lines, looked up in Y8 to Y11.
#define HALF(at, lanes, high) \
	VMOVDQU at(SI), Y4       \
	VMOVDQU (64+at)(SI), Y6  \
	VPSRLW  $4, Y4, Y5       \
	VPSRLW  $4, Y6, Y7       \
	VPAND   Y12, Y4, Y4      \
	VPAND   Y12, Y5, Y5      \
	VPAND   Y12, Y6, Y6      \
	VPAND   Y12, Y7, Y7      \
	VPSHUFB Y4, Y8, Y4       \
	VPSHUFB Y5, Y9, Y5       \
	VPSHUFB Y6, Y10, Y6      \
	VPSHUFB Y7, Y11, Y7      \
	VPADDB  Y5, Y4, Y4       \
	VPADDB  Y7, Y6, Y6       \
	VPADDB  Y6, Y4, Y4       \
	VPADDW  Y4, lanes, lanes \
	VPSRLW  $8, Y4, Y4       \
	VPADDW  Y4, high, high

// REACH stores the scores of 32 rows, and sets a bit for each that reaches Y13.
#define REACH(first, second, at, bits) \
	VMOVDQU   first, at(DI)       \
	VMOVDQU   second, (32+at)(DI) \
	VPMAXUW   Y13, first, Y4      \
	VPMAXUW   Y13, second, Y5     \
	VPCMPEQW  first, Y4, Y4       \
	VPCMPEQW  second, Y5, Y5      \
	VPACKSSWB Y5, Y4, Y4          \
	VPERMQ    $0xd8, Y4, Y4       \
	VPMOVMSKB Y4, bits

// func siftAVX2(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16)
TEXT ·siftAVX2(SB), NOSPLIT, $0-82
	MOVQ         b+0(FP), DI
	MOVQ         tables_base+8(FP), R8
	MOVQ         tables_len+16(FP), R9
	MOVQ         sketches_base+32(FP), SI
	MOVQ         mask_base+56(FP), BX
	MOVQ         mask_len+64(FP), CX
	MOVWLZX      floor+80(FP), AX
	VMOVD        AX, X13
	VPBROADCASTW X13, Y13
	MOVL         $15, AX
	VMOVD        AX, X12
	VPBROADCASTB X12, Y12
	BEGIN_SIFT

block:
	MOVQ  (BX), DX
	TESTQ DX, DX
	JZ    skip
	MOVQ  R8, AX
	VPXOR X0, X0, X0
	VPXOR X1, X1, X1
	VPXOR X2, X2, X2
	VPXOR X3, X3, X3

pair:
	PREFETCHT0     AHEAD(SI)
	PREFETCHT0     (AHEAD+64)(SI)
	VBROADCASTI128 (AX), Y8
	VBROADCASTI128 16(AX), Y9
	VBROADCASTI128 32(AX), Y10
	VBROADCASTI128 48(AX), Y11
	HALF(0, Y0, Y2)
	HALF(32, Y1, Y3)
	ADDQ           $128, SI
	ADDQ           $64, AX
	CMPQ           AX, R9
	JCS            pair

	VPSLLW $8, Y2, Y4
	VPSLLW $8, Y3, Y5
	VPSUBW Y4, Y0, Y0
	VPSUBW Y5, Y1, Y1
	REACH(Y0, Y1, 0, R12)
	REACH(Y2, Y3, 64, R13)
	SHLQ   $32, R13
	ORQ    R13, R12
	ANDQ   R12, DX

next:
	END_BLOCK
	JNZ block
	VZEROUPPER
	RET

skip:
	ADDQ R11, SI
	JMP  next

// func siftAVX512(b *batch, tables []table, sketches []byte, mask []uint64, floor uint16)
TEXT ·siftAVX512(SB), NOSPLIT, $0-82
	MOVQ         b+0(FP), DI
	MOVQ         tables_base+8(FP), R8
	MOVQ         tables_len+16(FP), R9
	MOVQ         sketches_base+32(FP), SI
	MOVQ         mask_base+56(FP), BX
	MOVQ         mask_len+64(FP), CX
	MOVWLZX      floor+80(FP), AX
	VPBROADCASTW AX, Z13
	MOVL         $15, AX
	VPBROADCASTB AX, Z12
	BEGIN_SIFT

block:
	MOVQ  (BX), DX
	TESTQ DX, DX
	JZ    skip
	MOVQ  R8, AX
	VPXOR X0, X0, X0
	VPXOR X1, X1, X1

pair:
	PREFETCHT0      AHEAD(SI)
	PREFETCHT0      (AHEAD+64)(SI)
	VBROADCASTI32X4 (AX), Z8
	VBROADCASTI32X4 16(AX), Z9
	VBROADCASTI32X4 32(AX), Z10
	VBROADCASTI32X4 48(AX), Z11
	VMOVDQU64       (SI), Z4
	VMOVDQU64       64(SI), Z6
	VPSRLW          $4, Z4, Z5
	VPSRLW          $4, Z6, Z7
	VPANDD          Z12, Z4, Z4
	VPANDD          Z12, Z5, Z5
	VPANDD          Z12, Z6, Z6
	VPANDD          Z12, Z7, Z7
	VPSHUFB         Z4, Z8, Z4
	VPSHUFB         Z5, Z9, Z5
	VPSHUFB         Z6, Z10, Z6
	VPSHUFB         Z7, Z11, Z7
	VPADDB          Z5, Z4, Z4
	VPADDB          Z7, Z6, Z6
	VPADDB          Z6, Z4, Z4
	VPADDW          Z4, Z0, Z0
	VPSRLW          $8, Z4, Z4
	VPADDW          Z4, Z1, Z1
	ADDQ            $128, SI
	ADDQ            $64, AX
	CMPQ            AX, R9
	JCS             pair

	VPSLLW    $8, Z1, Z4
	VPSUBW    Z4, Z0, Z0
	VMOVDQU64 Z0, (DI)
	VMOVDQU64 Z1, 64(DI)
	VPCMPUW   $5, Z13, Z0, K1 // not less than
	VPCMPUW   $5, Z13, Z1, K2
	KUNPCKDQ  K1, K2, K1
	KMOVQ     K1, R12
	ANDQ      R12, DX

next:
	END_BLOCK
	JNZ block
	VZEROUPPER
	RET

skip:
	ADDQ R11, SI
	JMP  next
