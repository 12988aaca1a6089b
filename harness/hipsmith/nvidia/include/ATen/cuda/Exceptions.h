// For where the headers of cuBLAS, cuSPARSE and cuSOLVER are absent: all of this header but them.
#pragma once

#include <c10/cuda/CUDAException.h>

#define AT_CUDA_CHECK(status) C10_CUDA_CHECK(status)
