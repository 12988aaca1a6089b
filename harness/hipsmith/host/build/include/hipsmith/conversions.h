// Bit casts, and conversions with a named rounding.
#pragma once

#include <hipsmith/attributes.h>

#define HIPSMITH_BIT_CAST(name, From, To) \
  HIPSMITH_DEVICE To name(From value) { return __builtin_bit_cast(To, value); }
HIPSMITH_BIT_CAST(__float_as_int, float, int)
HIPSMITH_BIT_CAST(__float_as_uint, float, uint)
HIPSMITH_BIT_CAST(__int_as_float, int, float)
HIPSMITH_BIT_CAST(__uint_as_float, uint, float)
HIPSMITH_BIT_CAST(__double_as_longlong, double, long long)
HIPSMITH_BIT_CAST(__longlong_as_double, long long, double)

HIPSMITH_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
HIPSMITH_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
HIPSMITH_DEVICE double __hiloint2double(int high, int low) {
  return __longlong_as_double(ullong(high) << 32 | uint(low));
}

#define HIPSMITH_TO_INTEGER(name, From, To)                                           \
  HIPSMITH_DEVICE To name##_rn(From x) { return __builtin_elementwise_roundeven(x); } \
  HIPSMITH_DEVICE To name##_rd(From x) { return __builtin_elementwise_floor(x); }     \
  HIPSMITH_DEVICE To name##_ru(From x) { return __builtin_elementwise_ceil(x); }      \
  HIPSMITH_DEVICE To name##_rz(From x) { return x; }
#define HIPSMITH_TO_INTEGERS(From)                    \
  HIPSMITH_TO_INTEGER(__##From##2int, From, int)      \
  HIPSMITH_TO_INTEGER(__##From##2uint, From, uint)    \
  HIPSMITH_TO_INTEGER(__##From##2ll, From, long long) \
  HIPSMITH_TO_INTEGER(__##From##2ull, From, ullong)
HIPSMITH_TO_INTEGERS(float)
HIPSMITH_TO_INTEGERS(double)

namespace hipsmith {

// The nearest `To`, or its neighbour if that lies on the wrong side. `Exact` holds both types.
template <class To, class Bits, class Exact>
HIPSMITH_DEVICE To round_towards(Exact x, bool up) {
  const To nearest = To(x);
  if (!(up ? Exact(nearest) < x : Exact(nearest) > x)) return nearest;
  const Bits bits = __builtin_bit_cast(Bits, nearest);
  return __builtin_bit_cast(To, Bits((x > 0) == up ? bits + 1 : bits - 1));
}

}  // namespace hipsmith

#define HIPSMITH_TO_FLOAT(name, From, To, Bits, Exact)         \
  HIPSMITH_DEVICE To name##_rn(From x) { return x; }           \
  HIPSMITH_DEVICE To name##_rd(From x) {                       \
    return hipsmith::round_towards<To, Bits, Exact>(x, false); \
  }                                                            \
  HIPSMITH_DEVICE To name##_ru(From x) {                       \
    return hipsmith::round_towards<To, Bits, Exact>(x, true);  \
  }                                                            \
  HIPSMITH_DEVICE To name##_rz(From x) {                       \
    return hipsmith::round_towards<To, Bits, Exact>(x, x < 0); \
  }
HIPSMITH_TO_FLOAT(__int2float, int, float, uint, double)
HIPSMITH_TO_FLOAT(__uint2float, uint, float, uint, double)
HIPSMITH_TO_FLOAT(__double2float, double, float, uint, double)
HIPSMITH_DEVICE float __ll2float_rn(long long x) { return x; }
HIPSMITH_DEVICE float __ull2float_rn(ullong x) { return x; }
HIPSMITH_DEVICE double __ll2double_rn(long long x) { return x; }
HIPSMITH_DEVICE double __ull2double_rn(ullong x) { return x; }
HIPSMITH_DEVICE double __int2double_rn(int x) { return x; }
HIPSMITH_DEVICE double __uint2double_rn(uint x) { return x; }
