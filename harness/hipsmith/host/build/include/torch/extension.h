// A stand-in for torch's C++ headers: tensors, checks, dispatch on dtype, and the current device.
#pragma once

#include <hip/hip_runtime.h>
#include <hipsmith/tensor.h>
#include <pybind11/pybind11.h>

namespace py = pybind11;

namespace c10 {

// There is one device, and it runs each launch to the end at once.
struct DeviceGuard {
  DeviceGuard() = default;
  template <class T>
  explicit DeviceGuard(const T&) {}
};
using OptionalDeviceGuard = DeviceGuard;
using InferenceMode = DeviceGuard;

namespace cuda {

struct CUDAStream {
  hipStream_t queue = nullptr;
  hipStream_t stream() const { return queue; }
  operator hipStream_t() const { return queue; }
  void synchronize() const { hipStreamSynchronize(queue); }
};
inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) {
  return {(hipStream_t)hipsmith::bridge("current_queue", {}).as_integer()};
}
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline DeviceIndex current_device() { return 0; }
inline hipDeviceProp_t* getCurrentDeviceProperties() {
  static hipDeviceProp_t properties;
  if (!properties.warpSize) hipGetDeviceProperties(&properties, 0);
  return &properties;
}
inline bool is_available() { return true; }
inline void synchronize(DeviceIndex = -1) { hipDeviceSynchronize(); }
using CUDAGuard = DeviceGuard;
using OptionalCUDAGuard = DeviceGuard;

}  // namespace cuda

namespace hip {

using cuda::current_device;
using HIPStream = cuda::CUDAStream;
using HIPStreamMasqueradingAsCUDA = HIPStream;
inline HIPStream getCurrentHIPStream(DeviceIndex = -1) { return cuda::getCurrentCUDAStream(); }
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) {
  return getCurrentHIPStream();
}
inline HIPStream getDefaultHIPStream(DeviceIndex = -1) { return {}; }
inline HIPStream getDefaultHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) { return {}; }
using HIPGuard = DeviceGuard;
using HIPGuardMasqueradingAsCUDA = DeviceGuard;
using OptionalHIPGuardMasqueradingAsCUDA = DeviceGuard;

}  // namespace hip
}  // namespace c10

namespace at {
inline Device device_of(const Tensor& tensor) { return tensor.device(); }
using NoGradGuard = DeviceGuard;
}  // namespace at

namespace torch {

using namespace at;
using Dtype = ScalarType;

constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

// Adds functions to `torch.ops`.
class Library {
 public:
  Library(const char* name, void (*define)(Library&)) : name_(name) { define(*this); }

  Library& def(const char* schema) { return add(schema, hipsmith::Object::none()); }
  template <class Callable>
  Library& def(const char* schema, Callable callable) {
    return add(schema, hipsmith::bind(schema, callable));
  }
  template <class Callable>
  Library& impl(const char* name, Callable callable) {
    return def(name, callable);
  }
  template <class Callable>
  Library& impl(const char* name, DeviceType, Callable callable) {
    return def(name, callable);
  }

 private:
  Library& add(const char* schema, const hipsmith::Object& function) {
    using hipsmith::to_python;
    hipsmith::bridge("add_operator", {to_python(name_), to_python(schema), function});
    return *this;
  }

  const char* name_;
};

}  // namespace torch

#define HIPSMITH_LIBRARY(name, key, variable)                           \
  static void define_##name##key(torch::Library&);                      \
  static torch::Library library_##name##key(#name, define_##name##key); \
  static void define_##name##key(torch::Library& variable)
#define TORCH_LIBRARY(name, variable) HIPSMITH_LIBRARY(name, _schemas, variable)
#define TORCH_LIBRARY_FRAGMENT(name, variable) HIPSMITH_LIBRARY(name, _fragment, variable)
#define TORCH_LIBRARY_IMPL(name, key, variable) HIPSMITH_LIBRARY(name, key, variable)
#define TORCH_FN(function) function

#define TORCH_CHECK(condition, ...)                                        \
  do {                                                                     \
    if (!(condition)) hipsmith::report("fail", #condition, ##__VA_ARGS__); \
  } while (0)
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_TYPE TORCH_CHECK
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_ERROR(...) TORCH_CHECK(false, __VA_ARGS__)
#define TORCH_WARN(...) hipsmith::report("warn", "", __VA_ARGS__)

#define C10_HIP_CHECK(call) TORCH_CHECK((call) == hipSuccess)
#define C10_CUDA_CHECK C10_HIP_CHECK
#define AT_CUDA_CHECK C10_HIP_CHECK
#define C10_HIP_KERNEL_LAUNCH_CHECK() C10_HIP_CHECK(hipGetLastError())
#define C10_CUDA_KERNEL_LAUNCH_CHECK C10_HIP_KERNEL_LAUNCH_CHECK
#define C10_WARP_SIZE 64

#define AT_DISPATCH_CASE(type, ...)                           \
  case type: {                                                \
    using scalar_t = c10::ScalarTypeToCppType<type>::Element; \
    return __VA_ARGS__();                                     \
  }
#define AT_DISPATCH_SWITCH(type, name, ...)                                       \
  [&] {                                                                           \
    switch (const c10::ScalarType dispatched = type) {                            \
      __VA_ARGS__                                                                 \
      default:                                                                    \
        AT_ERROR(name, " not implemented for '", c10::toString(dispatched), "'"); \
        __builtin_unreachable();                                                  \
    }                                                                             \
  }()
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(at::kFloat, __VA_ARGS__) AT_DISPATCH_CASE(at::kDouble, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(extra, type, name, ...)    \
  AT_DISPATCH_SWITCH(type, name,                                  \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) \
                         AT_DISPATCH_CASE(extra, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND2(first, second, type, name, ...)             \
  AT_DISPATCH_SWITCH(type, name,                                                    \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE( \
                         first, __VA_ARGS__) AT_DISPATCH_CASE(second, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) \
  AT_DISPATCH_FLOATING_TYPES_AND(at::kHalf, __VA_ARGS__)
