#include "dataflow.hpp"

#include <cstdio>

namespace hipsmith {
namespace {

constexpr u64 kMostDepth = 200'000, kMostVisits = 10'000'000;

bool moves_between_lanes(const Instruction& in) {
  return is_named(in, "lane_b32") || is_named(in, "swap_b32") ||
         (in.opcode->unit == Unit::kLds && in.opcode->effect == Effect::kNone);
}

// The lane whose register DPP shows to `lane`, or -1 if that one is missing or inactive.
int dpp_source(const Instruction& in, u64 exec, int lane) {
  const int source = in.lane_map[lane];
  return source != Instruction::kNoLane && has_lane(exec, source) ? source : -1;
}

bool is_written(const Instruction& in, u64 exec, int lane) {
  if (!has_lane(exec, lane)) return false;
  return !in.lane_map || (has_lane(in.dpp_lanes, lane) &&
                          (in.has(Instruction::kBoundCtrl) || dpp_source(in, exec, lane) >= 0));
}

// Where branches join, EXEC is what it was before them, whatever they tested.
bool restores_exec(const Instruction& in, const Value& value) {
  return in.operands[value.slot].index == kExec && !value.is_vector && is_named(in, "s_or_");
}

}  // namespace

bool Dataflow::descend() {
  gave_up |= ++visits_ > kMostVisits || depth_ == kMostDepth;
  depth_ += !gave_up;
  return !gave_up;
}

Bits Dataflow::widened(Bits bits) const {
  if (bits.origin.kind != Origin::kRegister) return bits;
  const u32 step = history_.values[bits.origin.value()].step;
  const bool is_sum =
      step != Value::kAtEntry && history_.steps[step].in->opcode->unit == Unit::kMatrix;
  return {bits.origin, is_sum ? ~u32{0} : bits.mask};
}

bool Dataflow::is_data(Bits bits) {
  if (!bits.origin.is_computed()) return bits.origin.kind != Origin::kConstant;
  if (const bool* known = is_data_.find(bits)) return *known;
  if (!descend()) return false;
  std::vector<Bits> sources;
  std::vector<Product> products;
  parents(bits, sources, products);
  bool found = !products.empty();
  for (Bits source : sources) found = found || is_data(source);
  ascend();
  return is_data_.keep(bits, found);
}

void Dataflow::parents(Bits bits, std::vector<Bits>& out, std::vector<Product>& products) {
  if (bits.origin.kind == Origin::kAtomic) {
    const auto [old, operand] = history_.atomics[bits.origin.place];
    out = {Bits::of_byte(old, 0xFF), Bits::of_byte(operand, 0xFF)};
    return;
  }
  const Value& value = history_.values[bits.origin.value()];
  if (value.step == Value::kAtEntry) return;
  const Step& step = history_.steps[value.step];
  const Instruction& in = *step.in;
  const int lane = bits.origin.lane();

  if (in.opcode->unit == Unit::kMatrix) return of_matrix(value, lane, out, products);
  if (moves_between_lanes(in)) {
    const auto [slot, source] = influence_.mover(history_, value, lane);
    if (slot >= 0) out.push_back(Bits::of(history_.input(step, slot), source, bits.mask));
    return;
  }
  if (is_lane_mask(in, value.slot)) {
    for (int bit : LanesOf{bits.mask}) {
      const int own = 32 * value.word + bit;
      if (has_lane(history_.exec(step), own)) of_arithmetic(value, own, 1, out);
    }
    return;
  }
  if (value.is_vector) {
    const Bits active = Bits::of(history_.inputs[step.inputs + lane / 32], 0, 1u << lane % 32);
    if (is_data(active)) out.push_back(active);
    if (!is_written(in, history_.exec(step), lane)) {
      return out.push_back(Bits::of(history_.input(step, value.slot, value.word), lane, bits.mask));
    }
  }
  if (in.opcode->effect != Effect::kNone) return of_load(value, lane, bits.mask, out);
  if (!restores_exec(in, value)) of_arithmetic(value, lane, bits.mask, out);
}

void Dataflow::of_load(const Value& value, int lane, u32 mask, std::vector<Bits>& out) {
  const Step& step = history_.steps[value.step];
  const Instruction& in = *step.in;
  const u32 lane_bits = 32 * in.operands[0].count;
  const char* transposed = std::strstr(in.opcode->name, "_tr_b");
  const u32 element_bits = transposed ? std::atoi(transposed + 5) : 0;

  std::map<u32, u32> bytes;  // of those that all lanes loaded, with the bits wanted of each
  for (int bit : LanesOf{mask}) {
    u32 position = lane * lane_bits + 32 * value.word + bit;
    if (transposed) {
      const u32 own = 32 * value.word + bit, element = 16 * (own / element_bits) + lane % 16;
      position = lane / 16 * 16 * lane_bits + element * element_bits + own % element_bits;
    }
    bytes[position / 8] |= 1 << position % 8;
  }
  for (auto [byte, wanted] : bytes) {
    const Bits source = Bits::of_byte(history_.origins[step.origins + byte], wanted);
    const bool continues = !out.empty() && source.origin.kind == Origin::kRegister &&
                           bit_cast<u64>(out.back().origin) == bit_cast<u64>(source.origin);
    if (continues) {
      out.back().mask |= source.mask;
    } else {
      out.push_back(source);
    }
  }

  // What is looked up in a table depends on the index.
  for (int slot = 1; in.opcode->effect == Effect::kLoad && slot < in.operand_count; ++slot) {
    const Operand& operand = in.operands[slot];
    if (!operand.is_register()) continue;
    const Bits address =
        Bits::of(history_.input(step, slot), operand.file == File::kVector ? lane : 0);
    if (is_data(address)) out.push_back(address);
  }
}

void Dataflow::of_arithmetic(const Value& value, int lane, u32 mask, std::vector<Bits>& out) {
  const Step& step = history_.steps[value.step];
  const Instruction& in = *step.in;
  std::vector<Read> reads;
  std::vector<Bits> sources;
  bool any_data = false;
  for (int slot = 0; slot < in.operand_count; ++slot) {
    const Operand& operand = in.operands[slot];
    if (!operand.is_register() || !(operand.access & Operand::kRead)) continue;
    const bool is_mask = is_lane_mask(in, slot);
    for (int word = 0; word < (is_mask ? 1 : operand.count); ++word) {
      u32 input = history_.input(step, slot, is_mask ? lane / 32 : word);
      int from = operand.file == File::kVector ? lane : 0;
      if (operand.modifiers & Operand::kDpp) from = dpp_source(in, history_.exec(step), lane);
      if (from < 0) input = from = 0;
      const Bits source = Bits::of(input, from, is_mask ? 1u << lane % 32 : ~u32{0});
      const u32 content = history_.content(input, from) & source.mask;
      sources.push_back(source);
      reads.push_back({slot, word, is_mask ? content != 0 : content, is_data(source)});
      any_data |= reads.back().is_data;
    }
  }
  if (!any_data) return;
  const std::vector<u32> bits = influence_.on(in, value, mask, reads);
  for (size_t index = 0; index < reads.size(); ++index) {
    if (!bits[index]) continue;
    if (!is_lane_mask(in, reads[index].slot)) sources[index].mask = bits[index];
    out.push_back(sources[index]);
  }
}

// Kernels pad a tile with zeros on one side, and let the other hold whatever lies there.
bool Dataflow::is_zero(const std::vector<Bits>& factor) {
  for (Bits bits : factor) {
    if (history_.content(bits.origin.value(), bits.origin.lane()) || is_data(bits)) return false;
  }
  return true;
}

// The layouts are those of `dense.cpp` and `matrix.cpp`.
void Dataflow::of_matrix(const Value& value, int lane, std::vector<Bits>& out,
                         std::vector<Product>& products) {
  const Step& step = history_.steps[value.step];
  const Instruction& in = *step.in;
  int edge = 0, depth = 0, tiles = 1;
  const char* shape = std::strstr(in.opcode->name, "32_");
  const bool has_blocks = is_named(in, "f8f6f4");
  if (!shape || std::sscanf(shape, "32_%dx%*dx%d_%db", &edge, &depth, &tiles) < 2 ||
      (!has_blocks && (in.cbsz || in.blgp)) || is_named(in, "smfmac")) {
    gave_up = true;  // f64, or operands that are broadcast or sparse
    return;
  }
  if (in.operands[3].file == File::kVector) {
    out.push_back(Bits::of(history_.input(step, 3, value.word), lane));
  }

  const int row = (value.word / 4 * kLanes + lane) / edge * 4 + value.word % 4;
  const int first_lanes[2] = {row, row / edge * edge + lane % edge};
  const int groups = kLanes / edge / tiles;
  // With blocks, a run is 16 values: half of a block, which FP8 spreads over two lanes.
  for (int run = 0; run < (has_blocks ? depth / 16 : groups); ++run) {
    Product product = {.length = has_blocks ? 16 : depth / groups};
    for (int side : {0, 1}) {
      int group = run, first = 0, words = in.operands[1 + side].count;
      if (has_blocks) {
        const int format = side ? in.blgp : in.cbsz;
        words = 4 - format / 2;
        group = format < 2 ? run % groups : run / 2;
        first = words * (format < 2 ? run / groups : run % 2);
      }
      for (int word = first; word < first + words; ++word) {
        product.factors[side].push_back(Bits::of(history_.input(step, 1 + side, word),
                                                 first_lanes[side] + group * edge * tiles));
      }
      if (in.operand_count < 6 || !in.operands[4 + side].is_register()) continue;
      const Operand& scale = in.operands[4 + side];
      const bool is_vector = scale.file == File::kVector;
      const int byte = (in.op_sel >> side & 1) + 2 * (in.op_sel_hi >> side & 1);
      const int shift = is_vector || scale.modifiers & Operand::kSelect ? 8 * byte : 23;
      const int holder = is_vector ? first_lanes[side] + run / 2 * edge : 0;
      product.factors[2 + side] = {
          Bits::of(history_.input(step, 4 + side), holder, 0xFFu << shift)};
    }
    if (!is_zero(product.factors[0]) && !is_zero(product.factors[1]))
      products.push_back(std::move(product));
  }
}

}  // namespace hipsmith
