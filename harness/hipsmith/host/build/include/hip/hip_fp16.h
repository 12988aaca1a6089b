// IEEE half precision. Torch's flags take away the casts and the operators.
#pragma once

#include <hipsmith/float16.h>

using _Float16_2 = _Float16 __attribute__((ext_vector_type(2)));

struct __half_raw {
  union {
    _Float16 data;
    ushort x;
  };
};

struct __half2_raw {
  union {
    struct {
      __half_raw x, y;
    };
    _Float16_2 data;
  };
};

struct __half {
  __half() = default;
  __host__ __device__ constexpr __half(const __half_raw& raw) : data(raw.data) {}
  HIPSMITH_ANYWHERE operator __half_raw() const { return {{data}}; }
  HIPSMITH_ANYWHERE operator __half_raw() const volatile { return {{data}}; }
  HIPSMITH_ANYWHERE __half& operator=(const __half_raw& raw) { return data = raw.data, *this; }
  template <class Raw, HIPSMITH_IF(__is_convertible(Raw, __half_raw))>
  HIPSMITH_ANYWHERE void operator=(const Raw& raw) volatile {
    data = __half_raw(raw).data;
  }

#ifndef __HIP_NO_HALF_CONVERSIONS__
  HIPSMITH_ANYWHERE __half(_Float16 value) : data(value) {}
  template <class T, HIPSMITH_IF(hipsmith::kIsNumber<T>)>
  HIPSMITH_ANYWHERE __half(T value) : data(value) {}
  template <class T, HIPSMITH_IF(hipsmith::kIsNumber<T> || __is_same(T, _Float16))>
  HIPSMITH_ANYWHERE operator T() const {
    return data;
  }
#endif

 protected:
  union {
    _Float16 data;
    ushort __x;
  };
};

struct __half2 {
  union {
    struct {
      __half x, y;
    };
    _Float16_2 data;
  };

  __half2() = default;
  __host__ __device__ constexpr __half2(const __half& x, const __half& y) : x(x), y(y) {}
  HIPSMITH_ANYWHERE __half2(const __half2_raw& raw) : data(raw.data) {}
  HIPSMITH_ANYWHERE __half2(_Float16_2 both) : data(both) {}
  HIPSMITH_ANYWHERE operator _Float16_2() const { return data; }
  HIPSMITH_ANYWHERE operator __half2_raw() const { return __builtin_bit_cast(__half2_raw, data); }
};

#ifndef HIP_NO_HALF
using half = __half;
using half2 = __half2;
#endif

#define HIPRT_ZERO_FP16 __ushort_as_half(0x0000)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3C00)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define HIPRT_INF_FP16 __ushort_as_half(0x7C00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7FFF)

HIPSMITH_NATIVE(__half, _Float16)
HIPSMITH_NATIVE(__half2, _Float16_2)
HIPSMITH_FLOAT16_FUNCTIONS(__half, __half2, half, half2)
#ifndef __HIP_NO_HALF_OPERATORS__
HIPSMITH_FLOAT16_OPERATORS(__half, __half2)
#endif

HIPSMITH_ANYWHERE __half __float2half_rn(float x) { return __float2half(x); }
HIPSMITH_ANYWHERE __half2 __floats2half2_rn(float x, float y) { return __float22half2_rn({x, y}); }
HIPSMITH_ANYWHERE __half2 __float2half2_rn(float x) { return __floats2half2_rn(x, x); }
HIPSMITH_ANYWHERE __half2 make_half2(__half x, __half y) { return {x, y}; }
HIPSMITH_ANYWHERE __half __hmax_nan(__half a, __half b) {
  return __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b);
}
HIPSMITH_ANYWHERE __half __hmin_nan(__half a, __half b) {
  return __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b);
}

#ifdef __HIP__
HIPSMITH_FLOAT16_DEVICE_FUNCTIONS(__half, __half2, _Float16_2,
                                  __builtin_amdgcn_flat_atomic_fadd_v2f16)
