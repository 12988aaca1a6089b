// A stand-in for HIP's runtime header: enough to compile kernels for gfx950 without ROCm.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/hip_vector_types.h>

#ifdef __HIP__
// Device overloads come before the C library, so that `std::` picks them up as well.
#include <hipsmith/atomics.h>
#include <hipsmith/bits.h>
#include <hipsmith/byte_select.h>
#include <hipsmith/math.h>
#include <hipsmith/printf.h>
#include <hipsmith/wave.h>
#include <hipsmith/workgroup.h>

#define hipLaunchKernelGGL(kernel, ...) HIPSMITH_LAUNCH((kernel), __VA_ARGS__)
#define HIPSMITH_LAUNCH(kernel, grid, block, lds, queue, ...) \
  do {                                                        \
    kernel<<<(grid), (block), (lds), (queue)>>>(__VA_ARGS__); \
  } while (0)
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#endif

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
