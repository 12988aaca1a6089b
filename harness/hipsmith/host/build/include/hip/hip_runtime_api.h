// The HIP calls that a submission's host code may make. The files in runtime/hip/ define them.
#pragma once

#include <hip/hip_version.h>
#include <hipsmith/runtime_types.h>
#include <hipsmith/textures.h>

#define HIP_SYMBOL(symbol) symbol
#define hipGetDeviceProperties hipGetDevicePropertiesR0600

extern "C" {

hipError_t hipInit(uint flags);
hipError_t hipSetDevice(int device);
hipError_t hipGetDevice(int* device);
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal);
hipError_t hipGetDeviceCount(int* count);
hipError_t hipRuntimeGetVersion(int* version);
hipError_t hipDriverGetVersion(int* version);
hipError_t hipDeviceGetName(char* name, int room, hipDevice_t);
hipError_t hipGetDeviceProperties(hipDeviceProp_t*, int device);
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t, int device);
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t);
hipError_t hipDeviceSynchronize();
hipError_t hipGetLastError();
hipError_t hipPeekAtLastError();
const char* hipGetErrorName(hipError_t);
const char* hipGetErrorString(hipError_t);

hipError_t hipStreamCreate(hipStream_t*);
hipError_t hipStreamCreateWithFlags(hipStream_t*, uint flags);
hipError_t hipStreamCreateWithPriority(hipStream_t*, uint flags, int priority);
hipError_t hipStreamDestroy(hipStream_t);
int hipGetStreamDeviceId(hipStream_t);
hipError_t hipStreamQuery(hipStream_t);
hipError_t hipStreamSynchronize(hipStream_t);
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, uint flags = 0);
hipError_t hipEventCreate(hipEvent_t*);
hipError_t hipEventCreateWithFlags(hipEvent_t*, uint flags);
hipError_t hipEventDestroy(hipEvent_t);
hipError_t hipEventRecord(hipEvent_t, hipStream_t = nullptr);
hipError_t hipEventQuery(hipEvent_t);
hipError_t hipEventSynchronize(hipEvent_t);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop);

hipError_t hipMalloc(void** address, size_t bytes);
hipError_t hipMallocAsync(void** address, size_t bytes, hipStream_t);
hipError_t hipMallocManaged(void** address, size_t bytes, uint flags = hipMemAttachGlobal);
hipError_t hipExtMallocWithFlags(void** address, size_t bytes, uint flags);
hipError_t hipHostMalloc(void** address, size_t bytes, uint flags);
hipError_t hipHostAlloc(void** address, size_t bytes, uint flags);
hipError_t hipHostGetDevicePointer(void** address, void* host, uint flags);
hipError_t hipFree(void* address);
hipError_t hipFreeAsync(void* address, hipStream_t);
hipError_t hipHostFree(void* address);
hipError_t hipMemGetInfo(size_t* free, size_t* total);
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind);
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind,
                          hipStream_t = nullptr);
hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind,
                               hipStream_t);
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void* from, size_t bytes);
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes);
hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes);
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, const void* from, size_t bytes, hipStream_t);
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t);
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t);
hipError_t hipMemset(void* to, int value, size_t bytes);
hipError_t hipMemsetD8(hipDeviceptr_t to, uchar value, size_t count);
hipError_t hipMemsetD16(hipDeviceptr_t to, ushort value, size_t count);
hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count);
hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t = nullptr);
hipError_t hipMemsetD8Async(hipDeviceptr_t to, uchar value, size_t count, hipStream_t = nullptr);
hipError_t hipMemsetD16Async(hipDeviceptr_t to, ushort value, size_t count, hipStream_t = nullptr);
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t = nullptr);
hipError_t hipGetSymbolAddress(void** address, const void* symbol);
hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset = 0,
                             hipMemcpyKind = hipMemcpyHostToDevice);
hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset = 0,
                               hipMemcpyKind = hipMemcpyDeviceToHost);
hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind, hipStream_t = nullptr);
hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind, hipStream_t = nullptr);

// Clang turns `kernel<<<...>>>` into this call, so its last two defaults name the launch's line.
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds = 0, hipStream_t = nullptr,
                                      const char* file = __builtin_FILE(),
                                      int line = __builtin_LINE());
hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                           size_t lds = 0, hipStream_t = nullptr);
hipError_t hipLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                      uint lds, hipStream_t);
hipError_t hipExtLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                              size_t lds, hipStream_t, hipEvent_t start, hipEvent_t stop,
                              int flags);
hipError_t hipFuncSetAttribute(const void* kernel, hipFuncAttribute, int value);
hipError_t hipFuncSetCacheConfig(const void* kernel, hipFuncCache_t);
hipError_t hipFuncGetAttributes(hipFuncAttributes*, const void* kernel);
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute, hipFunction_t);
hipError_t hipGetFuncBySymbol(hipFunction_t*, const void* kernel);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                        int threads, size_t lds);

hipError_t hipModuleLoad(hipModule_t*, const char* path);
hipError_t hipModuleLoadData(hipModule_t*, const void* image);
hipError_t hipModuleLoadDataEx(hipModule_t*, const void* image, uint count, hipJitOption*,
                               void** values);
