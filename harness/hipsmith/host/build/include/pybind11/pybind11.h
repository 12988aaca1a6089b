// A stand-in for pybind11: modules of plain functions.
#pragma once

#include <hipsmith/python.h>

namespace hipsmith {

template <class T, T... kIndex>
struct Indices {};

template <class Callable, class Result, class... Parameters>
struct BoundFunction : Function {
  static constexpr size_t kCount = sizeof...(Parameters);
  Callable callable;

  explicit BoundFunction(Callable callable) : callable(callable) {}

  Object call(const Object& arguments) override {
    return call(arguments, __make_integer_seq<Indices, size_t, kCount>());
  }

  template <size_t... kIndex>
  Object call(const Object& arguments, Indices<size_t, kIndex...>) {
    return call_with(Cast<__decay(Parameters)>::from(arguments.item_at(kIndex))...);
  }

  Object call_with(__decay(Parameters)... values) {
    if constexpr (__is_void(Result)) {
      callable(static_cast<Parameters&&>(values)...);
      return Object::none();
    } else {
      return to_python(callable(static_cast<Parameters&&>(values)...));
    }
  }
};

template <class Callable, class Result, class... Parameters>
auto* bind_as(Callable callable, Result (*)(Parameters...)) {
  return new BoundFunction<Callable, Result, Parameters...>(callable);
}
template <class Lambda, class Result, class... Parameters>
auto* bind_as(Lambda lambda, Result (Lambda::*)(Parameters...) const) {
  return new BoundFunction<Lambda, Result, Parameters...>(lambda);
}

// A Python function that calls `callable`. `parameters` holds their names and defaults, if any.
template <class Callable>
Object bind(const char* name, Callable callable, const Object& parameters = Object::list()) {
  auto* function = [&] {
    if constexpr (__is_class(Callable)) {
      return bind_as(callable, &Callable::operator());
    } else {
      return bind_as(callable, callable);
    }
  }();
  const Object address = to_python(uintptr_t(static_cast<Function*>(function)));
  const Object entry = to_python(uintptr_t(&invoke));
  return bridge("bind", {to_python(name), entry, address, to_python(function->kCount), parameters});
}

}  // namespace hipsmith

namespace pybind11 {

struct object : hipsmith::Object {
  object() = default;
  object(const Object& other) : Object(other) {}
  static object from_python(const Object& other) { return other; }

  template <class T>
  T cast() const {
    return hipsmith::Cast<T>::from(*this);
  }
  object operator[](size_t index) const { return item_at(index); }
  size_t size() const { return item_count(); }
};
using handle = object;
using tuple = object;

inline object none() { return object::none(); }

template <class T>
object cast(const T& value) {
  return hipsmith::to_python(value);
}
template <class T>
T cast(const object& value) {
  return value.cast<T>();
}
template <class... T>
tuple make_tuple(const T&... items) {
  return hipsmith::bridge("tuple", {hipsmith::to_python(items)...});
}

struct arg {
  object name_and_default;

  explicit arg(const char* name) : name_and_default(object::list({object::text(name)})) {}
  template <class T>
  arg& operator=(const T& value) {
    name_and_default.append_item(hipsmith::to_python(value));
    return *this;
  }
};

// Calls into Python take the interpreter's lock themselves.
struct gil_scoped_release {};
template <class... Guards>
struct call_guard {};

class module_ {
 public:
  struct Attribute {
    object owner, name;
    template <class T>
    void operator=(const T& value) {
      hipsmith::bridge("set_attribute", {owner, name, hipsmith::to_python(value)});
    }
  };

  explicit module_(const object& module) : module_object_(module) {}

  template <class Callable, class... Extras>
  module_& def(const char* name, Callable callable, const Extras&... extras) {
    const object parameters = object::list();
    (add_parameter(parameters, extras), ...);
    attr(name) = object(hipsmith::bind(name, callable, parameters));
    return *this;
  }
  Attribute attr(const char* name) { return {module_object_, object::text(name)}; }
  Attribute doc() { return attr("__doc__"); }

 private:
  template <class Extra>
  static void add_parameter(const object& parameters, const Extra& extra) {
    if constexpr (__is_same(Extra, arg)) parameters.append_item(extra.name_and_default);
  }

  object module_object_;
};
using module = module_;

}  // namespace pybind11

#define PYBIND11_MODULE(name, variable, ...) \
  extern "C" void hipsmith_define_module(pybind11::module_& variable)
