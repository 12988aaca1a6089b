// Conversions between integers and floats of 16 bits or more.
#include "bits.hpp"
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

constexpr f16 toward_zero(f32 value) {
  const f16 nearest = value;
  return from_bits<f16>(nearest.bits - (__builtin_fabs(nearest) > __builtin_fabsf(value)));
}

// From the range of 0 to 1, or of -1 to 1, to that of the integer.
template <class Integer>
constexpr Integer normalized(f64 value) {
  return to_integer<Integer>(
      __builtin_rint(max(value, -1.0) * std::numeric_limits<Integer>::max()));
}

template <class Integer>
void add_normalizing(Table& table, const Text& integer) {
  const auto both = [](f64 a, f64 b) {
    return Pair<Integer>{normalized<Integer>(a), normalized<Integer>(b)};
  };
  using Both = decltype(both);
  valu(table, "v_cvt_norm_" + integer + "_f16", [](f16 a) { return normalized<Integer>(a); });
  valu(table, "v_cvt_pknorm_" + integer + "_f32", [](f32 a, f32 b) { return Both{}(a, b); });
  valu_halves(table, "v_cvt_pknorm_" + integer + "_f16", [](f16 a, f16 b) { return Both{}(a, b); });
}

template <class Float, class Integer>
void add_both_ways(Table& table, const Text& integer) {
  const Text real = kTypeName<Float>;
  valu(table, "v_cvt_" + real + "_" + integer, [](Integer a) { return Float(a); });
  valu(table, "v_cvt_" + integer + "_" + real, [](Float a) { return to_integer<Integer>(a); });
}

}  // namespace

void add_convert(Table& table) {
  add_both_ways<f16, u16>(table, "u16");
  add_both_ways<f16, i16>(table, "i16");
  add_both_ways<f32, u32>(table, "u32");
  add_both_ways<f32, i32>(table, "i32");
  add_both_ways<f64, u32>(table, "u32");
  add_both_ways<f64, i32>(table, "i32");
  valu(table, "v_cvt_flr_i32_f32", [](f32 a) { return to_integer<i32>(__builtin_floorf(a)); });
  valu(table, "v_cvt_rpi_i32_f32",
       [](f32 a) { return to_integer<i32>(__builtin_floorf(a + 0.5f)); });
  valu(table, "v_cvt_f32_ubyte0", [](u32 a) { return f32(a & 0xFF); });
  valu(table, "v_cvt_f32_ubyte1", [](u32 a) { return f32(a >> 8 & 0xFF); });
  valu(table, "v_cvt_f32_ubyte2", [](u32 a) { return f32(a >> 16 & 0xFF); });
  valu(table, "v_cvt_f32_ubyte3", [](u32 a) { return f32(a >> 24); });
  valu(table, "v_cvt_off_f32_i4", [](i32 a) { return extract(a, 0, 4) / 16.0f; });

  valu(table, "v_cvt_f16_f32", [](f32 a) { return f16(a); });
  valu(table, "v_cvt_f32_f16", [](f16 a) { return f32(a); });
  valu(table, "v_cvt_f32_bf16", [](bf16 a) { return f32(a); });
  valu(table, "v_cvt_f32_f64", [](f64 a) { return f32(a); });
  valu(table, "v_cvt_f64_f32", [](f32 a) { return f64(a); });

  frequent(table, "v_cvt_pk_bf16_f32", [](f32 a, f32 b) { return Pair<bf16>{a, b}; });
  valu(table, "v_cvt_pk_f16_f32", [](f32 a, f32 b) { return Pair<f16>{a, b}; });
  valu(table, "v_cvt_pkrtz_f16_f32",
       [](f32 a, f32 b) { return Pair<f16>{toward_zero(a), toward_zero(b)}; });
  valu_halves(table, "v_cvt_sr_f16_f32", [](f32 a, u32 random) {
    return from_bits<f16>(Fp16::encode_stochastically(a, random));
  });
  valu_halves(table, "v_cvt_sr_bf16_f32", [](f32 a, u32 random) {
    return from_bits<bf16>(Bf16::encode_stochastically(a, random));
  });
  add_normalizing<u16>(table, "u16");
  add_normalizing<i16>(table, "i16");
  valu(table, "v_cvt_pk_u8_f32", [](f32 a, u32 byte, u32 old) {
    const u32 shift = byte % 4 * 8;
    return (old & ~(0xFFu << shift)) | to_integer<u8>(__builtin_rintf(a)) << shift;
  });
  valu_halves(table, "v_pack_b32_f16", [](f16 a, f16 b) { return a.bits | u32{b.bits} << 16; });

  valu(table, "v_cvt_pk_u16_u32",
       [](u32 a, u32 b) { return Pair<u16>{saturate<u16>(a), saturate<u16>(b)}; });
  valu(table, "v_cvt_pk_i16_i32",
       [](i32 a, i32 b) { return Pair<i16>{saturate<i16>(a), saturate<i16>(b)}; });
  valu(table, "v_sat_pk_u8_i16",
       [](Pair<i16> a) { return Pair<u8>{saturate<u8>(a.low), saturate<u8>(a.high)}; });
  valu_halves(table, "v_ashr_pk_u8_i32", [](i32 a, i32 b, u32 n) {
    return Pair<u8>{saturate<u8>(shift_right(a, n)), saturate<u8>(shift_right(b, n))};
  });
  valu_halves(table, "v_ashr_pk_i8_i32", [](i32 a, i32 b, u32 n) {
    return Pair<i8>{saturate<i8>(shift_right(a, n)), saturate<i8>(shift_right(b, n))};
  });
}

}  // namespace hipsmith
