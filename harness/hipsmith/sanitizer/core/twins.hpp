// Follows garbage through a wave's registers.
//
// Garbage is harmless if it is masked away, and no table of rules could say which of a thousand
// instructions mask. So each wave has two twins that hold different garbage. An instruction that
// reads some is executed on the twins too. What still differs afterwards truly depends on the
// garbage; what agrees is clean again.
#pragma once

#include "memory.hpp"
#include "notes.hpp"

namespace hipsmith {

// Where the real wave finds bytes of 0xFF, which are NaN or -1, the twins find 0x00 and 0x7E, a
// huge positive number. So garbage shows whether it is added, tested or put through a maximum.
constexpr u8 kFlips[] = {0xFF, 0x81};

struct Twin {
  Wave wave;  // during one instruction
  // These are up to date only where they differ from the real wave's.
  std::vector<Lanes> vectors;
  u32 scalars[kScalarRegisters];
};

class Twins {
 public:
  // Only the registers that the launch fills are defined.
  void start(const Wave& wave);

  const RegisterSet& tainted() const { return tainted_; }
  // The instruction that brought in the garbage which `in` reads. If it reads none, that is
  // kNoInstruction, and what it is about to write counts as clean.
  u32 origin_of_operands(const Wave& wave, const Instruction& in, u64 lanes);
  // Call before the real wave has written its registers. Each twin's accesses go to its watcher.
  void execute(const Wave& wave, const Instruction& in, Watcher* const watchers[2]);
  // Call after it has.
  void compare(const Wave& wave, const Instruction& in, u64 lanes, u32 origin);

 private:
  bool exec_differs() const { return differing_[kExec] | differing_[kExec + 1]; }
  void define(int number, u64 lanes);
  void update(Twin& twin, u32 flip, const Wave& wave, int number) const;

  Twin twins_[2];
  // By register, the lanes that nothing has written, and those that were computed from garbage.
  u64 unset_[kRegisters], differing_[kRegisters];
  u32 origins_[kRegisters];  // of the differing lanes
  RegisterSet tainted_;      // those with any lane of either sort
};

}  // namespace hipsmith
