// Global memory in accesses of 16 bytes.
#pragma once

#include "wave.h"

namespace primitives {

__host__ __device__ constexpr size_t tiles_of(size_t n, size_t tile) {
  return (n + tile - 1) / tile;
}

__host__ __device__ constexpr size_t lowest_bit(size_t x) { return x & -x; }

// The fewest elements that fill whole accesses, for each of these types.
template <class... T>
constexpr int kPackWidth = 16 / lowest_bit((16 | ... | sizeof(T)));

template <class T, int Width = kPackWidth<T>>
struct alignas(16) Pack {
  T values[Width];
};

__host__ INLINE bool is_aligned(const void* address) { return uintptr_t(address) % 16 == 0; }

// An element by its offset in bytes. Where that is at hand, it spares the multiplication.
template <class T>
INLINE T& at_byte(T* array, uint32_t offset) {
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(array) + offset);
}

// `EvictFirst` is for data that is not needed again: it pushes less else out of the caches.
template <bool EvictFirst>
INLINE uint4 load_16(const uint4* from) {
  if constexpr (!EvictFirst) return *from;
#if defined(__HIP__)
  using Words = uint32_t __attribute__((vector_size(16)));
  const Words words = __builtin_nontemporal_load(reinterpret_cast<const Words*>(from));
  return {words[0], words[1], words[2], words[3]};
#else
  return __ldcs(from);
#endif
}

template <bool EvictFirst = false, class Pack>
INLINE Pack load_pack(const Pack* from) {
  uint4 parts[sizeof(Pack) / 16];
#pragma unroll
  for (int i = 0; i < sizeof(Pack) / 16; ++i)
    parts[i] = load_16<EvictFirst>(reinterpret_cast<const uint4*>(from) + i);
  Pack pack;
  memcpy(&pack, parts, sizeof(Pack));
  return pack;
}

template <class Pack>
INLINE void store_pack(Pack* to, const Pack& pack) {
  uint4 parts[sizeof(Pack) / 16];
  memcpy(parts, &pack, sizeof(Pack));
#pragma unroll
  for (int i = 0; i < sizeof(Pack) / 16; ++i) reinterpret_cast<uint4*>(to)[i] = parts[i];
}

// Has the copy engine of sm_90 and later fetch `count` elements into L2. Elsewhere it does nothing.
template <class T>
INLINE void bulk_prefetch(const T* from, uint32_t count) {
#if __CUDA_ARCH__ >= 900
  const uint32_t bytes = count * sizeof(T) / 16 * 16;
  if (threadIdx.x == 0 && is_aligned(from))
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}

}  // namespace primitives
