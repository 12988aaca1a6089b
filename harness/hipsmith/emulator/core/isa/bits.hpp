// Bit manipulation that scalar and vector instructions share.
#pragma once

#include <limits>
#include <type_traits>

#include "../lanes.hpp"

namespace hipsmith {

template <class T>
constexpr u32 kWidth = 8 * sizeof(T);

// Hardware takes a shift count modulo the width.
template <class T>
constexpr T shift_left(T value, u32 count) {
  return std::make_unsigned_t<T>(value) << count % kWidth<T>;
}

template <class T>
constexpr T shift_right(T value, u32 count) {
  return value >> count % kWidth<T>;
}

template <class T>
constexpr T low_bits(u32 count) {
  return (T{1} << count % kWidth<T>)-1;
}

// Extends the field's sign if T is signed.
template <class T>
constexpr T extract(T value, u32 offset, u32 width) {
  const T shifted = shift_right(value, offset);
  if (width >= kWidth<T>) return shifted;
  return width ? shift_right(shift_left(shifted, -width), -width) : 0;
}

// Each of these gives -1 where there is no such bit.
template <class T>
constexpr u32 lowest_one(T value) {
  return __builtin_ctzg(value, -1);
}

template <class T>
constexpr u32 leading_zeros(T value) {
  return __builtin_clzg(value, -1);
}

template <class T>
constexpr u32 leading_sign_bits(T value) {
  return leading_zeros(std::make_unsigned_t<T>(value < 0 ? ~value : value));
}

// The step of v_prng_b32's shift register.
constexpr u32 next_random(u32 state) { return state << 1 ^ (state >> 31) * 197; }

template <class T>
constexpr T saturate(i64 value) {
  return min<i64>(max<i64>(value, std::numeric_limits<T>::min()), std::numeric_limits<T>::max());
}

}  // namespace hipsmith
