// bf16 to MXFP4, in registers.
#pragma once

#include "../common/mxfp4.h"
#include "intrinsics.h"

namespace gfx950 {

// One lane's part of a block that 1, 2 or 4 neighbouring lanes hold. Fewer lanes need fewer
// instructions for each value; more lanes read memory in longer runs.
template <int Lanes>
struct BlockPart {
  static_assert(Lanes == 1 || Lanes == 2 || Lanes == 4, "a block's lanes must lie in one quad");

  static constexpr int kPieces = 4 / Lanes;
  u32x4 pieces[kPieces];  // eight bf16 values each

  INLINE uint32_t scale() const {
    // Without their signs, bf16 values order as integers do.
    u16x2 pair = 0;
#pragma unroll
    for (int i = 0; i < 4 * kPieces; ++i) {
      pair = __builtin_elementwise_max(pair, bit_cast<u16x2>(pieces[i / 4][i % 4] & 0x7FFF7FFF));
    }
    uint32_t largest = pair[0] > pair[1] ? pair[0] : pair[1];
    if constexpr (Lanes >= 2)
      largest = __builtin_elementwise_max(largest, quad_neighbour<1>(largest));
    if constexpr (Lanes == 4)
      largest = __builtin_elementwise_max(largest, quad_neighbour<2>(largest));
    return mxfp4::block_scale(largest);
  }

  INLINE Vector<uint32_t, kPieces> codes(uint32_t scale) const {
    Vector<uint32_t, kPieces> codes;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) codes[i] = to_fp4(pieces[i], scale);
    return codes;
  }
};

INLINE Fragment quantize(const BlockPart<1>& block) {
  const uint32_t scale = block.scale();
  return {block.codes(scale), scale};
}

}  // namespace gfx950
