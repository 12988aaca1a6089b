// Finds LDS accesses that nothing orders, with vector clocks.
//
// A barrier orders what was complete before it. A poll or an atomic that sees another wave's store
// orders all that wave did earlier, since a wave's LDS operations are performed in order. A load
// straight to LDS is outside that order: it counts as done only once its wave has waited on vmcnt.
//
// The workgroups of a launch mostly make the same accesses in the same order. While one repeats
// what was found free of conflicts before, nothing is checked. If it departs, the checks catch up.
// For that to hold with any data, silent stores count as such only once there is a conflict.
#pragma once

#include "counters.hpp"
#include "notes.hpp"
#include "shadow.hpp"

namespace hipsmith {

class LdsRaces {
 public:
  LdsRaces(const Workgroup& workgroup, const Counters& counters, const Note* notes)
      : workgroup_(workgroup), counters_(counters), notes_(notes), shadow_(workgroup.lds.size()) {}

  void start();
  // Each access is shown to both, in this order. The first says whether it repeats one whose bytes
  // were all defined, and the second whether it is free of conflicts.
  bool begin(const Wave& wave, const Instruction& in, const Access& access);
  bool finish(const Access& access, u64 silent, bool is_defined);
  void barrier();

 private:
  // A wave's accesses of these kinds become visible at different moments.
  enum Kind : u8 { kStore, kRead, kDirectLoad, kKinds };

  // For each wave and kind, the time up to which its accesses are known to be done.
  struct Clock {
    u32 time[kKinds][kMaxWaves];
    void join(const Clock& other);
  };

  struct Event {
    u32 time, instruction;
    u32 clock;        // in `clocks_`: what its wave knew
    u32 direct_done;  // how far its wave's own direct loads had landed
    u8 wave;
    Kind kind;
    bool atomic;
  };

  // All that the checks know of one access, or of a barrier if it has no lanes.
  struct Step {
    u64 lanes;
    u32 time, instruction, direct_done, bytes, wave, direction;
    // Each lane's address. At a barrier, how far each wave's LDS and vector operations are done.
    u32 words[kLanes];
    bool is_defined;  // in some workgroup, so none of its bytes is unwritten in any

    bool operator==(const Step& other) const;
  };

  struct Judge;

  bool repeats();
  void catch_up();
  void stop_remembering();
  bool check(const Step& step, const Access& access, u64 silent);
  void pass_barrier(const Step& step);

  void learn_from(const Event& event, Clock& clock) const;
  u32 keep(const Clock& clock);

  const Workgroup& workgroup_;
  const Counters& counters_;
  const Note* notes_;
  Shadow shadow_;
  std::vector<Event> events_;
  std::vector<Clock> clocks_;
  u32 known_[kMaxWaves];  // in `clocks_`

  std::vector<Step> clean_steps_;
  std::vector<u64> silent_;  // this workgroup's silent lanes in each of them, as far as it has come
  Step step_;                // the current one
  bool is_repeating_ = false, is_remembering_ = false;
};

}  // namespace hipsmith
