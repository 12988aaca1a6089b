// What half and bfloat16 share: the number, the pair, and the `__h...` functions of both.
#pragma once

#include <hip/hip_runtime.h>

namespace hipsmith {

// Torch's flags take the casts and the operators away from `__half`, though not from bfloat16.
template <class Native>
constexpr bool kHasCasts = true;
template <class Native>
constexpr bool kHasOperators = true;
#ifdef __HIP_NO_HALF_CONVERSIONS__
template <>
inline constexpr bool kHasCasts<_Float16> = false;
#endif
#ifdef __HIP_NO_HALF_OPERATORS__
template <>
inline constexpr bool kHasOperators<_Float16> = false;
#endif

template <class Native>
struct Float16Bits {
  union {
    Native data;
    unsigned short x;
  };
};

template <class Native>
struct Float16 {
  union {
    Native data;
    unsigned short __x;
  };

  Float16() = default;
  template <class T, HIPSMITH_IF(__is_arithmetic(T))>
  __host__ __device__ constexpr Float16(T value) : data(static_cast<Native>(value)) {
    static_assert(kHasCasts<Native> || __is_same(T, Native),
                  "torch's flags forbid casts to __half: use __float2half, or pass "
                  "-U__HIP_NO_HALF_CONVERSIONS__");
  }
  template <class T, HIPSMITH_IF(__is_class(T) && __is_convertible(T, float))>
  __host__ __device__ explicit Float16(T value) : Float16(Native(float(value))) {}
  HIPSMITH_ANYWHERE Float16(Float16Bits<Native> bits) : data(bits.data) {}

  HIPSMITH_ANYWHERE operator float() const {
    static_assert(kHasCasts<Native>,
                  "torch's flags forbid casts from __half: use __half2float, or pass "
                  "-U__HIP_NO_HALF_CONVERSIONS__");
    return data;
  }
  HIPSMITH_ANYWHERE operator float() const volatile { return data; }
  template <class T, HIPSMITH_IF(__is_same(T, Native))>
  HIPSMITH_ANYWHERE operator T() const {
    return data;
  }
  HIPSMITH_ANYWHERE operator Float16Bits<Native>() const { return {{data}}; }
};

template <class Native>
struct alignas(4) Float16Pair {
  using Vector = Native __attribute__((ext_vector_type(2)));
  Float16<Native> x, y;

  Float16Pair() = default;
  __host__ __device__ constexpr Float16Pair(Float16<Native> x, Float16<Native> y) : x(x), y(y) {}
  HIPSMITH_ANYWHERE Float16Pair(Vector both) : x(both.x), y(both.y) {}
  HIPSMITH_ANYWHERE operator Vector() const { return {x.data, y.data}; }
};

template <class Native>
HIPSMITH_ANYWHERE auto vector_of(Float16Pair<Native> pair) {
  return typename Float16Pair<Native>::Vector(pair);
}

}  // namespace hipsmith

#define HIPSMITH_ONE hipsmith::Float16<Native>
#define HIPSMITH_PAIR hipsmith::Float16Pair<Native>
#define HIPSMITH_GENERIC  \
  template <class Native> \
  HIPSMITH_ANYWHERE

#define HIPSMITH_ARITHMETIC(op, name)                                                            \
  HIPSMITH_GENERIC HIPSMITH_ONE operator op(HIPSMITH_ONE a, HIPSMITH_ONE b) {                    \
    static_assert(hipsmith::kHasOperators<Native>,                                               \
                  "torch's flags forbid " #op " on __half: use __h" #name                        \
                  ", or pass -U__HIP_NO_HALF_OPERATORS__");                                      \
    return a.data op b.data;                                                                     \
  }                                                                                              \
  HIPSMITH_GENERIC HIPSMITH_PAIR operator op(HIPSMITH_PAIR a, HIPSMITH_PAIR b) {                 \
    return vector_of(a) op vector_of(b);                                                         \
  }                                                                                              \
  HIPSMITH_GENERIC auto& operator op## = (HIPSMITH_ONE & a, hipsmith::Exactly<HIPSMITH_ONE> b) { \
    return a = a op b;                                                                           \
  }                                                                                              \
  HIPSMITH_GENERIC auto& operator op## = (HIPSMITH_PAIR & a, HIPSMITH_PAIR b) {                  \
    return a = a op b;                                                                           \
  }                                                                                              \
  HIPSMITH_GENERIC auto __h##name(HIPSMITH_ONE a, hipsmith::Exactly<HIPSMITH_ONE> b) {           \
    return HIPSMITH_ONE(a.data op b.data);                                                       \
  }                                                                                              \
  HIPSMITH_GENERIC auto __h##name##2(HIPSMITH_PAIR a, HIPSMITH_PAIR b) { return a op b; }
