// Lanes and waves: who they are, how they trade values, and how they wait for one another.
#pragma once

#include "types.h"

namespace cdna {

// Workgroups have one dimension.
INLINE uint32_t lane_id() { return threadIdx.x % kLanes; }

// In an SGPR, so that a branch on it leaves EXEC whole.
template <int Waves>
INLINE uint32_t wave_id() {
  if constexpr (Waves == 1) return 0;
  const uint32_t wave = __builtin_amdgcn_readfirstlane(threadIdx.x / kLanes);
  __builtin_assume(wave < Waves);
  return wave;
}

// The value that lane `lane` has. It passes through LDS's crossbar, but takes no space there.
template <class T>
INLINE T from_lane(T x, uint32_t lane) {
  return bit_cast<T>(__builtin_amdgcn_ds_bpermute(lane * 4, bit_cast<int>(x)));
}

// combine(x, the x of lane this ^ Mask). Both lanes get the same if `combine` commutes.
template <int Mask, class T, class Combine>
INLINE T with_neighbour(T x, Combine combine) {
  const uint32_t bits = bit_cast<uint32_t>(x);
  if constexpr (Mask <= 2 || Mask == 8) {
    constexpr int kQuadPerm = (0 ^ Mask) | (1 ^ Mask) << 2 | (2 ^ Mask) << 4 | (3 ^ Mask) << 6;
    constexpr int kControl = Mask == 8 ? 0x128 : kQuadPerm;  // row_ror:8
    return combine(x, bit_cast<T>(__builtin_amdgcn_update_dpp(0u, bits, kControl, 0xF, 0xF, true)));
  } else if constexpr (Mask == 4) {
    constexpr int kHalfMirror = 0x141, kQuadMirror = 0x1B;  // lane ^ 7, then lane ^ 3
    const uint32_t far = __builtin_amdgcn_update_dpp(0u, bits, kHalfMirror, 0xF, 0xF, true);
    return combine(x, bit_cast<T>(__builtin_amdgcn_update_dpp(0u, far, kQuadMirror, 15, 15, true)));
  } else if constexpr (kGfx950) {
    const u32x2 pair = Mask == 16 ? __builtin_amdgcn_permlane16_swap(bits, bits, false, false)
                                  : __builtin_amdgcn_permlane32_swap(bits, bits, false, false);
    return combine(bit_cast<T>(pair[0]), bit_cast<T>(pair[1]));
  } else {
    return combine(x, from_lane(x, lane_id() ^ Mask));
  }
}

// A barrier that orders LDS alone: loads from global memory stay in flight across it.
INLINE void lds_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// A barrier that waits for no load or store at all.
INLINE void bare_barrier() { asm volatile("s_barrier" : : : "memory"); }

// Between one lane's write to LDS and another's read. A wave's accesses there are served in order,
// so this only binds the compiler.
INLINE void lanes_barrier() { asm volatile("" : : : "memory"); }

// Keeps the scheduler from moving any instruction across this point.
INLINE void schedule_fence() { __builtin_amdgcn_sched_barrier(0); }

// Call this on an MFMA's result before a masked store. Otherwise LLVM sinks the MFMA under the
// mask, where inactive lanes feed it stale operands (LLVM bug 178627).
template <class T>
INLINE void pin(T& value) {
  asm volatile("" : "+v"(value));
}

}  // namespace cdna
