// Faster forms of the instructions on which real kernels spend their time.
//
// Each serves the usual case, bit for bit as its general row does. Otherwise it returns false,
// having changed nothing, and the general row runs.
#include "operands.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

using Words = Vector<u32, kHostLanes>;
using Signed = Vector<i32, kHostLanes>;
using Floats = Vector<f32, kHostLanes>;
using Halves = Vector<i16, 2 * kHostLanes>;

template <class T = Words>
const T& part(const Lanes& lanes, int first) {
  return *reinterpret_cast<const T*>(&lanes.value[first]);
}

Words& part(Lanes& lanes, int first) { return *reinterpret_cast<Words*>(&lanes.value[first]); }

#define FOR_EACH_PART(at) _Pragma("unroll") for (int at = 0; at < kLanes; at += kHostLanes)

// A word of an operand in every lane.
struct Input {
  [[gnu::always_inline]] Input(const Wave& wave, const Instruction& in, int slot, int word = 0) {
    const Operand& operand = in.operands[slot];
    load_plain(wave, operand, word, lanes);
    if (operand.modifiers) apply_signs(operand, 1u << 31, lanes);
  }

  Lanes lanes;
};

// Whether no more than signs are modified, and the result goes to every lane as it is.
[[gnu::always_inline]] bool is_usual(const Wave& wave, const Instruction& in) {
  return wave.exec() == kAllLanes && is_plain<true>(wave, in);
}

// Without NaNs. Of two zeros, the maximum is negative only if both are.
template <bool kMaximum, int kOperands>
bool extreme(Wave& wave, const Instruction& in) {
  if (!is_usual(wave, in)) return false;
  const Input a(wave, in, 1), b(wave, in, 2), c(wave, in, kOperands);
  const auto pick = [](Floats x, Floats y) {
    const auto one = bit_cast<Words>((kMaximum ? x > y : x < y) ? x : y);
    const auto other = bit_cast<Words>((kMaximum ? y > x : y < x) ? y : x);
    return bit_cast<Floats>(kMaximum ? one & other : one | other);
  };
  Lanes result;
  Signed unordered = 0;
  FOR_EACH_PART(at) {
    const Floats x = part<Floats>(a.lanes, at), y = part<Floats>(b.lanes, at);
    Floats best = pick(x, y);
    unordered |= (x != x) | (y != y);
    if constexpr (kOperands == 3) {
      const Floats z = part<Floats>(c.lanes, at);
      best = pick(best, z);
      unordered |= z != z;
    }
    part(result, at) = bit_cast<Words>(best);
  }
  if (mask_of(unordered < 0)) return false;
  *wave.registers(in.operands[0]) = result;
  return true;
}

// Each half with the same half of the other operand.
template <class T, bool kMaximum>
bool packed_extreme(Wave& wave, const Instruction& in) {
  if (!is_usual(wave, in) || in.op_sel || (in.op_sel_hi & 3) != 3) return false;
  const Input a(wave, in, 1), b(wave, in, 2);
  using All = Vector<T, 2 * kLanes>;
  const All x = bit_cast<All>(a.lanes.all()), y = bit_cast<All>(b.lanes.all());
  const All best = kMaximum ? __builtin_elementwise_max(x, y) : __builtin_elementwise_min(x, y);
  std::memcpy(wave.registers(in.operands[0]), &best, sizeof best);
  return true;
}

// In 32-bit halves, as the registers hold them.
bool shift_and_add(Wave& wave, const Instruction& in) {
  if (!is_usual(wave, in) || in.operands[2].file == File::kVector) return false;
  const u32 shift = wave.uniform(in.operands[2]);
  if (shift > 4) return false;
  const Input a_low(wave, in, 1, 0), a_high(wave, in, 1, 1);
  const Input b_low(wave, in, 3, 0), b_high(wave, in, 3, 1);
  Lanes* sum = wave.registers(in.operands[0]);
  FOR_EACH_PART(at) {
    const Words a = part(a_low.lanes, at), b = part(b_low.lanes, at), low = (a << shift) + b;
    const Words high = (part(a_high.lanes, at) << shift | a >> 1 >> (31 - shift)) +
                       part(b_high.lanes, at) - bit_cast<Words>(low < b);
    part(sum[0], at) = low;
    part(sum[1], at) = high;
  }
  return true;
}

