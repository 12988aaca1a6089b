// HIP's keywords, which mean nothing in a plain C++ file, and the types that need no include.
#pragma once

// A source for hipRTC has no C library, and may define `uint64_t` as it likes.
#ifdef __HIPCC_RTC__
using size_t = __SIZE_TYPE__;
using ptrdiff_t = __PTRDIFF_TYPE__;
#else
#include <stddef.h>
#include <stdint.h>
#endif

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using ullong = unsigned long long;
using __hip_int8_t = signed char;
using __hip_int16_t = short;
using __hip_int32_t = int;
using __hip_int64_t = long long;
using __hip_uint8_t = uchar;
using __hip_uint16_t = ushort;
using __hip_uint32_t = uint;
using __hip_uint64_t = ullong;

struct dim3 {
  uint x, y, z;
  constexpr dim3(uint x = 1, uint y = 1, uint z = 1) : x(x), y(y), z(z) {}
};

#ifdef __HIP__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __noinline__
#endif

#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#define HIPSMITH_THREADS(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define HIPSMITH_THREADS_AND_WAVES(threads, waves) \
  HIPSMITH_THREADS(threads) __attribute__((amdgpu_waves_per_eu(waves)))
#define HIPSMITH_THIRD(first, second, third, ...) third
#define __launch_bounds__(...) \
  HIPSMITH_THIRD(__VA_ARGS__, HIPSMITH_THREADS_AND_WAVES, HIPSMITH_THREADS, )(__VA_ARGS__)

#define HIPSMITH_DEVICE __device__ __forceinline__
#define HIPSMITH_ANYWHERE __host__ __device__ __forceinline__

// The standard library's headers take longer to parse than most kernels, so ours avoid them.
namespace hipsmith {

template <bool kCondition, class T>
struct EnableIf {};
template <class T>
struct EnableIf<true, T> {
  using type = T;
};
template <bool kCondition, class T = int>
using If = typename EnableIf<kCondition, T>::type;

// A parameter that converts its argument instead of taking part in deduction.
template <class T>
using Exactly = If<true, T>;

// The language's own numbers, without __bf16, _Float16 and __int128.
template <class T>
constexpr bool kIsInteger = __is_integral(T) && sizeof(T) <= 8;
template <class T>
constexpr bool kIsNumber = kIsInteger<T> || __is_same(T, float) || __is_same(T, double);

}  // namespace hipsmith

#define HIPSMITH_IF(...) hipsmith::If<(__VA_ARGS__)> = 0
