// Instructions that move values between lanes, or depend on the lane's number.
#include "lanewise.hpp"

namespace hipsmith {
namespace {

void read_first_lane(Wave& wave, const Instruction& in) {
  Lanes spare;
  const Lanes& source = read_plain(wave, in.operands[1], 0, spare);
  wave.set_uniform(in.operands[0], source[first_lane(wave.exec())]);
}

void read_lane(Wave& wave, const Instruction& in) {
  const int lane = wave.uniform(in.operands[2]) % kLanes;
  wave.set_uniform(in.operands[0], (*wave.registers(in.operands[1]))[lane]);
}

void write_lane(Wave& wave, const Instruction& in) {
  const int lane = wave.uniform(in.operands[2]) % kLanes;
  (*wave.registers(in.operands[0]))[lane] = wave.uniform(in.operands[1]);
}

// The first operand's odd runs of `kRun` lanes trade places with the second's even runs. As in DPP,
// an inactive lane gives nothing, or zero with bound_ctrl, or its value with fi.
template <int kRun>
void swap_runs(Wave& wave, const Instruction& in) {
  Lanes &first = *wave.registers(in.operands[0]), &second = *wave.registers(in.operands[1]);
  const u64 exec = wave.exec(), even_runs = kAllLanes / (lane_bit(kRun) + 1);
  const u64 readable = in.has(Instruction::kFetchInactive) ? kAllLanes : exec;
  const u64 with_source = (readable & even_runs) << kRun | (readable >> kRun & even_runs);
  Lanes sources, given = first, received;
  assign(given, second, even_runs);
  for (int lane = 0; lane < kLanes; ++lane) sources[lane] = lane ^ kRun;
  permute(given, sources, received);
  assign(received, {}, ~with_source);
  const u64 written = in.has(Instruction::kBoundCtrl) ? exec : exec & with_source;
  assign(first, received, written & ~even_runs);
  assign(second, received, written & even_runs);
}

// Each lane pulls the last operand from lane `source(lane)`. An inactive source gives 0.
template <class Source>
void pull(Wave& wave, const Instruction& in, Source source) {
  const u64 exec = wave.exec();
  Lanes data = {}, sources, result;
  assign(data, *wave.registers(in.operands[in.operand_count - 1]), exec);
  for (int lane = 0; lane < kLanes; ++lane) sources[lane] = source(lane);
  permute(data, sources, result);
  assign(*wave.registers(in.operands[0]), result, exec);
}

void permute_backward(Wave& wave, const Instruction& in) {
  const Lanes& address = *wave.registers(in.operands[1]);
  pull(wave, in, [&](int lane) { return (address[lane] + in.offset) / 4 % kLanes; });
}

// Within 32 lanes. The pattern's top bits choose an FFT step, a rotation, a permutation of each
// quad, or masks for and, or and xor.
constexpr u32 swizzled(u32 lane, u32 pattern) {
  const u32 mask = pattern & 31, amount = pattern >> 5 & 31;
  if (pattern >= 0xE000) {
    return __builtin_bitreverse32(lane) >> 27 >> __builtin_popcount(mask) | (lane & mask);
  }
  if (pattern >= 0xC000) {
    return (lane & mask) | ((pattern & 1 << 10 ? lane - amount : lane + amount) & ~mask & 31);
  }
  if (pattern >= 0x8000) return (lane & ~3) | (pattern >> lane % 4 * 2 & 3);
  return ((lane & mask) | amount) ^ pattern >> 10;
}

void swizzle(Wave& wave, const Instruction& in) {
  pull(wave, in, [&](int lane) { return (lane & 32) | swizzled(lane % 32, in.offset); });
}

// Each lane pushes to the lane that its byte address names. The highest sender wins.
void permute_forward(Wave& wave, const Instruction& in) {
  const Lanes &address = *wave.registers(in.operands[1]), &data = *wave.registers(in.operands[2]);
  Lanes result = {};
  for (int lane : LanesOf{wave.exec()})
    result[(address[lane] + in.offset) / 4 % kLanes] = data[lane];
  assign(*wave.registers(in.operands[0]), result, wave.exec());
}

}  // namespace

void add_cross_lane(Table& table) {
  table.add("v_readfirstlane_b32", "=b32 b32", Unit::kVector, read_first_lane);
  table.add("v_readlane_b32", "=b32 b32 b32", Unit::kVector, read_lane);
  table.add("v_writelane_b32", "+b32 b32 b32", Unit::kVector, write_lane);
  table.add("v_permlane16_swap_b32", "+b32 +b32", Unit::kVector, swap_runs<16>, "bound_ctrl fi");
  table.add("v_permlane32_swap_b32", "+b32 +b32", Unit::kVector, swap_runs<32>, "bound_ctrl fi");
  table.add("ds_swizzle_b32", "=b32 b32", Unit::kLds, swizzle, "offset");
  table.add("ds_bpermute_b32", "=b32 b32 b32", Unit::kLds, permute_backward, "offset");
  table.add("ds_permute_b32", "=b32 b32 b32", Unit::kLds, permute_forward, "offset");

  valu(table, "v_mbcnt_lo_u32_b32", [](u32 mask, u32 base, Context at) -> u32 {
    return base + __builtin_popcount(mask & (lane_bit(at.lane) - 1));
  });
  valu(table, "v_mbcnt_hi_u32_b32", [](u32 mask, u32 base, Context at) -> u32 {
    return base + __builtin_popcount(mask & (lane_bit(at.lane) - 1) >> 32);
  });
}

}  // namespace hipsmith
