// Device memory that a template keeps from call to call.
#pragma once

#include "basics.h"

// At least `bytes` for this Config alone, zeroed when first handed out and never again: a kernel
// must leave zero whatever it needs to find zero. Null if the device is out of memory; return
// without launching then, and the dispatch reports the error.
template <class Config>
void* scratch(size_t bytes) {
  static void* memory = nullptr;
  static size_t capacity = 0;
  if (bytes <= capacity) return memory;
#if defined(__HIP__)
  const bool ready = (!capacity || hipFree(memory) == hipSuccess) &&
                     hipMalloc(&memory, bytes) == hipSuccess &&
                     hipMemset(memory, 0, bytes) == hipSuccess;
#else
  const bool ready = (!capacity || cudaFree(memory) == cudaSuccess) &&
                     cudaMalloc(&memory, bytes) == cudaSuccess &&
                     cudaMemset(memory, 0, bytes) == cudaSuccess;
#endif
  capacity = ready ? bytes : 0;
  return ready ? memory : nullptr;
}

// The same for `count` of T. Each list of tags has memory of its own, as in <float, Config, Sums>.
template <class T, class... Tags>
T* scratch_array(size_t count) {
  return static_cast<T*>(scratch<T*(Tags * ...)>(count * sizeof(T)));
}
