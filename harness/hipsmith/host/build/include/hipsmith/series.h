// The functions that ROCm takes from its device library, as series in double precision.
// They are as accurate as float needs, but their cost says little about the library's.
#pragma once

#include <hipsmith/attributes.h>

namespace hipsmith::series {

constexpr double kLn2 = 0.6931471805599453, kHalfPi = 1.5707963267948966;
constexpr double kInfinity = __builtin_inf(), kNan = __builtin_nan("");

// The instruction flushes subnormal inputs, so those are scaled first.
HIPSMITH_DEVICE float rsqrt(float x) {
  const bool tiny = x < 0x1p-126f;
  return __builtin_amdgcn_rsqf(tiny ? x * 0x1p24f : x) * (tiny ? 0x1p12f : 1);
}

// e^x - 1 for |x| <= ln(2) / 2.
HIPSMITH_DEVICE double small_expm1(double x) {
  double sum = 1;
#pragma unroll
  for (int term = 13; term > 1; --term) sum = 1 + sum * x * (1. / term);
  return sum * x;
}

HIPSMITH_DEVICE double exp2(double x) {
  if (__builtin_fabs(x) > 1100) return x < 0 ? 0 : kInfinity;
  const double whole = __builtin_rint(x);
  return __builtin_ldexp(1 + small_expm1((x - whole) * kLn2), whole == whole ? int(whole) : 0);
}

HIPSMITH_DEVICE double exp(double x) { return exp2(x * (1 / kLn2)); }
HIPSMITH_DEVICE double expm1(double x) {
  return __builtin_fabs(x) < kLn2 / 2 ? small_expm1(x) : exp(x) - 1;
}

// x + x^3 s / 3 + x^5 s^2 / 5 + ..., which is atanh for s = 1 and atan for s = -1; |x| <= 0.2.
HIPSMITH_DEVICE double odd_powers(double x, double s) {
  double sum = 0;
#pragma unroll
  for (int power = 23; power > 0; power -= 2) sum = 1. / power + sum * (s * x * x);
  return sum * x;
}

HIPSMITH_DEVICE double log2(double x) {
  if (!(x > 0 && x < kInfinity)) return x == 0 ? -kInfinity : x > 0 ? x : kNan;
  int power;
  double fraction = __builtin_frexp(x, &power);
  if (fraction < 0.7071) fraction *= 2, --power;
  return power + odd_powers((fraction - 1) / (fraction + 1), 1) * (2 / kLn2);
}

HIPSMITH_DEVICE double log(double x) { return log2(x) * kLn2; }
HIPSMITH_DEVICE double log1p(double x) {
  return __builtin_fabs(x) < 0.25 ? 2 * odd_powers(x / (x + 2), 1) : log(1 + x);
}

HIPSMITH_DEVICE double pow(double x, double y) {
  if (y == 0 || x == 1) return 1;
  const bool whole = __builtin_rint(y) == y, odd = whole && __builtin_rint(y / 2) != y / 2;
  if (x < 0 && !whole) return kNan;
  double magnitude = exp2(y * log2(__builtin_fabs(x)));
  // Code casts small whole powers to int, so those must be exact.
  if (y > 0 && whole && __builtin_rint(x) == x) magnitude = __builtin_rint(magnitude);
  return odd ? __builtin_copysign(magnitude, x) : magnitude;
}

// Exact while the quotient stays below 2^53.
HIPSMITH_DEVICE double fmod(double x, double y) {
  const double a = __builtin_fabs(x), b = __builtin_fabs(y);
  if (a < b) return x;
  const double rest = __builtin_fma(-__builtin_trunc(a / b), b, a);
  return __builtin_copysign(rest < 0 ? rest + b : rest, x);
}

HIPSMITH_DEVICE double tanh(double x) {
  const double less_one = expm1(-2 * __builtin_fabs(x));
  return __builtin_copysign(less_one / (less_one + 2), x);
}

// sin(x + quarters * pi / 2), for |x| up to about 10^9.
HIPSMITH_DEVICE double sine(double x, int quarters) {
  if (!__builtin_isfinite(x)) return kNan;
  const double turns = __builtin_rint(x / kHalfPi);
  const double rest = __builtin_fma(-turns, kHalfPi, x) - turns * 6.123233995736766e-17;
  const int quadrant = int(turns - 4 * __builtin_floor(turns / 4)) + quarters;
  double odd = 1, even = 1;
#pragma unroll
  for (int power = 16; power > 0; power -= 2) {
    odd = 1 - odd * (rest * rest) * (1. / (power * (power + 1)));
    even = 1 - even * (rest * rest) * (1. / (power * (power - 1)));
  }
  const double value = quadrant & 1 ? even : odd * rest;
  return quadrant & 2 ? -value : value;
}

HIPSMITH_DEVICE double atan(double x) {
  const bool steep = __builtin_fabs(x) > 1;
  double slope = steep ? 1 / x : x;
  for (int halving = 0; halving < 2; ++halving) slope /= 1 + __builtin_sqrt(1 + slope * slope);
  const double angle = 4 * odd_powers(slope, -1);
  return steep ? __builtin_copysign(kHalfPi, x) - angle : angle;
}

// 2 / sqrt(pi) * e^(-x^2) * (x + 2 x^3 / 3 + 4 x^5 / 15 + ...): no term cancels another.
HIPSMITH_DEVICE double erf(double x) {
  if (__builtin_fabs(x) > 6) return __builtin_copysign(1, x);
  double term = 1, sum = 1;
  for (int odd = 3; term > sum * 1e-17; odd += 2) sum += term *= 2 * x * x / odd;
  return 1.1283791670955126 * exp(-x * x) * x * sum;
}

}  // namespace hipsmith::series
