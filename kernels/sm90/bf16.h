// Arithmetic on two bf16 values at once. It needs none of cuda_bf16.h, which is slow to compile.
#pragma once

#include "../common/basics.h"

#define INLINE __device__ __forceinline__

namespace sm90 {

using Pair = uint32_t;  // the first value is the low half

__host__ __device__ constexpr Pair twice(uint32_t bits) { return bits * 0x10001; }

// 2^(biased - 127) in both halves, as an E8M0 scale means it. `biased` must be 1 to 254.
__host__ __device__ constexpr Pair power_of_two(uint32_t biased) { return biased * twice(1 << 7); }

// None of these flushes subnormals to zero.
INLINE Pair multiply(Pair a, Pair b) {
  Pair d;
  asm("mul.rn.bf16x2 %0, %1, %2;" : "=r"(d) : "r"(a), "r"(b));
  return d;
}

INLINE Pair multiply_add(Pair a, Pair b, Pair c) {
  Pair d;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c));
  return d;
}

// The larger magnitude, with the product of the two signs.
INLINE Pair max_magnitude(Pair a, Pair b) {
  Pair d;
  asm("max.xorsign.abs.bf16x2 %0, %1, %2;" : "=r"(d) : "r"(a), "r"(b));
  return d;
}

// One instruction. Given C++, the compiler folds the mask into later ones and needs more.
template <uint32_t Mask>
INLINE uint32_t select_bits(uint32_t set, uint32_t clear) {
  uint32_t d;
  asm("lop3.b32 %0, %1, %2, %3, 0xE4;" : "=r"(d) : "r"(set), "r"(clear), "n"(Mask));
  return d;
}

// Four bytes of a table of eight, chosen by the four low nibbles. Unlike with __byte_perm, a nibble
// with its top bit set gives the sign of its byte instead: 0 or 0xFF.
INLINE uint32_t permute(uint2 table, uint32_t nibbles) {
  uint32_t d;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(d) : "r"(table.x), "r"(table.y), "r"(nibbles));
  return d;
}

// x >> 16 and x - y on the multiplier's pipe, for code that keeps the integer pipe full. The
// compiler does not know that blockDim.y is 1, and so leaves the multiplication in.
INLINE uint32_t high_half(uint32_t x) { return __dp2a_lo(x, 0x0100u, 0u); }
INLINE uint32_t subtract(uint32_t x, uint32_t y) {
  uint32_t d;
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(d) : "r"(y), "r"(-blockDim.y), "r"(x));
  return d;
}

INLINE Pair round_to_pair(float first, float second) {
  Pair d;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(d) : "f"(first), "f"(second));
  return d;
}

}  // namespace sm90
