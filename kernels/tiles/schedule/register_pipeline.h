// A ring of stages in registers, for data that only one wave needs. The compiler counts the waits.
#pragma once

#include "../../cdna/wave.h"

namespace tiles {

using namespace cdna;

// fetch(step) issues a step's loads and returns the tiles that they will fill, as one `Stage`.
template <class Stage, int Stages>
class RegisterPipeline {
 public:
  // Starts the first steps.
  template <class Fetch>
  INLINE RegisterPipeline(int steps, Fetch fetch) : steps_(steps) {
    unroll<Stages>([&](int step) {
      stages_[step] = fetch(min(step, steps - 1));
      schedule_fence();  // a load that slips behind later steps' makes the loop wait for those too
    });
  }

  // Calls work(stage, step) for every step, with the next Stages - 1 in flight.
  template <class Fetch, class Work>
  INLINE void run(Fetch fetch, Work work) {
    // A branch around a load would make every wait a full one, so the main loop has none.
    int first = 0;
    for (; first + 2 * Stages <= steps_; first += Stages) {
      unroll<Stages>([&](int i) {
        work(stages_[i], first + i);
        stages_[i] = fetch(first + i + Stages);
        schedule_fence();
      });
    }
    unroll<2 * Stages - 1>([&](int i) {
      if (first + i < steps_) work(stages_[i % Stages], first + i);
      if (i < Stages - 1 && first + i + Stages < steps_) stages_[i] = fetch(first + i + Stages);
    });
  }

 private:
  Stage stages_[Stages];
  const int steps_;
};

// The same for a few steps, with no loop left: as for reads of LDS among the MFMAs that use them.
template <int Steps, int Stages, class Fetch, class Work>
INLINE void unroll_ahead(Fetch fetch, Work work) {
  decltype(fetch(0)) stages[Steps];
  unroll<Steps + Stages - 1>([&](int step) {
    if (step < Steps) stages[step] = fetch(step);
    if (step >= Stages - 1) work(stages[step - Stages + 1], step - Stages + 1);
    schedule_fence();
  });
}

}  // namespace tiles
