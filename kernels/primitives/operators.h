// Operators for reduce and scan. Your own needs the same two members, and must be associative.
#pragma once

#include <limits>

#include "wave.h"

namespace primitives {

struct Sum {
  template <class T>
  static INLINE T identity() {
    return T(0);
  }
  template <class T>
  INLINE T operator()(T a, T b) const {
    return a + b;
  }
};

// As in torch, the maximum of anything and NaN is NaN.
struct Max {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();

  template <class T>
  static INLINE T identity() {
    return kLowest<T>;
  }
  template <class T>
  INLINE T operator()(T a, T b) const {
    return a > b || a != a ? a : b;
  }
};

}  // namespace primitives
