#include "instruction.hpp"

namespace hipsmith {
namespace {

bool is_alu(const Instruction& in) {
  const Unit unit = in.opcode->unit;
  if (unit != Unit::kScalar) return unit >= Unit::kVector && unit <= Unit::kMatrix;
  return !in.has(Instruction::kRelative) && !std::strstr(in.opcode->name, "gpr_idx");
}

u32 modifier_flags(const Instruction& in) {
  constexpr u8 kSigns = Operand::kNeg | Operand::kAbs;
  u8 modifiers = 0;
  for (const Operand& operand : in) modifiers |= operand.modifiers;
  const bool is_modified =
      modifiers & ~kSigns || in.has(Instruction::kClamp | Instruction::kOutputScale);
  return (is_modified ? Instruction::kModified : 0) |
         (modifiers & kSigns ? Instruction::kSigned : 0);
}

}  // namespace

void link(Instruction* program, u32 size) {
  u8 alu_run = 0;
  Effect next_write = Effect::kNone;
  for (Instruction* in = program + size; in-- != program;) {
    in->alu_run = alu_run = is_alu(*in) ? min(alu_run + 1, 0xFF) : 0;
    in->flags |= modifier_flags(*in);

    const Effect effect = in->opcode->effect;
    if (effect >= Effect::kStore && effect <= Effect::kCompareSwap) next_write = effect;
    if (effect == Effect::kLoad && next_write == Effect::kCompareSwap) {
      in->flags |= Instruction::kPrecedesSwap;
    }
  }
}

}  // namespace hipsmith
