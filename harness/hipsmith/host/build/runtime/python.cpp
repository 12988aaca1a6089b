// hipsmith::Object on Python's stable ABI, and the entry points that host/torch/extension.py calls.
// Every submission's library gets its own copy of this runtime.

#include <pybind11/pybind11.h>

#include <new>
#include <typeinfo>

using PyObject = _object;

// Declared here because Python's own headers are often not installed.
extern "C" {
extern char _Py_NoneStruct;
extern PyObject* PyExc_RuntimeError;
int PyGILState_Ensure();
void PyGILState_Release(int);
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
PyObject* PyBool_FromLong(long);
PyObject* PyLong_FromLongLong(long long);
PyObject* PyLong_FromUnsignedLongLong(unsigned long long);
PyObject* PyFloat_FromDouble(double);
PyObject* PyUnicode_DecodeFSDefault(const char*);
PyObject* PyList_New(ptrdiff_t);
int PyList_Append(PyObject*, PyObject*);
unsigned long long PyLong_AsUnsignedLongLongMask(PyObject*);
double PyFloat_AsDouble(PyObject*);
const char* PyUnicode_AsUTF8AndSize(PyObject*, ptrdiff_t*);
PyObject* PySequence_GetItem(PyObject*, ptrdiff_t);
ptrdiff_t PySequence_Size(PyObject*);
PyObject* PyImport_ImportModule(const char*);
PyObject* PyObject_CallMethod(PyObject*, const char*, const char*, ...);
PyObject* PyObject_Str(PyObject*);
PyObject* PyObject_Type(PyObject*);
PyObject* PyErr_Occurred();
void PyErr_Fetch(PyObject**, PyObject**, PyObject**);
void PyErr_NormalizeException(PyObject**, PyObject**, PyObject**);
void PyErr_SetObject(PyObject*, PyObject*);
void PyErr_SetString(PyObject*, const char*);

__attribute__((weak)) void hipsmith_define_module(pybind11::module_&);
}

// libc++'s headers expect these from the C++ runtime, and libstdc++ has them only inline.
std::bad_cast::bad_cast() noexcept = default;
std::bad_alloc::bad_alloc() noexcept = default;
std::bad_array_new_length::bad_array_new_length() noexcept = default;

namespace hipsmith {
namespace {

// A function that was called through ctypes runs without the interpreter's lock.
struct InterpreterLock {
  int state = PyGILState_Ensure();
  ~InterpreterLock() { PyGILState_Release(state); }
};

// Calls Python's C API, and throws what that raised.
template <class Api, class... Arguments>
auto checked(Api api, Arguments... arguments) {
  const InterpreterLock lock;
  const auto result = api(arguments...);
  if (!PyErr_Occurred()) return result;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Py_DecRef(type);
  Py_DecRef(traceback);
  Error error;
  error.exception = Object(value);
  error.message = Object(PyObject_Str(value));
  throw error;
}

Object borrow(PyObject* object) {
  const InterpreterLock lock;
  Py_IncRef(object);
  return Object(object);
}

// Runs C++ for Python, and raises what that threw.
template <class Body>
PyObject* for_python(Body body) {
  try {
    return body().new_reference();
  } catch (const Error& error) {
    PyErr_SetObject(Object(PyObject_Type(error.exception.ptr())).ptr(), error.exception.ptr());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "C++ threw something that is no std::exception");
  }
  return nullptr;
}

}  // namespace

Object& Object::operator=(const Object& other) {
  const Object before(object_);
  object_ = other.new_reference();
  return *this;
}

Object::~Object() {
  if (!object_) return;
  const InterpreterLock lock;
  Py_DecRef(object_);
}

PyObject* Object::new_reference() const {
  const InterpreterLock lock;
  Py_IncRef(object_);
  return object_;
}

Object Object::none() { return borrow((PyObject*)&_Py_NoneStruct); }
Object Object::boolean(bool value) { return Object(checked(PyBool_FromLong, value)); }
Object Object::integer(long long value) { return Object(checked(PyLong_FromLongLong, value)); }
Object Object::unsigned_integer(unsigned long long value) {
  return Object(checked(PyLong_FromUnsignedLongLong, value));
}
Object Object::real(double value) { return Object(checked(PyFloat_FromDouble, value)); }
Object Object::text(const char* value) { return Object(checked(PyUnicode_DecodeFSDefault, value)); }

Object Object::list(std::initializer_list<Object> items) {
  const Object list(checked(PyList_New, 0));
  for (const Object& item : items) {
    if (item.ptr()) list.append_item(item);
  }
  return list;
}

long long Object::as_integer() const { return checked(PyLong_AsUnsignedLongLongMask, object_); }
double Object::as_real() const { return checked(PyFloat_AsDouble, object_); }
const char* Object::as_text() const { return checked(PyUnicode_AsUTF8AndSize, object_, nullptr); }
Object Object::item_at(size_t index) const {
  return Object(checked(PySequence_GetItem, object_, index));
}
size_t Object::item_count() const { return checked(PySequence_Size, object_); }
void Object::append_item(const Object& item) const {
  checked(PyList_Append, object_, item.object_);
}
bool Object::is_none() const { return object_ == (PyObject*)&_Py_NoneStruct; }

const char* Error::what() const noexcept { return message.as_text(); }

Object bridge(const char* method, std::initializer_list<Object> arguments) {
  static PyObject* module = nullptr;
  if (!module) module = checked(PyImport_ImportModule, "hipsmith.host.torch.bridge");
  const Object list = Object::list(arguments);
  return Object(checked(PyObject_CallMethod, module, "dispatch", "sO", method, list.ptr()));
}

PyObject* invoke(Function* function, PyObject* arguments) {
  return for_python([&] { return function->call(borrow(arguments)); });
}

extern "C" {

// Returns whether the library has a PYBIND11_MODULE.
PyObject* hipsmith_fill_module(PyObject* module) {
  return for_python([&] {
    pybind11::module_ definition(borrow(module));
    if (hipsmith_define_module) hipsmith_define_module(definition);
    return Object::boolean(hipsmith_define_module);
  });
}

// A worker ends without running destructors.
int __cxa_atexit(void (*)(void*), void*, void*) { return 0; }
int atexit(void (*)()) { return 0; }

}  // extern "C"
}  // namespace hipsmith
