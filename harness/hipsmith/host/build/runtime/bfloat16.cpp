// Clang calls these to make a __bf16 on the host, and libgcc has them only from version 13.

#include <stdint.h>

extern "C" {

__bf16 __truncsfbf2(float value) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t rounded = value != value ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return __builtin_bit_cast(__bf16, uint16_t(rounded >> 16));
}
__bf16 __truncdfbf2(double value) { return __truncsfbf2(value); }
}
