// Sums over the fields of two registers: dot products and absolute differences.
#include "bits.hpp"
#include "lanewise.hpp"

namespace hipsmith {
namespace {

// Adds up `term` over each pair of fields, which are signed if T is.
template <u32 kBits, class T, class Term>
constexpr i64 sum_fields(T a, T b, Term term) {
  i64 sum = 0;
  for (u32 at = 0; at < 32; at += kBits) sum += term(extract(a, at, kBits), extract(b, at, kBits));
  return sum;
}

constexpr auto kProduct = [](auto a, auto b) { return a * b; };
constexpr auto kDistance = [](u32 a, u32 b) { return a < b ? b - a : a - b; };

constexpr auto kMaskedDistance = [](u32 a, u32 b) { return b ? kDistance(a, b) : 0; };

// Sum i compares the reference with the four bytes of `window` from byte i on.
template <class Distance>
constexpr u64 add_four_windows(u64 window, u32 reference, u64 sums, Distance distance) {
  u64 result = 0;
  for (int i = 0; i < 4; ++i) {
    const u16 sum = sum_fields<8>(u32(window >> 8 * i), reference, distance) + (sums >> 16 * i);
    result |= u64{sum} << 16 * i;
  }
  return result;
}

void add_four_windows_widely(Wave& wave, const Instruction& in) {
  const Source<u64> windows(wave, in, 1);
  const Source<u32> references(wave, in, 2);
  Lanes sums[4];
  std::memcpy(sums, wave.registers(in.operands[3]), sizeof sums);
  for (int lane = 0; lane < kLanes; ++lane) {
    const u64 four = add_four_windows(windows[lane], references[lane], 0, kMaskedDistance);
    for (int i = 0; i < 4; ++i) sums[i][lane] += u16(four >> 16 * i);
  }
  write_registers(wave, in.operands[0], sums);
}

// `stem` is "v_dot4" or the like. The form with a `c` accumulates in its destination.
template <u32 kBits, class T>
void add_integer_dot(Table& table, const Text& stem, const Text& types) {
  valu(table, stem + types,
       [](T a, T b, T c) -> T { return sum_fields<kBits>(a, b, kProduct) + c; });
  valu(table, stem + types + " clamp",
       [](T a, T b, T c) { return saturate<T>(sum_fields<kBits>(a, b, kProduct) + c); });
  if constexpr (std::is_signed_v<T>) {
    valu(table, stem + "c" + types,
         [](Old<T> d, T a, T b) -> T { return sum_fields<kBits>(a, b, kProduct) + d; });
  }
}

// The order of hardware's additions is not documented. This rounds once.
template <class T>
constexpr f32 dot(Pair<T> a, Pair<T> b, f32 c, u32 negate_low = 0, u32 negate_high = 0) {
  const auto sign = [](u32 bits) { return (bits ^ bits >> 1) & 1 ? -1.0 : 1.0; };
  return sign(negate_low) * a.low * b.low + sign(negate_high) * a.high * b.high +
         (negate_low & 4 ? -c : c);
}

template <class T>
void add_float_dot(Table& table) {
  const Text types = Text("_f32_") + kTypeName<T>;
  valu(
      table, "v_dot2" + types,
      [](Pair<T> a, Pair<T> b, f32 c, Context at) {
        return dot(a, b, c, at.in.neg_lo, at.in.neg_hi);
      },
      "neg_lo neg_hi clamp");
  valu(
      table, "v_dot2c" + types, [](Old<f32> d, Pair<T> a, Pair<T> b) { return dot(a, b, d); },
      "dpp");
}

}  // namespace

void add_dot(Table& table) {
  add_float_dot<f16>(table);
  add_float_dot<bf16>(table);
  add_integer_dot<16, i32>(table, "v_dot2", "_i32_i16");
  add_integer_dot<16, u32>(table, "v_dot2", "_u32_u16");
  add_integer_dot<8, i32>(table, "v_dot4", "_i32_i8");
  add_integer_dot<8, u32>(table, "v_dot4", "_u32_u8");
  add_integer_dot<4, i32>(table, "v_dot8", "_i32_i4");
  add_integer_dot<4, u32>(table, "v_dot8", "_u32_u4");

  valu(table, "v_sad_u32", [](u32 a, u32 b, u32 c) { return kDistance(a, b) + c; });
  valu(table, "v_sad_u16",
       [](u32 a, u32 b, u32 c) -> u32 { return sum_fields<16>(a, b, kDistance) + c; });
  valu(table, "v_sad_u8",
       [](u32 a, u32 b, u32 c) -> u32 { return sum_fields<8>(a, b, kDistance) + c; });
  valu(table, "v_sad_hi_u8",
       [](u32 a, u32 b, u32 c) -> u32 { return (sum_fields<8>(a, b, kDistance) << 16) + c; });
  valu(table, "v_msad_u8",
       [](u32 a, u32 b, u32 c) -> u32 { return sum_fields<8>(a, b, kMaskedDistance) + c; });
  valu(table, "v_qsad_pk_u16_u8",
       [](u64 a, u32 b, u64 c) { return add_four_windows(a, b, c, kDistance); });
  valu(table, "v_mqsad_pk_u16_u8",
       [](u64 a, u32 b, u64 c) { return add_four_windows(a, b, c, kMaskedDistance); });
  table.add("v_mqsad_u32_u8", "=b32 b64 b32 b32", Unit::kVector, add_four_windows_widely);
  // The mean of each two bytes, rounded up where the third operand's byte is odd.
  valu(table, "v_lerp_u8", [](u32 a, u32 b, u32 c) {
    return (a & b) + ((a ^ b) >> 1 & 0x7F7F7F7F) + ((a ^ b) & c & 0x01010101);
  });
}

}  // namespace hipsmith
