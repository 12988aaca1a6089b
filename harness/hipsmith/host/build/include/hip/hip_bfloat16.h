// HIP's older bfloat16, which rounds with integer instructions.
#pragma once

#include <hipsmith/float16.h>

struct hip_bfloat16 {
  enum truncate_t { truncate };

  ushort data;

  hip_bfloat16() = default;
  HIPSMITH_ANYWHERE explicit hip_bfloat16(float value) : data(nearest(value)) {}
  HIPSMITH_ANYWHERE explicit hip_bfloat16(float value, truncate_t) : data(truncated(value)) {}

  static HIPSMITH_ANYWHERE hip_bfloat16 round_to_bfloat16(float value) {
    return hip_bfloat16(value);
  }
  static HIPSMITH_ANYWHERE hip_bfloat16 round_to_bfloat16(float value, truncate_t) {
    return hip_bfloat16(value, truncate);
  }
  HIPSMITH_ANYWHERE hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
  HIPSMITH_ANYWHERE operator float() const { return __builtin_bit_cast(float, uint(data) << 16); }

 private:
  static HIPSMITH_ANYWHERE ushort nearest(float value) {
    const uint bits = __builtin_bit_cast(uint, value);
    return __builtin_isfinite(value) ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : truncated(value);
  }
  // A NaN stays one, even if its payload is in the bits that are dropped.
  static HIPSMITH_ANYWHERE ushort truncated(float value) {
    const uint bits = __builtin_bit_cast(uint, value);
    return bits >> 16 | (value != value && ushort(bits));
  }
};

#define HIPSMITH_OLD_ARITHMETIC(op)                                                    \
  HIPSMITH_ANYWHERE hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) {         \
    return hip_bfloat16(float(a) op float(b));                                         \
  }                                                                                    \
  HIPSMITH_ANYWHERE hip_bfloat16& operator op## = (hip_bfloat16 & a, hip_bfloat16 b) { \
    return a = a op b;                                                                 \
  }
HIPSMITH_OLD_ARITHMETIC(+)
HIPSMITH_OLD_ARITHMETIC(-)
HIPSMITH_OLD_ARITHMETIC(*)
HIPSMITH_OLD_ARITHMETIC(/)

HIPSMITH_ANYWHERE hip_bfloat16 operator-(hip_bfloat16 a) {
  a.data ^= 0x8000;
  return a;
}
HIPSMITH_ANYWHERE hip_bfloat16 operator+(hip_bfloat16 a) { return a; }
HIPSMITH_STEPS(hip_bfloat16, hip_bfloat16(1))
