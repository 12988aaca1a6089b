// The small value types around a tensor: element types, devices, options and lists of sizes.
#pragma once

#include <hipsmith/python.h>

#ifdef __HIP__
#include <hip/hip_fp16.h>
#endif

namespace c10 {

using Error = hipsmith::Error;

#ifdef _LIBCPP_OPTIONAL
using std::nullopt;
using std::optional;
#endif

template <class Native>
struct Float16 {
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }
  uint16_t x;

  Float16() = default;
  constexpr Float16(uint16_t bits, from_bits_t) : x(bits) {}
  HIPSMITH_ANYWHERE Float16(float value) : x(__builtin_bit_cast(uint16_t, Native(value))) {}
  HIPSMITH_ANYWHERE operator float() const { return __builtin_bit_cast(Native, x); }
#ifdef __HIP__
  template <class Hip, HIPSMITH_IF(__is_same(typename hipsmith::NativeOf<Hip>::Type, Native))>
  HIPSMITH_ANYWHERE Float16(Hip value) : x(__builtin_bit_cast(uint16_t, value)) {}
  template <class Hip, HIPSMITH_IF(__is_same(typename hipsmith::NativeOf<Hip>::Type, Native))>
  HIPSMITH_ANYWHERE operator Hip() const {
    return __builtin_bit_cast(Hip, x);
  }
#endif
  HIPSMITH_ANYWHERE Float16& operator+=(float other) { return *this = *this + other; }
  HIPSMITH_ANYWHERE Float16& operator-=(float other) { return *this = *this - other; }
  HIPSMITH_ANYWHERE Float16& operator*=(float other) { return *this = *this * other; }
  HIPSMITH_ANYWHERE Float16& operator/=(float other) { return *this = *this / other; }
};
using Half = Float16<_Float16>;
using BFloat16 = Float16<__bf16>;

// Formats that host code only points at.
#define HIPSMITH_BYTE_FORMAT(name) \
  struct name {                    \
    uint8_t x;                     \
  };
HIPSMITH_BYTE_FORMAT(Float8_e4m3fn)
HIPSMITH_BYTE_FORMAT(Float8_e4m3fnuz)
HIPSMITH_BYTE_FORMAT(Float8_e5m2)
HIPSMITH_BYTE_FORMAT(Float8_e5m2fnuz)
HIPSMITH_BYTE_FORMAT(Float8_e8m0fnu)
HIPSMITH_BYTE_FORMAT(Float4_e2m1fn_x2)

// The name in C++, the name in Python, and the element.
#define HIPSMITH_SCALAR_TYPES(X)                       \
  X(Byte, uint8, uint8_t)                              \
  X(Char, int8, int8_t)                                \
  X(Short, int16, int16_t)                             \
  X(Int, int32, int32_t)                               \
  X(Long, int64, int64_t)                              \
  X(Half, float16, Half)                               \
  X(Float, float32, float)                             \
  X(Double, float64, double)                           \
  X(Bool, bool, bool)                                  \
  X(BFloat16, bfloat16, BFloat16)                      \
  X(UInt16, uint16, uint16_t)                          \
  X(UInt32, uint32, uint32_t)                          \
  X(UInt64, uint64, uint64_t)                          \
  X(Float8_e4m3fn, float8_e4m3fn, Float8_e4m3fn)       \
  X(Float8_e4m3fnuz, float8_e4m3fnuz, Float8_e4m3fnuz) \
  X(Float8_e5m2, float8_e5m2, Float8_e5m2)             \
  X(Float8_e5m2fnuz, float8_e5m2fnuz, Float8_e5m2fnuz) \
  X(Float8_e8m0fnu, float8_e8m0fnu, Float8_e8m0fnu)    \
  X(Float4_e2m1fn_x2, float4_e2m1fn_x2, Float4_e2m1fn_x2)

#define HIPSMITH_SCALAR_NAME(name, python, T) name,
enum class ScalarType : int8_t { HIPSMITH_SCALAR_TYPES(HIPSMITH_SCALAR_NAME) };

template <class T>
struct CppTypeToScalarType {
  static_assert(sizeof(T) == 0, "torch has no dtype for this type: cast data_ptr() instead");
};
template <ScalarType kType>
struct ScalarTypeToCppType;
#define HIPSMITH_SCALAR_TYPE(name, python, T)             \
  constexpr ScalarType k##name = ScalarType::name;        \
  template <>                                             \
  struct CppTypeToScalarType<T> {                         \
    static constexpr ScalarType value = ScalarType::name; \
  };                                                      \
  template <>                                             \
  struct ScalarTypeToCppType<ScalarType::name> {          \
    using Element = T;                                    \
  };
HIPSMITH_SCALAR_TYPES(HIPSMITH_SCALAR_TYPE)

const char* toString(ScalarType type);
size_t elementSize(ScalarType type);

// What `dtype()` returns.
struct TypeMeta {
  ScalarType type;

