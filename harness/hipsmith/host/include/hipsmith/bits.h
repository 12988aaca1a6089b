// Integer intrinsics, bit casts and conversions with a named rounding.
#pragma once

#include <hipsmith/attributes.h>

#define HIPSMITH_BIT_CAST(name, From, To) \
  HIPSMITH_DEVICE To name(From value) { return __builtin_bit_cast(To, value); }
HIPSMITH_BIT_CAST(__float_as_int, float, int)
HIPSMITH_BIT_CAST(__float_as_uint, float, unsigned)
HIPSMITH_BIT_CAST(__int_as_float, int, float)
HIPSMITH_BIT_CAST(__uint_as_float, unsigned, float)
HIPSMITH_BIT_CAST(__double_as_longlong, double, long long)
HIPSMITH_BIT_CAST(__longlong_as_double, long long, double)

#define HIPSMITH_TO_INTEGER(name, From, To)                                           \
  HIPSMITH_DEVICE To name##_rn(From x) { return __builtin_elementwise_roundeven(x); } \
  HIPSMITH_DEVICE To name##_rd(From x) { return __builtin_elementwise_floor(x); }     \
  HIPSMITH_DEVICE To name##_ru(From x) { return __builtin_elementwise_ceil(x); }      \
  HIPSMITH_DEVICE To name##_rz(From x) { return x; }
HIPSMITH_TO_INTEGER(__float2int, float, int)
HIPSMITH_TO_INTEGER(__float2uint, float, unsigned)
HIPSMITH_TO_INTEGER(__float2ll, float, long long)
HIPSMITH_TO_INTEGER(__double2int, double, int)
HIPSMITH_TO_INTEGER(__double2ll, double, long long)
HIPSMITH_DEVICE float __int2float_rn(int x) { return x; }
HIPSMITH_DEVICE float __uint2float_rn(unsigned x) { return x; }
HIPSMITH_DEVICE float __ll2float_rn(long long x) { return x; }
HIPSMITH_DEVICE float __double2float_rn(double x) { return x; }
HIPSMITH_DEVICE double __int2double_rn(int x) { return x; }

HIPSMITH_DEVICE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
HIPSMITH_DEVICE unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
HIPSMITH_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
HIPSMITH_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
HIPSMITH_DEVICE unsigned __ffs(unsigned x) { return __builtin_ffs(x); }
HIPSMITH_DEVICE unsigned __ffsll(unsigned long long x) { return __builtin_ffsll(x); }
HIPSMITH_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
HIPSMITH_DEVICE unsigned long long __brevll(unsigned long long x) {
  return __builtin_bitreverse64(x);
}

HIPSMITH_DEVICE unsigned __umul24(unsigned a, unsigned b) {
  return (a & 0xFFFFFF) * (b & 0xFFFFFF);
}
HIPSMITH_DEVICE int __mul24(int a, int b) { return unsigned(a << 8 >> 8) * (b << 8 >> 8); }
HIPSMITH_DEVICE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
HIPSMITH_DEVICE unsigned __umulhi(unsigned a, unsigned b) {
  return (unsigned long long)a * b >> 32;
}
HIPSMITH_DEVICE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

HIPSMITH_DEVICE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __builtin_amdgcn_alignbit(high, low, shift);
}
HIPSMITH_DEVICE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return shift % 32 ? __builtin_amdgcn_alignbit(high, low, -shift) : high;
}

// Each of the selector's four low nibbles names a byte of `high:low`.
HIPSMITH_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned bytes = 0;
  for (int i = 0; i < 4; ++i) bytes |= (selector >> 4 * i & 7) << 8 * i;
  return __builtin_amdgcn_perm(high, low, bytes);
}

HIPSMITH_DEVICE unsigned __bitextract_u32(unsigned x, unsigned offset, unsigned width) {
  return __builtin_amdgcn_ubfe(x, offset, width);
}
