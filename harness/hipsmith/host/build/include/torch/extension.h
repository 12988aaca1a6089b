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
  return {(hipStream_t)hipsmith::bridge("current_stream", {}).as_integer()};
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

// The types in which torch computes with a T, and in which it sums such values.
template <class T>
using opmath_type = __type_pack_element<__is_class(T), T, float>;
template <class T, bool kOnGpu>
using acc_type = __type_pack_element<__is_integral(T) && !__is_same(T, bool) ? 0
                                     : __is_same(T, float) && !kOnGpu        ? 1
                                                                             : 2,
                                     int64_t, double, opmath_type<T>>;

template <class T, HIPSMITH_IF(__is_integral(T))>
HIPSMITH_ANYWHERE T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}
template <class T>
HIPSMITH_ANYWHERE T round_up(T a, T b) {
  return ceil_div(a, b) * b;
}

}  // namespace at

namespace torch {

using namespace at;
namespace headeronly = c10;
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

// All other AT_DISPATCH macros are torch's own, which are built from these.
#define AT_PRIVATE_CASE_TYPE_USING_HINT(type, name, ...)  \
  case type: {                                            \
    using name = c10::ScalarTypeToCppType<type>::Element; \
    return __VA_ARGS__();                                 \
  }
#define AT_DISPATCH_CASE(type, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(type, scalar_t, __VA_ARGS__)
#define AT_DISPATCH_SWITCH(type, name, ...)                                       \
  [&] {                                                                           \
    switch (const c10::ScalarType dispatched = type) {                            \
      __VA_ARGS__                                                                 \
      default:                                                                    \
        AT_ERROR(name, " not implemented for '", c10::toString(dispatched), "'"); \
        __builtin_unreachable();                                                  \
    }                                                                             \
  }()
#if __has_include(<hipsmith/dispatch.h>)  // our own runtime is built without it
#include <hipsmith/dispatch.h>
#endif
