#include "operands.hpp"

namespace hipsmith {
namespace {

struct Field {
  int shift, width;
};

constexpr Field field_of(Select select) {
  if (select == Select::kDword) return {0, 32};
  if (select >= Select::kWord0) return {16 * (select == Select::kWord1), 16};
  return {8 * (int(select) - int(Select::kByte0)), 8};
}

Lanes sources_of(const Instruction& in) {
  Lanes sources;
  sources.all() = __builtin_convertvector(*reinterpret_cast<const Vector<u8, kLanes>*>(in.lane_map),
                                          Vector<u32, kLanes>);
  return sources;
}

// Under DPP, the lanes whose source exists and is active.
u64 with_source(const Wave& wave, const Instruction& in) {
  const auto& sources = *reinterpret_cast<const Vector<u8, kLanes>*>(in.lane_map);
  const u64 existing =
      bit_cast<u64>(__builtin_convertvector(sources != Instruction::kNoLane, Vector<bool, kLanes>));
  if (wave.exec() == kAllLanes) return existing;
  Lanes active, reached;
  spread(wave.exec(), active);
  permute(active, sources_of(in), reached);
  return existing & nonzero(reached);
}

}  // namespace

void read_modified(const Wave& wave, const Instruction& in, const Operand& operand, int word,
                   u32 sign, Lanes& out) {
  Lanes spare;
  Vector<u32, kLanes> value = read_plain(wave, operand, word, spare).all();
  if (operand.modifiers & Operand::kDpp) {
    Lanes moved, kept = {};
    permute(bit_cast<Lanes>(value), sources_of(in), moved);
    assign(kept, moved, with_source(wave, in));
    value = kept.all();
  }
  if (operand.modifiers & Operand::kSelect) {
    const auto [shift, width] = field_of(operand.select);
    const auto top = value << (32 - shift - width);
    const auto extended = bit_cast<Vector<i32, kLanes>>(top) >> (32 - width);
    const bool extends = operand.modifiers & Operand::kSignExtend;
    value = extends ? bit_cast<Vector<u32, kLanes>>(extended) : top >> (32 - width);
  }
  out.all() = value;
  apply_signs(operand, sign, out);
}

void write_modified(const Wave& wave, const Operand& operand, const Lanes& value, u64 lanes) {
  const auto [shift, width] = field_of(operand.select);
  const u32 field = ~u32{0} >> (32 - width) << shift;
  const u32 kept = operand.modifiers & Operand::kPreserve ? ~field : 0;
  const bool extend = operand.modifiers & Operand::kSignExtend;
  Lanes& target = *wave.registers(operand);
  Lanes merged;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u32 extended = i32(value[lane] << (32 - width)) >> (32 - width);
    merged[lane] =
        (extend ? extended << shift : value[lane] << shift & field) | (target[lane] & kept);
  }
  assign(target, merged, lanes);
}

void write_registers(const Wave& wave, const Operand& operand, const Lanes* values) {
  for (int word = 0; word < operand.count; ++word) {
    assign(wave.registers(operand)[word], values[word], wave.exec());
  }
}

void flush_denormals(const Lanes& values, Lanes& out) {
  for (int lane = 0; lane < kLanes; ++lane) {
    out[lane] = to_bits(flushed(from_bits<f32>(values[lane])));
  }
}

void refuse_if_saturating(Wave& wave, const Instruction& in, const Lanes& halves, u64 lanes) {
  for (int lane : LanesOf{lanes}) {
    const auto [low, high] = from_bits<Pair<f16>>(halves[lane]);
    if (magnitude(low) == Ieee<f16>::kInfinity || magnitude(high) == Ieee<f16>::kInfinity) {
      return wave.refuse(in, "lacks the mode in which f16 saturates");
    }
  }
}

void unpack(const Lanes* registers, int bits, int index, Lanes& out) {
  const int word = index * bits / 32, shift = index * bits % 32;
  out.all() = registers[word].all() >> shift;
  if (shift + bits > 32) out.all() |= registers[word + 1].all() << (32 - shift);
}

u64 dpp_enabled(const Wave& wave, const Instruction& in) {
  const u64 lanes = wave.exec() & in.dpp_lanes;
  return in.has(Instruction::kBoundCtrl) ? lanes : lanes & with_source(wave, in);
}

}  // namespace hipsmith
