// Kernels and modules: what clang's generated code calls, and the calls that name a kernel.

#include <hip/hip_ext.h>

#include "serve.h"

using namespace hipsmith;

namespace {

struct Configuration {
  dim3 grid, block;
  size_t lds;
  hipStream_t stream;
  const char* file;
  int line;
};

// A stack, because a launch's arguments may themselves launch.
constexpr int kDeepest = 16;
thread_local Configuration pushed[kDeepest];
thread_local int depth = 0;
thread_local Configuration popped = {};

// `kernel` is the address of its stub on the host, or a hipFunction_t.
hipError_t launch(const void* kernel, const Configuration& how, void** arguments, void** extra,
                  bool cooperative) {
  return serve("modules.launch", kernel, how.grid, how.block, how.lds, how.stream, arguments, extra,
               cooperative, how.file, how.line);
}

hipError_t launch_between(hipEvent_t start, hipEvent_t stop, const void* kernel,
                          const Configuration& how, void** arguments, void** extra) {
  if (start) hipEventRecord(start, how.stream);
  const hipError_t status = launch(kernel, how, arguments, extra, false);
  if (stop) hipEventRecord(stop, how.stream);
  return status;
}

}  // namespace

extern "C" {

// The device code reaches the emulator by another way, so the embedded binary is empty.
char __hip_fatbin = 0;
void** __hipRegisterFatBinary(void* binary) { return (void**)binary; }
void __hipUnregisterFatBinary(void**) {}

void __hipRegisterFunction(void**, const void* stub, char*, const char* name, unsigned, void*,
                           void*, void*, void*, int*) {
  serve("modules.register", stub, name);
}

void __hipRegisterVar(void**, const void* shadow, char*, const char* name, int, size_t, int, int) {
  serve("modules.register", shadow, name);
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds, hipStream_t stream,
                                      const char* file, int line) {
  pushed[depth++ % kDeepest] = {grid, block, lds, stream, file, line};
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds, hipStream_t* stream) {
  popped = pushed[--depth % kDeepest];
  *grid = popped.grid, *block = popped.block, *lds = popped.lds, *stream = popped.stream;
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t lds,
                           hipStream_t stream) {
  const Configuration how = {grid, block, lds, stream, popped.file, popped.line};
  popped = {};
  return launch(kernel, how, arguments, nullptr, false);
}

hipError_t hipLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                      uint lds, hipStream_t stream) {
  return launch(kernel, {grid, block, lds, stream}, arguments, nullptr, true);
}

hipError_t hipExtLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                              size_t lds, hipStream_t stream, hipEvent_t start, hipEvent_t stop,
                              int) {
  return launch_between(start, stop, kernel, {grid, block, lds, stream}, arguments, nullptr);
}

hipError_t hipModuleLaunchKernel(hipFunction_t kernel, uint grid_x, uint grid_y, uint grid_z,
                                 uint x, uint y, uint z, uint lds, hipStream_t stream,
                                 void** arguments, void** extra) {
  return launch(kernel, {{grid_x, grid_y, grid_z}, {x, y, z}, lds, stream}, arguments, extra,
                false);
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t kernel, uint grid_x, uint grid_y,
                                            uint grid_z, uint x, uint y, uint z, uint lds,
                                            hipStream_t stream, void** arguments) {
  return hipLaunchCooperativeKernel((const void*)kernel, {grid_x, grid_y, grid_z}, {x, y, z},
                                    arguments, lds, stream);
}

hipError_t hipExtModuleLaunchKernel(hipFunction_t kernel, uint all_x, uint all_y, uint all_z,
                                    uint x, uint y, uint z, size_t lds, hipStream_t stream,
                                    void** arguments, void** extra, hipEvent_t start,
                                    hipEvent_t stop, uint) {
  const bool is_empty = !(x && y && z);
  if (!is_empty && (all_x % x || all_y % y || all_z % z))
    return unsupported("a grid that ends in part of a workgroup");
  const dim3 grid = is_empty ? dim3(0) : dim3(all_x / x, all_y / y, all_z / z);
  return launch_between(start, stop, kernel, {grid, {x, y, z}, lds, stream}, arguments, extra);
}

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
  return ask(module, "modules.load_file", path);
}
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return ask(module, "modules.load_image", image);
}
hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, uint, hipJitOption*,
                               void**) {
  return hipModuleLoadData(module, image);
}
hipError_t hipModuleUnload(hipModule_t module) { return serve("handles.remove", module); }

hipError_t hipModuleGetFunction(hipFunction_t* kernel, hipModule_t module, const char* name) {
  return ask(kernel, "modules.function", module, name);
}
hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* bytes, hipModule_t module,
                              const char* name) {
  ask(bytes, "modules.variable_size", module, name);
  return ask(address, "modules.variable_address", module, name);
}
hipError_t hipGetFuncBySymbol(hipFunction_t* function, const void* kernel) {
  return answer(function, (hipFunction_t)kernel);
}

// An AMD GPU has no setting that splits a cache from LDS.
hipError_t hipFuncSetAttribute(const void*, hipFuncAttribute, int) { return hipSuccess; }
hipError_t hipFuncSetCacheConfig(const void*, hipFuncCache_t) { return hipSuccess; }

hipError_t hipFuncGetAttributes(hipFuncAttributes* found, const void* kernel) {
  *found = {};
  ask(&found->localSizeBytes, "modules.kernel_figure", kernel, "scratch_bytes");
  ask(&found->sharedSizeBytes, "modules.kernel_figure", kernel, "lds_bytes");
  ask(&found->maxThreadsPerBlock, "modules.kernel_figure", kernel, "max_threads");
  found->maxDynamicSharedSizeBytes = figure("lds_bytes") - found->sharedSizeBytes;
  return ask(&found->numRegs, "modules.kernel_figure", kernel, "vgprs");
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute, hipFunction_t kernel) {
  hipFuncAttributes found;
  if (const hipError_t status = hipFuncGetAttributes(&found, kernel)) return status;
  switch (attribute) {
    case HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return answer(value, found.maxThreadsPerBlock);
    case HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return answer(value, found.sharedSizeBytes);
    case HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
      return answer(value, found.localSizeBytes);
    case HIP_FUNC_ATTRIBUTE_NUM_REGS:
      return answer(value, found.numRegs);
    case HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return answer(value, found.maxDynamicSharedSizeBytes);
    default:
      return unsupported("this attribute of a kernel");
  }
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                        int threads, size_t lds) {
  return ask(blocks, "modules.occupancy", kernel, uint(threads), lds);
}
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t kernel,
                                                              int threads, size_t lds) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads, lds);
}
}
