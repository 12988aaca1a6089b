// The cache's three formats, by their bits for each element. Each says how a step's tokens reach
// LDS, and what the matrix cores get from there. Nothing is read twice, so loads are non-temporal.
#pragma once

#include "../tiles/registers/mx.h"
#include "problem.h"

namespace mla {

template <int Bits, int StepTokens>
struct Cache;

// bf16, and FP8 with one scale for all, are multiplied as they are.
template <class T, int StepTokens>
struct PlainCache {
  using Element = T;
  using Keys = Operand<T, kWaveTokens, kKeyWidth>;
  using Stage = SharedTile<T, StepTokens, kKeyWidth, kWaves>;

  INLINE auto fill(Stage& stage, Tokens tokens) const {
    return stage.template copy_async<kNonTemporal>(tokens.rows<T>(codes));
  }

  static INLINE Keys keys(const Stage& stage, int first) { return load<Keys>(stage, first); }
  static INLINE const Stage& values(const Stage& stage) { return stage; }

  const void* codes;
  float scale;
};

template <int StepTokens>
struct Cache<16, StepTokens> : PlainCache<bf16, StepTokens> {
  INLINE Cache(const void* codes, const void*, int) : Cache::PlainCache{codes, 1} {}
};

template <int StepTokens>
struct Cache<8, StepTokens> : PlainCache<fp8, StepTokens> {
  INLINE Cache(const void* codes, const void* scale, int)
      : Cache::PlainCache{codes, *static_cast<const float*>(scale)} {}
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
