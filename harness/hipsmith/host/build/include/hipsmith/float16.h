// What half and bfloat16 share. The macros take the number's type and that of a pair of them.
#pragma once

#include <hip/hip_vector_types.h>

#ifdef __HIP__
#include <hipsmith/bits.h>
#include <hipsmith/conversions.h>
#include <hipsmith/math.h>
#include <hipsmith/wave_sync.h>
#endif

namespace hipsmith {

// Unlike __builtin_bit_cast, this takes a __hip_bfloat162.
template <class To, class From>
HIPSMITH_ANYWHERE To bits_as(const From& value) {
  To same;
  __builtin_memcpy((void*)&same, &value, sizeof same);
  return same;
}

// The compiler's own type with the same bits as one of HIP's.
template <class T>
struct NativeOf {};

template <class T>
HIPSMITH_ANYWHERE auto native(T value) {
  return bits_as<typename NativeOf<T>::Type>(value);
}
template <class T>
HIPSMITH_ANYWHERE T from_native(typename NativeOf<T>::Type value) {
  return bits_as<T>(value);
}

}  // namespace hipsmith

#define HIPSMITH_NATIVE(T, Native) \
  template <>                      \
  struct hipsmith::NativeOf<T> {   \
    using Type = Native;           \
  };

#define HIPSMITH_STEP(T, op, changed)                            \
  HIPSMITH_ANYWHERE T& operator op(T& a) { return a = changed; } \
  HIPSMITH_ANYWHERE T operator op(T& a, int) {                   \
    const T before = a;                                          \
    return op a, before;                                         \
  }
#define HIPSMITH_STEPS(T, one) HIPSMITH_STEP(T, ++, a + one) HIPSMITH_STEP(T, --, a - one)

#define HIPSMITH_OPERATOR(T, op, function)                                           \
  HIPSMITH_ANYWHERE T operator op(const T& a, const T& b) { return function(a, b); } \
  HIPSMITH_ANYWHERE T& operator op## = (T & a, const T& b) { return a = function(a, b); }
