// The little of a C++ runtime that containers and virtual functions need, so that a library
// links without libc++, which takes a minute to build.

#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <new>

namespace {

pthread_mutex_t static_initialisation = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void* allocate(size_t size, size_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment < 16 ? 16 : alignment, size ? size : 1) != 0) {
    fputs("out of memory\n", stderr);
    abort();
  }
  return memory;
}

}  // namespace

void* operator new(size_t size) { return allocate(size, 16); }
void* operator new[](size_t size) { return allocate(size, 16); }
void* operator new(size_t size, std::align_val_t to) { return allocate(size, size_t(to)); }
void* operator new[](size_t size, std::align_val_t to) { return allocate(size, size_t(to)); }
void operator delete(void* memory) noexcept { free(memory); }
void operator delete[](void* memory) noexcept { free(memory); }
void operator delete(void* memory, size_t) noexcept { free(memory); }
void operator delete[](void* memory, size_t) noexcept { free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { free(memory); }
void operator delete[](void* memory, size_t, std::align_val_t) noexcept { free(memory); }

void std::__libcpp_verbose_abort(const char* format, ...) noexcept {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  abort();
}

extern "C" {

void __cxa_pure_virtual() { abort(); }

int __cxa_guard_acquire(uint8_t* done) {
  pthread_mutex_lock(&static_initialisation);
  if (!*done) return 1;
  pthread_mutex_unlock(&static_initialisation);
  return 0;
}

void __cxa_guard_release(uint8_t* done) {
  __atomic_store_n(done, 1, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&static_initialisation);
}
}
