// One step backward through a History: from some bits to the bits that they were made of.
#pragma once

#include "influence.hpp"

namespace hipsmith {

// Some bits of a byte, or of one lane of a register.
struct Bits {
  Origin origin;
  u32 mask;

  static Bits of(u32 value, int lane, u32 mask = ~u32{0}) {
    return {Origin::of(value, lane), mask};
  }
  static Bits of_byte(Origin origin, u32 mask) {
    if (origin.kind != Origin::kRegister) return {origin, mask};
    return of(origin.value(), origin.lane(), mask << 8 * origin.byte());
  }
};

// Part of a matrix instruction's sum over K.
struct Product {
  std::vector<Bits> factors[4];  // a run of A, a run of B, and their scales if any
  int length;                    // of the runs

  Bits sign(int side, int element) const {
    const int bit = (element + 1) * 32 * factors[side].size() / length - 1;
    return {factors[side][bit / 32].origin, 1u << bit % 32};
  }
};

// Something remembered about each Bits that has been visited.
template <class T>
class Memo {
 public:
  // Null if these bits are new.
  const T* find(Bits bits) {
    for (const Result& each : bucket(bits)) {
      if (each.mask == bits.mask) return &each.value;
    }
    return nullptr;
  }

  T keep(Bits bits, T value) {
    bucket(bits).push_back({bits.mask, value});
    return value;
  }

 private:
  struct Result {
    u32 mask;
    T value;
  };

  std::vector<Result>& bucket(Bits bits) {
    const u64 place = bits.origin.place;
    if (bits.origin.kind == Origin::kAtomic) return atomics_[place];
    const u32 value = bits.origin.value();
    if (value >= registers_.size()) registers_.resize(value + 1);
    registers_[value].resize(kLanes);
    return registers_[value][bits.origin.lane()];
  }

  std::vector<std::vector<std::vector<Result>>> registers_;
  std::map<u64, std::vector<Result>> atomics_;
};

class Dataflow {
 public:
  explicit Dataflow(const History& history) : history_(history) {}

  // Of a register or an atomic's result. A matrix instruction's factors go to `products`.
  void parents(Bits bits, std::vector<Bits>& out, std::vector<Product>& products);

  // A matrix instruction's result counts as a whole, so that its products are met only once.
  Bits widened(Bits bits) const;

  // Whether any input, or memory of unknown origin, reaches these bits.
  bool is_data(Bits bits);

  // Counts a level of recursion, and gives the trace up if it goes too deep or on for too long.
  bool descend();
  void ascend() { --depth_; }

  bool gave_up = false;

 private:
  void of_load(const Value& value, int lane, u32 mask, std::vector<Bits>& out);
  void of_arithmetic(const Value& value, int lane, u32 mask, std::vector<Bits>& out);
  void of_matrix(const Value& value, int lane, std::vector<Bits>& out,
                 std::vector<Product>& products);
  bool is_zero(const std::vector<Bits>& factor);

  const History& history_;
  Influence influence_;
  Memo<bool> is_data_;
  u64 depth_ = 0, visits_ = 0;
};

}  // namespace hipsmith
