// Runs workgroups that affect each other.
//
// They take their turns one at a time, in a fixed order. But most of a workgroup's work comes
// before its first write to global memory, and other threads do that part ahead of its turn.
//
// A workgroup that waits stays resident while later ones start, as far as the device has room, so
// a barrier across the grid works exactly when it would on hardware.
#pragma once

#include "scheduler.hpp"
#include "threads.hpp"

namespace hipsmith {

class OrderedRun {
 public:
  // Only a launch with a journal can run ahead.
  explicit OrderedRun(Launch& launch);

  // Returns whether every workgroup finished.
  bool run();

 private:
  using Slot = std::unique_ptr<Scheduler>;

  void work();
  void prepare_next();
  void admit_next();
  u32 next_id();
  void give_round();
  void give_turn(Slot slot);

  Launch& launch_;
  const u32 threads_;

  Monitor monitor_;  // guards this group
  Random random_;
  std::vector<u32> upcoming_;
  std::vector<Slot> spare_;
  std::vector<Slot> ready_;  // a ring, by place in the order: those that have run ahead
  u32 started_ = 0, admitted_ = 0;
  bool admitting_ = false, done_ = false;

  // These belong to the thread that is admitting.
  std::vector<Slot> waiting_, finished_;
  bool stopped_ = false, all_stuck_ = false;
};

}  // namespace hipsmith
