// CUDA's warps on the emulator's waves. Each half of a wave is a warp of 32 lanes.
#pragma once

// HIP's own functions come first, and keep their meaning. Unlike CUDA's, they would trap on a mask
// that names a thread which has returned.
#pragma push_macro("NDEBUG")
#define NDEBUG
#include <hipsmith/wave_sync.h>
#pragma pop_macro("NDEBUG")

#define warpSize cuda_warp_size  // also as a member of the device's properties
constexpr int warpSize = 32;

#include <hip/hip_runtime.h>
// These lean on the header above.
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>

namespace hipsmith::warp {

HIPSMITH_DEVICE int first_lane() { return __lane_id() & warpSize; }
HIPSMITH_DEVICE uint own_half(ullong lanes) { return lanes >> first_lane(); }

HIPSMITH_DEVICE uint active() { return own_half(__activemask()); }
HIPSMITH_DEVICE uint ballot(uint mask, int vote) { return mask & own_half(__ballot(vote)); }
HIPSMITH_DEVICE int any(uint mask, int vote) { return ballot(mask, vote) != 0; }
HIPSMITH_DEVICE int all(uint mask, int vote) { return ballot(mask, !vote) == 0; }
HIPSMITH_DEVICE void sync(uint = 0) { __syncwarp(); }

template <class T>
HIPSMITH_DEVICE uint match_any(uint mask, T value) {
  ullong bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return mask & own_half(__match_any(bits));
}

// CUDA reads only the five low bits of the operand.
#define HIPSMITH_WARP_SHUFFLE(name)                                                       \
  template <class T>                                                                      \
  HIPSMITH_DEVICE auto name(uint, __attribute__((maybe_undef)) T value, int operand,      \
                            int width = warpSize) {                                       \
    return from_lane(value, __##name(int(__lane_id()), operand & (warpSize - 1), width)); \
  }
HIPSMITH_WARP_SHUFFLE(shfl)
HIPSMITH_WARP_SHUFFLE(shfl_up)
HIPSMITH_WARP_SHUFFLE(shfl_down)
HIPSMITH_WARP_SHUFFLE(shfl_xor)

#define HIPSMITH_WARP_REDUCTION(name, combined)                             \
  template <class Integer, class T = decltype(+Integer())>                  \
  HIPSMITH_DEVICE T reduce_##name(uint mask, Integer value) {               \
    const ullong lanes = ullong(mask & active()) << first_lane();           \
    return reduce(lanes, T(value), [](T a, T b) -> T { return combined; }); \
  }
HIPSMITH_WARP_REDUCTION(add, a + b)
HIPSMITH_WARP_REDUCTION(min, b < a ? b : a)
HIPSMITH_WARP_REDUCTION(max, a < b ? b : a)
HIPSMITH_WARP_REDUCTION(and, a& b)
HIPSMITH_WARP_REDUCTION(or, a | b)
HIPSMITH_WARP_REDUCTION(xor, a ^ b)

}  // namespace hipsmith::warp

#define __activemask hipsmith::warp::active
#define __all_sync hipsmith::warp::all
#define __any_sync hipsmith::warp::any
#define __ballot_sync hipsmith::warp::ballot
#define __match_any_sync hipsmith::warp::match_any
#define __reduce_add_sync hipsmith::warp::reduce_add
#define __reduce_and_sync hipsmith::warp::reduce_and
#define __reduce_max_sync hipsmith::warp::reduce_max
#define __reduce_min_sync hipsmith::warp::reduce_min
#define __reduce_or_sync hipsmith::warp::reduce_or
#define __reduce_xor_sync hipsmith::warp::reduce_xor
#define __shfl_down_sync hipsmith::warp::shfl_down
#define __shfl_sync hipsmith::warp::shfl
#define __shfl_up_sync hipsmith::warp::shfl_up
#define __shfl_xor_sync hipsmith::warp::shfl_xor
#define __syncwarp hipsmith::warp::sync
