// Loads and stores of global memory, and the waits and fences that order them.
#pragma once

#include "wave.h"

namespace cdna {

// The cache policy bits of a memory instruction. With sc1 an access is coherent across the dies.
constexpr int kSc0 = 1, kNonTemporal = 2, kSc1 = 16;

// The offset of a lane that is to load zero or store nothing. No buffer reaches it.
constexpr uint32_t kNowhere = -16;

// Up to 4 GiB from a base that the whole wave shares. Hardware checks each lane's offset, so an
// edge needs neither a branch nor 64-bit arithmetic.
struct Buffer {
  const void* base;
  uint32_t bytes = kNowhere;

  template <class T, int Policy = 0>
  INLINE T load(uint32_t offset) const {
    if constexpr (sizeof(T) == 1) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b8(resource(), offset, 0, Policy));
    } else if constexpr (sizeof(T) == 2) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b16(resource(), offset, 0, Policy));
    } else if constexpr (sizeof(T) == 4) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b32(resource(), offset, 0, Policy));
    } else if constexpr (sizeof(T) == 8) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b64(resource(), offset, 0, Policy));
    } else {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b128(resource(), offset, 0, Policy));
    }
  }

  template <int Policy = 0, class T>
  INLINE void store(uint32_t offset, T x) const {
    if constexpr (sizeof(T) == 1) {
      __builtin_amdgcn_raw_buffer_store_b8(bit_cast<uint8_t>(x), resource(), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 2) {
      __builtin_amdgcn_raw_buffer_store_b16(bit_cast<uint16_t>(x), resource(), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 4) {
      __builtin_amdgcn_raw_buffer_store_b32(bit_cast<uint32_t>(x), resource(), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 8) {
      __builtin_amdgcn_raw_buffer_store_b64(bit_cast<u32x2>(x), resource(), offset, 0, Policy);
    } else {
      __builtin_amdgcn_raw_buffer_store_b128(bit_cast<u32x4>(x), resource(), offset, 0, Policy);
    }
  }

  INLINE __amdgpu_buffer_rsrc_t resource() const {
    return __builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(base), 0, bytes, kDwordFormat);
  }

  // The same for assembly, to which the compiler would as soon hand VGPRs.
  INLINE u32x4 in_sgprs() const {
    const auto scalar = [](uint32_t x) -> uint32_t { return __builtin_amdgcn_readfirstlane(x); };
    const u32x2 address = bit_cast<u32x2>(base);
    return {scalar(address[0]), scalar(address[1] & 0xFFFF), scalar(bytes), kDwordFormat};
  }

  static constexpr uint32_t kDwordFormat = 0x20000;
};

// A load by address, whose lanes may lie any distance apart.
template <class T, int Policy = 0>
INLINE T global_load(const void* address) {
  static_assert((Policy & ~kNonTemporal) == 0, "only a buffer load takes scope bits");
  const auto global = (const __attribute__((address_space(1))) T*)address;  // or it may be flat
  if constexpr (Policy != 0) return __builtin_nontemporal_load(global);
  return *global;
}

// 16 bytes that the whole wave wants and no kernel that is running writes, into scalar registers.
template <class T>
INLINE T scalar_load(const T* address) {
  return bit_cast<T>(*(const __attribute__((address_space(4))) u32x4*)address);
}

template <int Policy = 0, class T>
INLINE void global_store(void* address, T value) {
  static_assert((Policy & ~kNonTemporal) == 0, "only a buffer store takes scope bits");
  if constexpr (Policy != 0) return __builtin_nontemporal_store(value, static_cast<T*>(address));
  *static_cast<T*>(address) = value;
}

// A load of either kind that gives zero in a lane that is not `valid`.
template <class T, bool ByBuffer, int Policy = 0>
INLINE T load_or_zero(const void* base, uint32_t offset, bool valid) {
  if constexpr (ByBuffer) {
    return Buffer{base}.load<T, Policy>(valid ? offset : kNowhere);
  } else {
    return valid ? global_load<T, Policy>(static_cast<const char*>(base) + offset) : T{};
  }
}

// With cold caches, the first access to a page waits for its translation. An early load gets that
// out of the way. Its value means nothing: hand it to `keep`, which is where the wave waits for it.
template <int Policy = 0>
INLINE uint32_t prefetch(const void* address) {
  return Buffer{address}.load<uint32_t, Policy>(0);
}

template <class T>
INLINE void keep(T prefetched) {
  asm volatile("" : : "v"(prefetched));
}

// Waits until at most Pending of this wave's loads and stores are unfinished.
template <int Pending>
INLINE void wait_for_memory() {
  static_assert(Pending <= 63, "s_waitcnt counts at most 63 loads and stores");
  asm volatile("s_waitcnt vmcnt(%0)" : : "n"(Pending) : "memory");
}

// Each die has an L2 of its own. These write it back, and invalidate it.
INLINE void release_to_device() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); }
INLINE void acquire_from_device() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }

// The wave's number among `count` that come to this counter. The last one resets it to zero.
INLINE uint32_t take_ticket(uint32_t* counter, uint32_t count) {
  uint32_t ticket = 0;
  if (lane_id() == 0)
    ticket = __builtin_amdgcn_atomic_inc32(counter, count - 1, __ATOMIC_RELAXED, "agent");
  asm volatile("" : "+v"(ticket) : : "memory");  // no later load may move above the atomic
  return __builtin_amdgcn_readfirstlane(ticket);
}

INLINE void wait_for_zero(const uint32_t* counter) {
  while (__hip_atomic_load(counter, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) != 0) {
  }
}

}  // namespace cdna
