// One thin wrapper for each gfx950 instruction that the templates need, right on clang 20 to 22.
#pragma once

#include "../common/basics.h"

#define INLINE __device__ __forceinline__

namespace gfx950 {

constexpr int kLanes = 64;
constexpr int kDies = 8;
constexpr int kMostWaves = 16;  // in a workgroup
constexpr int kLdsBytes = 160 * 1024;

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using u16x2 = Vector<uint16_t, 2>;
using u32x4 = Vector<uint32_t, 4>;
using f32x4 = Vector<float, 4>;
using f32x16 = Vector<float, 16>;

template <class To, class From>
INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

INLINE uint32_t lane_id() { return threadIdx.x % kLanes; }

// In an SGPR, so that a branch on it leaves EXEC whole.
template <int Waves>
INLINE uint32_t wave_id() {
  if constexpr (Waves == 1) return 0;
  const uint32_t wave = __builtin_amdgcn_readfirstlane(threadIdx.x / kLanes);
  __builtin_assume(wave < Waves);
  return wave;
}

// The value of lane (this ^ Mask), within a quad.
template <int Mask>
INLINE uint32_t quad_neighbour(uint32_t x) {
  constexpr int kQuadPerm = (0 ^ Mask) | (1 ^ Mask) << 2 | (2 ^ Mask) << 4 | (3 ^ Mask) << 6;
  return __builtin_amdgcn_update_dpp(0u, x, kQuadPerm, 0xF, 0xF, true);
}

// A barrier that orders LDS alone: loads from global memory stay in flight across it.
INLINE void lds_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// A barrier that waits for no load or store at all.
INLINE void bare_barrier() { asm volatile("s_barrier" : : : "memory"); }

// Keeps the scheduler from moving any instruction across this point.
INLINE void schedule_fence() { __builtin_amdgcn_sched_barrier(0); }

// Eight bf16 values, divided by 2^(scale - 127), as eight E2M1 codes from the low nibble up.
INLINE uint32_t to_fp4(u32x4 pairs, uint32_t scale) {
  const float divisor = bit_cast<float>(scale << 23);
  const auto pair = [&](int i) { return bit_cast<Vector<__bf16, 2>>(uint32_t{pairs[i]}); };
  uint32_t codes = pairs[0];  // every byte is replaced; this spares clearing a register
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(0), divisor, 0);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(1), divisor, 1);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(2), divisor, 2);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(3), divisor, 3);
  return codes;
}

// Left to the compiler, which pads the hazard after an MFMA as it would not for inline assembly.
INLINE Vector<uint16_t, 4> to_bf16(f32x4 x) {
  return bit_cast<Vector<uint16_t, 4>>(__builtin_convertvector(x, Vector<__bf16, 4>));
}

// A lane's operand of a scaled MFMA: one block of 32 E2M1 codes, and its scale.
struct Fragment {
  u32x4 codes;
  uint32_t scale;
};

// sum += x * transpose(y), 16x16x128 or 32x32x64 by the type of the sum. XByte and YByte choose a
// byte of each scale register; stock clang 20 silently takes byte 0 whatever they say.
template <int XByte, int YByte, class Sum>
INLINE Sum mfma(Fragment x, Fragment y, Sum sum) {
  // Before clang 22 a constant or uniform scale is encoded so that the hardware reads bits 30:23.
  asm("" : "+v"(x.scale));
  asm("" : "+v"(y.scale));
  const auto widen = [](u32x4 codes) {
    return bit_cast<Vector<int, 8>>(
        __builtin_shufflevector(codes, codes, 0, 1, 2, 3, -1, -1, -1, -1));
  };
  constexpr int kE2M1 = 4;
  if constexpr (sizeof(Sum) == sizeof(f32x4)) {
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
        widen(x.codes), widen(y.codes), sum, kE2M1, kE2M1, XByte, x.scale, YByte, y.scale);
  } else {
    return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(
        widen(x.codes), widen(y.codes), sum, kE2M1, kE2M1, XByte, x.scale, YByte, y.scale);
  }
}

// Call this on an MFMA's result before a masked store. Otherwise LLVM sinks the MFMA under the
// mask, where inactive lanes feed it stale operands (LLVM bug 178627).
template <class Sum>
INLINE void pin(Sum& sum) {
  asm volatile("" : "+v"(sum));
}

