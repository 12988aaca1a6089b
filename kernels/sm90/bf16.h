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

INLINE Pair round_to_pair(float first, float second) {
  Pair d;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(d) : "f"(first), "f"(second));
  return d;
}

}  // namespace sm90
