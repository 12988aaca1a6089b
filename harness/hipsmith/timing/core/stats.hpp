// Where a replay's cycles went, for the profiler. `stats.py` mirrors these layouts.
#pragma once

#include "hierarchy.hpp"

namespace hipsmith::timing {

// What a wave is doing.
enum class State : u32 {
  kIssuing,
  kSharingSimd,
  kFetching,
  kArguments,
  kMemory,
  kMemoryQueue,
  kScratch,
  kStores,
  kLds,
  kBarrier,
  kSpinning,
  kCount,
};

// One instruction's sums over all waves.
struct Row {
  f64 executions;
  f64 read_bytes, written_bytes, scratch_bytes, lds_bytes;
  f64 lines, fewest_lines;
  f64 cycles, conflicts;  // in the address unit
  f64 lds_cycles, lds_conflicts;
  Traffic traffic;
  f64 spent[u32(State::kCount)];  // a wait is charged to the instruction that it waits for
};

struct Span {
  Cycle start, end;
  u32 workgroup, wave;
  u32 unit, slot;  // the unit counts through all dies
  State state;     // kCount for a wave's whole life
  u32 instruction;
};

struct Totals {
  u64 distinct_read_bytes, distinct_written_bytes, written_back_bytes;
  u64 matrix_cycles;
  u64 round_trips;  // the longest chain of loads in which each was issued after the last came back
  Cycle end;
};

struct Stats {
  Stats(const Trace& trace, bool keeps_spans);

  void spend(const Span& span);
  // Spreads what `spend` charged to a block's last instruction for issuing over the whole block.
  void close(const Trace& trace);

  std::vector<Row> rows;
  std::vector<Span> spans;
  Totals totals = {};

 private:
  bool keeps_spans_;
  std::vector<size_t> latest_;  // by slot: one more than the index of its last span
};

}  // namespace hipsmith::timing
