// Finds LDS accesses that nothing orders, with vector clocks.
//
// A barrier orders what was complete before it. A poll or an atomic that sees another wave's store
// orders all that wave did earlier, since a wave's LDS operations are performed in order. A load
// straight to LDS is outside that order: it counts as done only once its wave has waited on vmcnt.
#pragma once

#include "counters.hpp"
#include "notes.hpp"
#include "shadow.hpp"

namespace hipsmith {

class LdsRaces {
 public:
  LdsRaces(const Workgroup& workgroup, const Counters& counters, const Note* notes)
      : counters_(counters), notes_(notes), shadow_(workgroup.lds.size()) {}

  void start();
  void access(const Wave& wave, const Instruction& in, const Access& access);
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

  struct Judge;

  void learn_from(const Event& event, Clock& clock) const;
  u32 keep(const Clock& clock);

  const Counters& counters_;
  const Note* notes_;
  Shadow shadow_;
  std::vector<Event> events_;
  std::vector<Clock> clocks_;
  u32 known_[kMaxWaves];  // in `clocks_`
};

}  // namespace hipsmith
