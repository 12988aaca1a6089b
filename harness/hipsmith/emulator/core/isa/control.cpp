// Branches, calls, barriers, waits, and the ways a wave ends.
#include <algorithm>

#include "../launch.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

void nothing(Wave&, const Instruction&) {}

template <class Condition>
void branch(Table& table, const char* name, const char* signature, Condition) {
  table.add(name, signature, Unit::kBranch, [](Wave& wave, const Instruction& in) {
    if (!Condition{}(wave)) return;
    wave.next = wave.workgroup->launch.program + in.target;
    if (in.has(Instruction::kPolls)) wave.state = Wave::State::kPolling;
  });
}

void jump(Wave& wave, const Instruction& in, u64 address) {
  const Launch& launch = wave.workgroup->launch;
  const Instruction* end = launch.program + launch.program_size;
  const Instruction* found =
      std::lower_bound(launch.program, end, address,
                       [](const Instruction& each, u64 value) { return each.address < value; });
  if (found == end || found->address != address) {
    return wave.abort({"wild-jump", in.index, .details = {address}});
  }
  wave.next = found;
}

void end_program(Wave& wave, const Instruction&) {
  wave.state = Wave::State::kEnded;
  ++wave.workgroup->changes;
}

}  // namespace

void add_control(Table& table) {
  branch(table, "s_branch", "label", [](Wave&) { return true; });
  branch(table, "s_cbranch_scc0", "label scc", [](Wave& wave) { return !wave.scalars[kScc]; });
  branch(table, "s_cbranch_scc1", "label scc", [](Wave& wave) { return wave.scalars[kScc]; });
  branch(table, "s_cbranch_vccz", "label vcc", [](Wave& wave) { return !wave.pair(kVcc); });
  branch(table, "s_cbranch_vccnz", "label vcc", [](Wave& wave) { return wave.pair(kVcc); });
  branch(table, "s_cbranch_execz", "label exec", [](Wave& wave) { return !wave.exec(); });
  branch(table, "s_cbranch_execnz", "label exec", [](Wave& wave) { return wave.exec(); });

  table.add("s_getpc_b64", "=b64", Unit::kScalar, [](Wave& wave, const Instruction& in) {
    wave.set_uniform(in.operands[0], in.address + 4);
  });
  table.add("s_setpc_b64", "b64", Unit::kBranch, [](Wave& wave, const Instruction& in) {
    jump(wave, in, wave.uniform(in.operands[0]));
  });
  table.add("s_swappc_b64", "=b64 b64", Unit::kBranch, [](Wave& wave, const Instruction& in) {
    jump(wave, in, wave.uniform(in.operands[1]));
    wave.set_uniform(in.operands[0], in.address + 4);
  });

  table.add("s_endpgm", "", Unit::kBranch, end_program);
  table.add("s_trap", "b32", Unit::kBranch,
            [](Wave& wave, const Instruction& in) { wave.abort({"trap", in.index}); });
  table.add("s_barrier", "", Unit::kBarrier,
            [](Wave& wave, const Instruction&) { wave.state = Wave::State::kAtBarrier; });

  // Memory instructions complete at once, so waiting is left to the observers.
  table.add("s_waitcnt", "", Unit::kWait, nothing, "vmcnt lgkmcnt expcnt");
  for (const char* name : {"s_nop", "s_sleep", "s_setprio", "s_incperflevel", "s_decperflevel"}) {
    table.add(name, "b32", Unit::kScalar, nothing);
  }
  for (const char* name : {"s_wakeup", "s_icache_inv"}) table.add(name, "", Unit::kScalar, nothing);
  table.add("s_ttracedata", "m0", Unit::kScalar, nothing);
  table.add("v_nop", "", Unit::kVector, nothing);

  // The decoder puts these where it knows no row, and after each function's last instruction.
  table.add("<unsupported>", "", Unit::kBranch,
            [](Wave& wave, const Instruction& in) { wave.abort({"unsupported", in.index}); });
  table.add("<end>", "", Unit::kBranch,
            [](Wave& wave, const Instruction& in) { wave.abort({"ran-off-end", in.index}); });
}

}  // namespace hipsmith