#define HIPSMITH_RELATION(One, Pair, op, name)                                               \
  HIPSMITH_ANYWHERE bool operator op(const One& a, const One& b) { return __h##name(a, b); } \
  HIPSMITH_ANYWHERE bool operator op(const Pair& a, const Pair& b) { return __hb##name##2(a, b); }
#define HIPSMITH_FLOAT16_OPERATORS(One, Pair)                                           \
  HIPSMITH_OPERATOR(One, +, __hadd)                                                     \
  HIPSMITH_OPERATOR(One, -, __hsub)                                                     \
  HIPSMITH_OPERATOR(One, *, __hmul)                                                     \
  HIPSMITH_OPERATOR(One, /, __hdiv)                                                     \
  HIPSMITH_OPERATOR(Pair, +, __hadd2)                                                   \
  HIPSMITH_OPERATOR(Pair, -, __hsub2)                                                   \
  HIPSMITH_OPERATOR(Pair, *, __hmul2)                                                   \
  HIPSMITH_OPERATOR(Pair, /, __h2div)                                                   \
  HIPSMITH_RELATION(One, Pair, ==, eq)                                                  \
  HIPSMITH_RELATION(One, Pair, <, lt)                                                   \
  HIPSMITH_RELATION(One, Pair, <=, le)                                                  \
  HIPSMITH_RELATION(One, Pair, >, gt)                                                   \
  HIPSMITH_RELATION(One, Pair, >=, ge)                                                  \
  HIPSMITH_ANYWHERE bool operator!=(const One& a, const One& b) { return !(a == b); }   \
  HIPSMITH_ANYWHERE bool operator!=(const Pair& a, const Pair& b) { return !(a == b); } \
  HIPSMITH_ANYWHERE One operator+(const One& a) { return a; }                           \
  HIPSMITH_ANYWHERE Pair operator+(const Pair& a) { return a; }                         \
  HIPSMITH_ANYWHERE One operator-(const One& a) { return __hneg(a); }                   \
  HIPSMITH_ANYWHERE Pair operator-(const Pair& a) { return __hneg2(a); }                \
  HIPSMITH_STEPS(One, hipsmith::from_native<One>(1))                                    \
  HIPSMITH_STEPS(Pair, hipsmith::from_native<Pair>(1))

#define HIPSMITH_NATIVE_OPERATION(T, name, op)                                   \
  HIPSMITH_ANYWHERE T name(T a, T b) {                                           \
    return hipsmith::from_native<T>(hipsmith::native(a) op hipsmith::native(b)); \
  }
// The form that ends in _rn is never fused with its neighbour.
#define HIPSMITH_FUSIBLE_OPERATION(T, name, op)                                  \
  HIPSMITH_NATIVE_OPERATION(T, name, op)                                         \
  HIPSMITH_ANYWHERE T name##_rn(T a, T b) {                                      \
    _Pragma("clang fp contract(off)");                                           \
    return hipsmith::from_native<T>(hipsmith::native(a) op hipsmith::native(b)); \
  }
#define HIPSMITH_ARITHMETIC(T, suffix, divide)                                       \
  HIPSMITH_FUSIBLE_OPERATION(T, __hadd##suffix, +)                                   \
  HIPSMITH_FUSIBLE_OPERATION(T, __hsub##suffix, -)                                   \
  HIPSMITH_FUSIBLE_OPERATION(T, __hmul##suffix, *)                                   \
  HIPSMITH_NATIVE_OPERATION(T, divide, /)                                            \
  HIPSMITH_ANYWHERE T __hneg##suffix(T a) {                                          \
    return hipsmith::from_native<T>(-hipsmith::native(a));                           \
  }                                                                                  \
  HIPSMITH_ANYWHERE T __habs##suffix(T a) {                                          \
    return hipsmith::from_native<T>(__builtin_elementwise_abs(hipsmith::native(a))); \
  }

// Of two numbers; of two pairs, as a pair of ones and zeros; and of two pairs, true for both.
#define HIPSMITH_COMPARISON(One, Pair, name, holds)                        \
  HIPSMITH_ANYWHERE bool __h##name(One first, One second) {                \
    const float a = hipsmith::native(first), b = hipsmith::native(second); \
    return holds;                                                          \
  }                                                                        \
  HIPSMITH_ANYWHERE Pair __h##name##2(Pair a, Pair b) {                    \
    return {hipsmith::from_native<One>(__h##name(a.x, b.x)),               \
            hipsmith::from_native<One>(__h##name(a.y, b.y))};              \
  }                                                                        \
  HIPSMITH_ANYWHERE bool __hb##name##2(Pair a, Pair b) {                   \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                     \
  }
// The form that ends in u is true of a NaN as well.
#define HIPSMITH_COMPARISONS(One, Pair, name, op) \
  HIPSMITH_COMPARISON(One, Pair, name, a op b)    \
  HIPSMITH_COMPARISON(One, Pair, name##u, a op b || __builtin_isunordered(a, b))

// `one` and `pair` are the types as the names of the conversions spell them.
#define HIPSMITH_FLOAT16_FUNCTIONS(One, Pair, one, pair)                                        \
  HIPSMITH_ARITHMETIC(One, , __hdiv)                                                            \
  HIPSMITH_ARITHMETIC(Pair, 2, __h2div)                                                         \
  HIPSMITH_COMPARISONS(One, Pair, eq, ==)                                                       \
  HIPSMITH_COMPARISONS(One, Pair, ne, !=)                                                       \
  HIPSMITH_COMPARISONS(One, Pair, lt, <)                                                        \
  HIPSMITH_COMPARISONS(One, Pair, le, <=)                                                       \
  HIPSMITH_COMPARISONS(One, Pair, gt, >)                                                        \
  HIPSMITH_COMPARISONS(One, Pair, ge, >=)                                                       \
  HIPSMITH_ANYWHERE One __float2##one(float x) { return hipsmith::from_native<One>(x); }        \
  HIPSMITH_ANYWHERE float __##one##2float(One x) { return hipsmith::native(x); }                \
  HIPSMITH_ANYWHERE One __int2##one##_rn(int x) { return hipsmith::from_native<One>(x); }       \
  HIPSMITH_ANYWHERE short __##one##_as_short(One x) { return __builtin_bit_cast(short, x); }    \
  HIPSMITH_ANYWHERE ushort __##one##_as_ushort(One x) { return __builtin_bit_cast(ushort, x); } \
  HIPSMITH_ANYWHERE One __short_as_##one(short x) { return __builtin_bit_cast(One, x); }        \
  HIPSMITH_ANYWHERE One __ushort_as_##one(ushort x) { return __builtin_bit_cast(One, x); }      \
  HIPSMITH_ANYWHERE One __low2##one(Pair both) { return both.x; }                               \
  HIPSMITH_ANYWHERE One __high2##one(Pair both) { return both.y; }                              \
  HIPSMITH_ANYWHERE float __low2float(Pair both) { return hipsmith::native(both.x); }           \
  HIPSMITH_ANYWHERE float __high2float(Pair both) { return hipsmith::native(both.y); }          \
  HIPSMITH_ANYWHERE Pair __low2##pair(Pair both) { return {both.x, both.x}; }                   \
  HIPSMITH_ANYWHERE Pair __high2##pair(Pair both) { return {both.y, both.y}; }                  \
  HIPSMITH_ANYWHERE Pair __lows2##pair(Pair a, Pair b) { return {a.x, b.x}; }                   \
  HIPSMITH_ANYWHERE Pair __highs2##pair(Pair a, Pair b) { return {a.y, b.y}; }                  \
  HIPSMITH_ANYWHERE Pair __lowhigh2highlow(Pair both) { return {both.y, both.x}; }              \
  HIPSMITH_ANYWHERE Pair __##one##2##pair(One x) { return {x, x}; }                             \
  HIPSMITH_ANYWHERE Pair __halves2##pair(One x, One y) { return {x, y}; }                       \
  HIPSMITH_ANYWHERE Pair __float22##pair##_rn(float2 both) {                                    \
    return {__float2##one(both.x), __float2##one(both.y)};                                      \
  }                                                                                             \
  HIPSMITH_ANYWHERE float2 __##pair##2float2(Pair both) {                                       \
    return {__low2float(both), __high2float(both)};                                             \
  }                                                                                             \
  HIPSMITH_ANYWHERE bool __hisnan(One a) { return __builtin_isnan(__##one##2float(a)); }        \
  HIPSMITH_ANYWHERE bool __hisinf(One a) { return __builtin_isinf(__##one##2float(a)); }        \
  HIPSMITH_ANYWHERE Pair __hisnan2(Pair a) { return __hneu2(a, a); }                            \
  HIPSMITH_ANYWHERE One __hmax(One a, One b) { return __hgt(a, b) || __hisnan(b) ? a : b; }     \
  HIPSMITH_ANYWHERE One __hmin(One a, One b) { return __hgt(a, b) || __hisnan(a) ? b : a; }

#define HIPSMITH_ELEMENTWISE(One, Pair, name, value) \
  HIPSMITH_DEVICE One h##name(One a) {               \
    const float x = hipsmith::native(a);             \
    return hipsmith::from_native<One>(value);        \
  }                                                  \
  HIPSMITH_DEVICE Pair h2##name(Pair a) { return {h##name(a.x), h##name(a.y)}; }
#define HIPSMITH_FUSED(T, name)                                                                  \
  HIPSMITH_DEVICE T name(T a, T b, T c) {                                                        \
    using hipsmith::native;                                                                      \
    return hipsmith::from_native<T>(__builtin_elementwise_fma(native(a), native(b), native(c))); \
  }

// The hardware adds only pairs atomically, so a lone number's neighbour gets a zero.
#define HIPSMITH_FLOAT16_DEVICE_FUNCTIONS(One, Pair, Vector, add_pair)                            \
  HIPSMITH_SHUFFLES(One)                                                                          \
  HIPSMITH_FUSED(One, __hfma)                                                                     \
  HIPSMITH_FUSED(Pair, __hfma2)                                                                   \
  HIPSMITH_ELEMENTWISE(One, Pair, rcp, 1 / x)                                                     \
  HIPSMITH_ELEMENTWISE(One, Pair, sqrt, sqrtf(x))                                                 \
  HIPSMITH_ELEMENTWISE(One, Pair, rsqrt, rsqrtf(x))                                               \
  HIPSMITH_ELEMENTWISE(One, Pair, exp, expf(x))                                                   \
  HIPSMITH_ELEMENTWISE(One, Pair, exp2, exp2f(x))                                                 \
  HIPSMITH_ELEMENTWISE(One, Pair, exp10, exp10f(x))                                               \
  HIPSMITH_ELEMENTWISE(One, Pair, log, logf(x))                                                   \
  HIPSMITH_ELEMENTWISE(One, Pair, log2, log2f(x))                                                 \
  HIPSMITH_ELEMENTWISE(One, Pair, log10, log10f(x))                                               \
  HIPSMITH_ELEMENTWISE(One, Pair, sin, sinf(x))                                                   \
  HIPSMITH_ELEMENTWISE(One, Pair, cos, cosf(x))                                                   \
  HIPSMITH_ELEMENTWISE(One, Pair, floor, floorf(x))                                               \
  HIPSMITH_ELEMENTWISE(One, Pair, ceil, ceilf(x))                                                 \
  HIPSMITH_ELEMENTWISE(One, Pair, trunc, truncf(x))                                               \
  HIPSMITH_ELEMENTWISE(One, Pair, rint, rintf(x))                                                 \
  HIPSMITH_DEVICE Pair unsafeAtomicAdd(Pair* address, Pair value) {                               \
    using hipsmith::bits_as;                                                                      \
    return bits_as<Pair>(add_pair((Vector*)address, bits_as<Vector>(value)));                     \
  }                                                                                               \
  HIPSMITH_DEVICE One unsafeAtomicAdd(One* address, One value) {                                  \
    const bool high = size_t(address) & 2;                                                        \
    const One zero = hipsmith::from_native<One>(0);                                               \
    const Pair before =                                                                           \
        unsafeAtomicAdd((Pair*)(address - high), Pair(high ? zero : value, high ? value : zero)); \
    return high ? before.y : before.x;                                                            \
  }
