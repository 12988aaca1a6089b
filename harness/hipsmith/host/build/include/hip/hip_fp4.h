// FP4 (E2M1), alone or two to a byte with the first in the low half. Rounding is always to nearest.
#pragma once

#include <hip/hip_fp8.h>

using __hip_fp4_storage_t = uint8_t;
using __hip_fp4x2_storage_t = uint8_t;
using __hip_fp4x4_storage_t = uint16_t;

enum __hip_fp4_interpretation_t { __HIP_E2M1 };
enum hipRoundMode { hipRoundNearest, hipRoundZero, hipRoundPosInf, hipRoundMinInf };

namespace hipsmith {

HIPSMITH_ANYWHERE float decode_fp4(uint code) {
  const float magnitude = (0xC8643210 >> 4 * (code & 7) & 0xF) / 2.f;
  return code & 8 ? -magnitude : magnitude;
}

HIPSMITH_ANYWHERE uint8_t encode_fp4(float value) {
  uint code = 0;
  for (const float size = __builtin_fabsf(value); code < 7; ++code) {
    const float halfway = (decode_fp4(code) + decode_fp4(code + 1)) / 2;
    if (size < halfway || (size == halfway && code % 2 == 0)) break;
  }
  return code | (__builtin_signbit(value) ? 8 : 0);
}

HIPSMITH_ANYWHERE uint8_t encode_fp4x2(float2 values) {
#ifdef __gfx950__
  return __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(0, values.x, values.y, 1, 0);
#else
  return encode_fp4(values.x) | encode_fp4(values.y) << 4;
#endif
}

HIPSMITH_ANYWHERE float2 decode_fp4x2(uint8_t codes) {
#ifdef __gfx950__
  return __builtin_bit_cast(float2, __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(codes, 1, 0));
#else
  return {decode_fp4(codes), decode_fp4(codes >> 4)};
#endif
}

}  // namespace hipsmith

#define HIPSMITH_TO_FP4(name, From, first, second)                                               \
  HIPSMITH_ANYWHERE uint8_t __hip_cvt_##name(From x, __hip_fp4_interpretation_t, hipRoundMode) { \
    return hipsmith::encode_fp4x2({first, second});                                              \
  }
HIPSMITH_TO_FP4(float_to_fp4, float, x, 0)
HIPSMITH_TO_FP4(double_to_fp4, double, x, 0)
HIPSMITH_TO_FP4(halfraw_to_fp4, __half_raw, __half2float(x), 0)
HIPSMITH_TO_FP4(bfloat16raw_to_fp4, __hip_bfloat16_raw, __bfloat162float(x), 0)
HIPSMITH_TO_FP4(float2_to_fp4x2, float2, x.x, x.y)
HIPSMITH_TO_FP4(double2_to_fp4x2, double2, x.x, x.y)
HIPSMITH_TO_FP4(halfraw2_to_fp4x2, __half2_raw, __half2float(x.x), __half2float(x.y))
HIPSMITH_TO_FP4(bfloat16raw2_to_fp4x2, __hip_bfloat162_raw, __hip_bfloat162(x).x,
                __hip_bfloat162(x).y)

HIPSMITH_ANYWHERE __half2_raw __hip_cvt_fp4x2_to_halfraw2(uint8_t codes,
                                                          __hip_fp4_interpretation_t) {
  return __float22half2_rn(hipsmith::decode_fp4x2(codes));
}
HIPSMITH_ANYWHERE __half_raw __hip_cvt_fp4_to_halfraw(uint8_t code, __hip_fp4_interpretation_t) {
  return __float2half(hipsmith::decode_fp4x2(code).x);
}

struct __hip_fp4_e2m1 {
  __hip_fp4_storage_t __x;

  __hip_fp4_e2m1() = default;
  template <class T, HIPSMITH_IF(__is_convertible(T, float))>
  HIPSMITH_ANYWHERE explicit __hip_fp4_e2m1(T value) : __x(hipsmith::encode_fp4x2({value, 0})) {}
  HIPSMITH_ANYWHERE explicit __hip_fp4_e2m1(__half value) : __hip_fp4_e2m1(__half2float(value)) {}
  HIPSMITH_ANYWHERE operator float() const { return hipsmith::decode_fp4x2(__x).x; }
};

struct __hip_fp4x2_e2m1 {
  __hip_fp4x2_storage_t __x;

  __hip_fp4x2_e2m1() = default;
  HIPSMITH_ANYWHERE explicit __hip_fp4x2_e2m1(float2 values)
      : __x(hipsmith::encode_fp4x2(values)) {}
  HIPSMITH_ANYWHERE operator float2() const { return hipsmith::decode_fp4x2(__x); }
};
