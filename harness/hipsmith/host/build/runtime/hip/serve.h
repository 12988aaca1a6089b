// The way from a HIP call to the Python that serves it, in host/hip/runtime.py.
//
// It does not use Python's C API, because ctypes and native code call HIP without holding the GIL.
#pragma once

#include <hip/hip_runtime_api.h>

extern "C" {

// `kinds` has a letter for each word: n for a number or an address, t for text, d for a dim3.
using HipsmithServer = hipError_t (*)(const char* method, const char* kinds, const uint64_t* words,
                                      uint64_t* answer);

// Each extension has its own copy of the runtime. All share this pointer, which server.cpp defines.
extern __attribute__((weak)) HipsmithServer hipsmith_server;
}

namespace hipsmith {

template <class T>
constexpr char kKind = __is_same(T, const char*) ? 't'
                       : __is_same(T, dim3)      ? 'd'
                                                 : 'n';

template <class T>
uint64_t word_of(const T& value) {
  return (uint64_t)value;
}
inline uint64_t word_of(const dim3& size) { return (uint64_t)&size; }

// Stores the method's answer, if the call succeeds and there is a place for it.
template <class Answer, class... Arguments>
hipError_t ask(Answer* place, const char* method, Arguments... arguments) {
  const char kinds[] = {kKind<Arguments>..., 0};
  const uint64_t words[] = {word_of(arguments)..., 0};
  uint64_t answer = 0;
  const hipError_t status = hipsmith_server(method, kinds, words, &answer);
  if (status == hipSuccess && place) *place = (Answer)answer;
  return status;
}

template <class... Arguments>
hipError_t serve(const char* method, Arguments... arguments) {
  return ask((uint64_t*)nullptr, method, arguments...);
}

template <class T>
hipError_t answer(T* place, Exactly<T> value) {
  *place = value;
  return hipSuccess;
}

inline size_t figure(const char* name) {
  size_t value = 0;
  ask(&value, "figure", name);
  return value;
}

inline hipError_t unsupported(const char* what) { return serve("unsupported", what); }

}  // namespace hipsmith
