// A stand-in for HIP's runtime header.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define HIPSMITH_BOUNDS(threads, waves, ...) \
  __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))
#define __launch_bounds__(...) HIPSMITH_BOUNDS(__VA_ARGS__, 1)

struct dim3 {
  uint32_t x, y, z;
  __host__ __device__ constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1)
      : x(x), y(y), z(z) {}
};
typedef enum { hipSuccess = 0 } hipError_t;
typedef struct ihipStream_t* hipStream_t;
extern "C" hipError_t hipGetLastError();
extern "C" hipError_t hipLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t);
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);
#define hipLaunchKernelGGL(kernel, grid, block, lds, queue, ...) \
  kernel<<<(grid), (block), (lds), (queue)>>>(__VA_ARGS__)

#define HIPSMITH_AXIS(axis, value)                                    \
  __declspec(property(get = get_##axis)) uint32_t axis;               \
  static __device__ __forceinline__ uint32_t get_##axis() { return value; }
#define HIPSMITH_INDEX(name, X, Y, Z)                            \
  struct __hip_builtin_##name##_t {                              \
    HIPSMITH_AXIS(x, X) HIPSMITH_AXIS(y, Y) HIPSMITH_AXIS(z, Z)  \
  };                                                             \
  extern const __device__ __attribute__((weak)) __hip_builtin_##name##_t name;
#define HIPSMITH_COUNT(i) ((const __attribute__((address_space(4))) uint32_t*)__builtin_amdgcn_implicitarg_ptr())[i]
HIPSMITH_INDEX(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(), __builtin_amdgcn_workitem_id_z())
HIPSMITH_INDEX(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(), __builtin_amdgcn_workgroup_id_z())
HIPSMITH_INDEX(blockDim, __builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y(), __builtin_amdgcn_workgroup_size_z())
HIPSMITH_INDEX(gridDim, HIPSMITH_COUNT(0), HIPSMITH_COUNT(1), HIPSMITH_COUNT(2))

__device__ __forceinline__ void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
__device__ __forceinline__ void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__device__ __forceinline__ void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
template <class T, class U> __device__ __forceinline__ T atomicAdd(T* address, U value) {
  return __hip_atomic_fetch_add(address, T(value), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
struct __hip_bfloat16 { uint16_t __x; };
