// Device math. What the hardware or the back end provides maps to it; series.h has the rest.
#pragma once

#include <hipsmith/attributes.h>
#include <hipsmith/series.h>

// Static, as in HIP, so that none of them takes the place of the C library's function.
#define HIPSMITH_MATH static HIPSMITH_DEVICE

// `name`f for float, and `name` for float, double and anything that converts to double.
#define HIPSMITH_UNARY(name, of_float, of_double)           \
  HIPSMITH_MATH float name##f(float x) { return of_float; } \
  HIPSMITH_MATH float name(float x) { return of_float; }    \
  HIPSMITH_MATH double name(double x) { return of_double; } \
  template <class T, HIPSMITH_IF(__is_integral(T))>         \
  HIPSMITH_MATH double name(T x) {                          \
    return name(double(x));                                 \
  }
#define HIPSMITH_BINARY(name, of_float, of_double)                                   \
  HIPSMITH_MATH float name##f(float x, float y) { return of_float; }                 \
  HIPSMITH_MATH float name(float x, float y) { return of_float; }                    \
  HIPSMITH_MATH double name(double x, double y) { return of_double; }                \
  template <class X, class Y, HIPSMITH_IF(__is_arithmetic(X) && __is_arithmetic(Y))> \
  HIPSMITH_MATH double name(X x, Y y) {                                              \
    return name(double(x), double(y));                                               \
  }