HIPSMITH_ARITHMETIC(+, add)
HIPSMITH_ARITHMETIC(-, sub)
HIPSMITH_ARITHMETIC(*, mul)
HIPSMITH_ARITHMETIC(/, div)

#define HIPSMITH_COMPARISON(op, name)                                             \
  HIPSMITH_GENERIC bool operator op(HIPSMITH_ONE a, HIPSMITH_ONE b) {             \
    static_assert(hipsmith::kHasOperators<Native>,                                \
                  "torch's flags forbid " #op " on __half: use " #name            \
                  ", or pass -U__HIP_NO_HALF_OPERATORS__");                       \
    return a.data op b.data;                                                      \
  }                                                                               \
  HIPSMITH_GENERIC bool name(HIPSMITH_ONE a, hipsmith::Exactly<HIPSMITH_ONE> b) { \
    return a.data op b.data;                                                      \
  }
HIPSMITH_COMPARISON(==, __heq)
HIPSMITH_COMPARISON(!=, __hne)
HIPSMITH_COMPARISON(<, __hlt)
HIPSMITH_COMPARISON(<=, __hle)
HIPSMITH_COMPARISON(>, __hgt)
HIPSMITH_COMPARISON(>=, __hge)

#define HIPSMITH_ELEMENTWISE(one, pair, value)                                \
  HIPSMITH_GENERIC HIPSMITH_ONE one(HIPSMITH_ONE a) { return Native(value); } \
  HIPSMITH_GENERIC HIPSMITH_PAIR pair(HIPSMITH_PAIR a) { return {one(a.x), one(a.y)}; }
HIPSMITH_ELEMENTWISE(operator-, operator-, -a.data)
HIPSMITH_ELEMENTWISE(__hneg, __hneg2, -a.data)
HIPSMITH_ELEMENTWISE(__habs, __habs2, __builtin_elementwise_abs(a.data))
HIPSMITH_ELEMENTWISE(hrcp, h2rcp, 1 / float(a.data))
HIPSMITH_ELEMENTWISE(hsqrt, h2sqrt, __builtin_sqrtf(a.data))
HIPSMITH_ELEMENTWISE(hrsqrt, h2rsqrt, 1 / __builtin_sqrtf(a.data))
HIPSMITH_ELEMENTWISE(hexp, h2exp, __builtin_expf(a.data))
HIPSMITH_ELEMENTWISE(hexp2, h2exp2, __builtin_exp2f(a.data))
HIPSMITH_ELEMENTWISE(hlog, h2log, __builtin_logf(a.data))
HIPSMITH_ELEMENTWISE(hlog2, h2log2, __builtin_log2f(a.data))
HIPSMITH_ELEMENTWISE(hfloor, h2floor, __builtin_floorf(a.data))
HIPSMITH_ELEMENTWISE(hceil, h2ceil, __builtin_ceilf(a.data))
HIPSMITH_ELEMENTWISE(hrint, h2rint, __builtin_rintf(a.data))

HIPSMITH_GENERIC bool __hisnan(HIPSMITH_ONE a) { return __builtin_isnan(float(a.data)); }
HIPSMITH_GENERIC bool __hisinf(HIPSMITH_ONE a) { return __builtin_isinf(float(a.data)); }
HIPSMITH_GENERIC HIPSMITH_ONE __hmax(HIPSMITH_ONE a, HIPSMITH_ONE b) {
  return Native(__builtin_fmaxf(a.data, b.data));
}
HIPSMITH_GENERIC HIPSMITH_ONE __hmin(HIPSMITH_ONE a, HIPSMITH_ONE b) {
  return Native(__builtin_fminf(a.data, b.data));
}
HIPSMITH_GENERIC HIPSMITH_PAIR __hmax2(HIPSMITH_PAIR a, HIPSMITH_PAIR b) {
  return {__hmax(a.x, b.x), __hmax(a.y, b.y)};
}
HIPSMITH_GENERIC HIPSMITH_PAIR __hmin2(HIPSMITH_PAIR a, HIPSMITH_PAIR b) {
  return {__hmin(a.x, b.x), __hmin(a.y, b.y)};
}
HIPSMITH_GENERIC HIPSMITH_ONE __hfma(HIPSMITH_ONE a, HIPSMITH_ONE b, HIPSMITH_ONE c) {
  return __builtin_elementwise_fma(a.data, b.data, c.data);
}
HIPSMITH_GENERIC HIPSMITH_PAIR __hfma2(HIPSMITH_PAIR a, HIPSMITH_PAIR b, HIPSMITH_PAIR c) {
  return __builtin_elementwise_fma(vector_of(a), vector_of(b), vector_of(c));
}

HIPSMITH_GENERIC float __low2float(HIPSMITH_PAIR pair) { return pair.x.data; }
HIPSMITH_GENERIC float __high2float(HIPSMITH_PAIR pair) { return pair.y.data; }
HIPSMITH_GENERIC HIPSMITH_PAIR __lowhigh2highlow(HIPSMITH_PAIR pair) { return {pair.y, pair.x}; }

