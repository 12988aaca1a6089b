// A wave's hardware registers and clocks, and the instructions that index registers by M0.
#include "../launch.hpp"
#include "bits.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

constexpr u32 kModeId = 1, kDieId = 20;

// What `hwreg(id, offset, size)` names.
struct Field {
  u32 id, offset, size;

  explicit Field(const Operand& operand)
      : id(operand.value & 63), offset(operand.value >> 6 & 31), size((operand.value >> 11) + 1) {}
};

void get_register(Wave& wave, const Instruction& in) {
  const Field field(in.operands[1]);
  if (field.id != kModeId && field.id != kDieId) return wave.refuse(in, "lacks this register");
  const u32 value =
      field.id == kModeId ? wave.mode() : wave.workgroup->id % wave.workgroup->launch.dies;
  wave.set_uniform(in.operands[0], extract(value, field.offset, field.size));
}

void set_register(Wave& wave, const Instruction& in) {
  const Field field(in.operands[0]);
  if (field.id != kModeId) return wave.refuse(in, "lacks this register");
  const u32 mask = low_bits<u64>(field.size) << field.offset;
  const u32 mode = (wave.mode() & ~mask) | (wave.uniform(in.operands[1]) << field.offset & mask);
  constexpr u32 kFree = Mode::kDenormalInputs | Mode::kDenormalOutputs | Mode::kClampsNan |
                        Mode::kIeee | Mode::kSaturate;
  if ((mode ^ wave.mode()) & ~kFree) return wave.refuse(in, "lacks this floating-point mode");
  wave.scalars[kMode] = mode;
}

// There is no time here. The clocks only move forward, so that a loop that waits on one ends.
void read_clock(Wave& wave, const Instruction& in) {
  wave.set_uniform(in.operands[0], wave.clock += 64);
}

// M0 holds the index in its low byte, and in bits 12 to 15 the operands that it applies to.
void set_index(Wave& wave, const Instruction& in) {
  wave.scalars[kM0] = (wave.scalars[kM0] & ~0xFF) | (wave.uniform(in.operands[0]) & 0xFF);
}

void start_indexing(Wave& wave, const Instruction& in) {
  set_index(wave, in);
  wave.scalars[kM0] = (wave.scalars[kM0] & ~0xF000) | (in.operands[1].value >> 8 & 0xF) << 12;
  wave.scalars[kMode] |= Mode::kIndexing;
}

void stop_indexing(Wave& wave, const Instruction&) { wave.scalars[kMode] &= ~Mode::kIndexing; }

void move(Wave& wave, const Instruction& in) {
  wave.set_uniform(in.operands[0], wave.uniform(in.operands[1]));
}

}  // namespace

void add_state(Table& table) {
  table.add("s_getreg_b32", "=b32 immediate", Unit::kScalar, get_register);
  table.add("s_setreg_b32", "immediate b32", Unit::kScalar, set_register);
  table.add("s_setreg_imm32_b32", "immediate b32", Unit::kScalar, set_register);
  table.add("s_memtime", "=b64", Unit::kScalarMemory, read_clock);
  table.add("s_memrealtime", "=b64", Unit::kScalarMemory, read_clock);

  table.add("s_set_gpr_idx_on", "b32 immediate +m0", Unit::kScalar, start_indexing);
  table.add("s_set_gpr_idx_idx", "b32 +m0", Unit::kScalar, set_index);
  table.add("s_set_gpr_idx_off", "", Unit::kScalar, stop_indexing);
  for (const Text name : {"s_movrels", "s_movreld"}) {
    table.add(name + "_b32", "=b32 b32 m0", Unit::kScalar, move);
    table.add(name + "_b64", "=b64 b64 m0", Unit::kScalar, move);
  }
}

}  // namespace hipsmith
