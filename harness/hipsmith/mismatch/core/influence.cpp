#include "influence.hpp"

namespace hipsmith {
namespace {

constexpr int kOperandRegisters = 32, kOperandScalars = 8;
constexpr int kScalarTries = 48;  // a vector has one try in each lane

}  // namespace

bool is_lane_mask(const Instruction& in, int slot) {
  const Operand& operand = in.operands[slot];
  if (in.opcode->unit < Unit::kVector || operand.file != File::kScalar) return false;
  if (operand.access & Operand::kWritten) return operand.count == 2;
  const bool takes_mask = is_named(in, "cndmask") || is_named(in, "v_addc") ||
                          is_named(in, "v_subb") || is_named(in, "div_fmas");
  return takes_mask && slot == in.operand_count - 1;
}

// Gives each operand registers of its own. Those with a name, such as SCC, must stay where they
// are.
Instruction Influence::on_spare_registers(const Instruction& in) {
  wave_ = {.vectors = vectors_.data(), .is_replica = true};
  wave_.scalars[kMode] = Mode::kDenormalInputs | Mode::kDenormalOutputs;
  Instruction copy = in;
  copy.lane_map = nullptr;
  for (int slot = 0; slot < in.operand_count; ++slot) {
    Operand& operand = copy.operands[slot];
    operand.modifiers &= ~Operand::kDpp;
    if (operand.file == File::kVector) operand.index = slot * kOperandRegisters;
    if (operand.file == File::kScalar && operand.index < kVcc) {
      operand.index = slot * kOperandScalars;
    }
  }
  return copy;
}

// Random bits alone would be floats too far apart to add, and integers too large to compare.
u32 Influence::sample(int style) {
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  const u32 bits = random_ >> 32;
  switch (style % 8) {
    case 0:
    case 1:
      return (bits & 0x81FF81FF) + 0x3F003F00;  // near 1 as f32, bf16 and f16
    case 2:
      return bits >> 24;
    case 3:
      return bits >> 29;
    case 4:
      return bits & 1 << 31 ? 0 : bits;
    default:
      return bits;
  }
}

std::vector<u32> Influence::experiment(const Instruction& original, const Value& result,
                                       const std::vector<Read>& reads) {
  const Instruction in = on_spare_registers(original);
  std::vector<Lanes> given(reads.size());
  const auto run = [&](Lanes& out) {
    wave_.set_pair(kExec, kAllLanes);
    for (size_t index = 0; index < reads.size(); ++index) {
      const Operand& operand = in.operands[reads[index].slot];
      if (is_lane_mask(in, reads[index].slot)) {
        wave_.set_uniform(operand, nonzero(given[index]));
      } else if (operand.file == File::kVector) {
        wave_.registers(operand)[reads[index].word] = given[index];
      } else {
        wave_.scalars[operand.index + reads[index].word] = given[index][0];
      }
    }
    in.execute(wave_, in);
    const Operand& target = in.operands[result.slot];
    if (is_lane_mask(in, result.slot)) {
      spread(wave_.uniform(target), out);
    } else if (result.is_vector) {
      out = wave_.registers(target)[result.word];
    } else {
      out.all() = wave_.scalars[target.index + result.word];
    }
  };
  const auto width = [&](const Read& read) {
    const Operand& operand = in.operands[read.slot];
    const bool is_scc = operand.file == File::kScalar && operand.index == kScc;
    return is_scc || is_lane_mask(in, read.slot) ? 1 : 32;
  };

  int tries = 1;
  for (const Read& read : reads) {
    const bool is_scalar = in.operands[read.slot].file == File::kScalar;
    if (read.is_data && is_scalar && !is_lane_mask(in, read.slot)) tries = kScalarTries;
  }
  std::vector<u32> changes(32 * reads.size());
  for (int attempt = 0; attempt < tries; ++attempt) {
    for (size_t index = 0; index < reads.size(); ++index) {
      const Read& read = reads[index];
      for (int lane = 0; lane < kLanes; ++lane) {
        const u32 random = width(read) == 1 ? sample(7) >> 31 : sample(lane + attempt);
        given[index][lane] = read.is_data ? random : read.content;
      }
    }
    Lanes before, after;
    run(before);
    for (size_t index = 0; index < reads.size(); ++index) {
      for (int bit = 0; reads[index].is_data && bit < width(reads[index]); ++bit) {
        given[index].all() ^= 1u << bit;
        run(after);
        given[index].all() ^= 1u << bit;
        changes[32 * index + bit] |= __builtin_reduce_or(before.all() ^ after.all());
      }
    }
  }
  return changes;
}

std::vector<u32> Influence::on(const Instruction& in, const Value& result, u32 mask,
                               const std::vector<Read>& reads) {
  std::vector<u64> key = {reinterpret_cast<u64>(&in), result.slot, result.word};
  for (const Read& read : reads) key.push_back(read.is_data ? ~u64{0} : read.content);
  std::vector<u32>& changes = known_[key];
  if (changes.empty()) changes = experiment(in, result, reads);

  std::vector<u32> bits(reads.size());
  for (size_t index = 0; index < changes.size(); ++index) {
    if (changes[index] & mask) bits[index / 32] |= 1u << index % 32;
  }
  return bits;
}

// Runs it on registers that hold their own slot and lane. Only what picks the lanes is real.
std::pair<int, int> Influence::mover(const History& history, const Value& result, int lane) {
  const Step& step = history.steps[result.step];
  const Instruction in = on_spare_registers(*step.in);
  const int picker = is_named(in, "permute") ? 1 : is_named(in, "lane_b32") ? 2 : -1;
  wave_.set_pair(kExec, history.exec(step));
  for (int slot = 0; slot < in.operand_count; ++slot) {
    const Operand& operand = in.operands[slot];
    if (!operand.is_register()) continue;
    const bool is_vector = operand.file == File::kVector;
    u32* target = is_vector ? wave_.registers(operand)->value : &wave_.scalars[operand.index];
    for (int each = 0; each < (is_vector ? kLanes : 1); ++each) {
      target[each] = slot == picker ? history.content(history.input(step, slot), each)
                                    : (slot + 1) * kLanes + each;
    }
  }
  Instruction quiet = in;
  for (int slot = 0; slot < in.operand_count; ++slot) {
    if (slot != picker) quiet.operands[slot].value = 0;  // a constant must not pass for a label
  }
  quiet.execute(wave_, quiet);
  const Operand& target = in.operands[result.slot];
  const u32 label = result.is_vector ? (*wave_.registers(target))[lane] : wave_.uniform(target);
  return {int(label / kLanes) - 1, label % kLanes};
}

}  // namespace hipsmith
