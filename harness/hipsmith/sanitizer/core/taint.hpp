// Follows garbage through a wave's registers.
//
// Garbage is harmless if it is masked away, and no table of rules could say which of a thousand
// instructions mask. So each wave has two replicas that hold different garbage. An instruction that
// reads some is executed on the replicas too. What still differs afterwards truly depends on the
// garbage; what agrees is clean again.
#pragma once

#include "memory.hpp"
#include "registers.hpp"

namespace hipsmith {

// Where the real wave finds bytes of 0xFF, which are NaN or -1, the replicas find 0x00 and 0x7E, a
// huge positive number. So garbage shows whether it is added, tested or put through a maximum.
constexpr u8 kFlips[] = {0xFF, 0x81};

struct Replica {
  Wave wave;  // during one instruction
  // These are up to date only where they differ from the real wave's.
  std::vector<Lanes> vectors;
  u32 scalars[kScalarRegisters];
};

class RegisterTaint {
 public:
  // Only the registers that the launch fills are defined.
  static RegisterSet unset_at_entry(const Launch& launch);
  void start(const RegisterSet& unset) { tainted_ = unset, written_ = {}; }

  // Whether instructions that run under `exec` read no garbage. If so, what they write is clean.
  [[gnu::always_inline]] bool clears(const RegisterUse& use, u64 exec) {
    const RegisterSet doubtful = tainted_ & use.reads;
    if (exec != kAllLanes && (doubtful | (tainted_ & use.writes)).has_vectors())
      return clears_lanes(use, exec);
    if (!doubtful.is_empty()) return false;
    tainted_ = tainted_ - use.writes;
    return true;
  }

  // The instruction that brought in the garbage which `in` reads. If it reads none, that is
  // kNoInstruction, and what it is about to write counts as clean.
  u32 origin_of_operands(const Wave& wave, const Instruction& in, u64 lanes);
  // Call before the real wave has written its registers. Each replica's accesses go to its watcher.
  void execute(const Wave& wave, const Instruction& in, Watcher* const watchers[2]);
  // Call after it has.
  void compare(const Wave& wave, const Instruction& in, u64 lanes, u32 origin);

 private:
  // Of one register: the lanes that nothing has written, and those that were computed from garbage.
  struct Taint {
    u64 unset, differing;
  };

  Taint taint(int number) const {
    if (!tainted_.has(number)) return {};
    return written_.has(number) ? taints_[number] : Taint{kAllLanes, 0};
  }
  void set_taint(int number, Taint taint);
  void define(int number, u64 lanes);
  bool clears_lanes(const RegisterUse& use, u64 exec);
  // The half of EXEC that was computed from garbage, or else 0.
  int differing_exec() const;
  void update(Replica& replica, u32 flip, const Wave& wave, int number) const;

  Replica replicas_[2];
  RegisterSet tainted_;  // those with any lane of either sort
  RegisterSet written_;  // the others among them are wholly unset, and have no entry below
  Taint taints_[kRegisters];
  u32 origins_[kRegisters];  // of the differing lanes
};

}  // namespace hipsmith
