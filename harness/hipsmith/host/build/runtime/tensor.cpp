// The parts of at::Tensor that need not be in a header.

#include <torch/extension.h>

using hipsmith::bridge;
using hipsmith::Cast;
using hipsmith::Object;
using hipsmith::to_python;

namespace {

struct ScalarTypeFacts {
  const char *name, *python_name;
  size_t size;
};

using namespace c10;
#define HIPSMITH_FACTS(name, python, T) {#name, #python, sizeof(T)},
constexpr ScalarTypeFacts kScalarTypes[] = {HIPSMITH_SCALAR_TYPES(HIPSMITH_FACTS)};

}  // namespace

const char* c10::toString(ScalarType type) { return kScalarTypes[int(type)].name; }
size_t c10::elementSize(ScalarType type) { return kScalarTypes[int(type)].size; }

Object Cast<ScalarType>::to(ScalarType type) {
  return bridge("dtype", {to_python(kScalarTypes[int(type)].python_name)});
}

ScalarType Cast<ScalarType>::from(const Object& dtype) {
  const Object name = bridge("dtype_name", {dtype});
  for (const ScalarTypeFacts& facts : kScalarTypes) {
    if (strcmp(facts.python_name, name.as_text()) == 0) return ScalarType(&facts - kScalarTypes);
  }
  bridge("unsupported", {name});
  __builtin_unreachable();
}

Object TensorOptions::keywords() const {
  const Object device = Object::text(device_.is_cuda() ? "cuda" : "cpu");
  return bridge("options", {has_dtype_ ? to_python(dtype_) : Object::none(),
                            has_device_ ? device : Object::none()});
}

IntArrayRef::IntArrayRef(const int64_t* values, size_t count) : count_(count) {
  if (count > kMostDimensions) bridge("unsupported", {to_python("a list of more than 16 sizes")});
  memcpy(values_, values, count * sizeof(int64_t));
}

bool IntArrayRef::equals(const IntArrayRef& other) const {
  return count_ == other.count_ && memcmp(values_, other.values_, sizeof values_) == 0;
}

IntArrayRef Cast<IntArrayRef>::from(const Object& list) {
  const size_t count = list.item_count();
  auto* values = (int64_t*)__builtin_alloca(count * sizeof(int64_t));
  for (size_t i = 0; i < count; ++i) values[i] = list.item_at(i).as_integer();
  return {values, count};
}

namespace at {

Tensor Tensor::from_python(const Object& value) {
  Tensor tensor;
  static_cast<Object&>(tensor) = bridge("tensor", {value});
  return tensor;
}

Object Tensor::ask(const char* name, std::initializer_list<Object> arguments) const {
  TORCH_CHECK(defined(), name, " was called on an undefined Tensor");
  return bridge("method", {*this, text(name), list(arguments)});
}

void* Tensor::typed_pointer(ScalarType expected) const {
  TORCH_CHECK(scalar_type() == expected, "expected scalar type ", toString(expected), " but found ",
              toString(scalar_type()));
  return data_ptr();
}

Object Tensor::as_tuple(std::initializer_list<indexing::Index> indices) {
  const Object items = list();
  for (const Object& index : indices) items.append_item(index);
  return bridge("index", {items});
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) {
  return Tensor::from_python(bridge("from_blob", {to_python(uintptr_t(data)), to_python(sizes),
                                                  to_python(strides), options.keywords()}));
}

}  // namespace at
