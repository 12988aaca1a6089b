// IEEE half precision.
#pragma once

#include <hipsmith/float16.h>

using __half = hipsmith::Float16<_Float16>;
using __half2 = hipsmith::Float16Pair<_Float16>;
using __half_raw = hipsmith::Float16Bits<_Float16>;
using half = __half;
using half2 = __half2;

HIPSMITH_FLOAT16_CONVERSIONS(__half, __half2, half, half2)