// The cache policy bits of a memory instruction. With sc1 an access is coherent across the dies.
constexpr int kSc0 = 1, kNonTemporal = 2, kSc1 = 16;

// A raw buffer. Its range serves only to turn lanes off: one at kRange reads zero.
constexpr uint32_t kRange = 1u << 30;
INLINE __amdgpu_buffer_rsrc_t buffer(const void* base) {
  constexpr uint32_t kDwordFormat = 0x20000;
  return __builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(base), 0, kRange, kDwordFormat);
}

// Loads 1, 4 or 16 bytes, or gives zero in a lane that is not `valid`. A buffer load needs neither
// a branch for that nor 64-bit address arithmetic.
template <class T, bool Buffer, int Policy = 0>
INLINE T load(const void* base, uint32_t offset, bool valid) {
  if constexpr (Buffer) {
    offset = valid ? offset : kRange;
    if constexpr (sizeof(T) == 1) {
      return __builtin_amdgcn_raw_buffer_load_b8(buffer(base), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 4) {
      return __builtin_amdgcn_raw_buffer_load_b32(buffer(base), offset, 0, Policy);
    } else {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b128(buffer(base), offset, 0, Policy));
    }
  } else {
    static_assert((Policy & ~kNonTemporal) == 0, "only a buffer load takes scope bits");
    const T* address = reinterpret_cast<const T*>(static_cast<const char*>(base) + offset);
    if (!valid) return T{};
    if constexpr (Policy != 0) return __builtin_nontemporal_load(address);
    return *address;
  }
}

template <int Policy, class T>
INLINE void store(void* base, uint32_t offset, T value) {
  T* address = reinterpret_cast<T*>(static_cast<char*>(base) + offset);
  if constexpr (Policy == 0) {
    *address = value;
  } else if constexpr (Policy == kNonTemporal) {
    __builtin_nontemporal_store(value, address);
  } else {
    __builtin_amdgcn_raw_buffer_store_b128(bit_cast<u32x4>(value), buffer(base), offset, 0, Policy);
  }
}

// With cold caches, the first access to a page waits for its translation. An early load gets that
// out of the way. Its value means nothing: hand it to `keep`, which is where the wave waits for it.
template <int Policy = 0>
INLINE uint32_t prefetch(const void* address) {
  return load<uint32_t, true, Policy>(address, 0, true);
}

INLINE void keep(uint32_t prefetched) { asm volatile("" : : "v"(prefetched)); }

// Lane l copies one T from its own `source` to slots[l] in LDS, through no register.
template <class T>
INLINE void load_to_lds(T* slots, const void* source) {
#if defined(__HIP_DEVICE_COMPILE__)  // the host's pass does not know that gfx950 can copy 16 bytes
  const auto from = (__attribute__((address_space(1))) void*)source;
  const auto to = (__attribute__((address_space(3))) void*)slots;
  static_assert(sizeof(T) == 4 || sizeof(T) == 16);
  if constexpr (sizeof(T) == 4) __builtin_amdgcn_global_load_lds(from, to, 4, 0, 0);
  if constexpr (sizeof(T) == 16) __builtin_amdgcn_global_load_lds(from, to, 16, 0, 0);
#endif
}

// Waits until at most Pending of this wave's loads and stores are unfinished. No compiler version
// can be trusted to do that for a load to LDS.
template <int Pending>
INLINE void wait_for_memory() {
  static_assert(Pending <= 63, "s_waitcnt counts at most 63 loads and stores");
  asm volatile("s_waitcnt vmcnt(%0)" : : "n"(Pending) : "memory");
}

// The wave's number among `count` that come to this counter. The last one resets it to zero.
INLINE uint32_t take_ticket(uint32_t* counter, uint32_t count) {
  uint32_t ticket = 0;
  if (lane_id() == 0)
    ticket = __builtin_amdgcn_atomic_inc32(counter, count - 1, __ATOMIC_RELAXED, "agent");
  asm volatile("" : "+v"(ticket) : : "memory");  // no later load may move above the atomic
  return __builtin_amdgcn_readfirstlane(ticket);
}

}  // namespace gfx950
