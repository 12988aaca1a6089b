// The opcode table. Each file in this folder adds the rows of one family.
#pragma once

#include <vector>

#include "../instruction.hpp"

namespace hipsmith {

// A short text built from pieces, for rows that are generated in families.
struct Text {
  char chars[64] = {};

  Text(const char* text = "");
  Text& operator+=(const char* more);
  static Text of(int number);
};

Text operator+(const Text& text, const Text& more);

struct Table {
  std::vector<Opcode> rows;

  static const Table& complete();

  // A name may have several rows, told apart by their number of operands. A row named
  // "NAME clamp" serves NAME with that modifier.
  Opcode& add(const Text& name, const Text& signature, Unit unit, Handler execute,
              const char* modifiers = "", Effect effect = Effect::kNone);
  // Another name for the row `same`, which is already there.
  void alias(const char* name, const char* same);
};

void add_scalar(Table&);
void add_control(Table&);
void add_state(Table&);
void add_integer(Table&);
void add_floating(Table&);
void add_transcendental(Table&);
void add_compare(Table&);
void add_convert(Table&);
void add_narrow(Table&);
void add_packed(Table&);
void add_dot(Table&);
void add_cross_lane(Table&);
void add_matrix(Table&);
void add_dense(Table&);
void add_lds(Table&);
void add_global(Table&);
void add_buffer(Table&);
void add_shortcuts(Table&);  // replaces handlers, so it comes last

}  // namespace hipsmith
