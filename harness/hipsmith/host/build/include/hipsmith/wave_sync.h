// The votes, shuffles, matches and reductions that take a mask of lanes.
#pragma once

#include <hipsmith/wave.h>

#ifndef HIP_DISABLE_WARP_SYNC_BUILTINS

namespace hipsmith {

template <class T>
HIPSMITH_DEVICE T from_first_lane(T value) {
  static_assert(kIsNumber<T> && sizeof(T) >= 4, "only numbers of 32 or 64 bits can be matched");
  int words[(sizeof(T) + 3) / 4];
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __builtin_amdgcn_readfirstlane(word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

}  // namespace hipsmith

// Each round serves the lanes that agree with the first of those still waiting.
template <class T>
HIPSMITH_DEVICE ullong __match_any(T value) {
  ullong peers = 0;
  while (__any(peers == 0)) {
    if (peers == 0 && hipsmith::from_first_lane(value) == value) peers = __activemask();
  }
  return peers;
}

template <class T>
HIPSMITH_DEVICE ullong __match_all(T value, int* all_equal) {
  *all_equal = __all(hipsmith::from_first_lane(value) == value);
  return *all_equal ? __activemask() : 0;
}

namespace hipsmith {

// HIP traps unless the mask names exactly the active lanes that pass it. module.py explains this
// trap.
template <class Mask>
HIPSMITH_DEVICE ullong checked(Mask mask) {
  static_assert(__is_integral(Mask) && sizeof(Mask) == 8,
                "a wave has 64 lanes, so the mask must be a 64-bit integer");
#ifndef NDEBUG
  if (__match_any(ullong(mask)) != ullong(mask)) __builtin_trap();
#endif
  return mask;
}

// Each lane adds its successor's partial result and then takes over that lane's successor.
template <class T, class Combine>
HIPSMITH_DEVICE T reduce(ullong lanes, T value, Combine combine) {
  int next = __builtin_ffsll(lanes & ~1ull << __lane_id()) - 1;
  for (int covered = 1; covered < __builtin_popcountll(lanes); covered *= 2) {
    const int source = next < 0 ? __lane_id() : next;
    const T other = from_lane(value, source);
    if (next >= 0) value = combine(value, other);
    next = from_lane(next, source);
  }
  return from_lane(value, __builtin_ctzll(lanes));
}

}  // namespace hipsmith

HIPSMITH_DEVICE void __syncwarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
template <class Mask>
HIPSMITH_DEVICE void __syncwarp(Mask mask) {
  hipsmith::checked(mask);
  __syncwarp();
}

template <class Mask>
HIPSMITH_DEVICE ullong __ballot_sync(Mask mask, int vote) {
  return hipsmith::checked(mask) & __ballot(vote);
}
template <class Mask>
HIPSMITH_DEVICE int __any_sync(Mask mask, int vote) {
  return __ballot_sync(mask, vote) != 0;
}
template <class Mask>
HIPSMITH_DEVICE int __all_sync(Mask mask, int vote) {
  return __ballot_sync(mask, vote) == mask;
}
template <class Mask, class T>
HIPSMITH_DEVICE ullong __match_any_sync(Mask mask, T value) {
  return hipsmith::checked(mask) & __match_any(value);
}
template <class Mask, class T>
HIPSMITH_DEVICE ullong __match_all_sync(Mask mask, T value, int* all_equal) {
  *all_equal = __match_any_sync(mask, value) == mask;
  return *all_equal ? mask : 0;
}

#define HIPSMITH_MASKED_SHUFFLE(name, Operand)                                                    \
  template <class Mask, class T>                                                                  \
  HIPSMITH_DEVICE T name##_sync(Mask mask, __attribute__((maybe_undef)) T value, Operand operand, \
                                int width = warpSize) {                                           \
    hipsmith::checked(mask);                                                                      \
    return name(value, operand, width);                                                           \
  }
HIPSMITH_MASKED_SHUFFLE(__shfl, int)
HIPSMITH_MASKED_SHUFFLE(__shfl_up, uint)
HIPSMITH_MASKED_SHUFFLE(__shfl_down, uint)
HIPSMITH_MASKED_SHUFFLE(__shfl_xor, int)

#define HIPSMITH_REDUCTION(T, name, combined)                         \
  template <class Mask>                                               \
  HIPSMITH_DEVICE T __reduce_##name##_sync(Mask mask, T value) {      \
    return hipsmith::reduce(hipsmith::checked(mask), value,           \
                            [=](T a, T b) -> T { return combined; }); \
  }
#define HIPSMITH_NUMBER_REDUCTIONS(T)       \
  HIPSMITH_REDUCTION(T, add, a + b)         \
  HIPSMITH_REDUCTION(T, min, b < a ? b : a) \
  HIPSMITH_REDUCTION(T, max, a < b ? b : a)
// HIP 7.1 combines bits only if the lanes run from 0 without a gap, and truth values otherwise.
#define HIPSMITH_BIT_REDUCTIONS(T)                                    \
  HIPSMITH_REDUCTION(T, and, (mask & (mask + 1ull)) ? a && b : a & b) \
  HIPSMITH_REDUCTION(T, or, (mask & (mask + 1ull)) ? a || b : a | b)  \
  HIPSMITH_REDUCTION(T, xor, (mask & (mask + 1ull)) ? !a != !b : a ^ b)

HIPSMITH_NUMBER_REDUCTIONS(int)
HIPSMITH_NUMBER_REDUCTIONS(uint)
HIPSMITH_BIT_REDUCTIONS(uint)
#ifdef HIP_ENABLE_EXTRA_WARP_SYNC_TYPES
HIPSMITH_NUMBER_REDUCTIONS(long long)
HIPSMITH_NUMBER_REDUCTIONS(ullong)
HIPSMITH_NUMBER_REDUCTIONS(float)
HIPSMITH_NUMBER_REDUCTIONS(double)
HIPSMITH_BIT_REDUCTIONS(int)
HIPSMITH_BIT_REDUCTIONS(long long)
HIPSMITH_BIT_REDUCTIONS(ullong)
#endif

#endif