// The FP4 code, without its sign, for a magnitude that lies `above` its scale in bf16 steps. A
// binade is 128 steps. The code goes up at 0.25, 0.75, 1.25, 1.75, 2.5, 3.5 and 5, with ties to
// even.
Halves fp4_magnitude(Halves above) {
  const Halves tiny = -(above > -256) - (above >= -64);
  const Halves rounded = ((above + 31 + (above >> 6 & 1)) >> 6) + 2;
  return __builtin_elementwise_min(__builtin_elementwise_max(tiny, rounded), Halves(7));
}

// Two bf16 values in each lane, to the byte of the destination that op_sel picks. Denormals,
// infinities and NaNs are left to the general row.
[[gnu::always_inline]] bool narrow_pairs(Wave& wave, const Instruction& in, const Lanes& pairs,
                                         const Lanes& scales) {
  Lanes& target = *wave.registers(in.operands[0]);
  const u32 shift = (in.op_sel >> 2) * 8;
  Lanes result;
  Halves largest = 0;
  Vector<u16, 2 * kHostLanes> least = 0xFFFF;  // less one, so that zero does not count
  FOR_EACH_PART(at) {
    const Words exponent = part(scales, at) & 0x7F800000;
    const Halves scale = bit_cast<Halves>(exponent | exponent >> 16);
    const Halves value = part<Halves>(pairs, at), magnitude = value & 0x7FFF;
    largest = __builtin_elementwise_max(largest, __builtin_elementwise_max(magnitude, scale));
    least = __builtin_elementwise_min(least, bit_cast<decltype(least)>(magnitude - 1));
    const Halves code = (fp4_magnitude(magnitude - scale) & (magnitude != 0)) | (value >> 12 & 8);
    const Words codes = bit_cast<Words>(code);
    const Words byte = (codes | codes >> 12) & 0xFF;
    part(result, at) = (part(target, at) & ~(0xFFu << shift)) | byte << shift;
  }
  if (mask_of((largest >= 0x7F80) | (least < 0x7F))) return false;
  target = result;
  return true;
}

bool narrow_bf16(Wave& wave, const Instruction& in) {
  if (!is_usual(wave, in) || in.operands[1].modifiers) return false;
  return narrow_pairs(wave, in, Input(wave, in, 1).lanes, Input(wave, in, 2).lanes);
}

// Rounding to odd keeps all that the second rounding needs of the lower halves.
bool narrow_f32(Wave& wave, const Instruction& in) {
  if (!is_usual(wave, in)) return false;
  const Input a(wave, in, 1), b(wave, in, 2);
  const auto to_odd = [](Words value) { return value | ((value & 0xFFFF) + 0xFFFF); };
  Lanes pairs;
  FOR_EACH_PART(at) {
    part(pairs, at) = to_odd(part(a.lanes, at)) >> 16 | (to_odd(part(b.lanes, at)) & 0xFFFF0000);
  }
  return narrow_pairs(wave, in, pairs, Input(wave, in, 3).lanes);
}

template <bool (*kShortcut)(Wave&, const Instruction&)>
void add(Table& table, const char* name) {
  static Handler general;
  for (Opcode& row : table.rows) {
    if (std::strcmp(row.name, name)) continue;
    general = row.execute;
    row.execute = [](Wave& wave, const Instruction& in) {
      if (!kShortcut(wave, in)) general(wave, in);
    };
  }
}

}  // namespace

void add_shortcuts(Table& table) {
  add<extreme<true, 2>>(table, "v_max_f32");
  add<extreme<false, 2>>(table, "v_min_f32");
  add<extreme<true, 3>>(table, "v_max3_f32");
  add<extreme<false, 3>>(table, "v_min3_f32");
  add<packed_extreme<u16, true>>(table, "v_pk_max_u16");
  add<packed_extreme<i16, true>>(table, "v_pk_max_i16");
  add<shift_and_add>(table, "v_lshl_add_u64");
  add<narrow_bf16>(table, "v_cvt_scalef32_pk_fp4_bf16");
  add<narrow_f32>(table, "v_cvt_scalef32_pk_fp4_f32");
}

}  // namespace hipsmith
