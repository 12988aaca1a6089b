// Conversions between number formats.
#include "lanewise.hpp"

namespace hipsmith {
namespace {

// Truncates and saturates; NaN gives 0.
template <class Integer>
constexpr Integer to_integer(f64 value) {
  constexpr f64 kLowest = std::numeric_limits<Integer>::min();
  constexpr f64 kHighest = std::numeric_limits<Integer>::max();
  return value != value ? 0 : Integer(min(max(value, kLowest), kHighest));
}

// The scaled conversions look only at the scale's exponent field. Narrowing divides by it.
constexpr f32 reciprocal_scale(f32 scale) {
  const u32 field = bit_cast<u32>(scale) >> 23 & 0xFF;
  return bit_cast<f32>(field < 254 ? (254 - field) << 23 : 1u << 22);
}

// Two FP4 codes into the byte that op_sel[3:2] picks; the other bytes are kept.
constexpr u32 pack_fp4(u32 old, f32 first, f32 second, f32 scale, const Instruction& in) {
  const f32 factor = reciprocal_scale(scale);
  const u32 byte = Fp4::encode(first * factor) | Fp4::encode(second * factor) << 4;
  const u32 shift = (in.op_sel >> 2) * 8;
  return (old & ~(0xFFu << shift)) | byte << shift;
}

}  // namespace

void add_convert(Table& table) {
  valu(table, "v_cvt_f32_u32", [](u32 a) { return f32(a); });
  valu(table, "v_cvt_f32_i32", [](i32 a) { return f32(a); });
  valu(table, "v_cvt_u32_f32", [](f32 a) { return to_integer<u32>(a); });
  valu(table, "v_cvt_i32_f32", [](f32 a) { return to_integer<i32>(a); });
  valu(table, "v_cvt_f32_ubyte0", [](u32 a) { return f32(a & 0xFF); });
  valu(table, "v_cvt_f32_ubyte1", [](u32 a) { return f32(a >> 8 & 0xFF); });
  valu(table, "v_cvt_f32_ubyte2", [](u32 a) { return f32(a >> 16 & 0xFF); });
  valu(table, "v_cvt_f32_ubyte3", [](u32 a) { return f32(a >> 24); });
  valu(table, "v_cvt_f16_f32", [](f32 a) { return f16(a); });
  valu(table, "v_cvt_f32_f16", [](f16 a) { return f32(a); });
  valu(table, "v_cvt_f32_bf16", [](bf16 a) { return f32(a); });
  valu(table, "v_cvt_pk_bf16_f32", [](f32 a, f32 b) { return Pair<bf16>{a, b}; });

  valu(
      table, "v_cvt_scalef32_pk_fp4_f32",
      [](Old<u32> d, f32 a, f32 b, f32 scale, Context at) {
        return pack_fp4(d, a, b, scale, at.in);
      },
      "neg abs op_sel");
  valu(
      table, "v_cvt_scalef32_pk_fp4_bf16",
      [](Old<u32> d, Pair<bf16> a, f32 scale, Context at) {
        return pack_fp4(d, a.low, a.high, scale, at.in);
      },
      "op_sel");
}

}  // namespace hipsmith
