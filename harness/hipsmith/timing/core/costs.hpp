// What a replay is given. `constants.toml` explains the costs; `native.py` mirrors the layouts.
#pragma once

#include "geometry.hpp"

namespace hipsmith::timing {

using Cycle = i64;

struct Costs {
  // From a request to its data, in an idle machine.
  Cycle l1, l2, infinity_cache, hbm, instruction_miss, lds;
  Cycle branch, fence, page_walk;

  f64 dependent, to_scalar, wave_launch;
  f64 real_time_tick;
  f64 scattered;     // for each further line among four lanes
  f64 tag_conflict;  // and again, if it is in the same tag bank as another
  f64 channel;       // a request in one of L2's channels
  f64 bank_conflict;
  f64 atomic;               // for each sector, in one die
  f64 atomic_turn;          // from one atomic on a line to the next
  f64 lds_float_atomic;     // for each lane
  f64 l2_line;              // a line from L2 into one compute unit
  f64 miss_line;            // the same, if it comes from beyond L2
  f64 infinity_cache_line;  // a line into one die
  f64 hbm_line;             // the same, at a die's share of HBM's bandwidth
  f64 write_line;           // a line out of one die
  f64 eviction;             // of the dirty line whose place a new one takes in the Infinity Cache
  f64 nt_eviction;          // the same, for a non-temporal load

  // Not constants, but the profiler asks what they cost.
  u32 places;        // for workgroups, in a compute unit
  u32 free_scratch;  // as if nothing had been spilled
  // As if each vmcnt(0) from one instruction to another left so many accesses in flight.
  u32 loop_first, loop_last, left_in_flight;
};

// A figure for each thing that a die's compute units share.
struct Demand {
  f64 link, channels, atomics, fences;
};

// Some engines under one set of constants.
struct Job {
  Costs costs;
  u32 engines;    // a bit for each
  Demand weight;  // a request counts this many times, to stand for the engines that are left out

  // Of the engine that ends last, and its die.
  u32 last_engine;
  Demand demand;  // in cycles
  Cycle end;
};

}  // namespace hipsmith::timing
