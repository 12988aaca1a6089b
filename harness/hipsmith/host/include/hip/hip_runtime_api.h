// The HIP calls that a submission's host code may make. runtime/hip.cpp defines them.
#pragma once

#include <hipsmith/attributes.h>
#include <stddef.h>
#include <stdint.h>

#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 1
#define HIP_VERSION_PATCH 0
#define HIP_VERSION 70100000
#define HIP_SYMBOL(symbol) symbol

#define hipStreamDefault 0
#define hipStreamNonBlocking 1
#define hipStreamPerThread ((hipStream_t)2)
#define hipEventDefault 0
#define hipEventBlockingSync 1
#define hipEventDisableTiming 2
#define hipHostMallocDefault 0
#define hipHostMallocPortable 1
#define hipHostMallocMapped 2
#define hipMemAttachGlobal 1
#define hipDeviceMallocDefault 0
#define hipDeviceMallocFinegrained 1
#define hipDeviceMallocUncached 3

struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

typedef struct ihipStream_t* hipStream_t;
typedef struct ihipEvent_t* hipEvent_t;
typedef void* hipDeviceptr_t;

enum hipError_t {
  hipSuccess = 0,
  hipErrorInvalidValue = 1,
  hipErrorOutOfMemory = 2,
  hipErrorMemoryAllocation = 2,
  hipErrorInvalidConfiguration = 9,
  hipErrorInvalidDeviceFunction = 98,
  hipErrorNotReady = 600,
  hipErrorLaunchFailure = 719,
  hipErrorNotSupported = 801,
  hipErrorUnknown = 999,
};

enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault,
};

enum hipFuncAttribute {
  hipFuncAttributeMaxDynamicSharedMemorySize = 8,
  hipFuncAttributePreferredSharedMemoryCarveout = 9,
};

enum hipFuncCache_t {
  hipFuncCachePreferNone,
  hipFuncCachePreferShared,
  hipFuncCachePreferL1,
  hipFuncCachePreferEqual,
};

enum hipDeviceAttribute_t {
  hipDeviceAttributeClockRate,
  hipDeviceAttributeL2CacheSize,
  hipDeviceAttributeMaxSharedMemoryPerBlock,
  hipDeviceAttributeMaxSharedMemoryPerMultiprocessor,
  hipDeviceAttributeMaxThreadsPerBlock,
  hipDeviceAttributeMaxThreadsPerMultiProcessor,
  hipDeviceAttributeMultiprocessorCount,
  hipDeviceAttributeWarpSize,
};

// An MI355X.
struct hipDeviceProp_t {
  char name[256] = "AMD Instinct MI355X";
  char gcnArchName[256] = "gfx950:sramecc+:xnack-";
  size_t totalGlobalMem = size_t(288) << 30;
  size_t sharedMemPerBlock = 160 << 10;
  size_t sharedMemPerMultiprocessor = 160 << 10;
  size_t maxSharedMemoryPerMultiProcessor = 160 << 10;
  int warpSize = 64;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 2048;
  int maxThreadsDim[3] = {1024, 1024, 1024};
  int multiProcessorCount = 256;
  int clockRate = 2400000;
  int l2CacheSize = 4 << 20;
  int major = 9;
  int minor = 5;
};

extern "C" {

// Clang turns `kernel<<<...>>>` into this call, so its last two defaults name the launch's line.
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds = 0, hipStream_t = nullptr,
                                      const char* file = __builtin_FILE(),
                                      int line = __builtin_LINE());
hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                           size_t lds = 0, hipStream_t = nullptr);
hipError_t hipDeviceSynchronize();

hipError_t hipMalloc(void** address, size_t bytes);
hipError_t hipFree(void* address);
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind);
hipError_t hipMemset(void* to, int value, size_t bytes);
hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count);
hipError_t hipGetSymbolAddress(void** address, const void* symbol);

hipError_t hipEventCreate(hipEvent_t*);
hipError_t hipEventRecord(hipEvent_t, hipStream_t = nullptr);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop);
hipError_t hipEventDestroy(hipEvent_t);

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t, int device);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                        int threads, size_t lds);
const char* hipGetErrorName(hipError_t);
}

namespace hipsmith {

template <class T>
hipError_t answer(T* place, Exactly<T> value) {
  *place = value;
  return hipSuccess;
}

// HIP takes a device variable either itself or by its address.
template <class T>
const void* symbol_key(const T& symbol) {
  return (const void*)&symbol;
}
inline const void* symbol_key(const void* symbol) { return symbol; }

}  // namespace hipsmith

