// Which bits of an instruction's operands can change which bits of its result.
//
// No table could say that for a thousand instructions with their modifiers, so each is tried out:
// it runs on a spare wave with random data, and again with one bit flipped. Operands that no input
// reaches, such as masks, shift counts and byte selectors, keep the values that they really had.
#pragma once

#include "history.hpp"

namespace hipsmith {

// One register that an instruction reads, as one lane saw it.
struct Read {
  int slot, word;
  u32 content;
  bool is_data;
};

class Influence {
 public:
  // For each of `reads`, the bits that can change `mask` of the result. A lane mask counts as one
  // bit, in either place.
  std::vector<u32> on(const Instruction& in, const Value& result, u32 mask,
                      const std::vector<Read>& reads);

  // For an instruction that only moves whole registers between lanes: the operand and the lane
  // that `lane` of the result comes from. The slot is -1 if it is a constant.
  std::pair<int, int> mover(const History& history, const Value& result, int lane);

 private:
  // For each bit of each read, the result's bits that it changed.
  std::vector<u32> experiment(const Instruction& in, const Value& result,
                              const std::vector<Read>& reads);
  Instruction on_spare_registers(const Instruction& in);
  u32 sample(int style);

  std::map<std::vector<u64>, std::vector<u32>> known_;
  std::vector<Lanes> vectors_ = std::vector<Lanes>(kVectorRegisters);
  Wave wave_ = {};
  u64 random_ = 1;
};

// Whether a scalar operand of a vector instruction holds one bit for each lane.
bool is_lane_mask(const Instruction& in, int slot);

}  // namespace hipsmith
