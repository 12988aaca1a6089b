// at::Tensor and torch's functions, forwarded by name to the same in Python.
#pragma once

#include <hipsmith/tensor_options.h>

namespace at {
using namespace c10;
class Tensor;
}  // namespace at

namespace hipsmith {

// Anything that a torch function takes. By default it is absent.
struct Argument : Object {
  Argument() = default;
  Argument(const Object& value) : Object(value) {}
  template <class T, class = decltype(to_python(*(const T*)nullptr)),
            HIPSMITH_IF(!__is_convertible(T, c10::TensorOptions))>
  Argument(const T& value) : Object(to_python(value)) {}
  template <class T, HIPSMITH_IF(__is_convertible(T, c10::TensorOptions))>
  Argument(const T& options) : Object(c10::TensorOptions(options).keywords()) {}
  Argument(c10::MemoryFormat format) : Object(bridge("memory_format", {integer(int(format))})) {}
  Argument(std::initializer_list<int64_t> values) : Object(list_of(values)) {}
  template <class T, HIPSMITH_IF(__is_floating_point(T))>
  Argument(std::initializer_list<T> values) : Object(list_of(values)) {}
  Argument(std::initializer_list<at::Tensor> tensors);
};

// A value in a message: what has no form in Python is left out.
template <class T>
Object printable(const T& value) {
  if constexpr (__is_same(T, char)) {
    const char text[] = {value, 0};
    return Object::text(text);
  } else if constexpr (__is_convertible(const T&, Argument)) {
    return Argument(value);
  } else {
    return Object::text("?");
  }
}

template <class... Parts>
void report(const char* how, const char* condition, const Parts&... parts) {
  bridge(how, {Object::text(condition), printable(parts)...});
}

}  // namespace hipsmith

// clang-format off
#define HIPSMITH_PARAMETERS                                           \
  const hipsmith::Argument& a = {}, const hipsmith::Argument& b = {}, \
  const hipsmith::Argument& c = {}, const hipsmith::Argument& d = {}

// An operation is both a method and a function. A factory takes sizes first.
#define HIPSMITH_OPERATIONS(X)                                                                    \
  X(abs) X(add) X(addmm) X(all) X(amax) X(amin) X(any) X(argmax) X(argmin) X(as_strided)          \
  X(bitwise_and) X(bitwise_or) X(bitwise_xor) X(bmm) X(ceil) X(clamp) X(clamp_max) X(clamp_min)   \
  X(clone) X(cumsum) X(div) X(eq) X(exp) X(exp2) X(flatten) X(flip) X(floor) X(gather) X(ge)      \
  X(gt) X(index_select) X(isfinite) X(isnan) X(le) X(log) X(log2) X(lt) X(masked_fill) X(matmul)  \
  X(max) X(maximum) X(mean) X(min) X(minimum) X(mm) X(mul) X(narrow) X(ne) X(neg) X(permute)      \
  X(pow) X(reciprocal) X(relu) X(repeat_interleave) X(reshape) X(round) X(rsqrt) X(select)        \
  X(sigmoid) X(slice) X(softmax) X(sqrt) X(squeeze) X(sub) X(sum) X(t) X(tanh) X(transpose)       \
  X(unsqueeze)
#define HIPSMITH_METHODS(X)                                                                       \
  X(add_) X(clamp_) X(contiguous) X(copy_) X(cpu) X(cuda) X(detach) X(div_) X(expand)             \
  X(expand_as) X(fill_) X(index_add_) X(masked_fill_) X(mul_) X(new_empty) X(new_full)            \
  X(new_ones) X(new_zeros) X(pin_memory) X(repeat) X(reshape_as) X(resize_) X(sub_) X(type_as)    \
  X(view) X(view_as) X(zero_)
#define HIPSMITH_FUNCTIONS(X)                                                                     \
  X(arange) X(cat) X(constant_pad_nd) X(einsum) X(empty_like) X(eye) X(full_like) X(ones_like)    \
  X(stack) X(tensor) X(where) X(zeros_like)
#define HIPSMITH_FACTORIES(X)                                                                     \
  X(empty) X(empty_strided) X(full) X(ones) X(rand) X(randn) X(zeros)
// clang-format on

namespace at {

namespace indexing {

struct Index : hipsmith::Argument {
  using Argument::Argument;
};
inline const struct NoneIndex {
  operator Index() const { return Index::none(); }
} None;
inline const struct EllipsisIndex {
  operator Index() const { return hipsmith::bridge("ellipsis", {}); }
} Ellipsis;
inline Index Slice(const Index& start = None, const Index& stop = None, const Index& step = None) {
  return hipsmith::bridge("slice", {start, stop, step});
}

}  // namespace indexing

class Tensor : public hipsmith::Object {
 public:
  Tensor() = default;
  static Tensor from_python(const Object& value);

  bool defined() const { return ptr() != nullptr; }
  void reset() { *this = Tensor(); }

  IntArrayRef sizes() const { return hipsmith::Cast<IntArrayRef>::from(ask("size")); }
  IntArrayRef strides() const { return hipsmith::Cast<IntArrayRef>::from(ask("stride")); }
  int64_t size(int64_t dimension) const { return ask("size", {integer(dimension)}).as_integer(); }
  int64_t stride(int64_t dimension) const {
    return ask("stride", {integer(dimension)}).as_integer();
  }
  int64_t dim() const { return ask("dim").as_integer(); }
  int64_t ndimension() const { return dim(); }
  int64_t numel() const { return defined() ? ask("numel").as_integer() : 0; }
  int64_t element_size() const { return ask("element_size").as_integer(); }
  size_t itemsize() const { return element_size(); }
  size_t nbytes() const { return numel() * element_size(); }
  int64_t storage_offset() const { return ask("storage_offset").as_integer(); }
  bool is_contiguous(MemoryFormat = {}) const { return ask("is_contiguous").as_integer(); }
  bool is_floating_point() const { return ask("is_floating_point").as_integer(); }
  bool is_same(const Tensor& other) const { return ptr() == other.ptr(); }
  bool equal(const Tensor& other) const { return ask("equal", {other}).as_integer(); }

