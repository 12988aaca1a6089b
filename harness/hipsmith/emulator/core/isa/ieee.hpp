// The fields of f16, f32 and f64, and the operations that are defined on those fields.
#pragma once

#include "formats.hpp"

namespace hipsmith {

template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) == 8, u64, std::conditional_t<sizeof(T) == 2, u16, u32>>;

template <class T>
constexpr T from_bits(u64 bits) {
  return bit_cast<T>(BitsOf<T>(bits));
}

template <class T>
constexpr BitsOf<T> to_bits(T value) {
  return bit_cast<BitsOf<T>>(value);
}

template <class T>
struct Ieee {
  using Bits = BitsOf<T>;
  static constexpr int kMantissaBits = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  static constexpr Bits kSmallestNormal = Bits{1} << kMantissaBits;
  static constexpr Bits kInfinity = kSign - kSmallestNormal;
  static constexpr Bits kQuiet = kSmallestNormal / 2;
  static constexpr int kBias = kInfinity >> kMantissaBits >> 1;
  static constexpr Bits kInvalid = kSign | kInfinity | kQuiet;  // the NaN that hardware makes up
};

template <class T>
constexpr BitsOf<T> magnitude(T value) {
  return to_bits(value) & ~Ieee<T>::kSign;
}

template <class T>
constexpr BitsOf<T> sign_of(T value) {
  return to_bits(value) & Ieee<T>::kSign;
}

// As stored: biased, and 0 for a denormal.
template <class T>
constexpr int exponent_field(T value) {
  return magnitude(value) >> Ieee<T>::kMantissaBits;
}

template <class T>
constexpr bool is_nan(T value) {
  return magnitude(value) > Ieee<T>::kInfinity;
}

template <class T>
constexpr bool is_signalling(T value) {
  return is_nan(value) & !(to_bits(value) & Ieee<T>::kQuiet);
}

template <class T>
constexpr T quieted(T nan) {
  return from_bits<T>(to_bits(nan) | Ieee<T>::kQuiet);
}

constexpr f32 flushed(f32 value) {
  return exponent_field(value) ? value : from_bits<f32>(sign_of(value));
}

// Orders numbers as integers, with -0 below +0.
template <class T>
constexpr auto rank(T value) {
  return std::make_signed_t<BitsOf<T>>(sign_of(value) ? ~magnitude(value) : magnitude(value));
}

// A quiet NaN loses to a number, but in IEEE mode a signalling one wins.
template <class T>
constexpr T pick_number(T a, T b, bool first, bool ieee) {
  const auto number = !is_nan(a) & (first | is_nan(b)) ? to_bits(a) : to_bits(b);
  const auto nan = to_bits(quieted(is_signalling(a) ? a : b));
  return from_bits<T>(ieee & (is_signalling(a) | is_signalling(b)) ? nan : number);
}

template <class T>
constexpr T min_number(T a, T b, bool ieee = true) {
  return pick_number(a, b, rank(a) < rank(b), ieee);
}

template <class T>
constexpr T max_number(T a, T b, bool ieee = true) {
  return pick_number(a, b, rank(a) > rank(b), ieee);
}

// Any NaN wins.
template <class T>
constexpr T minimum(T a, T b) {
  return is_nan(a) ? quieted(a) : is_nan(b) ? quieted(b) : rank(a) < rank(b) ? a : b;
}

template <class T>
constexpr T maximum(T a, T b) {
  return is_nan(a) ? quieted(a) : is_nan(b) ? quieted(b) : rank(a) > rank(b) ? a : b;
}

// To the range from 0 to 1.
template <class T>
constexpr T clamped(T value, bool clamps_nan) {
  if (is_nan(value) && !clamps_nan) return value;
  return from_bits<T>(is_nan(value) || sign_of(value) ? 0 : min(to_bits(value), to_bits(T(1))));
}

// The type in which arithmetic on a T is done.
template <class T>
using Arithmetic = std::conditional_t<sizeof(T) == 2, f64, T>;

template <class T>
constexpr T fused(T a, T b, T c) {
  if constexpr (sizeof(T) == 2) {
    return a * b + c;
  } else {
    return __builtin_elementwise_fma(a, b, c);
  }
}

// value * 2^exponent, rounded once.
template <class T>
constexpr T scaled(T value, i32 exponent) {
  if constexpr (sizeof(T) == 8) {
    return __builtin_ldexp(value, exponent);
  } else {
    return f64(value) * bit_cast<f64>(u64(min(max(exponent, -400), 400) + 1023) << 52);
  }
}

}  // namespace hipsmith
