// bfloat16, as HIP's current header spells it.
#pragma once

#include <hipsmith/float16.h>

using __hip_bfloat16 = hipsmith::Float16<__bf16>;
using __hip_bfloat162 = hipsmith::Float16Pair<__bf16>;
using __hip_bfloat16_raw = hipsmith::Float16Bits<__bf16>;

HIPSMITH_FLOAT16_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, bfloat16, bfloat162)
