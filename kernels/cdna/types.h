// The numbers and vectors of AMD's CDNA 3 (gfx942) and CDNA 4 (gfx950), and what tells them apart.
#pragma once

#include "../common/basics.h"

#define INLINE __device__ __forceinline__

namespace cdna {

// The host's pass of the compiler sees gfx950's figures, which are the more generous.
#if defined(__gfx942__)
constexpr bool kGfx950 = false;
#else
constexpr bool kGfx950 = true;
#endif

constexpr int kLanes = 64;
constexpr int kDies = 8;        // AMD calls them XCDs
constexpr int kMostWaves = 16;  // in a workgroup
constexpr int kLdsBytes = (kGfx950 ? 160 : 64) * 1024;

using bf16 = __bf16;
using fp16 = _Float16;
enum class fp8 : uint8_t {};  // E4M3: torch's float8_e4m3fn, and float8_e4m3fnuz on gfx942
enum class fp4 : uint8_t {};  // E2M1, two in a byte, the even one in the low nibble

constexpr float kLargestFp8 = kGfx950 ? 448 : 240;

template <class T, class U>
constexpr bool kSame = __is_same(T, U);

template <bool First, class T, class U>
using Either = __type_pack_element<First ? 0 : 1, T, U>;

template <class T>
constexpr int kBits = kSame<const T, const fp4> ? 4 : 8 * sizeof(T);

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using u16x2 = Vector<uint16_t, 2>;
using u32x1 = Vector<uint32_t, 1>;
using u32x2 = Vector<uint32_t, 2>;
using u32x4 = Vector<uint32_t, 4>;
using f32x2 = Vector<float, 2>;
using f32x4 = Vector<float, 4>;
using f32x16 = Vector<float, 16>;

// By value, because __builtin_bit_cast of a vector's element reads element 0 instead.
template <class To, class From>
INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

// Calls visit(0) to visit(Count - 1) with no loop left, so that arrays stay in registers.
template <int Count, class Visit>
INLINE void unroll(Visit visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

template <int Outer, int Inner, class Visit>
INLINE void unroll(Visit visit) {
#pragma unroll
  for (int i = 0; i < Outer * Inner; ++i) visit(i / Inner, i % Inner);
}

}  // namespace cdna
