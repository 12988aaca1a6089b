// The device, errors, streams and events.

#include <stdio.h>

#include "serve.h"

using namespace hipsmith;

namespace {

hipError_t check(int device) { return device == 0 ? hipSuccess : hipErrorInvalidDevice; }

}  // namespace

extern "C" {

hipError_t hipInit(uint) { return hipSuccess; }
hipError_t hipSetDevice(int device) { return check(device); }
hipError_t hipGetDevice(int* device) { return answer(device, 0); }
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) { return check(*device = ordinal); }
hipError_t hipGetDeviceCount(int* count) { return answer(count, 1); }
hipError_t hipRuntimeGetVersion(int* version) { return answer(version, HIP_VERSION); }
hipError_t hipDriverGetVersion(int* version) { return answer(version, HIP_VERSION); }
int hipGetStreamDeviceId(hipStream_t) { return 0; }
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t) { return hipSuccess; }
hipError_t hipDeviceSynchronize() { return serve("device.synchronize"); }

hipError_t hipDeviceGetName(char* name, int room, hipDevice_t device) {
  serve("write_name", "device_name", name, room);
  return check(device);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  hipDeviceProp_t& p = *properties = {};
  serve("write_name", "full_architecture", p.gcnArchName, sizeof p.gcnArchName);
  p.totalGlobalMem = figure("memory_bytes");
  p.sharedMemPerBlock = p.sharedMemPerBlockOptin = figure("lds_bytes");
  p.sharedMemPerMultiprocessor = p.maxSharedMemoryPerMultiProcessor = figure("lds_bytes");
  p.regsPerBlock = p.regsPerMultiprocessor = figure("registers_per_unit");
  p.warpSize = figure("wave_size");
  p.maxThreadsPerBlock = figure("max_threads");
  for (int& threads : p.maxThreadsDim) threads = p.maxThreadsPerBlock;
  p.maxThreadsPerMultiProcessor = figure("threads_per_unit");
  p.clockRate = figure("clock_khz");
  p.major = figure("major");
  p.minor = figure("minor");
  p.multiProcessorCount = figure("compute_units");
  p.l2CacheSize = figure("l2_bytes");
  p.cooperativeLaunch = figure("supported");
  return hipDeviceGetName(p.name, sizeof p.name, device);
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
#define HIPSMITH_ANSWER(name, number, key) \
  if (attribute == number) return *value = figure(key), check(device);
  HIPSMITH_ATTRIBUTES(HIPSMITH_ANSWER)
  char what[64];
  snprintf(what, sizeof what, "the device's attribute number %d", attribute);
  return unsupported(what);
}

hipError_t hipPeekAtLastError() {
  hipError_t error = hipErrorUnknown;
  ask(&error, "last_error", false);
  return error;
}

hipError_t hipGetLastError() {
  hipError_t error = hipErrorUnknown;
  ask(&error, "last_error", true);
  return error;
}

const char* hipGetErrorName(hipError_t error) {
#define HIPSMITH_NAME(name, number, text) \
  if (error == name) return #name;
  HIPSMITH_ERRORS(HIPSMITH_NAME)
  return "hipErrorUnknown";
}

const char* hipGetErrorString(hipError_t error) {
#define HIPSMITH_TEXT(name, number, text) \
  if (error == name) return text;
  HIPSMITH_ERRORS(HIPSMITH_TEXT)
  return "unknown error";
}

// All work is done by the time its call returns, so a query always finds it finished.
hipError_t hipStreamCreate(hipStream_t* stream) { return ask(stream, "streams.create"); }
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, uint) { return hipStreamCreate(stream); }
hipError_t hipStreamCreateWithPriority(hipStream_t* stream, uint, int) {
  return hipStreamCreate(stream);
}
hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }
hipError_t hipStreamQuery(hipStream_t) { return serve("device.async_copies.finish"); }
hipError_t hipStreamSynchronize(hipStream_t stream) { return serve("device.synchronize", stream); }
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, uint) {
  return serve("wait_for_event", stream, event);
}

hipError_t hipEventCreate(hipEvent_t* event) { return ask(event, "create_event"); }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, uint) { return hipEventCreate(event); }
hipError_t hipEventDestroy(hipEvent_t event) { return serve("handles.remove", event); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return serve("record_event", event, stream);
}
hipError_t hipEventQuery(hipEvent_t) { return hipStreamQuery(nullptr); }
hipError_t hipEventSynchronize(hipEvent_t event) { return serve("synchronize_event", event); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  long nanoseconds = 0;
  const hipError_t status = ask(&nanoseconds, "nanoseconds_between", start, stop);
  *milliseconds = nanoseconds / 1e6;
  return status;
}
}