#define HIPSMITH_NATIVE_UNARY(name) \
  HIPSMITH_UNARY(name, __builtin_##name##f(x), __builtin_##name(x))
#define HIPSMITH_NATIVE_BINARY(name) \
  HIPSMITH_BINARY(name, __builtin_##name##f(x, y), __builtin_##name(x, y))
#define HIPSMITH_SERIES(name, value) HIPSMITH_UNARY(name, value, value)

HIPSMITH_NATIVE_UNARY(fabs)
HIPSMITH_NATIVE_UNARY(floor)
HIPSMITH_NATIVE_UNARY(ceil)
HIPSMITH_NATIVE_UNARY(trunc)
HIPSMITH_NATIVE_UNARY(rint)
HIPSMITH_NATIVE_UNARY(nearbyint)
HIPSMITH_NATIVE_UNARY(round)
HIPSMITH_NATIVE_UNARY(sqrt)
HIPSMITH_NATIVE_BINARY(fmin)
HIPSMITH_NATIVE_BINARY(fmax)
HIPSMITH_NATIVE_BINARY(copysign)

HIPSMITH_MATH float rsqrtf(float x) { return hipsmith::series::rsqrt(x); }
HIPSMITH_MATH double rsqrt(double x) { return 1 / __builtin_sqrt(x); }  // it has no form for float
HIPSMITH_UNARY(exp, __builtin_expf(x), hipsmith::series::exp(x))
HIPSMITH_UNARY(exp2, __builtin_exp2f(x), hipsmith::series::exp2(x))
HIPSMITH_UNARY(exp10, __builtin_exp10f(x), hipsmith::series::pow(10, x))
HIPSMITH_UNARY(log, __builtin_logf(x), hipsmith::series::log(x))
HIPSMITH_UNARY(log2, __builtin_log2f(x), hipsmith::series::log2(x))
HIPSMITH_UNARY(log10, __builtin_log10f(x), hipsmith::series::log(x) * 0.4342944819032518)

HIPSMITH_SERIES(expm1, hipsmith::series::expm1(x))
HIPSMITH_SERIES(log1p, hipsmith::series::log1p(x))
HIPSMITH_SERIES(sin, hipsmith::series::sine(x, 0))
HIPSMITH_SERIES(cos, hipsmith::series::sine(x, 1))
HIPSMITH_SERIES(tan, hipsmith::series::sine(x, 0) / hipsmith::series::sine(x, 1))
HIPSMITH_SERIES(sinh, (hipsmith::series::expm1(x) - hipsmith::series::expm1(-x)) / 2)
HIPSMITH_SERIES(cosh, (hipsmith::series::exp(x) + hipsmith::series::exp(-x)) / 2)
HIPSMITH_SERIES(tanh, hipsmith::series::tanh(x))
HIPSMITH_SERIES(atan, hipsmith::series::atan(x))
HIPSMITH_SERIES(asin, hipsmith::series::atan(x / __builtin_sqrt((1. - x) * (1. + x))))
HIPSMITH_SERIES(acos, 2 * hipsmith::series::atan(__builtin_sqrt((1. - x) / (1. + x))))
HIPSMITH_SERIES(atanh, (hipsmith::series::log1p(x) - hipsmith::series::log1p(-x)) / 2)
HIPSMITH_SERIES(erf, hipsmith::series::erf(x))
HIPSMITH_SERIES(cbrt, __builtin_copysign(hipsmith::series::pow(__builtin_fabs(x), 1. / 3), x))
HIPSMITH_BINARY(pow, hipsmith::series::pow(x, y), hipsmith::series::pow(x, y))
HIPSMITH_BINARY(fmod, hipsmith::series::fmod(x, y), hipsmith::series::fmod(x, y))
HIPSMITH_BINARY(fdim, x <= y ? 0 : x - y, x <= y ? 0 : x - y)
HIPSMITH_BINARY(hypot, sqrt(double(x) * x + double(y) * y), sqrt(x* x + y * y))

HIPSMITH_MATH float pow(float x, int power) { return hipsmith::series::pow(x, power); }
HIPSMITH_MATH float powif(float x, int power) { return pow(x, power); }
HIPSMITH_MATH float modff(float x, float* whole) {
  *whole = truncf(x);
  return copysignf(__builtin_isinf(x) ? 0 : x - *whole, x);
}
HIPSMITH_MATH void sincosf(float x, float* sine, float* cosine) {
  *sine = sinf(x), *cosine = cosf(x);
}
HIPSMITH_MATH float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
HIPSMITH_MATH float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
HIPSMITH_MATH double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
HIPSMITH_MATH float ldexpf(float x, int power) { return __builtin_ldexpf(x, power); }
HIPSMITH_MATH float ldexp(float x, int power) { return __builtin_ldexpf(x, power); }
HIPSMITH_MATH double ldexp(double x, int power) { return __builtin_ldexp(x, power); }
HIPSMITH_MATH float scalbnf(float x, int power) { return __builtin_ldexpf(x, power); }
HIPSMITH_MATH float scalbn(float x, int power) { return __builtin_ldexpf(x, power); }
HIPSMITH_MATH double scalbn(double x, int power) { return __builtin_ldexp(x, power); }
HIPSMITH_MATH float frexpf(float x, int* power) { return __builtin_frexpf(x, power); }
HIPSMITH_MATH float frexp(float x, int* power) { return __builtin_frexpf(x, power); }
HIPSMITH_MATH double frexp(double x, int* power) { return __builtin_frexp(x, power); }
HIPSMITH_MATH long lrintf(float x) { return rintf(x); }
HIPSMITH_MATH long lroundf(float x) { return roundf(x); }
HIPSMITH_MATH long long llrintf(float x) { return rintf(x); }
HIPSMITH_MATH long long llroundf(float x) { return roundf(x); }
HIPSMITH_MATH float nanf(const char*) { return __builtin_nanf(""); }
HIPSMITH_MATH int ilogbf(float x) {
  if (x == 0 || __builtin_isnan(x)) return -__INT_MAX__ - 1;
  return __builtin_isinf(x) ? __INT_MAX__ : __builtin_amdgcn_frexp_expf(x) - 1;
}
HIPSMITH_MATH float logbf(float x) {
  if (x == 0) return -__builtin_inff();
  return __builtin_isfinite(x) ? ilogbf(x) : fabsf(x);
}

#define HIPSMITH_PREDICATE(name)                                   \
  HIPSMITH_MATH bool name(float x) { return __builtin_##name(x); } \
  HIPSMITH_MATH bool name(double x) { return __builtin_##name(x); }
HIPSMITH_PREDICATE(isnan)
HIPSMITH_PREDICATE(isinf)
HIPSMITH_PREDICATE(isfinite)
HIPSMITH_PREDICATE(signbit)
HIPSMITH_MATH bool __isnanf(float x) { return isnan(x); }
HIPSMITH_MATH bool __isinff(float x) { return isinf(x); }
HIPSMITH_MATH bool __finitef(float x) { return isfinite(x); }

HIPSMITH_MATH int abs(int x) { return __builtin_abs(x); }
HIPSMITH_MATH long abs(long x) { return __builtin_labs(x); }
HIPSMITH_MATH long long abs(long long x) { return __builtin_llabs(x); }
HIPSMITH_MATH float abs(float x) { return __builtin_fabsf(x); }
HIPSMITH_MATH double abs(double x) { return __builtin_fabs(x); }
HIPSMITH_MATH long labs(long x) { return __builtin_labs(x); }
HIPSMITH_MATH long long llabs(long long x) { return __builtin_llabs(x); }

// The fast forms are single instructions.
HIPSMITH_MATH float __expf(float x) { return __builtin_amdgcn_exp2f(x * 1.442695041f); }
HIPSMITH_MATH float __exp10f(float x) { return __builtin_amdgcn_exp2f(x * 3.321928095f); }
HIPSMITH_MATH float __log2f(float x) { return __builtin_amdgcn_logf(x); }
HIPSMITH_MATH float __logf(float x) { return logf(x); }
HIPSMITH_MATH float __log10f(float x) { return log10f(x); }
HIPSMITH_MATH float __powf(float x, float y) { return powf(x, y); }
HIPSMITH_MATH float __sinf(float x) { return __builtin_amdgcn_sinf(x * 0.1591549431f); }
HIPSMITH_MATH float __cosf(float x) { return __builtin_amdgcn_cosf(x * 0.1591549431f); }
HIPSMITH_MATH float __tanf(float x) { return __sinf(x) * __builtin_amdgcn_rcpf(__cosf(x)); }
HIPSMITH_MATH void __sincosf(float x, float* sine, float* cosine) {
  *sine = __sinf(x), *cosine = __cosf(x);
}
HIPSMITH_MATH float __fsqrt_rn(float x) { return __builtin_amdgcn_sqrtf(x); }
HIPSMITH_MATH float __frsqrt_rn(float x) { return __builtin_amdgcn_rsqf(x); }
HIPSMITH_MATH float __frcp_rn(float x) { return 1 / x; }
HIPSMITH_MATH float __fadd_rn(float x, float y) { return x + y; }
HIPSMITH_MATH float __fsub_rn(float x, float y) { return x - y; }
HIPSMITH_MATH float __fmul_rn(float x, float y) { return x * y; }
HIPSMITH_MATH float __fdiv_rn(float x, float y) { return x / y; }
HIPSMITH_MATH float __fdividef(float x, float y) { return x / y; }
HIPSMITH_MATH float fdividef(float x, float y) { return x / y; }
HIPSMITH_MATH float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
HIPSMITH_MATH double __dadd_rn(double x, double y) { return x + y; }
HIPSMITH_MATH double __dsub_rn(double x, double y) { return x - y; }
HIPSMITH_MATH double __dmul_rn(double x, double y) { return x * y; }
HIPSMITH_MATH double __ddiv_rn(double x, double y) { return x / y; }
HIPSMITH_MATH double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
HIPSMITH_MATH float __saturatef(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }
