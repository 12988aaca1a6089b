// The way from a submission's C++ to Python, where host/torch/bridge.py does the work.
//
// torch's and pybind11's own headers take half a minute to parse. Ours hold a Python object and
// forward to it, so they parse in a blink and behave as torch does.
#pragma once

#include <hipsmith/attributes.h>
#include <stddef.h>
#include <stdint.h>

#include <exception>
#include <initializer_list>

struct _object;

namespace hipsmith {

// A counted reference to a Python object, or to nothing.
class Object {
 public:
  Object() = default;
  explicit Object(_object* owned) : object_(owned) {}
  Object(const Object& other) : object_(other.new_reference()) {}
  Object& operator=(const Object& other);
  ~Object();

  static Object none();
  static Object boolean(bool value);
  static Object integer(long long value);
  static Object unsigned_integer(unsigned long long value);
  static Object real(double value);
  static Object text(const char* value);
  static Object list(std::initializer_list<Object> items = {});

  long long as_integer() const;
  double as_real() const;
  const char* as_text() const;  // valid while the object lives
  Object item_at(size_t index) const;
  size_t item_count() const;
  void append_item(const Object& item) const;

  bool is_none() const;
  _object* ptr() const { return object_; }
  _object* new_reference() const;

 private:
  _object* object_ = nullptr;
};

// A Python exception on its way through C++.
struct Error : std::exception {
  Object exception, message;
  const char* what() const noexcept override;
};

// Calls a method of the bridge, leaving out the arguments that refer to nothing.
Object bridge(const char* method, std::initializer_list<Object> arguments);

// `to` makes a Python object of a T, and `from` the reverse.
template <class T, class Enabled = int>
struct Cast;

template <class T>
auto to_python(const T& value) -> decltype(Cast<__decay(const T)>::to(value)) {
  return Cast<__decay(const T)>::to(value);
}

template <class T>
struct Cast<T, If<__is_integral(T) && !__is_same(T, bool)>> {
  static Object to(T x) {
    return __is_signed(T) ? Object::integer(x) : Object::unsigned_integer(x);
  }
  static T from(const Object& x) {
    const Object bits = Object::integer(8 * sizeof(T));
    return bridge("integer", {x, bits, Object::boolean(__is_signed(T))}).as_integer();
  }
};

template <class T>
struct Cast<T, If<__is_floating_point(T)>> {
  static Object to(T x) { return Object::real(x); }
  static T from(const Object& x) { return x.as_real(); }
};

template <>
struct Cast<bool> {
  static Object to(bool x) { return Object::boolean(x); }
  static bool from(const Object& x) { return x.as_real() != 0; }
};

template <>
struct Cast<const char*> {
  static Object to(const char* x) { return Object::text(x); }
  static const char* from(const Object& x) { return x.as_text(); }
};

template <class T>
struct Cast<T, If<__is_base_of(Object, T)>> {
  static Object to(const Object& x) { return x.ptr() ? x : Object::none(); }
  static T from(const Object& x) { return T::from_python(x); }
};

template <class Range>
Object list_of(const Range& range) {
  const Object list = Object::list();
  for (const auto& item : range) list.append_item(to_python(item));
  return list;
}

// The standard library's types, if the file uses them: their headers then come before this one.
#ifdef _LIBCPP_STRING
template <>
struct Cast<std::string> {
  static Object to(const std::string& x) { return Object::text(x.c_str()); }
  static std::string from(const Object& x) { return x.as_text(); }
};
#endif

#ifdef _LIBCPP_VECTOR
template <class T>
struct Cast<std::vector<T>> {
  static Object to(const std::vector<T>& x) { return list_of(x); }
  static std::vector<T> from(const Object& x) {
    std::vector<T> items;
    for (size_t i = 0; i < x.item_count(); ++i) items.push_back(Cast<T>::from(x.item_at(i)));
    return items;
  }
};
#endif

#ifdef _LIBCPP_OPTIONAL
template <class T>
struct Cast<std::optional<T>> {
  static Object to(const std::optional<T>& x) { return x ? to_python(*x) : Object::none(); }
  static std::optional<T> from(const Object& x) {
    return x.is_none() ? std::optional<T>() : Cast<T>::from(x);
  }
};
template <>
struct Cast<std::nullopt_t> {
  static Object to(std::nullopt_t) { return Object::none(); }
};
#endif

#ifdef _LIBCPP_TUPLE
template <class... T>
struct Cast<std::tuple<T...>> {
  static Object to(const std::tuple<T...>& x) {
    return std::apply([](const T&... items) { return bridge("tuple", {to_python(items)...}); }, x);
  }
  static std::tuple<T...> from(const Object& x) {
    size_t index = 0;
    return {Cast<T>::from(x.item_at(index++))...};
  }
};
template <class A, class B>
struct Cast<std::pair<A, B>> : Cast<std::tuple<A, B>> {};
#endif

// A C++ function that Python can call.
struct Function {
  virtual Object call(const Object& arguments) = 0;
};
_object* invoke(Function* function, _object* arguments);

}  // namespace hipsmith