// Every launch has finished when it returns, and a fault becomes a finding instead of a status.
inline hipError_t hipGetLastError() { return hipSuccess; }
inline hipError_t hipPeekAtLastError() { return hipSuccess; }
inline hipError_t hipStreamSynchronize(hipStream_t) { return hipDeviceSynchronize(); }
inline hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned = 0) { return hipSuccess; }
inline hipError_t hipEventSynchronize(hipEvent_t) { return hipDeviceSynchronize(); }
inline hipError_t hipEventQuery(hipEvent_t) { return hipSuccess; }
inline hipError_t hipEventCreateWithFlags(hipEvent_t* to, unsigned) { return hipEventCreate(to); }
inline const char* hipGetErrorString(hipError_t error) { return hipGetErrorName(error); }

inline hipError_t hipInit(unsigned) { return hipSuccess; }
inline hipError_t hipSetDevice(int device) { return device ? hipErrorInvalidValue : hipSuccess; }
inline hipError_t hipGetDevice(int* device) { return hipsmith::answer(device, 0); }
inline hipError_t hipGetDeviceCount(int* count) { return hipsmith::answer(count, 1); }
inline hipError_t hipRuntimeGetVersion(int* to) { return hipsmith::answer(to, HIP_VERSION); }
inline hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  return hipsmith::answer(properties, hipDeviceProp_t());
}
inline hipError_t hipDeviceSetCacheConfig(hipFuncCache_t) { return hipSuccess; }

template <class Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel* kernel, int threads,
                                                        size_t lds) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads, lds);
}
template <class Kernel>
hipError_t hipFuncSetAttribute(Kernel, hipFuncAttribute, int) {
  return hipSuccess;
}
template <class Kernel>
hipError_t hipFuncSetCacheConfig(Kernel, hipFuncCache_t) {
  return hipSuccess;
}

template <class T>
hipError_t hipMalloc(T** address, size_t bytes) {
  return hipMalloc((void**)address, bytes);
}
template <class T>
hipError_t hipMallocAsync(T** address, size_t bytes, hipStream_t) {
  return hipMalloc(address, bytes);
}
#define HIPSMITH_ALLOCATOR(name)                             \
  template <class T>                                         \
  hipError_t name(T** address, size_t bytes, unsigned = 0) { \
    return hipMalloc(address, bytes);                        \
  }
HIPSMITH_ALLOCATOR(hipMallocManaged)
HIPSMITH_ALLOCATOR(hipExtMallocWithFlags)
HIPSMITH_ALLOCATOR(hipHostMalloc)
inline hipError_t hipFreeAsync(void* address, hipStream_t) { return hipFree(address); }
inline hipError_t hipHostFree(void* address) { return hipFree(address); }

inline hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                                 hipStream_t = nullptr) {
  return hipMemcpy(to, from, bytes, kind);
}
inline hipError_t hipMemcpyHtoD(void* to, const void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyHostToDevice);
}
inline hipError_t hipMemcpyDtoH(void* to, const void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
}
inline hipError_t hipMemcpyDtoD(void* to, const void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToDevice);
}
inline hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t = nullptr) {
  return hipMemset(to, value, bytes);
}
inline hipError_t hipMemsetD32Async(void* to, int value, size_t count, hipStream_t = nullptr) {
  return hipMemsetD32(to, value, count);
}

template <class T>
hipError_t hipGetSymbolAddress(void** address, const T& symbol) {
  return hipGetSymbolAddress(address, hipsmith::symbol_key(symbol));
}
template <class T>
hipError_t hipMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice, hipStream_t = nullptr) {
  char* to = nullptr;
  hipError_t status = hipGetSymbolAddress((void**)&to, symbol);
  return status == hipSuccess ? hipMemcpy(to + offset, from, bytes, kind) : status;
}
template <class T>
hipError_t hipMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost, hipStream_t = nullptr) {
  char* from = nullptr;
  hipError_t status = hipGetSymbolAddress((void**)&from, symbol);
  return status == hipSuccess ? hipMemcpy(to, from + offset, bytes, kind) : status;
}
#define hipMemcpyToSymbolAsync hipMemcpyToSymbol
#define hipMemcpyFromSymbolAsync hipMemcpyFromSymbol
