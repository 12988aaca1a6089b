// The cache's three formats, by their bits for each element. Each says how a step's tokens reach
// LDS, and what the matrix cores get from there. Nothing is read twice, so loads are non-temporal.
#pragma once

#include "work.h"

namespace mla {

// bf16, and FP8 with one scale for all, are multiplied as they are.
template <int Bits, int StepTokens>
struct Cache {
  using Element = Either<Bits == 8, fp8, bf16>;
  using Keys = Operand<Element, kWaveTokens, kKeyWidth>;
  using Stage = SharedTile<Element, StepTokens, kKeyWidth, kWaves>;

  INLINE Cache(const void* codes, const void* scales, int)
      : codes(codes), scale(Bits == 8 ? *static_cast<const float*>(scales) : 1) {}

  INLINE auto fill(Stage& stage, Tokens tokens) const {
    return stage.template copy_async<kNonTemporal>(tokens.rows<Element>(codes));
  }

  static INLINE Keys keys(const Stage& stage, int first) { return load<Keys>(stage, first); }
  static INLINE const Stage& values(const Stage& stage) { return stage; }

  const void* codes;
  float scale;
};

// MXFP4's blocks lie along a token, but the second product sums across tokens, which no scaled MFMA
// can do. So a wave widens its keys to bf16, and leaves them in LDS as the values.
template <int StepTokens>
struct Cache<4, StepTokens> {
  using Element = bf16;
  using Keys = Operand<bf16, kWaveTokens, kKeyWidth, 16, 16>;
  struct Stage {
    SharedTile<fp4, StepTokens, kKeyWidth, kWaves> codes;
    SharedTile<uint8_t, StepTokens, 20, kWaves> scales;  // 18, in whole dwords
  };

  INLINE auto fill(Stage& stage, Tokens tokens) const {
    return stage.codes.template copy_async<kNonTemporal>(tokens.rows<fp4>(codes)) +
           stage.scales.copy_async(tokens.rows<uint8_t>(scales, scales_stride));
  }

  static INLINE Keys keys(const Stage& stage, int first) {
    const Keys wide = dequantize(load_mx<MxTile<Keys::Of<fp4>>>(stage.codes, stage.scales, first));
    store(values(stage), wide, first);
    return wide;
  }

  static INLINE auto& values(const Stage&) {
    __shared__ SharedTile<bf16, StepTokens, kKeyWidth> wide;
    return wide;
  }

  const void *codes, *scales;
  int scales_stride;
  static constexpr float scale = 1;
};

}  // namespace mla
