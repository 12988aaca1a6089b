// Integer intrinsics, and loads.
#pragma once

#include <hip/hip_vector_types.h>

// HIP leaves these defined, so a file cannot use the names for its own.
#define MASK1 0x00ff00ff
#define MASK2 0xff00ff00

HIPSMITH_DEVICE uint __popc(uint x) { return __builtin_popcount(x); }
HIPSMITH_DEVICE uint __popcll(ullong x) { return __builtin_popcountll(x); }
HIPSMITH_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
HIPSMITH_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
HIPSMITH_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
HIPSMITH_DEVICE int __ffs(uint x) { return __builtin_ffs(x); }
HIPSMITH_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
HIPSMITH_DEVICE int __ffsll(ullong x) { return __builtin_ffsll(x); }
HIPSMITH_DEVICE uint __lastbit_u32_u64(ullong x) { return __ffsll(x) - 1; }
HIPSMITH_DEVICE uint __brev(uint x) { return __builtin_bitreverse32(x); }
HIPSMITH_DEVICE ullong __brevll(ullong x) { return __builtin_bitreverse64(x); }
HIPSMITH_DEVICE uint __mbcnt_lo(uint mask, uint add) {
  return __builtin_amdgcn_mbcnt_lo(mask, add);
}
HIPSMITH_DEVICE uint __mbcnt_hi(uint mask, uint add) {
  return __builtin_amdgcn_mbcnt_hi(mask, add);
}

// The position of the nth set bit from `base` up, or down for a negative n. Without one, -1.
HIPSMITH_DEVICE int __fns64(ullong mask, uint base, int n) {
  if (n == 0) return mask >> base & 1 ? base : -1;
  ullong rest = n > 0 ? mask >> base : __brevll(mask) >> (63 - base);
  for (int passed = 1; passed < (n > 0 ? n : -n); ++passed) rest &= rest - 1;
  return rest == 0 ? -1 : n > 0 ? base + __builtin_ctzll(rest) : base - __builtin_ctzll(rest);
}
HIPSMITH_DEVICE int __fns32(ullong mask, uint base, int n) { return __fns64(uint(mask), base, n); }
HIPSMITH_DEVICE int __fns(uint mask, uint base, int n) { return __fns64(mask, base, n); }

HIPSMITH_DEVICE int __umul24(uint a, uint b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
HIPSMITH_DEVICE int __mul24(int a, int b) { return uint(a << 8 >> 8) * (b << 8 >> 8); }
HIPSMITH_DEVICE int __mulhi(int a, int b) { return long(a) * b >> 32; }
HIPSMITH_DEVICE uint __umulhi(uint a, uint b) { return ulong(a) * b >> 32; }
HIPSMITH_DEVICE long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
HIPSMITH_DEVICE ullong __umul64hi(ullong a, ullong b) { return __uint128_t(a) * b >> 64; }

// Means, rounded down or up, and a sum of absolute differences.
HIPSMITH_DEVICE int __hadd(int a, int b) { return (long(a) + b) >> 1; }
HIPSMITH_DEVICE int __rhadd(int a, int b) { return (long(a) + b + 1) >> 1; }
HIPSMITH_DEVICE uint __uhadd(uint a, uint b) { return (long(a) + b) >> 1; }
HIPSMITH_DEVICE uint __urhadd(uint a, uint b) { return (long(a) + b + 1) >> 1; }
HIPSMITH_DEVICE uint __sad(int a, int b, uint sum) {
  return sum + (a < b ? uint(b) - a : uint(a) - b);
}
HIPSMITH_DEVICE uint __usad(uint a, uint b, uint sum) { return sum + (a < b ? b - a : a - b); }

HIPSMITH_DEVICE uint __funnelshift_r(uint low, uint high, uint shift) {
  return __builtin_amdgcn_alignbit(high, low, shift);
}
HIPSMITH_DEVICE uint __funnelshift_l(uint low, uint high, uint shift) {
  return shift % 32 ? __builtin_amdgcn_alignbit(high, low, -shift) : high;
}
HIPSMITH_DEVICE uint __funnelshift_rc(uint low, uint high, uint shift) {
  return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}
HIPSMITH_DEVICE uint __funnelshift_lc(uint low, uint high, uint shift) {
  return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}

// Each of the selector's four low nibbles names a byte of `high:low`.
HIPSMITH_DEVICE uint __byte_perm(uint low, uint high, uint selector) {
  uint bytes = 0;
  for (int i = 0; i < 4; ++i) bytes |= (selector >> 4 * i & 7) << 8 * i;
  return __builtin_amdgcn_perm(high, low, bytes);
}

#define HIPSMITH_BIT_FIELDS(T, bits)                                             \
  HIPSMITH_DEVICE T __bitextract_u##bits(T x, uint offset, uint width) {         \
    return x >> offset % bits & ((T(1) << width % bits) - 1);                    \
  }                                                                              \
  HIPSMITH_DEVICE T __bitinsert_u##bits(T x, T field, uint offset, uint width) { \
    const T mask = ((T(1) << width % bits) - 1) << offset % bits;                \
    return (x & ~mask) | (field << offset % bits & mask);                        \
  }
HIPSMITH_BIT_FIELDS(uint, 32)
HIPSMITH_BIT_FIELDS(ullong, 64)

// The instructions want their last operand as a constant.
#define HIPSMITH_DOT(Operand, Sum, Native, instruction)                              \
  HIPSMITH_DEVICE Sum amd_mixed_dot(Operand a, Operand b, Sum sum, bool saturate) {  \
    const auto x = __builtin_bit_cast(Native, a), y = __builtin_bit_cast(Native, b); \
    return saturate ? __builtin_amdgcn_##instruction(x, y, sum, true)                \
                    : __builtin_amdgcn_##instruction(x, y, sum, false);              \
  }
HIPSMITH_DOT(short2, int, short2::Native_vec_, sdot2)
HIPSMITH_DOT(ushort2, uint, ushort2::Native_vec_, udot2)
HIPSMITH_DOT(char4, int, int, sdot4)
HIPSMITH_DOT(uchar4, uint, uint, udot4)
HIPSMITH_DOT(int, int, int, sdot8)
HIPSMITH_DOT(uint, uint, uint, udot8)

#define HIPSMITH_LOAD(T) \
  HIPSMITH_DEVICE T __ldg(const T* address) { return *address; }
#define HIPSMITH_LOADS(T) HIPSMITH_LOAD(T) HIPSMITH_LOAD(T##2) HIPSMITH_LOAD(T##4)
HIPSMITH_LOADS(char)
HIPSMITH_LOADS(uchar)
HIPSMITH_LOADS(short)
HIPSMITH_LOADS(int)
HIPSMITH_LOADS(uint)
HIPSMITH_LOADS(float)
HIPSMITH_LOAD(signed char)
HIPSMITH_LOAD(ushort)
HIPSMITH_LOAD(ushort2)
HIPSMITH_LOAD(long)
HIPSMITH_LOAD(ulong)
HIPSMITH_LOAD(long long)
HIPSMITH_LOAD(longlong2)
HIPSMITH_LOAD(ullong)
HIPSMITH_LOAD(ulonglong2)
HIPSMITH_LOAD(double)
HIPSMITH_LOAD(double2)
