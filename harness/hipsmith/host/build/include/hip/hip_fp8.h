// The four FP8 formats. The host has them all, gfx950 only the OCP pair, and gfx942 the FNUZ pair.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <stdint.h>

#ifdef __gfx942__
#define HIP_FP8_TYPE_OCP 0
#else
#define HIP_FP8_TYPE_OCP 1
#endif
#ifdef __gfx950__
#define HIP_FP8_TYPE_FNUZ 0
#else
#define HIP_FP8_TYPE_FNUZ 1
#endif

using __hip_fp8_storage_t = uint8_t;
using __hip_fp8x2_storage_t = uint16_t;
using __hip_fp8x4_storage_t = uint32_t;

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };

namespace hipsmith {

struct Fp8Format {
  int fraction_bits, bias, largest_code;
  bool fnuz;  // no negative zero: its code is the one NaN

  constexpr Fp8Format(__hip_fp8_interpretation_t format)
      : fraction_bits(format & 1 ? 2 : 3),
        bias((format & 1 ? 15 : 7) + format / 2),
        largest_code(format == __HIP_E4M3   ? 0x7E
                     : format == __HIP_E5M2 ? 0x7B
                                            : 0x7F),
        fnuz(format / 2) {}
};

constexpr bool is_available(__hip_fp8_interpretation_t format) {
  return format / 2 ? HIP_FP8_TYPE_FNUZ : HIP_FP8_TYPE_OCP;
}

// HIP's functions assert that the GPU has the format. Without assertions they use its own instead.
HIPSMITH_ANYWHERE __hip_fp8_interpretation_t available(__hip_fp8_interpretation_t format) {
#ifndef NDEBUG
  if (!is_available(format)) __builtin_trap();
#endif
  return is_available(format) ? format : __hip_fp8_interpretation_t(format ^ 2);
}

// HIP's types of the other pair convert only on the host, so device code cannot call this.
inline __host__ void fp8_type_of_another_gpu() {}

HIPSMITH_ANYWHERE float decode_fp8(uint8_t code, __hip_fp8_interpretation_t interpretation) {
  interpretation = available(interpretation);
#ifdef __gfx950__
  if (interpretation == __HIP_E4M3) return __builtin_amdgcn_cvt_f32_fp8(code, 0);
  if (interpretation == __HIP_E5M2) return __builtin_amdgcn_cvt_f32_bf8(code, 0);
#endif
  const Fp8Format format(interpretation);
  const uint32_t magnitude = code & 0x7F;
  // Placed at the bottom of a float's exponent, subnormal codes are subnormal floats.
  float value = __builtin_bit_cast(float, magnitude << (23 - format.fraction_bits)) *
                __builtin_bit_cast(float, (254 - format.bias) << 23);
  if (format.fnuz ? code == 0x80 : magnitude > format.largest_code) {
    value = magnitude == 0x7C ? __builtin_inff() : __builtin_nanf("");
  }
  return code & 0x80 ? -value : value;
}

}  // namespace hipsmith

HIPSMITH_ANYWHERE uint8_t __hip_cvt_float_to_fp8(float value, __hip_saturation_t saturation,
                                                 __hip_fp8_interpretation_t interpretation) {
  interpretation = hipsmith::available(interpretation);
  const hipsmith::Fp8Format format(interpretation);
  const bool saturate = saturation == __HIP_SATFINITE && __builtin_isfinite(value);
#ifdef __gfx950__
  if (!format.fnuz) {
    const float largest = interpretation == __HIP_E4M3 ? 448 : 57344;
    if (saturate) value = __builtin_amdgcn_fmed3f(value, largest, -largest);
    return interpretation == __HIP_E4M3 ? __builtin_amdgcn_cvt_pk_fp8_f32(value, value, 0, false)
                                        : __builtin_amdgcn_cvt_pk_bf8_f32(value, value, 0, false);
  }
#endif
  if (value != value) return format.fnuz ? 0x80 : 0x7F;
  const uint32_t bits = __builtin_bit_cast(uint32_t, value), sign = bits >> 31 << 7;
  const int dropped = 23 - format.fraction_bits;
  const int rebiased = (bits & 0x7FFFFFFF) - ((127 - format.bias) << 23);
  const float subnormal_steps = 1 << (format.bias - 1 + format.fraction_bits);
  int code = rebiased < 1 << 23
                 ? int(__builtin_rintf(__builtin_fabsf(value) * subnormal_steps))
                 : (rebiased + (1 << (dropped - 1)) - 1 + (rebiased >> dropped & 1)) >> dropped;
  if (code > format.largest_code) code = format.largest_code + !saturate;
  return format.fnuz && code == 0 ? 0 : sign | code;
}

HIPSMITH_ANYWHERE uint16_t __hip_cvt_float2_to_fp8x2(float2 values, __hip_saturation_t saturation,
                                                     __hip_fp8_interpretation_t format) {
  return __hip_cvt_float_to_fp8(values.x, saturation, format) |
         __hip_cvt_float_to_fp8(values.y, saturation, format) << 8;
}

HIPSMITH_ANYWHERE __half_raw __hip_cvt_fp8_to_halfraw(uint8_t code,
                                                      __hip_fp8_interpretation_t format) {
  return __float2half(hipsmith::decode_fp8(code, format));
}

namespace hipsmith {

template <__hip_fp8_interpretation_t kFormat>
struct Fp8 {
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;
  static constexpr __hip_fp8_interpretation_t __default_interpret = kFormat;
  uint8_t __x;

  Fp8() = default;
  template <class T, HIPSMITH_IF(__is_convertible(T, float))>
  HIPSMITH_ANYWHERE Fp8(T value) : __x(__hip_cvt_float_to_fp8(value, __HIP_SATFINITE, format())) {}
  HIPSMITH_ANYWHERE Fp8(__half value) : Fp8(__half2float(value)) {}
  HIPSMITH_ANYWHERE operator float() const { return decode_fp8(__x, format()); }

  static HIPSMITH_ANYWHERE __hip_fp8_interpretation_t format() {
    if constexpr (!is_available(kFormat)) fp8_type_of_another_gpu();
    return kFormat;
  }
};

template <__hip_fp8_interpretation_t kFormat, class Storage>
struct PackedFp8 {
  using Floats = HIP_vector_type<float, sizeof(Storage)>;
  Storage __x;

  PackedFp8() = default;
  HIPSMITH_ANYWHERE PackedFp8(Floats values) : __x(0) {
    for (unsigned i = 0; i < sizeof(Storage); ++i)
      __x |= Storage(Fp8<kFormat>(values[i]).__x) << 8 * i;
  }
  HIPSMITH_ANYWHERE operator Floats() const {
    Floats values;
    for (unsigned i = 0; i < sizeof(Storage); ++i)
      values[i] = decode_fp8(__x >> 8 * i, Fp8<kFormat>::format());
    return values;
  }
};

}  // namespace hipsmith

#define HIPSMITH_FP8(name, format)                                  \
  struct __hip_fp8_##name : hipsmith::Fp8<format> {                 \
    using Fp8::Fp8;                                                 \
  };                                                                \
  using __hip_fp8x2_##name = hipsmith::PackedFp8<format, uint16_t>; \
  using __hip_fp8x4_##name = hipsmith::PackedFp8<format, uint32_t>;
HIPSMITH_FP8(e4m3, __HIP_E4M3)
HIPSMITH_FP8(e5m2, __HIP_E5M2)
HIPSMITH_FP8(e4m3_fnuz, __HIP_E4M3_FNUZ)
HIPSMITH_FP8(e5m2_fnuz, __HIP_E5M2_FNUZ)
