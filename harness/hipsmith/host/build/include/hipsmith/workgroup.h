// A thread's place in the grid, barriers and fences.
#pragma once

#include <hipsmith/attributes.h>

namespace hipsmith {

// The workgroup counts open the hidden kernel arguments.
HIPSMITH_DEVICE uint workgroups(int axis) {
  using Constant = const __attribute__((address_space(4))) uint;
  return ((Constant*)__builtin_amdgcn_implicitarg_ptr())[axis];
}

}  // namespace hipsmith

#define HIPSMITH_AXIS(axis, value)                  \
  __declspec(property(get = get_##axis)) uint axis; \
  static HIPSMITH_DEVICE uint get_##axis() { return value; }
#define HIPSMITH_COORDINATES(name, X, Y, Z)                     \
  struct __hip_builtin_##name##_t {                             \
    HIPSMITH_AXIS(x, X)                                         \
    HIPSMITH_AXIS(y, Y)                                         \
    HIPSMITH_AXIS(z, Z)                                         \
    HIPSMITH_DEVICE operator dim3() const { return {X, Y, Z}; } \
  };                                                            \
  static constexpr __device__ __hip_builtin_##name##_t name{};
#define HIPSMITH_BUILTIN_COORDINATES(name, builtin) \
  HIPSMITH_COORDINATES(name, builtin##_x(), builtin##_y(), builtin##_z())

HIPSMITH_BUILTIN_COORDINATES(threadIdx, __builtin_amdgcn_workitem_id)
HIPSMITH_BUILTIN_COORDINATES(blockIdx, __builtin_amdgcn_workgroup_id)
HIPSMITH_BUILTIN_COORDINATES(blockDim, __builtin_amdgcn_workgroup_size)
HIPSMITH_COORDINATES(gridDim, hipsmith::workgroups(0), hipsmith::workgroups(1),
                     hipsmith::workgroups(2))

namespace hipsmith {

HIPSMITH_DEVICE uint flat_thread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
HIPSMITH_DEVICE uint flat_workgroup() {
  return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

}  // namespace hipsmith

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

HIPSMITH_DEVICE void __threadfence_block() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
HIPSMITH_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
HIPSMITH_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

HIPSMITH_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

HIPSMITH_DEVICE int __syncthreads_count(int predicate) {
  __shared__ int total;
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) total = 0;
  __syncthreads();
  if (predicate) __hip_atomic_fetch_add(&total, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  const int count = total;
  __syncthreads();
  return count;
}
HIPSMITH_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
HIPSMITH_DEVICE int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }

HIPSMITH_DEVICE long long clock64() { return __builtin_readcyclecounter(); }
HIPSMITH_DEVICE long long wall_clock64() { return __builtin_readsteadycounter(); }
HIPSMITH_DEVICE long long __clock64() { return clock64(); }
HIPSMITH_DEVICE long long __clock() { return clock64(); }
HIPSMITH_DEVICE long long clock() { return clock64(); }
HIPSMITH_DEVICE void __named_sync() { __builtin_amdgcn_s_barrier(); }

// HIP leaves these names of hardware registers defined, so a file cannot use them for its own.
#define HW_ID 4
#define XCC_ID 20
#define GETREG_IMMED(last_bit, offset, id) ((last_bit) << 11 | (offset) << 6 | (id))

// The die, the shader engine and the compute unit, in 4, 2 and 4 bits.
HIPSMITH_DEVICE uint __smid() {
  const uint die = __builtin_amdgcn_s_getreg(GETREG_IMMED(3, 0, XCC_ID));
  const uint engine = __builtin_amdgcn_s_getreg(GETREG_IMMED(1, 13, HW_ID));
  return die << 6 | engine << 4 | __builtin_amdgcn_s_getreg(GETREG_IMMED(3, 8, HW_ID));
}

HIPSMITH_DEVICE void* memcpy(void* to, const void* from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
HIPSMITH_DEVICE void* memset(void* to, int value, size_t bytes) {
  return __builtin_memset(to, value, bytes);
}
