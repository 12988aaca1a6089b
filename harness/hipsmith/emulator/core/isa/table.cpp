#include "table.hpp"

#include <cstdio>

namespace hipsmith {

Text::Text(const char* text) { *this += text; }

Text& Text::operator+=(const char* more) {
  std::strncat(chars, more, sizeof chars - 1 - std::strlen(chars));
  return *this;
}

Text Text::of(int number) {
  Text text;
  std::snprintf(text.chars, sizeof text.chars, "%d", number);
  return text;
}

Text operator+(const Text& text, const Text& more) { return Text(text) += more.chars; }

Opcode& Table::add(const Text& name, const Text& signature, Unit unit, Handler execute,
                   const char* modifiers, Effect effect) {
  // A SIMD has 16 lanes, so a wave takes 4 cycles; transcendentals run at a quarter of that rate.
  const u8 cycles = unit == Unit::kTranscendental ? 16 : 4;
  Opcode& row = rows.emplace_back(Opcode{{}, {}, modifiers, execute, unit, effect, cycles});
  std::strncpy(row.name, name.chars, sizeof row.name - 1);
  std::memcpy(row.signature, signature.chars, sizeof row.signature);
  return row;
}

void Table::alias(const char* name, const char* same) {
  const Opcode* found = rows.data();
  while (std::strcmp(found->name, same)) ++found;
  Opcode row = *found;
  std::strncpy(row.name, name, sizeof row.name - 1);
  rows.push_back(row);
}

const Table& Table::complete() {
  static const Table* table = [] {
    Table* built = new Table;
    for (auto add :
         {add_scalar, add_control, add_state, add_integer, add_floating, add_transcendental,
          add_compare, add_convert, add_narrow, add_dot, add_packed, add_cross_lane, add_matrix,
          add_dense, add_lds, add_global, add_buffer, add_shortcuts}) {
      add(*built);
    }
    return built;
  }();
  return *table;
}

}  // namespace hipsmith
