// Works out once, for a kernel, which checks its instructions cannot fail, so that waves skip them.
#pragma once

#include <vector>

#include "notes.hpp"
#include "registers.hpp"

namespace hipsmith {

class Plan {
 public:
  // A stretch is some ALU instructions that need no check of their own, and the instruction after
  // them. Only that last one can load garbage, and those on vectors share one EXEC mask, so one
  // test covers all their registers.
  struct Site {
    u32 stretch = 0;    // the use of the one that starts here, or of this instruction alone
    u16 alu_count = 0;  // in that stretch
    Unit unit = Unit::kBranch;
    bool ignores_exec : 1 = false;  // some instruction of that stretch does
    bool is_suspect : 1 = false;
    bool may_be_late : 1 = false;   // a load that some path uses before it is sure to be complete
    bool may_be_early : 1 = false;  // such a use
  };

  // The kernel and the functions that it may call lie from `first` to `last`.
  Plan(const Instruction* program, const Note* notes, u32 first, u32 last);

  const Site& operator[](const Instruction& in) const { return sites_[place(in)]; }
  const RegisterUse& stretch(const Site& site) const { return uses_[site.stretch]; }
  const RegisterUse& own_use(const Instruction& in) const { return uses_[place(in)]; }

  const Note* const notes;

 private:
  enum class Counter { kVector, kLds, kScalar };

  u32 place(const Instruction& in) const { return min(in.index - first_, count_); }
  void follow_load(u32 load, Counter counter);
  void find_stretches();

  const Instruction* const program_;  // from `first_` on
  const u32 first_, count_;
  std::vector<Site> sites_;  // and one more, for any instruction elsewhere
  // Each site's own, and then those of the stretches, in the order in which a wave meets them.
  std::vector<RegisterUse> uses_;
};

}  // namespace hipsmith
