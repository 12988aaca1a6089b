// A ring of stages in LDS. While the waves work on one step, later ones are on their way.
#pragma once

#include "../memory/shared.h"

namespace tiles {

// fill(stage, step) starts a step's copies and returns their sum, whose type tells how many loads a
// wave may leave in flight. Other loads and stores can only make a wait longer than it need be.
template <class Stage, int Stages, class Fill>
class Pipeline {
  static_assert(Stages >= 2, "one stage is filled while another is read");
  static constexpr int kAhead = Stages - 1;

 public:
  // Starts the first steps. Every wave must have the same `steps`, one at least.
  INLINE Pipeline(Stage (&stages)[Stages], int steps, Fill fill) : stages_(stages), fill_(fill) {
    start(steps);
  }

  // Starts again, because `fill` would now copy something else. No stage may be in use.
  INLINE void restart(int steps) {
    wait_for_memory<0>();
    start(steps);
  }

  // Makes the copies that were started before the pipeline visible to the whole workgroup.
  INLINE void wait_for_earlier_copies() const {
    leave_in_flight<kAhead>(steps_);
    lds_barrier();
  }

  // The next step's stage, which is the caller's until it calls again. `hand_over` must tell the
  // readers that this step has landed, and learn that they have done with the last.
  template <class HandOver>
  INLINE Stage& next(HandOver hand_over) {
    const uint32_t freed = place_;
    place_ = freed + 1 < Stages ? freed + 1 : 0;
    if (step_ + kAhead < steps_) {
      leave_in_flight<kAhead - 1>(kAhead - 1);
      hand_over();
      fill_(stages_[freed], step_ + kAhead);
    } else {
      leave_in_flight<kAhead - 1>(steps_ - step_ - 1);
      hand_over();
    }
    ++step_;
    return stages_[place_];
  }

  INLINE Stage& next() { return next(lds_barrier); }

 private:
  INLINE void start(int steps) {
    steps_ = steps, step_ = 0, place_ = Stages - 1;
    unroll<kAhead>([&](int step) {
      if (step == 0 || step < steps) fill_(stages_[step], step);
    });
  }

  // Loads land in order, so only those of the `later` steps, Most at most, may still be counted.
  template <int Most>
  INLINE void leave_in_flight(int later) const {
    constexpr int kLoads = Most * decltype(fill_(*stages_, 0))::kCount;
    if constexpr (Most > 0) {
      if (later < Most) return leave_in_flight<Most - 1>(later);
    }
    wait_for_memory<(kLoads < 63 ? kLoads : 63)>();  // the counter holds no more
  }

  Stage* const stages_;
  const Fill fill_;
  int steps_, step_;
  uint32_t place_;  // of the stage that was last handed out
};

}  // namespace tiles
