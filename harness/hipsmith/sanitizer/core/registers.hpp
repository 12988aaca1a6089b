// Sets of a wave's registers.
#pragma once

#include "instruction.hpp"

namespace hipsmith {

// The checks number all of a wave's registers in one sequence, vector registers first.
constexpr int kRegisters = kVectorRegisters + kScalarRegisters;

constexpr int scalar_number(int index) { return kVectorRegisters + index; }
constexpr bool is_scalar(int number) { return number >= kVectorRegisters; }

inline int register_number(const Operand& operand) {
  return operand.file == File::kVector ? operand.index : scalar_number(operand.index);
}

// DPP may leave active lanes of its destination as they are.
inline bool is_read(const Instruction& in, const Operand& operand) {
  return operand.access & Operand::kRead || in.lane_map;
}

class RegisterSet {
 public:
  void add(int number) { words_[number / 64] |= u64{1} << number % 64; }
  void remove(int number) { words_[number / 64] &= ~(u64{1} << number % 64); }
  bool has(int number) const { return words_[number / 64] >> number % 64 & 1; }

  void add(const Operand& operand) {
    for (int word = 0; word < operand.count; ++word) add(register_number(operand) + word);
  }

  static RegisterSet all() { return {~Vectors{}, ~Scalars{}}; }

  RegisterSet() = default;
  RegisterSet operator|(const RegisterSet& other) const {
    return {vectors() | other.vectors(), scalars() | other.scalars()};
  }
  RegisterSet operator&(const RegisterSet& other) const {
    return {vectors() & other.vectors(), scalars() & other.scalars()};
  }
  RegisterSet operator-(const RegisterSet& other) const {
    return {vectors() & ~other.vectors(), scalars() & ~other.scalars()};
  }

  bool has_vectors() const { return mask_of(vectors() != 0); }
  bool has_scalars() const { return mask_of(scalars() != 0); }
  bool is_empty() const { return !(has_vectors() | has_scalars()); }

  template <class Visit>
  [[gnu::always_inline]] void for_each_vector(Visit visit) const {
    for (int word : LanesOf{mask_of(vectors() != 0)}) {
      for (int bit : LanesOf{words_[word]}) visit(64 * word + bit);
    }
  }

 private:
  using Vectors = Vector<u64, 8>;
  using Scalars = Vector<u64, 4>;

  RegisterSet(Vectors vectors, Scalars scalars) {
    *reinterpret_cast<Vectors*>(words_) = vectors;
    *reinterpret_cast<Scalars*>(words_ + 8) = scalars;
  }
  Vectors vectors() const { return *reinterpret_cast<const Vectors*>(words_); }
  Scalars scalars() const { return *reinterpret_cast<const Scalars*>(words_ + 8); }

  alignas(32) u64 words_[12] = {};
};

// What some instructions in a row, all under one EXEC mask, do with registers.
struct alignas(64) RegisterUse {
  RegisterSet reads;  // before they write them
  RegisterSet writes;
};

}  // namespace hipsmith
