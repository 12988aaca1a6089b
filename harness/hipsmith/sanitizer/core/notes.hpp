// What is known of each instruction before a launch.
#pragma once

#include "instruction.hpp"

namespace hipsmith {

// The checks number all of a wave's registers in one sequence, scalars first.
constexpr int kRegisters = kScalarRegisters + kVectorRegisters;

inline int register_number(const Operand& operand) {
  return (operand.file == File::kVector) * kScalarRegisters + operand.index;
}

// The registers that an instruction touches, as bits in a few words of a `RegisterSet`.
struct Footprint {
  static constexpr int kSlots = 4;
  u64 bits[kSlots];
  u8 words[kSlots];
};

// A check keeps the registers that interest it here, so that most instructions cost one test.
class RegisterSet {
 public:
  void add(int number) { words_[number / 64] |= u64{1} << number % 64; }
  void remove(int number) { words_[number / 64] &= ~(u64{1} << number % 64); }
  bool has(int number) const { return words_[number / 64] >> number % 64 & 1; }

  void add_all() { std::memset(words_, 0xFF, sizeof words_); }

  void unite(const RegisterSet& one, const RegisterSet& other) {
    for (int word = 0; word < kFullWord; ++word)
      words_[word] = one.words_[word] | other.words_[word];
  }

  bool meets(const Footprint& footprint) const {
    u64 common = 0;
    for (int slot = 0; slot < Footprint::kSlots; ++slot) {
      common |= words_[footprint.words[slot]] & footprint.bits[slot];
    }
    return common;
  }

  // It meets every set: for an instruction that needs more slots, or must always be looked at.
  static constexpr Footprint everything() { return {{1}, {kFullWord}}; }

  static Footprint footprint_of(const Instruction& in) {
    RegisterSet touched;
    if (in.opcode->unit >= Unit::kVector) touched.add(kExec), touched.add(kExec + 1);
    for (const Operand& operand : in) {
      for (int word = 0; operand.is_register() && word < operand.count; ++word) {
        touched.add(register_number(operand) + word);
      }
    }
    Footprint footprint = {};
    for (int word = 0, slot = 0; word < kFullWord; ++word) {
      if (!touched.words_[word]) continue;
      if (slot == Footprint::kSlots) return everything();
      footprint.bits[slot] = touched.words_[word];
      footprint.words[slot++] = word;
    }
    return footprint;
  }

 private:
  static constexpr int kFullWord = kRegisters / 64 + 1;
  u64 words_[kFullWord + 1] = {[kFullWord] = ~u64{0}};
};

// `sanitizer.py` mirrors this layout, and fills in all but the footprints.
struct Note {
  u32 array_begin, array_end;  // the __shared__ array that its source names, if end is not 0
  bool array_certain;          // else it must be seen inside that array before it is blamed
  bool suspect;                // a static finding, to be reported if a wave gets here
  bool in_loop;                // or a copy of one that is, such as a peeled first try
  bool ignores_exec;           // it reads or writes inactive lanes too
  bool handwritten;
  bool guards_atomic;   // a load whose value only decides whether an atomic min or max is made
  bool is_extreme;      // such an atomic
  Footprint footprint;  // of its registers
  Footprint trigger;    // the same, or everything if it is more than arithmetic
};

// `if (v > m) atomicMax(&m, v)` is right whatever the read sees of others' atomics.
inline bool is_guarded_extreme(const Note& one, const Note& other) {
  return (one.guards_atomic && other.is_extreme) || (one.is_extreme && other.guards_atomic);
}

}  // namespace hipsmith
