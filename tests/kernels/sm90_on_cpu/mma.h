// Takes the place of kernels/sm90/mma.h and what it includes: the instructions that operands.h
// and int8.h use, as the PTX manual defines them, for a warp of one lane.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#define INLINE inline

using std::max, std::min;

struct uint4 {
  uint32_t x, y, z, w;
};

struct uint2 {
  uint32_t x, y;
};

inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t __reduce_max_sync(uint32_t, uint32_t value) { return value; }
inline uint32_t __reduce_add_sync(uint32_t, uint32_t value) { return value; }
inline bool __any_sync(uint32_t, bool vote) { return vote; }

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t choice) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> (choice >> 4 * i & 7) * 8 & 0xFF) << 8 * i;
  return result;
}

namespace sm90 {

using Pair = uint32_t;
using Slice = Pair[4];
constexpr uint32_t kAllLanes = ~0u, kLanes = 1;

inline uint32_t lane_id() { return 0; }
constexpr Pair twice(uint32_t bits) { return bits * 0x10001; }
constexpr Pair power_of_two(uint32_t biased) { return twice(biased << 7); }

template <uint32_t Mask>
uint32_t select_bits(uint32_t set, uint32_t clear) {
  return (set & Mask) | (clear & ~Mask);
}

inline uint32_t permute(uint2 table, uint32_t nibbles) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t byte = __byte_perm(table.x, table.y, nibbles >> 4 * i) & 0xFF;
    result |= (nibbles >> 4 * i & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

inline uint32_t high_half(uint32_t x) { return x >> 16; }
inline uint32_t subtract(uint32_t x, uint32_t y) { return x - y; }

inline double widen(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

// To the nearest bf16, ties to even, with subnormals.
inline uint32_t narrow(double x) {
  const int last_bit = max(std::ilogb(x), -126) - 7;
  const float rounded = std::ldexp(std::nearbyint(std::ldexp(x, -last_bit)), last_bit);
  return std::bit_cast<uint32_t>(rounded) >> 16;
}

inline Pair multiply_add(Pair a, Pair b, Pair c) {
  const auto half = [=](int at) {
    return narrow(widen(a >> at) * widen(b >> at) + widen(c >> at));
  };
  return half(0) | half(16) << 16;
}

inline Pair multiply(Pair a, Pair b) { return multiply_add(a, b, twice(0x8000)); }

inline Pair max_magnitude(Pair a, Pair b) {
  return max(a & 0x7FFF, b & 0x7FFF) | max(a & 0x7FFF0000, b & 0x7FFF0000) |
         ((a ^ b) & twice(0x8000));
}

}  // namespace sm90
