#include "plan.hpp"

#include <map>

#include "counters.hpp"

namespace hipsmith {
namespace {

bool is_named(const Instruction& in, const char* part) {
  return std::strstr(in.opcode->name, part);
}

RegisterUse use_of(const Instruction& in) {
  RegisterUse use;
  if (in.has(Instruction::kRelative)) use.reads = RegisterSet::all();
  if (in.opcode->unit >= Unit::kVector) {
    for (int half : {kExec, kExec + 1}) use.reads.add(scalar_number(half));
  }
  for (const Operand& operand : in) {
    if (!operand.is_register()) continue;
    if (is_read(in, operand)) use.reads.add(operand);
    if (operand.access & Operand::kWritten) use.writes.add(operand);
  }
  return use;
}

// Whether the instructions alone do not show where control goes, or which registers are meant.
bool is_opaque(const Instruction& in) {
  return is_named(in, "setpc") || is_named(in, "swappc") || is_named(in, "gpr_idx") ||
         in.has(Instruction::kRelative);
}

}  // namespace

Plan::Plan(const Instruction* program, const Note* notes, u32 first, u32 last)
    : notes(notes),
      program_(program + first),
      first_(first),
      count_(last - first + 1),
      sites_(count_ + 1),
      uses_(count_ + 1) {
  bool opaque = false;
  for (u32 at = 0; at < count_; ++at) {
    const Note& note = notes[first + at];
    sites_[at] = {at, 0, program_[at].opcode->unit, note.ignores_exec, note.suspect};
    uses_[at] = use_of(program_[at]);
    opaque |= is_opaque(program_[at]);
  }
  sites_[count_].stretch = count_;

  for (u32 at = 0; at < count_; ++at) {
    const Unit unit = program_[at].opcode->unit;
    if (opaque) sites_[at].may_be_late = sites_[at].may_be_early = true;
    if (opaque || !returns_value(program_[at])) continue;
    if (counts_as_vector(unit)) follow_load(at, Counter::kVector);
    if (counts_as_lds(unit)) follow_load(at, Counter::kLds);
    if (unit == Unit::kScalarMemory) follow_load(at, Counter::kScalar);
  }
  find_stretches();
}

void Plan::find_stretches() {
  std::vector<bool> is_target(count_ + 1);
  for (u32 at = 0; at < count_; ++at) {
    if (is_named(program_[at], "branch"))
      is_target[min(program_[at].target - first_, count_)] = true;
  }
  // Whether the next instruction may join a stretch that has come as far as `at`.
  const auto goes_on = [&](u32 at, bool& has_set_exec) {
    const RegisterSet& writes = uses_[at].writes;
    has_set_exec |= writes.has(scalar_number(kExec)) || writes.has(scalar_number(kExec + 1));
    if (!program_[at].alu_run || sites_[at].may_be_early || sites_[at].is_suspect) return false;
    return !has_set_exec || sites_[at + 1].unit < Unit::kVector;
  };
  constexpr u32 kLongest = 254;  // the emulator runs no more in one go
  for (u32 at = 0, end = 0; at < count_; ++at) {
    if (at < end && !is_target[at]) continue;
    Site& site = sites_[at];
    RegisterUse use = uses_[at];
    bool has_set_exec = false;
    for (end = at + 1; goes_on(end - 1, has_set_exec) && site.alu_count < kLongest;
         ++end, ++site.alu_count) {
      use = {use.reads | (uses_[end].reads - use.writes), use.writes | uses_[end].writes};
      site.ignores_exec |= sites_[end].ignores_exec;
    }
    site.stretch = uses_.size();
    uses_.push_back(use);
  }
}

// Goes along every path until a wait covers the load, counting the operations behind it in its
// queue.
void Plan::follow_load(u32 load, Counter counter) {
  const u32 depth = counter == Counter::kVector ? kVectorQueueDepth : kLdsQueueDepth;
  const RegisterSet& targets = uses_[load].writes;
  struct Path {
    u32 at, behind;
  };
  std::vector<Path> paths = {{load + 1, 0}};
  std::map<u32, u32> fewest_behind;  // at each branch that was met
  while (!paths.empty()) {
    auto [at, behind] = paths.back();
    paths.pop_back();
    for (; at < count_ && behind < depth; ++at) {
      const Instruction& in = program_[at];
      const Unit unit = in.opcode->unit;
      const RegisterUse& use = uses_[at];
      if (!((use.reads | use.writes) & targets).is_empty()) {
        sites_[load].may_be_late = sites_[at].may_be_early = true;
      }
      if (unit == Unit::kWait && (counter == Counter::kVector ? in.vmcnt : in.lgkmcnt) <= behind)
        break;
      behind += counter == Counter::kVector ? counts_as_vector(unit)
                                            : counter == Counter::kLds && counts_as_lds(unit);
      if (unit != Unit::kBranch) continue;
      u32& fewest = fewest_behind.try_emplace(at, depth).first->second;
      if (fewest <= behind || !is_named(in, "branch")) break;
      fewest = behind;
      paths.push_back({in.target - first_, behind});
      if (!is_named(in, "cbranch")) break;
    }
  }
}

}  // namespace hipsmith
