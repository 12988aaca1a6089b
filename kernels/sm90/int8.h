// The operands as int8, which halves the tensor cores' work and what they read of shared memory.
//
// Twice an FP4 value is a whole number up to 12, so int8 has room for a shift of three bits. If a
// matrix's scales stay within a window of four, every product and every sum is therefore exact.
// The window is a guess from the first data. Whoever meets a scale outside it says so, and the
// sums that it touched are worked out again in bf16.
#pragma once

#include "operands.h"

namespace sm90 {

using Quad = uint32_t;  // four int8 values
constexpr Quad kSigns = 0x80808080;

// Four scales, from two below the typical one to one above it.
struct Window {
  // Within these, the product of two units is a normal float, and 2^-133 over a unit is a bf16.
  static constexpr uint32_t kLeast = 66, kMost = 128;

  uint32_t lowest;

  static INLINE Window around(uint32_t typical) { return {max(typical, 4u) - 2}; }
  static INLINE bool holds(uint32_t shifts) { return shifts < 4; }  // one, or several ORed

  INLINE bool is_usable() const { return lowest >= kLeast && lowest <= kMost; }
  INLINE uint32_t shift(uint32_t scale) const { return scale - lowest; }
  INLINE float unit() const { return __uint_as_float((lowest - 1) << 23); }  // what 1 stands for
};

// A's window, from the largest of a warp's 256 values.
INLINE Window a_window(uint4 sample) {
  const uint32_t largest = __reduce_max_sync(kAllLanes, larger_half(largest_of(sample)));
  return Window::around(mxfp4::block_scale(largest));
}

// B's window, from the mean of a warp's first scales.
INLINE Window b_window(const BBlocks& first) {
  return Window::around((__reduce_add_sync(kAllLanes, first.scales[0]) + kLanes / 2) / kLanes);
}

// A lane's block of A, quantised, in the order of K.
struct AQuads {
  Quad quads[kWords / 2][4];
  bool is_exact;

  INLINE AQuads(const uint4 (&words)[kWords], Window window) {
    const uint32_t largest = largest_magnitude(words), scale = mxfp4::block_scale(largest);
    is_exact = largest == 0 || (window.is_usable() && Window::holds(window.shift(scale)));

    // bf16's bits count 0 to 255 in steps of 2^-133, so one more multiply-add leaves the number of
    // units, plus 128, in the low byte.
    const uint32_t steps = Window::kMost - window.lowest;
    const Pair factor = twice(steps < 7 ? 1 << steps : (steps - 6) << 7);
    const Pair floor = rounding_floor(scale);
    const auto biased = [=](Pair x) {
      return multiply_add(round_to_e2m1(x, floor), factor, twice(128));
    };
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      quads[i / 2][i % 2 * 2] =
          __byte_perm(biased(words[i].x), biased(words[i].y), 0x6420) ^ kSigns;
      quads[i / 2][i % 2 * 2 + 1] =
          __byte_perm(biased(words[i].z), biased(words[i].w), 0x6420) ^ kSigns;
    }
  }
};

// A lane's two blocks of B, each with a table of its eight magnitudes.
class BQuads {
  const BBlocks b;
  uint2 tables[2];

  // The permute gives 0 for a code whose sign is set. So one look-up finds the positive values, and
  // one with the signs flipped the negative ones, which are subtracted from 128 to spare a borrow.
  static INLINE Quad look_up(uint2 table, uint32_t codes, uint32_t flipped) {
    return permute(table, codes) | (subtract(kSigns, permute(table, flipped)) ^ kSigns);
  }

 public:
  INLINE BQuads(const BBlocks& b, Window window, uint32_t& shifts) : b(b) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const uint32_t shift = window.shift(b.scales[row]);
      tables[row] = {0x03020100u << shift % 32, 0x0C080604u << shift % 32};
      shifts |= shift;
    }
  }

  // A word makes one slice. This unpacks those from `first` on.
  template <int Slices>
  INLINE void unpack(int first, Slice (&slices)[Slices]) const {
#pragma unroll
    for (int i = 0; i < Slices; ++i) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const uint32_t codes = b.codes[row][first + i], flipped = codes ^ 0x88888888;
        slices[i][row] = look_up(tables[row], codes, flipped);
        slices[i][row + 2] = look_up(tables[row], high_half(codes), high_half(flipped));
      }
    }
  }
};

}  // namespace sm90
