// Asynchronous copies, which here are done at once.
#pragma once

HIPSMITH_DEVICE void __pipeline_memcpy_async(void* to, const void* from, size_t bytes,
                                             size_t zeros = 0) {
  __builtin_memcpy(to, from, bytes - zeros);
  __builtin_memset((char*)to + bytes - zeros, 0, zeros);
}
HIPSMITH_DEVICE void __pipeline_commit() {}
HIPSMITH_DEVICE void __pipeline_wait_prior(size_t) {}
