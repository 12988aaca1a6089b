// The sort works on keys: unsigned numbers in the order wanted, one for each bit pattern of T.
#pragma once

#include <limits>
#include <type_traits>

#include "primitives/workgroup.h"

namespace primitives {

// For integers and floats of 32 or 64 bits. As in torch on a CPU, all NaNs come last.
template <class T>
struct Ascending {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  static INLINE Key key(T value) {
    const Key bits = __builtin_bit_cast(Key, value);
    return (bits ^ flip(bits)) - kBelowInfinity;
  }

  static INLINE T value(Key key) {
    key += kBelowInfinity;
    return __builtin_bit_cast(T, key ^ flip(~key));
  }

 private:
  static constexpr bool kFloat = std::is_floating_point_v<T>;
  static constexpr int kTop = 8 * sizeof(T) - 1;
  // The negative NaNs. Subtracting their number wraps them round to the top.
  static constexpr Key kBelowInfinity =
      kFloat ? (Key{1} << (std::numeric_limits<T>::digits - 1)) - 1 : 0;

  // The sign, and all bits of a negative float.
  static INLINE Key flip(Key bits) {
    return Key{std::is_signed_v<T>} << kTop | (kFloat ? std::make_signed_t<Key>(bits) >> kTop : 0);
  }
};

template <class T>
struct Descending : Ascending<T> {
  using typename Ascending<T>::Key;
  static INLINE Key key(T value) { return ~Ascending<T>::key(value); }
  static INLINE T value(Key key) { return Ascending<T>::value(~key); }
};

template <class Key>
struct Range {
  Key low, high;  // both included
};

// The operator that finds the range of some keys.
struct Hull {
  template <class R>
  static INLINE R identity() {
    return {~decltype(R::low){0}, 0};
  }
  template <class R>
  INLINE R operator()(R a, R b) const {
    return {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
  }
};

}  // namespace primitives
