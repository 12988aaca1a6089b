// The types and constants of HIP's host calls. Files use them through ctypes too, so each has the
// number or the layout that it has in HIP.
#pragma once

#include <hipsmith/attributes.h>

#define hipStreamDefault 0
#define hipStreamNonBlocking 1
#define hipStreamLegacy ((hipStream_t)1)
#define hipStreamPerThread ((hipStream_t)2)
#define hipEventDefault 0
#define hipEventBlockingSync 1
#define hipEventDisableTiming 2
#define hipEventDisableSystemFence 0x20000000
#define hipHostAllocDefault 0
#define hipHostMallocDefault 0
#define hipHostMallocPortable 1
#define hipHostMallocMapped 2
#define hipMemAttachGlobal 1
#define hipDeviceMallocDefault 0
#define hipDeviceMallocFinegrained 1
#define hipDeviceMallocUncached 3
#define hipOccupancyDefault 0
#define HIP_LAUNCH_PARAM_BUFFER_POINTER ((void*)1)
#define HIP_LAUNCH_PARAM_BUFFER_SIZE ((void*)2)
#define HIP_LAUNCH_PARAM_END ((void*)3)

typedef int hipDevice_t;
typedef void* hipDeviceptr_t;
typedef struct ihipStream_t* hipStream_t;
typedef struct ihipEvent_t* hipEvent_t;
typedef struct ihipModule_t* hipModule_t;
typedef struct ihipModuleSymbol_t* hipFunction_t;
typedef struct ihipGraph* hipGraph_t;
typedef struct hipGraphNode* hipGraphNode_t;
typedef struct hipGraphExec* hipGraphExec_t;

#define HIPSMITH_ERRORS(X)                                                           \
  X(hipSuccess, 0, "no error")                                                       \
  X(hipErrorInvalidValue, 1, "invalid argument")                                     \
  X(hipErrorOutOfMemory, 2, "out of memory")                                         \
  X(hipErrorInvalidConfiguration, 9, "invalid configuration argument")               \
  X(hipErrorInvalidSymbol, 13, "invalid device symbol")                              \
  X(hipErrorInvalidDeviceFunction, 98, "invalid device function")                    \
  X(hipErrorNoDevice, 100, "no device")                                              \
  X(hipErrorInvalidDevice, 101, "invalid device ordinal")                            \
  X(hipErrorInvalidImage, 200, "device kernel image is invalid")                     \
  X(hipErrorNoBinaryForGpu, 209, "no kernel image for this device")                  \
  X(hipErrorFileNotFound, 301, "file not found")                                     \
  X(hipErrorInvalidHandle, 400, "invalid resource handle")                           \
  X(hipErrorIllegalState, 401, "not possible in the present state")                  \
  X(hipErrorNotFound, 500, "named symbol not found")                                 \
  X(hipErrorNotReady, 600, "device not ready")                                       \
  X(hipErrorIllegalAddress, 700, "illegal memory access")                            \
  X(hipErrorLaunchOutOfResources, 701, "too many resources requested")               \
  X(hipErrorAssert, 710, "device-side assert triggered")                             \
  X(hipErrorLaunchFailure, 719, "unspecified launch failure")                        \
  X(hipErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch") \
  X(hipErrorNotSupported, 801, "operation not supported")                            \
  X(hipErrorStreamCaptureUnsupported, 900, "not permitted during a capture")         \
  X(hipErrorUnknown, 999, "unknown error")

enum hipError_t {
#define HIPSMITH_ENUMERATOR(name, number, text) name = number,
  HIPSMITH_ERRORS(HIPSMITH_ENUMERATOR) hipErrorMemoryAllocation = hipErrorOutOfMemory,
  hipErrorInvalidResourceHandle = hipErrorInvalidHandle,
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

enum hipFunction_attribute {
  HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
  HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
  HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
  HIP_FUNC_ATTRIBUTE_NUM_REGS = 4,
  HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
};

enum hipFuncCache_t {
  hipFuncCachePreferNone,
  hipFuncCachePreferShared,
  hipFuncCachePreferL1,
  hipFuncCachePreferEqual,
};

enum hipSharedMemConfig {
  hipSharedMemBankSizeDefault,
  hipSharedMemBankSizeFourByte,
  hipSharedMemBankSizeEightByte,
};

enum hipJitOption : unsigned {};

enum hipStreamCaptureMode {
  hipStreamCaptureModeGlobal,
  hipStreamCaptureModeThreadLocal,
  hipStreamCaptureModeRelaxed,
};

enum hipStreamCaptureStatus {
  hipStreamCaptureStatusNone,
  hipStreamCaptureStatusActive,
  hipStreamCaptureStatusInvalidated,
};

// Each attribute's name, its number, and the figure in host/hip/runtime.py that answers it.
#define HIPSMITH_ATTRIBUTES(X)                               \
  X(ClockRate, 5, "clock_khz")                               \
  X(CooperativeLaunch, 10, "supported")                      \
  X(L2CacheSize, 19, "l2_bytes")                             \
  X(ComputeCapabilityMajor, 23, "major")                     \
  X(MaxBlockDimX, 26, "max_threads")                         \
  X(MaxBlockDimY, 27, "max_threads")                         \
  X(MaxBlockDimZ, 28, "max_threads")                         \
  X(MaxThreadsPerBlock, 56, "max_threads")                   \
  X(MaxThreadsPerMultiProcessor, 57, "threads_per_unit")     \
  X(ComputeCapabilityMinor, 61, "minor")                     \
  X(MultiprocessorCount, 63, "compute_units")                \
  X(MaxRegistersPerBlock, 71, "registers_per_unit")          \
  X(MaxRegistersPerMultiprocessor, 72, "registers_per_unit") \
  X(MaxSharedMemoryPerBlock, 74, "lds_bytes")                \
  X(SharedMemPerBlockOptin, 75, "lds_bytes")                 \
  X(SharedMemPerMultiprocessor, 76, "lds_bytes")             \
  X(WarpSize, 87, "wave_size")                               \
  X(MaxSharedMemoryPerMultiprocessor, 10002, "lds_bytes")    \
  X(PhysicalMultiProcessorCount, 10015, "compute_units")     \
  X(NumberOfXccs, 10018, "dies")

enum hipDeviceAttribute_t {
#define HIPSMITH_ATTRIBUTE(name, number, figure) hipDeviceAttribute##name = number,
  HIPSMITH_ATTRIBUTES(HIPSMITH_ATTRIBUTE)
};

// A field that we cannot fill is left out, so that a file that reads it gets no verdict.
struct hipDeviceProp_t {
  char name[256], unknown0[32];
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize, unknown1[2];
  int maxThreadsPerBlock, maxThreadsDim[3], unknown2[3], clockRate, unknown3[2];
  int major, minor, unknown4[5], multiProcessorCount, unknown5[56];
  int l2CacheSize, unknown6, maxThreadsPerMultiProcessor, unknown7[3];
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessor, unknown8[9], cooperativeLaunch;
  size_t sharedMemPerBlockOptin;
  char unknown9[456], gcnArchName[256];
  size_t maxSharedMemoryPerMultiProcessor;
  int unknown10[11], asicRevision;
};

struct hipFuncAttributes {
  size_t unknown0[2], localSizeBytes;
  int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, unknown1[2];
  size_t sharedSizeBytes;
};

struct hipKernelNodeParams {
  dim3 blockDim;
  void** extra;
  void* func;
  dim3 gridDim;
  void** kernelParams;
  uint sharedMemBytes;
};

struct hipMemsetParams {
  void* dst;
  uint elementSize;
  size_t height, pitch;
  uint value;
  size_t width;
};
