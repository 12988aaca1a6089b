// Interleaves the waves of one workgroup, and notices when they can go no further.
#pragma once

#include "launch.hpp"

namespace hipsmith {

// SplitMix64: small, and the same on every platform.
struct Random {
  u64 state;

  u64 below(u64 bound) {
    u64 bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return (bits ^ bits >> 31) % bound;
  }

  void shuffle(u32* items, u32 count) {
    for (; count > 1; --count) std::swap(items[count - 1], items[below(count)]);
  }
};

f64 seconds_now();

class Scheduler {
 public:
  enum class Outcome {
    kFinished,
    kWaiting,  // it may be waiting for another workgroup, so others should have a turn
    kStuck,    // only another workgroup's write could free it
    kAborted,
    kOutOfTime,
  };

  explicit Scheduler(Launch& launch) : workgroup(launch) {}

  void start(u32 workgroup_id);
  // Runs each wave up to its first instruction that another workgroup could notice or wait for.
  void run_ahead();
  Outcome resume();
  // Moves the faults and the count of instructions to the launch.
  void hand_over();
  // Logs where each live wave stands.
  void report_waves(const char* code);

  Workgroup workgroup;

 private:
  // Brent's cycle detection over a wave's states, while nothing around it changes.
  struct Cycle {
    u64 remembered = 0, turns = 0;
    bool found = false;
  };

  bool run_round();
  void run_turn(Wave& wave);
  void release_barrier();
  bool all_cycling();
  int count(Wave::State state) const;
  u64 changes() const { return workgroup.changes + workgroup.launch.global_changes; }

  Random random_{};
  u32 order_[kMaxWaves];
  Cycle cycles_[kMaxWaves];
  u64 seen_changes_ = 0;
  u64 idle_rounds_ = 0;
};

}  // namespace hipsmith
