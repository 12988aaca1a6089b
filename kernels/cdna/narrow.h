// Conversions to and from FP8 and FP4. They are builtins, whose hazards the compiler pads.
#pragma once

#include "types.h"

namespace cdna {

// Rounds to nearest even. What is too large becomes NaN.
INLINE uint32_t to_fp8(f32x4 x) {
  const int low = __builtin_amdgcn_cvt_pk_fp8_f32(x[0], x[1], bit_cast<int>(x[0]), false);
  return __builtin_amdgcn_cvt_pk_fp8_f32(x[2], x[3], low, true);
}

INLINE f32x4 from_fp8(uint32_t codes) {
  const f32x2 low = __builtin_amdgcn_cvt_pk_f32_fp8(codes, false);
  const f32x2 high = __builtin_amdgcn_cvt_pk_f32_fp8(codes, true);
  return {low[0], low[1], high[0], high[1]};
}

// What the conversions below take for an E8M0 scale, 2^(scale - 127). They are gfx950's alone.
INLINE float scale_operand(uint32_t scale) { return bit_cast<float>(scale << 23); }

// Eight bf16 values, divided by the scale, as eight E2M1 codes from the low nibble up.
INLINE uint32_t to_fp4(u32x4 pairs, uint32_t scale) {
  const float divisor = scale_operand(scale);
  const auto pair = [&](int i) { return bit_cast<Vector<bf16, 2>>(uint32_t{pairs[i]}); };
  uint32_t codes = pairs[0];  // every byte is replaced; this spares clearing a register
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(0), divisor, 0);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(1), divisor, 1);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(2), divisor, 2);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(3), divisor, 3);
  return codes;
}

// Four floats likewise, into the low or the high half of `codes`.
template <int Half>
INLINE uint32_t to_fp4(uint32_t codes, f32x4 x, uint32_t scale) {
  const float divisor = scale_operand(scale);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(codes, x[0], x[1], divisor, 2 * Half);
  return __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(codes, x[2], x[3], divisor, 2 * Half + 1);
}

// Eight codes times their scale, as bf16.
INLINE u32x4 from_fp4(uint32_t codes, uint32_t scale) {
  const float factor = scale_operand(scale);
  return {bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 0)),
          bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 1)),
          bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 2)),
          bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 3))};
}

}  // namespace cdna
