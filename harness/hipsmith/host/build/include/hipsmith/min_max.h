// The global min and max, which torch's hipify also makes of std::min and std::max.
#pragma once

#include <hipsmith/attributes.h>

// The host has only the one for int. On the device, two different types give a double.
#define HIPSMITH_EXTREME(name, comparison)                                                      \
  static inline int name(int a, int b) { return a comparison b ? a : b; }                       \
  static HIPSMITH_DEVICE int name(int a, int b) { return a comparison b ? a : b; }              \
  static HIPSMITH_DEVICE float name(float a, float b) { return __builtin_f##name##f(a, b); }    \
  static HIPSMITH_DEVICE double name(double a, double b) { return __builtin_f##name(a, b); }    \
  template <class T>                                                                            \
  static HIPSMITH_DEVICE T name(T a, T b) {                                                     \
    return a comparison b ? a : b;                                                              \
  }                                                                                             \
  template <class A, class B>                                                                   \
  static HIPSMITH_DEVICE hipsmith::If<hipsmith::kIsNumber<A> && hipsmith::kIsNumber<B>, double> \
  name(A a, B b) {                                                                              \
    return __builtin_f##name(a, b);                                                             \
  }
HIPSMITH_EXTREME(min, <)
HIPSMITH_EXTREME(max, >)
