// For where the headers of cuBLAS, cuSPARSE and cuSOLVER are absent: all of this header but them.
#pragma once

#include <ATen/Context.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

namespace at::cuda {

int64_t getNumGPUs();
bool is_available();
int warp_size();
cudaDeviceProp* getCurrentDeviceProperties();
cudaDeviceProp* getDeviceProperties(c10::DeviceIndex device);

}  // namespace at::cuda
