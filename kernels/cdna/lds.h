// Loads straight to LDS, and transposed reads from it.
#pragma once

#include "memory.h"

namespace cdna {

constexpr int kWidestLdsLoad = kGfx950 ? 16 : 4;  // bytes a lane

// The low half of a flat address in LDS is its offset there.
INLINE uint32_t lds_offset(const void* address) { return reinterpret_cast<uintptr_t>(address); }

// Lane l copies 4 or 16 bytes to the l-th such slot from `slots` on, through no register. Only
// wait_for_memory says when they have landed.
//
// These are assembly, because the compiler waits for every load to LDS that it knows of before any
// other access to LDS, which would leave a pipeline one stage deep. It pads no hazard for assembly:
// the s_nop covers M0, and a descriptor that a vector instruction has just written.
#define CDNA_LOAD_TO_LDS(opcode, operands, suffix, ...)                                           \
  static_assert(Bytes == 4 || Bytes == kWidestLdsLoad, "a lane copies 4 bytes, or 16 on gfx950"); \
  static_assert(Policy == 0 || Policy == kNonTemporal, "a load to LDS takes no scope bits");      \
  const uint32_t m0 = __builtin_amdgcn_readfirstlane(lds_offset(slots));                          \
  if constexpr (Bytes == 4)                                                                       \
    asm volatile(opcode " " operands " " suffix::__VA_ARGS__, "{m0}"(m0) : "memory");             \
  else if constexpr (Policy == 0)                                                                 \
    asm volatile(opcode "x4 " operands " " suffix::__VA_ARGS__, "{m0}"(m0) : "memory");           \
  else                                                                                            \
    asm volatile(opcode "x4 " operands " nt " suffix::__VA_ARGS__, "{m0}"(m0) : "memory")

template <int Bytes, int Policy = 0>
INLINE void load_to_lds(void* slots, Buffer buffer, uint32_t offset) {
  CDNA_LOAD_TO_LDS("s_nop 4\n buffer_load_dword", "%0, %1, 0 offen", "lds", "v"(offset),
                   "s"(buffer.in_sgprs()));
}

template <int Bytes, int Policy = 0>
INLINE void load_to_lds(void* slots, const void* address) {
  CDNA_LOAD_TO_LDS("s_nop 0\n global_load_lds_dword", "%0, off", "", "v"(address));
}
#undef CDNA_LOAD_TO_LDS

// Each lane reads 8 bytes. Then 16 lanes lay their elements of 8 or 16 bits end to end, and lane j
// gets every 16th, from the j-th on. gfx950 only.
template <int Bits>
INLINE u32x2 read_transposed(const void* address) {
  if constexpr (Bits == 8) {
    using Pointer = __attribute__((address_space(3))) Vector<int, 2>*;
    return bit_cast<u32x2>(__builtin_amdgcn_ds_read_tr8_b64_v2i32((Pointer)address));
  } else {
    using Pointer = __attribute__((address_space(3))) Vector<short, 4>*;
    return bit_cast<u32x2>(__builtin_amdgcn_ds_read_tr16_b64_v4i16((Pointer)address));
  }
}

}  // namespace cdna
