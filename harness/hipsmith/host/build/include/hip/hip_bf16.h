// bfloat16. No package has HIP 7.1's own header, so this follows the versions before and after it.
#pragma once

#include <hipsmith/float16.h>

using __bf16_2 = __bf16 __attribute__((ext_vector_type(2)));

struct __hip_bfloat16_raw {
  ushort x;
};

struct alignas(4) __hip_bfloat162_raw {
  ushort x, y;
};

#define HIPSMITH_BFLOAT16_FROM(T) \
  HIPSMITH_ANYWHERE __hip_bfloat16(T value) : __x_bf16(value) {}
#define HIPSMITH_BFLOAT16_TO(T) \
  HIPSMITH_ANYWHERE operator T() const { return __x_bf16; }
#define HIPSMITH_BFLOAT16_CASTS(T) HIPSMITH_BFLOAT16_FROM(T) HIPSMITH_BFLOAT16_TO(T)

struct __hip_bfloat16 {
  __hip_bfloat16() = default;
  __host__ __device__ constexpr __hip_bfloat16(const __hip_bfloat16_raw& raw) : __x(raw.x) {}
  HIPSMITH_ANYWHERE operator __hip_bfloat16_raw() const { return {__x}; }
  HIPSMITH_ANYWHERE operator __hip_bfloat16_raw() const volatile { return {__x}; }
  HIPSMITH_ANYWHERE __hip_bfloat16& operator=(const __hip_bfloat16_raw& raw) {
    return __x = raw.x, *this;
  }
  template <class Raw, HIPSMITH_IF(__is_convertible(Raw, __hip_bfloat16_raw))>
  HIPSMITH_ANYWHERE void operator=(const Raw& raw) volatile {
    __x = __hip_bfloat16_raw(raw).x;
  }

  HIPSMITH_BFLOAT16_CASTS(__bf16)
  HIPSMITH_BFLOAT16_CASTS(float)
  HIPSMITH_BFLOAT16_CASTS(double)
  HIPSMITH_BFLOAT16_CASTS(short)
  HIPSMITH_BFLOAT16_CASTS(ushort)
  HIPSMITH_BFLOAT16_CASTS(int)
  HIPSMITH_BFLOAT16_CASTS(uint)
  HIPSMITH_BFLOAT16_TO(bool)
  HIPSMITH_BFLOAT16_TO(char)
  HIPSMITH_BFLOAT16_TO(signed char)
  HIPSMITH_BFLOAT16_TO(uchar)
  HIPSMITH_BFLOAT16_TO(long)
  HIPSMITH_BFLOAT16_TO(ulong)
  HIPSMITH_BFLOAT16_TO(long long)
  HIPSMITH_BFLOAT16_TO(ullong)

 protected:
  union {
    ushort __x;
    __bf16 __x_bf16;
  };
};

struct alignas(4) __hip_bfloat162 {
  union {
    struct {
      __hip_bfloat16 x, y;
    };
    __bf16_2 __xy_bf162;
  };

  __hip_bfloat162() = default;
  // Not the default, as in HIP, where this keeps a pair out of __builtin_bit_cast.
  HIPSMITH_ANYWHERE __hip_bfloat162(const __hip_bfloat162& other) : x(other.x), y(other.y) {}
  __host__ __device__ constexpr __hip_bfloat162(const __hip_bfloat16& x, const __hip_bfloat16& y)
      : x(x), y(y) {}
  HIPSMITH_ANYWHERE __hip_bfloat162(const __hip_bfloat162_raw& raw)
      : x(__hip_bfloat16_raw{raw.x}), y(__hip_bfloat16_raw{raw.y}) {}
  HIPSMITH_ANYWHERE __hip_bfloat162(__bf16_2 both) : __xy_bf162(both) {}
  HIPSMITH_ANYWHERE operator __bf16_2() const { return __xy_bf162; }
  HIPSMITH_ANYWHERE operator float2() const { return {x, y}; }
  HIPSMITH_ANYWHERE operator __hip_bfloat162_raw() const {
    return __builtin_bit_cast(__hip_bfloat162_raw, __xy_bf162);
  }
};

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7FFF)

HIPSMITH_NATIVE(__hip_bfloat16, __bf16)
HIPSMITH_NATIVE(__hip_bfloat162, __bf16_2)
HIPSMITH_FLOAT16_FUNCTIONS(__hip_bfloat16, __hip_bfloat162, bfloat16, bfloat162)
HIPSMITH_FLOAT16_OPERATORS(__hip_bfloat16, __hip_bfloat162)

HIPSMITH_ANYWHERE __hip_bfloat16 __double2bfloat16(double x) { return x; }
HIPSMITH_ANYWHERE __hip_bfloat162 __hmax2(__hip_bfloat162 a, __hip_bfloat162 b) {
  return {__hmax(a.x, b.x), __hmax(a.y, b.y)};
}
HIPSMITH_ANYWHERE __hip_bfloat162 __hmin2(__hip_bfloat162 a, __hip_bfloat162 b) {
  return {__hmin(a.x, b.x), __hmin(a.y, b.y)};
}

#ifdef __HIP__
HIPSMITH_FLOAT16_DEVICE_FUNCTIONS(__hip_bfloat16, __hip_bfloat162, short2::Native_vec_,
                                  __builtin_amdgcn_flat_atomic_fadd_v2bf16)
HIPSMITH_SHUFFLES(__hip_bfloat162)
#endif