  TypeMeta(ScalarType type) : type(type) {}
  operator ScalarType() const { return type; }
  ScalarType toScalarType() const { return type; }
  size_t itemsize() const { return elementSize(type); }
};

enum class DeviceType : int8_t { CPU, CUDA, HIP = CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kHIP = DeviceType::HIP;
using DeviceIndex = int8_t;

enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;
enum class MemoryFormat : int8_t { Contiguous, Preserve };

class Device {
 public:
  Device(DeviceType type, DeviceIndex = 0) : type_(type) {}
  Device(const char* name) : type_(name[0] == 'c' && name[1] == 'p' ? kCPU : kCUDA) {}

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return is_cuda() ? 0 : -1; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_cpu() const { return type_ == kCPU; }
  bool operator==(const Device& other) const { return type_ == other.type_; }
  bool operator!=(const Device& other) const { return type_ != other.type_; }

 private:
  DeviceType type_;
};

// Becomes the keyword arguments of a call in Python.
class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType type) : dtype_(type), has_dtype_(true) {}
  TensorOptions(TypeMeta type) : TensorOptions(type.type) {}
  TensorOptions(Device device) : device_(device), has_device_(true) {}
  TensorOptions(DeviceType type, DeviceIndex = 0) : TensorOptions(Device(type)) {}

  TypeMeta dtype() const { return dtype_; }
  Device device() const { return device_; }
  TensorOptions dtype(ScalarType type) const {
    TensorOptions changed = *this;
    changed.dtype_ = type, changed.has_dtype_ = true;
    return changed;
  }
  template <class T>
  TensorOptions dtype() const {
    return dtype(CppTypeToScalarType<T>::value);
  }
  TensorOptions device(Device device, DeviceIndex = 0) const {
    TensorOptions changed = *this;
    changed.device_ = device, changed.has_device_ = true;
    return changed;
  }
  TensorOptions pinned_memory(bool pinned) const { return pinned ? device(kCUDA) : *this; }
  TensorOptions layout(Layout) const { return *this; }
  TensorOptions memory_format(MemoryFormat) const { return *this; }
  TensorOptions requires_grad(bool) const { return *this; }

  hipsmith::Object keywords() const;

 private:
  ScalarType dtype_ = kFloat;
  Device device_ = kCPU;
  bool has_dtype_ = false, has_device_ = false;
};

inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions device(Device device) { return device; }

// Unlike torch's, it owns its values.
class IntArrayRef {
 public:
  IntArrayRef() = default;
  IntArrayRef(int64_t value) : IntArrayRef(&value, 1) {}
  IntArrayRef(const int64_t* values, size_t count);
  IntArrayRef(std::initializer_list<int64_t> values) : IntArrayRef(values.begin(), values.size()) {}
  template <class Range, class = decltype(Range().data())>
  IntArrayRef(const Range& values) : IntArrayRef(values.data(), values.size()) {}

  size_t size() const { return count_; }
  bool empty() const { return count_ == 0; }
  const int64_t* data() const { return values_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + count_; }
  int64_t operator[](size_t index) const { return values_[index]; }
  int64_t front() const { return values_[0]; }
  int64_t back() const { return values_[count_ - 1]; }
  IntArrayRef slice(size_t start, size_t count) const { return {values_ + start, count}; }
  bool equals(const IntArrayRef& other) const;
  bool operator==(const IntArrayRef& other) const { return equals(other); }
  bool operator!=(const IntArrayRef& other) const { return !equals(other); }
#ifdef _LIBCPP_VECTOR
  std::vector<int64_t> vec() const { return {begin(), end()}; }
#endif

 private:
  static constexpr size_t kMostDimensions = 16;
  int64_t values_[kMostDimensions] = {};
  size_t count_ = 0;
};

}  // namespace c10

namespace hipsmith {

template <>
struct Cast<c10::ScalarType> {
  static Object to(c10::ScalarType type);
  static c10::ScalarType from(const Object& dtype);
};

template <>
struct Cast<c10::IntArrayRef> {
  static Object to(const c10::IntArrayRef& values) { return list_of(values); }
  static c10::IntArrayRef from(const Object& values);
};

}  // namespace hipsmith

#ifdef _LIBCPP_LIMITS
template <class Native>
struct std::numeric_limits<c10::Float16<Native>> {
  using T = c10::Float16<Native>;
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int digits = __is_same(Native, _Float16) ? 11 : 8;
  static constexpr int kUnit = 1 << (digits - 1), kInfinity = 0x8000 - kUnit;  // of the exponent

  static constexpr T min() { return T(kUnit, {}); }
  static constexpr T max() { return T(kInfinity - 1, {}); }
  static constexpr T lowest() { return T(0x8000 | max().x, {}); }
  static constexpr T epsilon() { return T(0x4000 - digits * kUnit, {}); }
  static constexpr T infinity() { return T(kInfinity, {}); }
  static constexpr T quiet_NaN() { return T(kInfinity + kUnit / 2, {}); }
};
#endif
