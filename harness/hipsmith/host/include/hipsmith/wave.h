// Votes and shuffles among the 64 lanes of a wave.
#pragma once

#include <hipsmith/attributes.h>

static constexpr int warpSize = 64;

HIPSMITH_DEVICE unsigned __lane_id() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}

HIPSMITH_DEVICE void __syncwarp(unsigned long long = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

HIPSMITH_DEVICE unsigned long long __ballot(int vote) { return __builtin_amdgcn_ballot_w64(vote); }
HIPSMITH_DEVICE unsigned long long __ballot64(int vote) { return __ballot(vote); }
HIPSMITH_DEVICE unsigned long long __activemask() { return __ballot(true); }
HIPSMITH_DEVICE unsigned long long __lanemask_eq() { return 1ull << __lane_id(); }
HIPSMITH_DEVICE unsigned long long __lanemask_lt() { return __lanemask_eq() - 1; }
HIPSMITH_DEVICE unsigned long long __lanemask_gt() { return ~1ull << __lane_id(); }
HIPSMITH_DEVICE int __any(int vote) { return __ballot(vote) != 0; }
HIPSMITH_DEVICE int __all(int vote) { return __ballot(!vote) == 0; }

namespace hipsmith {

// Another lane's value, a word at a time.
template <class T>
HIPSMITH_DEVICE T from_lane(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane << 2, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

template <class Mask>
HIPSMITH_DEVICE unsigned long long lanes_of(Mask mask) {
  static_assert(sizeof(Mask) == 8, "a wave has 64 lanes, so the mask must be a 64-bit integer");
  return mask;
}

}  // namespace hipsmith

// A lane may pass a value that it never set, as long as no other lane uses it.
#define HIPSMITH_SHUFFLE(name, Operand, source)                                                   \
  template <class T>                                                                              \
  HIPSMITH_DEVICE T name(__attribute__((maybe_undef)) T value, Operand operand, int width = 64) { \
    const int self = __lane_id(), first = self & -width;                                          \
    return hipsmith::from_lane(value, source);                                                    \
  }                                                                                               \
  template <class Mask, class T>                                                                  \
  HIPSMITH_DEVICE T name##_sync(Mask mask, __attribute__((maybe_undef)) T value, Operand operand, \
                                int width = 64) {                                                 \
    hipsmith::lanes_of(mask);                                                                     \
    return name(value, operand, width);                                                           \
  }
HIPSMITH_SHUFFLE(__shfl, int, first + (operand & (width - 1)))
HIPSMITH_SHUFFLE(__shfl_up, unsigned, self - int(operand) < first ? self : self - operand)
HIPSMITH_SHUFFLE(__shfl_down, unsigned, int(self - first + operand) < width ? self + operand : self)
HIPSMITH_SHUFFLE(__shfl_xor, int, (self ^ operand) < first + width ? self ^ operand : self)

template <class Mask>
HIPSMITH_DEVICE unsigned long long __ballot_sync(Mask mask, int vote) {
  return __ballot(vote) & hipsmith::lanes_of(mask);
}
template <class Mask>
HIPSMITH_DEVICE int __any_sync(Mask mask, int vote) {
  return __ballot_sync(mask, vote) != 0;
}
template <class Mask>
HIPSMITH_DEVICE int __all_sync(Mask mask, int vote) {
  return __ballot_sync(mask, vote) == mask;
}

HIPSMITH_DEVICE unsigned __hip_ds_bpermute(int byte, unsigned value) {
  return __builtin_amdgcn_ds_bpermute(byte, value);
}
HIPSMITH_DEVICE unsigned __hip_ds_permute(int byte, unsigned value) {
  return __builtin_amdgcn_ds_permute(byte, value);
}
#define __hip_ds_swizzle(value, pattern) unsigned(__builtin_amdgcn_ds_swizzle(value, pattern))
#define __hip_move_dpp(value, ...) __builtin_amdgcn_mov_dpp(int(value), __VA_ARGS__)
