// The HIP runtime: what clang's generated code calls, and the calls that host/device.py serves.

#include <hip/hip_runtime_api.h>
#include <hipsmith/python.h>
#include <time.h>

using hipsmith::Object;

struct ihipEvent_t {
  double milliseconds = 0;
};

namespace {

struct Configuration {
  dim3 grid, block;
  size_t lds;
  const char* file;
  int line;
};

// A stack, because a launch's arguments may themselves launch.
constexpr int kDeepest = 16;
thread_local Configuration pushed[kDeepest];
thread_local int depth = 0;
thread_local Configuration popped = {};

Object to_python(const void* address) { return Object::unsigned_integer(uintptr_t(address)); }
Object to_python(size_t number) { return Object::unsigned_integer(number); }
Object to_python(const char* text) { return text ? Object::text(text) : Object::none(); }
Object to_python(dim3 size) {
  return Object::list({Object::integer(size.x), Object::integer(size.y), Object::integer(size.z)});
}

// HIP never throws, and ctypes could not catch it. The bridge keeps the error for the verdict.
template <class... Arguments>
hipError_t serve(const char* method, void** result, Arguments... arguments) noexcept {
  try {
    const Object answer = hipsmith::bridge("hip", {to_python(method), to_python(arguments)...});
    if (result) *result = (void*)answer.as_integer();
    return hipSuccess;
  } catch (const hipsmith::Error&) {
    return hipErrorInvalidValue;
  }
}

}  // namespace

extern "C" {

// The device code reaches the emulator by another way, so the embedded binary is empty.
char __hip_fatbin = 0;
void** __hipRegisterFatBinary(void* binary) { return (void**)binary; }
void __hipUnregisterFatBinary(void**) {}

void __hipRegisterFunction(void**, const void* stub, char*, const char* name, unsigned, void*,
                           void*, void*, void*, int*) {
  serve("register", nullptr, stub, name);
}

void __hipRegisterVar(void**, const void* shadow, char*, const char* name, int, size_t, int, int) {
  serve("register", nullptr, shadow, name);
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds, hipStream_t,
                                      const char* file, int line) {
  pushed[depth++ % kDeepest] = {grid, block, lds, file, line};
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds, hipStream_t* queue) {
  popped = pushed[--depth % kDeepest];
  *grid = popped.grid, *block = popped.block, *lds = popped.lds, *queue = nullptr;
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t lds,
                           hipStream_t) {
  const Configuration site = popped;
  popped = {};
  return serve("launch", nullptr, kernel, grid, block, arguments, lds, site.file,
               size_t(site.line));
}

hipError_t hipDeviceSynchronize() { return serve("synchronize", nullptr); }

hipError_t hipMalloc(void** address, size_t bytes) { return serve("allocate", address, bytes); }
hipError_t hipFree(void* address) { return serve("free", nullptr, address); }

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return serve("copy", nullptr, to, from, bytes, size_t(kind));
}

hipError_t hipMemset(void* to, int value, size_t bytes) {
  return serve("fill", nullptr, to, size_t(uint8_t(value)), size_t(1), bytes);
}

hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) {
  return serve("fill", nullptr, to, size_t(uint32_t(value)), size_t(4), count);
}

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  return serve("symbol_address", address, symbol);
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipsmith::answer(event, new ihipEvent_t); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  return hipsmith::answer(milliseconds, stop->milliseconds - start->milliseconds);
}

hipError_t hipEventDestroy(hipEvent_t event) {
  delete event;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
  const hipDeviceProp_t device;
  const int values[] = {device.clockRate,
                        device.l2CacheSize,
                        int(device.sharedMemPerBlock),
                        int(device.sharedMemPerMultiprocessor),
                        device.maxThreadsPerBlock,
                        device.maxThreadsPerMultiProcessor,
                        device.multiProcessorCount,
                        device.warpSize};
  return hipsmith::answer(value, values[attribute]);
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                        int threads, size_t lds) {
  void* count = nullptr;
  const hipError_t status = serve("occupancy", &count, kernel, size_t(threads), lds);
  *blocks = uintptr_t(count);
  return status;
}

const char* hipGetErrorName(hipError_t error) {
  return error == hipSuccess ? "hipSuccess" : "hipErrorInvalidValue";
}

// Clang calls these to make a __bf16 on the host, and libgcc has them only from version 13.
__bf16 __truncsfbf2(float value) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t rounded = value != value ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return __builtin_bit_cast(__bf16, uint16_t(rounded >> 16));
}
__bf16 __truncdfbf2(double value) { return __truncsfbf2(value); }
}