HIPSMITH_SHUFFLES(__half2)
HIPSMITH_DOT(__half2, float, _Float16_2, fdot2)

namespace hipsmith {

HIPSMITH_DEVICE __half saturated(__half x) { return __float2half(__saturatef(__half2float(x))); }
HIPSMITH_DEVICE __half2 saturated(__half2 both) { return {saturated(both.x), saturated(both.y)}; }
HIPSMITH_DEVICE __half half_towards(float x, bool up) {
  return from_native<__half>(round_towards<_Float16, ushort>(x, up));
}

}  // namespace hipsmith

HIPSMITH_DEVICE __half __float2half_rd(float x) { return hipsmith::half_towards(x, false); }
HIPSMITH_DEVICE __half __float2half_ru(float x) { return hipsmith::half_towards(x, true); }
HIPSMITH_DEVICE __half __float2half_rz(float x) { return hipsmith::half_towards(x, x < 0); }

#define HIPSMITH_HALF_EXTRAS(T, suffix)                           \
  HIPSMITH_DEVICE T __hadd##suffix##_sat(T a, T b) {              \
    return hipsmith::saturated(__hadd##suffix(a, b));             \
  }                                                               \
  HIPSMITH_DEVICE T __hsub##suffix##_sat(T a, T b) {              \
    return hipsmith::saturated(__hsub##suffix(a, b));             \
  }                                                               \
  HIPSMITH_DEVICE T __hmul##suffix##_sat(T a, T b) {              \
    return hipsmith::saturated(__hmul##suffix(a, b));             \
  }                                                               \
  HIPSMITH_DEVICE T __hfma##suffix##_sat(T a, T b, T c) {         \
    return hipsmith::saturated(__hfma##suffix(a, b, c));          \
  }                                                               \
  HIPSMITH_LOAD(T)                                                \
  HIPSMITH_DEVICE T __ldca(const T* address) { return *address; } \
  HIPSMITH_DEVICE T __ldcg(const T* address) { return *address; } \
  HIPSMITH_DEVICE T __ldcs(const T* address) { return *address; }
HIPSMITH_HALF_EXTRAS(__half, )
HIPSMITH_HALF_EXTRAS(__half2, 2)

// Whichever rounding the name has, HIP 7.1 truncates to an integer and rounds to the nearest half.
#define HIPSMITH_HALF_AND_INTEGER(T, name, rounding)                                     \
  HIPSMITH_DEVICE T __half2##name##_##rounding(__half x) { return hipsmith::native(x); } \
  HIPSMITH_DEVICE __half __##name##2half_##rounding(T x) {                               \
    return hipsmith::from_native<__half>(x);                                             \
  }
#define HIPSMITH_DIRECTED_ROUNDINGS(T, name) \
  HIPSMITH_HALF_AND_INTEGER(T, name, rd)     \
  HIPSMITH_HALF_AND_INTEGER(T, name, ru) HIPSMITH_HALF_AND_INTEGER(T, name, rz)
#define HIPSMITH_ALL_ROUNDINGS(T, name) \
  HIPSMITH_HALF_AND_INTEGER(T, name, rn) HIPSMITH_DIRECTED_ROUNDINGS(T, name)
HIPSMITH_ALL_ROUNDINGS(short, short)
HIPSMITH_ALL_ROUNDINGS(ushort, ushort)
HIPSMITH_ALL_ROUNDINGS(uint, uint)
HIPSMITH_ALL_ROUNDINGS(long long, ll)
HIPSMITH_ALL_ROUNDINGS(ullong, ull)
HIPSMITH_DIRECTED_ROUNDINGS(int, int)
HIPSMITH_DEVICE int __half2int_rn(__half x) { return hipsmith::native(x); }

#if defined(HIP_ENABLE_EXTRA_WARP_SYNC_TYPES) && !defined(__HIP_NO_HALF_OPERATORS__)
HIPSMITH_NUMBER_REDUCTIONS(__half)
#endif
#endif
