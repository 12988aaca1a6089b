// The runtime's header and the arithmetic of shapes, for any task and any target.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif

__host__ __device__ constexpr int ceil_div(int x, int y) { return (x + y - 1) / y; }

// A dimension that the recipe fixes is a constant in the template's Config; any other is 0 there.
__host__ __device__ constexpr int fixed_or(int fixed, int given) { return fixed ? fixed : given; }
