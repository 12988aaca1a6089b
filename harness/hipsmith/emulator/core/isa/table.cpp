#include "table.hpp"

namespace hipsmith {

Opcode& Table::add(const Text& name, const Text& signature, Unit unit, Handler execute,
                   const char* modifiers, Effect effect) {
  // A SIMD has 16 lanes, so a wave takes 4 cycles; transcendentals run at a quarter of that rate.
  const u8 cycles = unit == Unit::kTranscendental ? 16 : 4;
  Opcode& row = rows.emplace_back(Opcode{{}, {}, modifiers, execute, unit, effect, cycles});
  std::strncpy(row.name, name.chars, sizeof row.name - 1);
  std::memcpy(row.signature, signature.chars, sizeof row.signature);
  return row;
}

const Table& Table::complete() {
  static const Table* table = [] {
    Table* built = new Table;
    for (auto add : {add_scalar, add_control, add_integer, add_floating, add_compare, add_convert,
                     add_packed, add_cross_lane, add_matrix, add_lds, add_global, add_buffer}) {
      add(*built);
    }
    return built;
  }();
  return *table;
}

}  // namespace hipsmith
