// Votes and shuffles among the lanes of a wave.
#pragma once

#include <hipsmith/attributes.h>

namespace hipsmith {

struct WaveSize {
  HIPSMITH_DEVICE operator int() const noexcept { return __builtin_amdgcn_wavefrontsize(); }
};

}  // namespace hipsmith

// From HIP 7 on, this is no constant expression, and the host cannot read it.
inline __device__ const hipsmith::WaveSize warpSize{};

HIPSMITH_DEVICE uint __lane_id() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}

HIPSMITH_DEVICE ullong __ballot(int vote) { return __builtin_amdgcn_ballot_w64(vote); }
HIPSMITH_DEVICE ullong __ballot64(int vote) { return __ballot(vote); }
HIPSMITH_DEVICE ullong __activemask() { return __ballot(true); }
HIPSMITH_DEVICE ullong __lanemask_eq() { return 1ull << __lane_id(); }
HIPSMITH_DEVICE ullong __lanemask_lt() { return (__lanemask_eq() - 1) & __activemask(); }
HIPSMITH_DEVICE ullong __lanemask_gt() { return ~1ull << __lane_id() & __activemask(); }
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

}  // namespace hipsmith

// A lane may pass a value that it never set, as long as no other lane uses it.
#define HIPSMITH_SHUFFLE(T, name, Operand, source)                              \
  HIPSMITH_DEVICE T name(__attribute__((maybe_undef)) T value, Operand operand, \
                         int width = warpSize) {                                \
    const int self = __lane_id(), first = self & -width;                        \
    return hipsmith::from_lane(value, source);                                  \
  }
#define HIPSMITH_SHUFFLES(T)                                                                \
  HIPSMITH_SHUFFLE(T, __shfl, int, first + (operand & (width - 1)))                         \
  HIPSMITH_SHUFFLE(T, __shfl_up, uint, self - int(operand) < first ? self : self - operand) \
  HIPSMITH_SHUFFLE(T, __shfl_down, uint,                                                    \
                   int(self - first + operand) < width ? self + operand : self)             \
  HIPSMITH_SHUFFLE(T, __shfl_xor, int, (self ^ operand) < first + width ? self ^ operand : self)
HIPSMITH_SHUFFLES(int)
HIPSMITH_SHUFFLES(uint)
HIPSMITH_SHUFFLES(long)
HIPSMITH_SHUFFLES(ulong)
HIPSMITH_SHUFFLES(long long)
HIPSMITH_SHUFFLES(ullong)
HIPSMITH_SHUFFLES(float)
HIPSMITH_SHUFFLES(double)

#define HIPSMITH_PERMUTES(T, suffix)                                                               \
  HIPSMITH_DEVICE T __hip_ds_bpermute##suffix(int byte, T value) {                                 \
    return __builtin_bit_cast(T,                                                                   \
                              __builtin_amdgcn_ds_bpermute(byte, __builtin_bit_cast(int, value))); \
  }                                                                                                \
  HIPSMITH_DEVICE T __hip_ds_permute##suffix(int byte, T value) {                                  \
    return __builtin_bit_cast(T,                                                                   \
                              __builtin_amdgcn_ds_permute(byte, __builtin_bit_cast(int, value)));  \
  }                                                                                                \
  template <int kPattern>                                                                          \
  HIPSMITH_DEVICE T __hip_ds_swizzle##suffix##_N(T value) {                                        \
    return __builtin_bit_cast(                                                                     \
        T, __builtin_amdgcn_ds_swizzle(__builtin_bit_cast(int, value), kPattern));                 \
  }
HIPSMITH_PERMUTES(uint, )
HIPSMITH_PERMUTES(float, f)

template <int kControl, int kRows, int kBanks, bool kZeroIfInvalid>
HIPSMITH_DEVICE int __hip_move_dpp_N(int value) {
  return __builtin_amdgcn_mov_dpp(value, kControl, kRows, kBanks, kZeroIfInvalid);
}

#define __hip_ds_swizzle(value, pattern) __hip_ds_swizzle_N<(pattern)>(value)
#define __hip_ds_swizzlef(value, pattern) __hip_ds_swizzlef_N<(pattern)>(value)
#define __hip_move_dpp(value, control, rows, banks, zero) \
  __hip_move_dpp_N<(control), (rows), (banks), (zero)>(value)
