// Hopper has no FP4 instructions. A code times its scale is exact in bf16, so both operands
// become bf16 with their scales applied, and the tensor cores need to know nothing of blocks.
//
// A sum may take K in any order that A and B share, so the order is the one that is cheapest to
// unpack. A warp works in steps of four blocks, and lane 4g + t owns all of block t: in row g of a
// group of A, and in rows 2g and 2g + 1 of a tile of B. It thus needs no other lane's help to find
// a maximum, and one scale for every 16 registers. Of a word's eight values, a register holds the
// ith and the (i + 4)th.
#pragma once

#include "../common/mxfp4.h"
#include "../common/problem.h"
#include "mma.h"

namespace sm90 {

constexpr uint32_t kStepBlocks = 4;
constexpr uint32_t kStep = kStepBlocks * mxfp4::kBlock;
constexpr int kWords = 4;  // in a block; each makes two slices

INLINE uint32_t lane_block() { return lane_id() % kStepBlocks; }
INLINE uint32_t lane_a_row() { return lane_id() / kStepBlocks; }
INLINE uint32_t lane_b_row() { return lane_id() / kStepBlocks * 2; }

INLINE Pair largest_of(uint4 four) {
  return max_magnitude(max_magnitude(four.x, four.y), max_magnitude(four.z, four.w));
}

INLINE uint32_t larger_half(Pair pair) { return max_magnitude(pair, pair >> 16) & 0x7FFF; }

INLINE uint32_t largest_magnitude(const uint4 (&words)[kWords]) {
  return larger_half(largest_of(
      {largest_of(words[0]), largest_of(words[1]), largest_of(words[2]), largest_of(words[3])}));
}

// 1.5 scales, as 0.375 times four of them, because the smallest scale is subnormal.
INLINE Pair rounding_floor(uint32_t scale) {
  return multiply(twice(0x3EC0), power_of_two(scale + 2));
}

// Rounds to two significant bits, and below `floor` in steps of half a scale. bf16 keeps eight
// bits, so x - 64x rounds away all of x but two, ties to even, and adding 64x again is exact.
// Nothing needs clamping: the scale rule keeps |x| under 7 scales.
INLINE Pair round_to_e2m1(Pair x, Pair floor) {
  const Pair bound = max_magnitude(x, floor);
  return multiply_add(bound, twice(0x4280), multiply_add(bound, twice(0xC280), x));
}

// A lane's block of A, quantised and turned back into bf16. No FP4 code is ever formed.
struct ABlock {
  Pair pairs[kWords][4];

  ABlock() = default;

  INLINE explicit ABlock(const uint4 (&words)[kWords]) {
    const uint32_t scale = mxfp4::block_scale(largest_magnitude(words));
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      pairs[i][0] = __byte_perm(words[i].x, words[i].z, 0x5410);
      pairs[i][1] = __byte_perm(words[i].x, words[i].z, 0x7632);
      pairs[i][2] = __byte_perm(words[i].y, words[i].w, 0x5410);
      pairs[i][3] = __byte_perm(words[i].y, words[i].w, 0x7632);
    }
    if (scale <= kLargestSafeScale) [[likely]] {
      const Pair floor = rounding_floor(scale);
      transform([=](Pair x) { return round_to_e2m1(x, floor); });
    } else {
      const Pair down = power_of_two(254 - scale), up = power_of_two(scale);
      transform([=](Pair x) { return multiply(round_to_e2m1(multiply(x, down), kFloor), up); });
    }
  }

 private:
  static constexpr Pair kFloor = twice(0x3FC0);       // 1.5
  static constexpr uint32_t kLargestSafeScale = 246;  // above it, 63 x may overflow

  template <class Function>
  INLINE void transform(Function function) {
#pragma unroll
    for (int i = 0; i < 4 * kWords; ++i) pairs[i / 4][i % 4] = function(pairs[i / 4][i % 4]);
  }
};

// A lane's two blocks of B, as they are stored.
struct BBlocks {
  uint32_t codes[2][kWords];
  uint32_t scales[2];

  // Unpacks words from `first` on. Moved to a bf16's sign and to bits 8 to 6, a code means its
  // value times 2^-126, even the subnormal 0.5. One multiplication undoes that and applies the
  // scale.
  template <int Slices>
  INLINE void unpack(int first, Slice (&slices)[Slices]) const {
    constexpr Pair kCodeBits = twice(0x81C0);
#pragma unroll
    for (int i = 0; i < Slices; ++i) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const uint32_t word = codes[row][first + i / 2];
        const uint32_t spread = i % 2 ? merge(word, word >> 6) : merge(word << 8, word << 2);
        const Pair factor = power_of_two(min(scales[row], kLargestFactor) + 126);
        slices[i][row] = multiply(spread << 4 & kCodeBits, factor);
        slices[i][row + 2] = multiply(spread & kCodeBits, factor);
      }
    }

    // A block that holds 14 or more needs a factor beyond bf16. The vote makes this a real branch.
    if (__any_sync(kAllLanes, max(scales[0], scales[1]) > kLargestFactor)) [[unlikely]] {
#pragma unroll
      for (int i = 0; i < 4 * Slices; ++i) {
        const Pair rest = power_of_two(max(scales[i % 2], kLargestFactor) - kLargestFactor + 127);
        slices[i / 4][i % 4] = multiply(slices[i / 4][i % 4], rest);
      }
    }
  }

 private:
  static constexpr uint32_t kLargestFactor = 128;

  // Takes the signs of four codes from one word and their magnitudes from another.
  static INLINE uint32_t merge(uint32_t signs, uint32_t magnitudes) {
    return select_bits<twice(0x8800)>(signs, magnitudes);
  }
};

}  // namespace sm90
