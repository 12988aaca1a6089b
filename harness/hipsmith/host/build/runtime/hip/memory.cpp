// Allocations, copies and fills.

#include "serve.h"

using namespace hipsmith;

// Ends a copy that is not asynchronous.
static hipError_t finished(hipError_t status) {
  return status == hipSuccess ? serve("device.async_copies.finish") : status;
}

extern "C" {

hipError_t hipMalloc(void** address, size_t bytes) {
  return ask(address, "device.allocate", bytes);
}
hipError_t hipMallocAsync(void** address, size_t bytes, hipStream_t) {
  return hipMalloc(address, bytes);
}
hipError_t hipMallocManaged(void** address, size_t bytes, uint) {
  return hipHostMalloc(address, bytes, 0);
}
hipError_t hipExtMallocWithFlags(void** address, size_t bytes, uint) {
  return hipMalloc(address, bytes);
}
hipError_t hipHostMalloc(void** address, size_t bytes, uint) {
  return ask(address, "device.allocate", bytes, true);
}
hipError_t hipHostAlloc(void** address, size_t bytes, uint flags) {
  return hipHostMalloc(address, bytes, flags);
}
hipError_t hipHostGetDevicePointer(void** address, void* host, uint) {
  return answer(address, host);
}

hipError_t hipFree(void* address) { return serve("device.free", address); }
hipError_t hipHostFree(void* address) { return hipFree(address); }
hipError_t hipFreeAsync(void* address, hipStream_t stream) {
  return serve("free_after", address, stream);
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  return answer(free, *total = figure("memory_bytes"));
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return serve("copy", to, from, bytes, kind, stream);
}
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return hipMemcpyWithStream(to, from, bytes, kind, nullptr);
}
hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  return finished(hipMemcpyAsync(to, from, bytes, kind, stream));
}

#define HIPSMITH_COPY(name, Source, kind)                                           \
  hipError_t name##Async(void* to, Source from, size_t bytes, hipStream_t stream) { \
    return hipMemcpyAsync(to, from, bytes, kind, stream);                           \
  }                                                                                 \
  hipError_t name(void* to, Source from, size_t bytes) { return hipMemcpy(to, from, bytes, kind); }
HIPSMITH_COPY(hipMemcpyHtoD, const void*, hipMemcpyHostToDevice)
HIPSMITH_COPY(hipMemcpyDtoH, void*, hipMemcpyDeviceToHost)
HIPSMITH_COPY(hipMemcpyDtoD, void*, hipMemcpyDeviceToDevice)

#define HIPSMITH_FILL(name, Value, Element)                                         \
  hipError_t name##Async(void* to, Value value, size_t count, hipStream_t stream) { \
    return serve("fill", to, Element(value), sizeof(Element), count, stream);       \
  }                                                                                 \
  hipError_t name(void* to, Value value, size_t count) {                            \
    return name##Async(to, value, count, nullptr);                                  \
  }
HIPSMITH_FILL(hipMemset, int, uchar)
HIPSMITH_FILL(hipMemsetD8, uchar, uchar)
HIPSMITH_FILL(hipMemsetD16, ushort, ushort)
HIPSMITH_FILL(hipMemsetD32, int, uint)

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  return ask(address, "modules.variable_at", symbol);
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream) {
  char* to = nullptr;
  const hipError_t status = hipGetSymbolAddress((void**)&to, symbol);
  return status == hipSuccess ? hipMemcpyAsync(to + offset, from, bytes, kind, stream) : status;
}
hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream) {
  char* from = nullptr;
  const hipError_t status = hipGetSymbolAddress((void**)&from, symbol);
  return status == hipSuccess ? hipMemcpyAsync(to, from + offset, bytes, kind, stream) : status;
}
hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                             hipMemcpyKind kind) {
  return hipMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr);
}
hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                               hipMemcpyKind kind) {
  return finished(hipMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr));
}
}
