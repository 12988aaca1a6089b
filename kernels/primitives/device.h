// What the two runtimes spell differently: the card's size, and launches with much shared memory.
#pragma once

#include "wave.h"

namespace primitives {

// For __launch_bounds__: use so few registers that a compute unit can hold 1,024 threads. CUDA asks
// for that in workgroups, and HIP in waves for each of four SIMDs.
template <int Threads>
constexpr int kResident = kLanes == 32 ? 1024 / Threads : 1024 / kLanes / 4;

inline int compute_units() {
  int device = 0, count = 1;
#if defined(__HIP__)
  (void)hipGetDevice(&device);
  (void)hipDeviceGetAttribute(&count, hipDeviceAttributeMultiprocessorCount, device);
#else
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device);
#endif
  return count;
}

// As `opaque`, for an address in shared memory.
template <class T>
INLINE T* opaque_shared(T* pointer) {
#if defined(__HIP__)
  return pointer;
#else
  return static_cast<T*>(
      __cvta_shared_to_generic(opaque<uint32_t>(__cvta_generic_to_shared(pointer))));
#endif
}

// The workgroup's shared memory, in a kernel that `launch_with<Shared>` started.
template <class Shared>
INLINE Shared& shared_memory() {
  extern __shared__ uint4 dynamic_shared[];
  return *opaque_shared(reinterpret_cast<Shared*>(dynamic_shared));
}

template <class Shared, class Kernel, class... Arguments>
void launch_with(Kernel kernel, int workgroups, int threads, Arguments... arguments) {
#if !defined(__HIP__)
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
#endif
  kernel<<<workgroups, threads, sizeof(Shared)>>>(arguments...);
}

}  // namespace primitives
