// HIP's older bfloat16, which rounds with integer instructions.
#pragma once

#include <hip/hip_runtime.h>

struct hip_bfloat16 {
  enum truncate_t { truncate };

  uint16_t data;

  hip_bfloat16() = default;
  HIPSMITH_ANYWHERE explicit hip_bfloat16(float value) : data(nearest(value)) {}
  HIPSMITH_ANYWHERE explicit hip_bfloat16(float value, truncate_t)
      : data(__builtin_bit_cast(uint32_t, value) >> 16) {}

  static HIPSMITH_ANYWHERE hip_bfloat16 round_to_bfloat16(float value) {
    return hip_bfloat16(value);
  }
  HIPSMITH_ANYWHERE hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
  HIPSMITH_ANYWHERE operator float() const {
    return __builtin_bit_cast(float, uint32_t(data) << 16);
  }

 private:
  static HIPSMITH_ANYWHERE uint16_t nearest(float value) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, value);
    return (value != value ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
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
