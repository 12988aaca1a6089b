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

// The first operand's odd runs of `kRun` lanes trade places with the second's even runs.
template <int kRun>
void swap_runs(Wave& wave, const Instruction& in) {
  Lanes &first = *wave.registers(in.operands[0]), &second = *wave.registers(in.operands[1]);
  const Lanes old_first = first, old_second = second;
  for (int lane : LanesOf{wave.exec()}) {
    if (lane & kRun) {
      first[lane] = old_second[lane - kRun];
    } else {
      second[lane] = old_first[lane + kRun];
    }
  }
}

// Each lane pulls from the lane that its byte address names. An inactive source gives 0.
void permute_backward(Wave& wave, const Instruction& in) {
  const Lanes &address = *wave.registers(in.operands[1]), &data = *wave.registers(in.operands[2]);
  const u64 exec = wave.exec();
  Lanes result;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int source = (address[lane] + in.offset) / 4 % kLanes;
    result[lane] = has_lane(exec, source) ? data[source] : 0;
  }
  assign(*wave.registers(in.operands[0]), result, exec);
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
  table.add("v_permlane16_swap_b32", "+b32 +b32", Unit::kVector, swap_runs<16>);
  table.add("v_permlane32_swap_b32", "+b32 +b32", Unit::kVector, swap_runs<32>);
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
