// What every template's launch function receives, on any target.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif

// C = quantise(A) * transpose(B). The members follow the arguments of launch() in glue.py.
struct Problem {
  const uint16_t* a;        // m x k, bf16
  const uint8_t* b;         // n x k, E2M1, shuffled
  const uint8_t* b_scales;  // n x k/32, E8M0, shuffled and padded
  uint16_t* c;              // m x n, bf16
  int m, n, k;
};

__host__ __device__ constexpr int ceil_div(int x, int y) { return (x + y - 1) / y; }

// A dimension that the recipe fixes is a constant in the template's Config; any other is 0 there.
__host__ __device__ constexpr int fixed_or(int fixed, int given) { return fixed ? fixed : given; }
