// The model's constants, in cycles. `constants.toml` explains them; `native.py` mirrors the layout.
#pragma once

#include "lanes.hpp"

namespace hipsmith::timing {

using Cycle = i64;

struct Costs {
  // From a request to its data, in an idle machine.
  Cycle l1, l2, infinity_cache, hbm, instruction_miss, lds;
  Cycle branch, fence;

  f64 dependent, wave_launch;
  f64 scattered;            // for each further line among four lanes
  f64 atomic;               // for each sector, in one die
  f64 lds_float_atomic;     // for each lane
  f64 l2_line;              // a line from L2 into one compute unit
  f64 infinity_cache_line;  // a line into or out of one die
  f64 hbm_line;             // the same, at a die's share of HBM's bandwidth
};

}  // namespace hipsmith::timing
