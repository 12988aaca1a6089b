// What `native.py` calls.
#include "export.hpp"
#include "isa/table.hpp"
#include "launch.hpp"

using namespace hipsmith;

HIPSMITH_EXPORT const Opcode* hipsmith_opcodes(u32* count) {
  const std::vector<Opcode>& rows = Table::complete().rows;
  *count = rows.size();
  return rows.data();
}

HIPSMITH_EXPORT void hipsmith_link(Instruction* program, u32 size) { link(program, size); }

HIPSMITH_EXPORT Launch* hipsmith_launch(const Request* request) {
  Launch* launch = new Launch{*request};
  run(*launch);
  return launch;
}

struct Summary {
  u64 instructions;
  const Fault* faults;
  u32 fault_count;
  bool completed, ordered;
};

HIPSMITH_EXPORT void hipsmith_summarize(const Launch* launch, Summary* summary) {
  const std::vector<Fault>& faults = launch->faults.all();
  *summary = {launch->instructions, faults.data(), u32(faults.size()), launch->completed,
              launch->ordered};
}

HIPSMITH_EXPORT void hipsmith_release(Launch* launch) { delete launch; }
