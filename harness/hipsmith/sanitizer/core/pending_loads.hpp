// Finds a register that is used while a load to it may still be in flight.
#pragma once

#include "counters.hpp"
#include "launch.hpp"
#include "registers.hpp"

namespace hipsmith {

class PendingLoads {
 public:
  PendingLoads(const Workgroup& workgroup, const Counters& counters)
      : counters_(counters), loads_(workgroup.waves.size() * kRegisters) {}

  void start() {
    for (RegisterSet& set : loading_) set = {};
  }

  [[gnu::noinline]] void check(const Wave& wave, const Instruction& in) {
    const WaveCounters& done = counters_.waves[wave.id];
    RegisterSet& loading = loading_[wave.id];
    for (const Operand& operand : in) {
      if (!operand.is_register()) continue;
      const int first = register_number(operand);
      for (int word = 0; word < operand.count; ++word) {
        if (!loading.has(first + word)) continue;
        const Load& load = loads_[slot(wave, operand) + word];
        if (!in_flight(load, done)) {
          loading.remove(first + word);
        } else if (report(wave, in, operand, load, word)) {
          return;
        }
      }
    }
  }

  // Call after the instruction has been given its time.
  [[gnu::noinline]] void issue(const Wave& wave, const Instruction& in) {
    const Unit unit = in.opcode->unit;
    const bool scalar = unit == Unit::kScalarMemory;
    if (!returns_value(in) || (!scalar && !wave.exec())) return;
    const u32 now = counters_.now;
    const Load load = {counts_as_vector(unit) ? now : 0, counts_as_lds(unit) ? now : 0,
                       scalar ? now : 0, in.index};
    Load* loads = &loads_[slot(wave, in.operands[0])];
    for (int word = 0; word < in.operands[0].count; ++word) {
      loads[word] = load;
      loading_[wave.id].add(register_number(in.operands[0]) + word);
    }
  }

 private:
  // When the last load to a register was issued, on each counter that tracks it.
  struct Load {
    u32 vector, lds, scalar, instruction;
  };

  static bool in_flight(const Load& load, const WaveCounters& done) {
    return (load.vector > done.vector.done()) | (load.lds > done.lds.done()) |
           (load.scalar > done.scalar_done);
  }

  size_t slot(const Wave& wave, const Operand& operand) const {
    return wave.id * kRegisters + register_number(operand);
  }

  // Returns whether it was a fault.
  [[gnu::cold]] bool report(const Wave& wave, const Instruction& in, const Operand& operand,
                            const Load& load, int word) const {
    const WaveCounters& done = counters_.waves[wave.id];
    const bool vmcnt = load.vector > done.vector.done();
    const bool lgkmcnt = load.lds > done.lds.done() || load.scalar > done.scalar_done;
    // A later load may overwrite an earlier one's register if both are in the same queue.
    const Unit unit = in.opcode->unit;
    const bool queued_behind =
        !load.scalar && (!vmcnt || counts_as_vector(unit)) && (!lgkmcnt || counts_as_lds(unit));
    if (operand.access == Operand::kWritten && queued_behind) return false;
    wave.report({"register-in-flight", in.index, load.instruction, .lane = first_lane(wave.exec()),
                 .details = {u64(&operand - in.operands), u64(word), u64(vmcnt + 2 * lgkmcnt)}});
    return true;
  }

  const Counters& counters_;
  std::vector<Load> loads_;
  RegisterSet loading_[kMaxWaves];  // those whose last load has not been seen complete
};

}  // namespace hipsmith
