// Registers whose numbers are relative to M0.
#pragma once

#include "instruction.hpp"

namespace hipsmith {

// Beyond the wave's registers, a source is register 0 and a result is dropped.
inline void displace(Instruction& in, Operand& operand, u32 by, u32 limit) {
  if (u64{operand.index} + by + operand.count <= limit) {
    operand.index += by;
  } else if (operand.access & Operand::kWritten) {
    in.execute = [](Wave&, const Instruction&) {};
  } else {
    operand.index = 0;
  }
}

// A copy of the instruction, in `in`, with the registers that it really uses.
[[gnu::cold]] inline const Instruction& indexed(const Instruction& original, u32 m0,
                                                u32 vector_registers, Instruction& in) {
  constexpr u32 kGeneralScalars = 102;
  in = original;
  if (in.has(Instruction::kRelative)) {
    const bool from_source = std::strstr(in.opcode->name, "movrels");
    displace(in, in.operands[from_source], m0, kGeneralScalars);
  } else if (in.opcode->unit == Unit::kVector || in.opcode->unit == Unit::kTranscendental) {
    int source = 0;
    for (int slot = 0; slot < in.operand_count; ++slot) {
      Operand& operand = in.operands[slot];
      const int bit = operand.access & Operand::kWritten ? 15 : 12 + source++;
      if (operand.file != File::kVector || !(m0 >> bit & 1)) continue;
      displace(in, operand, m0 & 0xFF, vector_registers);
    }
  }
  return in;
}

}  // namespace hipsmith
