// Functions that are one instruction each, and right to about one unit in the last place.
#pragma once

#include "types.h"

namespace cdna {

constexpr float kLog2e = 1.44269504f;

INLINE float fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
INLINE float fast_log2(float x) { return __builtin_amdgcn_logf(x); }
INLINE float fast_reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
INLINE float fast_rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }

}  // namespace cdna