hipError_t hipModuleUnload(hipModule_t);
hipError_t hipModuleGetFunction(hipFunction_t*, hipModule_t, const char* name);
hipError_t hipModuleGetGlobal(hipDeviceptr_t*, size_t* bytes, hipModule_t, const char* name);
hipError_t hipModuleLaunchKernel(hipFunction_t, uint grid_x, uint grid_y, uint grid_z, uint block_x,
                                 uint block_y, uint block_z, uint lds, hipStream_t,
                                 void** arguments, void** extra);
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, uint grid_x, uint grid_y, uint grid_z,
                                            uint block_x, uint block_y, uint block_z, uint lds,
                                            hipStream_t, void** arguments);
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t,
                                                              int threads, size_t lds);

hipError_t hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode);
hipError_t hipStreamEndCapture(hipStream_t, hipGraph_t*);
hipError_t hipStreamIsCapturing(hipStream_t, hipStreamCaptureStatus*);
hipError_t hipGraphCreate(hipGraph_t*, uint flags);
hipError_t hipGraphDestroy(hipGraph_t);
hipError_t hipGraphGetNodes(hipGraph_t, hipGraphNode_t* nodes, size_t* count);
hipError_t hipGraphAddEmptyNode(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t* after,
                                size_t count);
hipError_t hipGraphAddKernelNode(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t* after,
                                 size_t count, const hipKernelNodeParams*);
hipError_t hipGraphAddMemsetNode(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t* after,
                                 size_t count, const hipMemsetParams*);
hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t* after,
                                   size_t count, void* to, const void* from, size_t bytes,
                                   hipMemcpyKind);
hipError_t hipGraphAddDependencies(hipGraph_t, const hipGraphNode_t* from, const hipGraphNode_t* to,
                                   size_t count);
hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t, const hipKernelNodeParams*);
hipError_t hipGraphInstantiate(hipGraphExec_t*, hipGraph_t, hipGraphNode_t* failed, char* log,
                               size_t room);
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t*, hipGraph_t, ullong flags);
hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t, hipGraphNode_t,
                                           const hipKernelNodeParams*);
hipError_t hipGraphUpload(hipGraphExec_t, hipStream_t);
hipError_t hipGraphLaunch(hipGraphExec_t, hipStream_t);
hipError_t hipGraphExecDestroy(hipGraphExec_t);
}

// The calls that C++ may make without a cast to void*. The others need one.
template <class T>
hipError_t hipMalloc(T** address, size_t bytes) {
  return hipMalloc((void**)address, bytes);
}
template <class T>
hipError_t hipMallocAsync(T** address, size_t bytes, hipStream_t queue) {
  return hipMallocAsync((void**)address, bytes, queue);
}
#define HIPSMITH_ALLOCATOR(name)                               \
  template <class T>                                           \
  hipError_t name(T** address, size_t bytes, uint flags = 0) { \
    return name((void**)address, bytes, flags);                \
  }
HIPSMITH_ALLOCATOR(hipMallocManaged)
HIPSMITH_ALLOCATOR(hipHostMalloc)
HIPSMITH_ALLOCATOR(hipHostAlloc)

template <class T>
hipError_t hipGetSymbolAddress(void** address, const T& symbol) {
  return hipGetSymbolAddress(address, (const void*)&symbol);
}
template <class T>
hipError_t hipMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol((const void*)&symbol, from, bytes, offset, kind);
}
template <class T>
hipError_t hipMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(to, (const void*)&symbol, bytes, offset, kind);
}
template <class T>
hipError_t hipMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind kind, hipStream_t queue = nullptr) {
  return hipMemcpyToSymbolAsync((const void*)&symbol, from, bytes, offset, kind, queue);
}
template <class T>
hipError_t hipMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind kind, hipStream_t queue = nullptr) {
  return hipMemcpyFromSymbolAsync(to, (const void*)&symbol, bytes, offset, kind, queue);
}

template <class Kernel>
hipError_t hipLaunchCooperativeKernel(Kernel kernel, dim3 grid, dim3 block, void** arguments,
                                      uint lds, hipStream_t queue) {
  return hipLaunchCooperativeKernel((const void*)kernel, grid, block, arguments, lds, queue);
}
template <class Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel kernel, int threads,
                                                        size_t lds) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads, lds);
}

// The largest workgroup that keeps the most threads on a unit, and the grid that fills the GPU.
template <class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSize(int* grid, int* block, Kernel kernel, size_t lds = 0,
                                             int limit = 0) {
  hipFuncAttributes attributes;
  hipDeviceProp_t gpu;
  if (const hipError_t error = hipFuncGetAttributes(&attributes, (const void*)kernel)) return error;
  (void)hipGetDeviceProperties(&gpu, 0);
  if (limit <= 0 || limit > attributes.maxThreadsPerBlock) limit = attributes.maxThreadsPerBlock;
  *grid = *block = 0;
  for (int threads = limit, fit = 0; threads > 0; threads -= gpu.warpSize) {
    (void)hipOccupancyMaxActiveBlocksPerMultiprocessor(&fit, kernel, threads, lds);
    if (fit * gpu.multiProcessorCount * threads > *grid * *block)
      *grid = fit * gpu.multiProcessorCount, *block = threads;
  }
  return hipSuccess;
}
