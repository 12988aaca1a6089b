// AMD's launches that take two events to record.
#pragma once

#include <hip/hip_runtime.h>

// Its grid counts threads, not workgroups.
extern "C" hipError_t hipExtModuleLaunchKernel(hipFunction_t, uint threads_x, uint threads_y,
                                               uint threads_z, uint block_x, uint block_y,
                                               uint block_z, size_t lds, hipStream_t,
                                               void** arguments, void** extra,
                                               hipEvent_t start = nullptr,
                                               hipEvent_t stop = nullptr, uint flags = 0);

template <class... Parameters>
void hipExtLaunchKernelGGL(void (*kernel)(Parameters...), const dim3& grid, const dim3& block,
                           uint lds, hipStream_t queue, hipEvent_t start, hipEvent_t stop,
                           uint flags, hipsmith::Exactly<Parameters>... values) {
  void* arguments[] = {(void*)&values..., nullptr};
  hipExtLaunchKernel((const void*)kernel, grid, block, arguments, lds, queue, start, stop, flags);
}
