// A stand-in for HIP's runtime header: enough to compile kernels without ROCm.
#pragma once

#include <hip/hip_vector_types.h>
#include <hip/hip_version.h>

#ifdef __HIP__
#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__
#endif

// Device overloads come before the C library, so that `std::` picks them up as well.
#include <hipsmith/atomics.h>
#include <hipsmith/bits.h>
#include <hipsmith/conversions.h>
#include <hipsmith/math.h>
#include <hipsmith/min_max.h>
#include <hipsmith/printf.h>
#include <hipsmith/wave.h>
#include <hipsmith/wave_sync.h>
#include <hipsmith/workgroup.h>

#define hipLaunchKernelGGL(kernel, ...) HIPSMITH_LAUNCH((kernel), __VA_ARGS__)
#define HIPSMITH_LAUNCH(kernel, grid, block, lds, queue, ...) \
  do {                                                        \
    kernel<<<(grid), (block), (lds), (queue)>>>(__VA_ARGS__); \
  } while (0)
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define CUDA_SUCCESS hipSuccess
#endif

#ifdef __HIPCC_RTC__
// hipRTC includes these for every source.
#include <hip/hip_bfloat16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#else
#include <assert.h>
#include <float.h>
#include <hip/hip_runtime_api.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __HIP__
#include <hipsmith/placement_new.h>
#endif
#endif
