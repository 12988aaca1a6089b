// HIP's keywords, which mean nothing in a plain C++ file.
#pragma once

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

}  // namespace hipsmith

#define HIPSMITH_IF(...) hipsmith::If<(__VA_ARGS__)> = 0
