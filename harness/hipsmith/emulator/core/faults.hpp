// What went wrong in a launch. `faults.py` turns each code into words.
#pragma once

#include <vector>

#include "lanes.hpp"

namespace hipsmith {

constexpr u32 kNoInstruction = ~u32{0};

struct Fault {
  const char* code;
  u32 instruction;
  u32 other = kNoInstruction;  // a second instruction involved, such as the far side of a race
  u32 workgroup = 0;
  i32 wave = 0;
  i32 lane = 0;
  u64 count = 1;
  u64 details[3] = {};  // their meaning depends on the code
};

// Folds repeats into the one from the lowest workgroup, which does not depend on the threads.
class FaultLog {
 public:
  void add(const Fault& fault) {
    for (Fault& known : faults_) {
      if (known.instruction != fault.instruction) continue;
      if (known.code == fault.code || !std::strcmp(known.code, fault.code)) {
        const u64 count = known.count + fault.count;
        if (fault.workgroup < known.workgroup) known = fault;
        known.count = count;
        return;
      }
    }
    faults_.push_back(fault);
  }

  const std::vector<Fault>& all() const { return faults_; }

 private:
  std::vector<Fault> faults_;
};

}  // namespace hipsmith
