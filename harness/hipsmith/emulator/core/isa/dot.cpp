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
  valu(table, "v_msad_u8", [](u32 a, u32 b, u32 c) -> u32 {
    return sum_fields<8>(a, b, [](u32 x, u32 y) { return y ? kDistance(x, y) : 0; }) + c;
  });
}

}  // namespace hipsmith