#ifdef __HIP__
template <class Native>
HIPSMITH_DEVICE HIPSMITH_PAIR unsafeAtomicAdd(HIPSMITH_PAIR* address, HIPSMITH_PAIR value) {
  using Shorts = short __attribute__((ext_vector_type(2)));
  if constexpr (__is_same(Native, __bf16)) {
    const auto bits = __builtin_bit_cast(Shorts, value);
    return __builtin_bit_cast(HIPSMITH_PAIR,
                              __builtin_amdgcn_flat_atomic_fadd_v2bf16((Shorts*)address, bits));
  } else {
    using Vector = typename HIPSMITH_PAIR::Vector;
    return __builtin_amdgcn_flat_atomic_fadd_v2f16((Vector*)address, vector_of(value));
  }
}

// The hardware adds only pairs, so the neighbour gets a zero.
template <class Native>
HIPSMITH_DEVICE HIPSMITH_ONE unsafeAtomicAdd(HIPSMITH_ONE* address,
                                             hipsmith::Exactly<HIPSMITH_ONE> value) {
  const bool high = uintptr_t(address) & 2;
  const HIPSMITH_ONE zero = Native(-0.0f);
  const HIPSMITH_PAIR addend(high ? zero : value, high ? value : zero);
  const HIPSMITH_PAIR before = unsafeAtomicAdd((HIPSMITH_PAIR*)(address - high), addend);
  return high ? before.y : before.x;
}

template <class T, HIPSMITH_IF(__is_class(T))>
HIPSMITH_DEVICE auto atomicAdd(T* address, hipsmith::Exactly<T> value)
    -> decltype(unsafeAtomicAdd(address, value)) {
  return unsafeAtomicAdd(address, value);
}
#endif

// The conversions, whose names spell out the type: `one` for a number, `pair` for two.
#define HIPSMITH_FLOAT16_CONVERSIONS(One, Pair, one, pair)                                         \
  HIPSMITH_ANYWHERE One __float2##one(float x) { return decltype(One::data)(x); }                  \
  HIPSMITH_ANYWHERE One __float2##one##_rn(float x) { return decltype(One::data)(x); }             \
  HIPSMITH_ANYWHERE One __double2##one(double x) { return decltype(One::data)(x); }                \
  HIPSMITH_ANYWHERE One __int2##one##_rn(int x) { return decltype(One::data)(x); }                 \
  HIPSMITH_ANYWHERE float __##one##2float(One x) { return x.data; }                                \
  HIPSMITH_ANYWHERE int __##one##2int_rn(One x) { return __builtin_rintf(x.data); }                \
  HIPSMITH_ANYWHERE int __##one##2int_rz(One x) { return float(x.data); }                          \
  HIPSMITH_ANYWHERE short __##one##_as_short(One x) { return x.__x; }                              \
  HIPSMITH_ANYWHERE unsigned short __##one##_as_ushort(One x) { return x.__x; }                    \
  HIPSMITH_ANYWHERE One __short_as_##one(short x) { return __builtin_bit_cast(One, x); }           \
  HIPSMITH_ANYWHERE One __ushort_as_##one(unsigned short x) { return __builtin_bit_cast(One, x); } \
  HIPSMITH_ANYWHERE One __low2##one(Pair both) { return both.x; }                                  \
  HIPSMITH_ANYWHERE One __high2##one(Pair both) { return both.y; }                                 \
  HIPSMITH_ANYWHERE Pair __low2##pair(Pair both) { return {both.x, both.x}; }                      \
  HIPSMITH_ANYWHERE Pair __high2##pair(Pair both) { return {both.y, both.y}; }                     \
  HIPSMITH_ANYWHERE Pair __##one##2##pair(One x) { return {x, x}; }                                \
  HIPSMITH_ANYWHERE Pair __halves2##pair(One x, One y) { return {x, y}; }                          \
  HIPSMITH_ANYWHERE Pair make_##pair(One x, One y) { return {x, y}; }                              \
  HIPSMITH_ANYWHERE Pair __float2##pair##_rn(float x) {                                            \
    return __##one##2##pair(__float2##one(x));                                                     \
  }                                                                                                \
  HIPSMITH_ANYWHERE Pair __floats2##pair##_rn(float x, float y) {                                  \
    return {__float2##one(x), __float2##one(y)};                                                   \
  }                                                                                                \
  HIPSMITH_ANYWHERE Pair __float22##pair##_rn(float2 both) {                                       \
    return __floats2##pair##_rn(both.x, both.y);                                                   \
  }                                                                                                \
  HIPSMITH_ANYWHERE float2 __##pair##2float2(Pair both) {                                          \
    return {float(both.x.data), float(both.y.data)};                                               \
  }
