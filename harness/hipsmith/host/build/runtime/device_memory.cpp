// Host code must not touch device memory. The compiler calls these before each load and store.

#include <string.h>

#include "hip/serve.h"

namespace {

// DEVICE_ADDRESSES in host/device/pages.py.
constexpr uint64_t kBegin = 0x6000'0000'0000, kEnd = 0x7000'0000'0000;

bool is_watching = true;

inline void check(const void* address, bool writes) {
  if (uint64_t(address) - kBegin < kEnd - kBegin && is_watching) {
    is_watching = false;  // one finding is enough
    hipsmith::serve("device.host_access", address, writes);
  }
}

}  // namespace

#define HIPSMITH_ACCESSES(bytes)                                                   \
  void __sanitizer_cov_load##bytes(const void* address) { check(address, false); } \
  void __sanitizer_cov_store##bytes(const void* address) { check(address, true); }

extern "C" {

HIPSMITH_ACCESSES(1)
HIPSMITH_ACCESSES(2)
HIPSMITH_ACCESSES(4)
HIPSMITH_ACCESSES(8)
HIPSMITH_ACCESSES(16)

// An extension binds its symbols to itself, so this takes the C library's place there alone.
void* memcpy(void* to, const void* from, size_t bytes) noexcept {
  static void* (*const volatile move)(void*, const void*, size_t) = memmove;  // not made a memcpy
  if (bytes) check(to, true), check(from, false);
  return move(to, from, bytes);
}
}