  ScalarType scalar_type() const { return hipsmith::Cast<ScalarType>::from(ask("dtype")); }
  TypeMeta dtype() const { return scalar_type(); }
  bool is_cuda() const { return defined() && ask("is_cuda").as_integer(); }
  bool is_cpu() const { return !is_cuda(); }
  Device device() const { return is_cuda() ? kCUDA : kCPU; }
  DeviceIndex get_device() const { return device().index(); }
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }

  void* data_ptr() const { return (void*)ask("data_ptr").as_integer(); }
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return data_ptr(); }
  template <class T>
  T* data_ptr() const {
    return (T*)typed_pointer(CppTypeToScalarType<__remove_const(T)>::value);
  }
  template <class T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  const T* const_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  T item() const {
    return __is_integral(T) ? T(ask("__int__").as_integer()) : T(ask("item").as_real());
  }

#define HIPSMITH_METHOD(name) \
  Tensor name(HIPSMITH_PARAMETERS) const { return from_python(ask(#name, {a, b, c, d})); }
  HIPSMITH_OPERATIONS(HIPSMITH_METHOD)
  HIPSMITH_METHODS(HIPSMITH_METHOD)

  Tensor to(const hipsmith::Argument& target, bool = false, bool copy = false) const {
    const Tensor moved = from_python(ask("to", {target}));
    return copy && moved.is_same(*this) ? clone() : moved;
  }
  Tensor to(Device device, ScalarType type, bool = false, bool copy = false) const {
    return to(TensorOptions(type).device(device), false, copy);
  }
  Tensor toType(ScalarType type) const { return to(type); }

  Tensor operator[](int64_t position) const { return select(0, position); }
  Tensor index(std::initializer_list<indexing::Index> indices) const {
    return from_python(ask("__getitem__", {as_tuple(indices)}));
  }
  void index_put_(std::initializer_list<indexing::Index> indices,
                  const hipsmith::Argument& value) const {
    ask("__setitem__", {as_tuple(indices), value});
  }

  // As in torch, assigning to a temporary view writes through it.
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) & = default;
  void operator=(const Tensor& source) && { copy_(source); }
  void operator=(double value) && { fill_(value); }

 private:
  // The result of a Python method, or an attribute's value.
  Object ask(const char* name, std::initializer_list<Object> arguments = {}) const;
  void* typed_pointer(ScalarType expected) const;
  static Object as_tuple(std::initializer_list<indexing::Index> indices);
};

using TensorBase = Tensor;

#define HIPSMITH_TORCH(name, ...) \
  return Tensor::from_python(hipsmith::bridge("function", {Tensor::text(#name), __VA_ARGS__}))
#define HIPSMITH_OPERATION(name) \
  inline Tensor name(const Tensor& self, HIPSMITH_PARAMETERS) { return self.name(a, b, c, d); }
#define HIPSMITH_FUNCTION(name) \
  inline Tensor name(HIPSMITH_PARAMETERS) { HIPSMITH_TORCH(name, a, b, c, d); }
#define HIPSMITH_FACTORY(name)                                  \
  inline Tensor name(IntArrayRef sizes, HIPSMITH_PARAMETERS) {  \
    HIPSMITH_TORCH(name, hipsmith::list_of(sizes), a, b, c, d); \
  }
HIPSMITH_OPERATIONS(HIPSMITH_OPERATION)
HIPSMITH_FUNCTIONS(HIPSMITH_FUNCTION)
HIPSMITH_FACTORIES(HIPSMITH_FACTORY)

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options = {});
inline Tensor from_blob(void* data, IntArrayRef sizes, TensorOptions options = {}) {
  return from_blob(data, sizes, IntArrayRef(), options);
}
inline Tensor mm_out(const Tensor& out, const Tensor& a, const Tensor& b) {
  return out.copy_(a.mm(b));
}
inline Tensor matmul_out(const Tensor& out, const Tensor& a, const Tensor& b) {
  return out.copy_(a.matmul(b));
}

#define HIPSMITH_TENSOR_OPERATOR(op, name)                                          \
  inline Tensor operator op(const Tensor& a, const Tensor& b) { return a.name(b); } \
  template <class T, HIPSMITH_IF(__is_arithmetic(T))>                               \
  Tensor operator op(const Tensor& a, T b) {                                        \
    return a.name(b);                                                               \
  }                                                                                 \
  template <class T, HIPSMITH_IF(__is_arithmetic(T))>                               \
  Tensor operator op(T a, const Tensor& b) {                                        \
    HIPSMITH_TORCH(name, hipsmith::to_python(a), b);                                \
  }                                                                                 \
  inline Tensor operator op## = (const Tensor& a, const hipsmith::Argument& b) {    \
    return a.name##_(b);                                                            \
  }
HIPSMITH_TENSOR_OPERATOR(+, add)
HIPSMITH_TENSOR_OPERATOR(-, sub)
HIPSMITH_TENSOR_OPERATOR(*, mul)
HIPSMITH_TENSOR_OPERATOR(/, div)
inline Tensor operator-(const Tensor& a) { return a.neg(); }

}  // namespace at

inline hipsmith::Argument::Argument(std::initializer_list<at::Tensor> tensors)
    : Object(list_of(tensors)) {}
