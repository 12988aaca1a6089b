#include "blocks.hpp"

namespace hipsmith::timing {
namespace {

// A block holds its SIMD's ports in one piece, so a long one would shut other waves out.
constexpr u32 kLongestBlock = 32;
constexpr u32 kSleepCycles = 64, kLongestSleep = 127;

bool is_named(const Instruction& in, const char* part) {
  return std::strstr(in.opcode->name, part);
}

bool is_vector(const Instruction& in) {
  return in.opcode->unit == Unit::kVector || in.opcode->unit == Unit::kTranscendental;
}

bool depends_on(const Instruction& in, const Instruction& earlier) {
  for (const Operand& result : earlier) {
    if (!result.is_register() || !(result.access & Operand::kWritten)) continue;
    for (const Operand& source : in) {
      if (source.file == result.file && source.access & Operand::kRead &&
          source.index < result.index + result.count && result.index < source.index + source.count)
        return true;
    }
  }
  return false;
}

// Whether the result reaches the next branch. Every function ends in one.
bool steers_a_branch(const Instruction& source) {
  bool reached[kScalarRegisters + kVectorRegisters] = {};
  const auto first = [&](const Operand& operand) {
    return reached + operand.index + (operand.file == File::kVector ? kScalarRegisters : 0);
  };
  for (const Instruction* in = &source;; ++in) {
    bool depends = in == &source;
    for (const Operand& operand : *in) {
      if (!operand.is_register() || !(operand.access & Operand::kRead)) continue;
      for (int i = 0; i < operand.count; ++i) depends |= first(operand)[i];
    }
    if (in->opcode->unit == Unit::kBranch) return depends;
    for (const Operand& operand : *in) {
      if (!operand.is_register() || !(operand.access & Operand::kWritten)) continue;
      for (int i = 0; i < operand.count; ++i) first(operand)[i] = depends;
    }
  }
}

Action action_of(const Instruction& in) {
  const Effect effect = in.opcode->effect;
  if (effect == Effect::kWriteBack || effect == Effect::kInvalidate) return Action::kFence;
  if (is_named(in, "s_memtime") && steers_a_branch(in)) return Action::kCycleWait;
  if (is_named(in, "s_memrealtime") && steers_a_branch(in)) return Action::kRealTimeWait;
  switch (in.opcode->unit) {
    case Unit::kWait:
      return Action::kWait;
    case Unit::kBarrier:
      return Action::kBarrier;
    case Unit::kScalarMemory:
      return Action::kScalarLoad;
    case Unit::kLds:
      return Action::kLds;
    case Unit::kVectorMemory:
      return Action::kMemory;
    case Unit::kFlat:
      return Action::kFlat;
    default:
      return Action::kNone;
  }
}

u32 issue_cycles(const Instruction& in) {
  if (is_vector(in)) return in.cycles();
  if (is_named(in, "s_nop")) return kIssueCycles * ((in.operands[0].value & 15) + 1);
  if (is_named(in, "s_sleep"))
    return kIssueCycles + kSleepCycles * (in.operands[0].value & kLongestSleep);
  // A scaled MFMA is encoded as two instructions, of which the first loads the scales.
  return is_named(in, "v_mfma_scale") ? 2 * kIssueCycles : kIssueCycles;
}

// Adds an instruction to the block's costs. `matrix_free` is when its latest MFMA ends.
void add_costs(Block& block, const Instruction& in, u32& matrix_free) {
  const u32 cycles = issue_cycles(in);
  const Unit unit = in.opcode->unit;
  if (unit == Unit::kMatrix) {
    block.alone = max<u32>(block.alone, matrix_free);
    matrix_free = block.alone + in.cycles();
    block.matrix += in.cycles();
    block.shadow = max<u32>(in.cycles(), cycles) - cycles;
    block.quiet = false;
  }
  if (is_vector(in) || unit == Unit::kMatrix) block.vector += cycles;
  if (unit == Unit::kScalar && !is_named(in, "s_nop")) block.scalar += kIssueCycles;
  block.alone += cycles;
}

void close(Block& block, const Instruction& in) {
  block.last = in.index;
  block.action = action_of(in);
  block.effect = in.opcode->effect;
  block.vmcnt = in.vmcnt;
  block.lgkmcnt = in.lgkmcnt;
  block.returns = in.operand_count && in.operands[0].access & Operand::kWritten;
  block.skips_l2 = in.has(Instruction::kSc1 | Instruction::kGlc);
  block.is_nt = in.has(Instruction::kNt);
  block.skips_l1 = block.skips_l2 || block.is_nt;
  block.adds_floats = block.effect == Effect::kAtomic && is_named(in, "add") && is_named(in, "f");
  block.retries = in.has(Instruction::kPolls) && in.opcode->unit == Unit::kBranch;
  block.is_scratch = is_named(in, "scratch_");
  const bool stores = block.effect == Effect::kStore || block.effect == Effect::kLoadToLds;
  block.quiet &= block.action != Action::kBarrier && (!stores || block.is_scratch);
}

}  // namespace

Blocks::Blocks(const Launch& launch)
    : ending_at(launch.program_size, kNone), cycles(launch.program_size) {
  const Instruction* program = launch.program;
  std::vector<bool> starts(launch.program_size + 1);
  starts[launch.entry] = starts[launch.program_size] = true;
  for (u32 i = 0; i < launch.program_size; ++i) {
    const bool branches = program[i].opcode->unit == Unit::kBranch;
    if (branches) starts[program[i].target] = true;
    if (branches || action_of(program[i]) != Action::kNone) starts[i + 1] = true;
    has_polls |= program[i].has(Instruction::kPolls);
  }

  const auto line_of = [&](u32 i) -> u32 {
    return (program[i].address - program[0].address) / kCodeLineBytes;
  };
  for (u32 i = 0; i < launch.program_size;) {
    Block& block = all.emplace_back();  // zeroed, its padding too, since it is archived as bytes
    block.first = i;
    block.first_line = line_of(i);
    block.quiet = true;
    u32 matrix_free = 0;
    do {
      const u32 before = block.alone;
      add_costs(block, program[i], matrix_free);
      cycles[i] = block.alone - before;
      if (i && is_vector(program[i - 1]) && depends_on(program[i], program[i - 1])) {
        ++block.dependent;
        block.crossings += program[i].opcode->unit <= Unit::kBranch;
      }
    } while (!starts[++i] && i - block.first < kLongestBlock);
    close(block, program[i - 1]);
    block.last_line = line_of(i - 1);
    code_lines = block.last_line + 1;
    ending_at[i - 1] = all.size() - 1;
  }
}

}  // namespace hipsmith::timing
