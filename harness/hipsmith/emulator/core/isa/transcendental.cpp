// Reciprocals, roots, exponentials and the steps of a division.
//
// Hardware approximates these functions by tables that are not published, to within a unit in the
// last place. Here they are computed in f64 and rounded.
#include "lanewise.hpp"

namespace hipsmith {
namespace {

// The argument is in turns. It is reduced exactly, so that the zeros are exact too.
f64 sine(f64 turns) {
  if (turns == 0) return turns;
  f64 rest = turns - __builtin_rint(turns);
  if (__builtin_fabs(rest) > 0.25) rest = __builtin_copysign(0.5, rest) - rest;
  return __builtin_sin(rest * 6.283185307179586);
}

// As the C library's, to a few units in an f64's last place, but in a form that vectorises.
[[gnu::always_inline]] f64 exponential(f64 exponent) {
  const f64 bounded = min(max(exponent, -200.0), 200.0), whole = __builtin_rint(bounded);
  const f64 rest = (bounded - whole) * 0.6931471805599453;
  f64 factorial = 6227020800, series = 1 / factorial;
#pragma unroll
  for (int term = 13; term > 0; --term) series = fused(series, rest, 1 / (factorial /= term));
  return series * bit_cast<f64>(bit_cast<u64>(whole + (0x1p52 + 1023)) << 52);
}

f64 cosine(f64 turns) { return sine(0.25 - __builtin_fabs(turns - __builtin_rint(turns))); }

// For the argument reduction of f64 sines: 53 of the first 1,201 bits of 2 / pi, from where they
// begin to matter for `angle`.
f64 part_of_two_over_pi(f64 angle, u32 part) {
  static constexpr u64 kFraction[] = {
      0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
      0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
      0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
      0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
      0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B0000};
  const int exponent = exponent_field(angle), skipped = 53 * (part % 32) + max(exponent - 1077, 0);
  u64 bits = 0;
  for (u32 bit = skipped; bit < skipped + 53; ++bit) {
    bits = bits << 1 | (bit / 64 < std::size(kFraction) && kFraction[bit / 64] << bit % 64 >> 63);
  }
  return scaled(f64(bits), (exponent >= 1968 ? 128 : 0) - 53 - skipped);
}

template <class Function>
void transcendental(Table& table, const Text& name, Function function) {
  valu(table, name, function, nullptr, Unit::kTranscendental);
}

// The f32 forms of all but sine and cosine flush denormals, whatever the mode.
template <bool kFlushes, class Function>
void add_function(Table& table, const Text& stem, Function) {
  transcendental(table, stem + "_f16", [](f16 a) -> f16 { return Function{}(a); });
  transcendental(table, stem + "_f32", [](f32 a) -> f32 {
    return kFlushes ? flushed(Function{}(flushed(a))) : Function{}(a);
  });
}

// A division is refined by multiply-adds, whose terms must not be denormal. v_div_scale moves the
// operands away from the ends of the range, and v_div_fmas undoes what that did to the quotient.
template <class T>
constexpr int kShift = sizeof(T) == 4 ? 64 : 128;

// `value` is one of the other two. The flag says that the quotient is scaled.
template <class T>
Flagged<T> scale_for_division(T value, T denominator, T numerator) {
  constexpr int kFar = sizeof(T) == 4 ? 96 : 768, kTiny = sizeof(T) == 4 ? 24 : 53;
  const int below = exponent_field(denominator), above = exponent_field(numerator);
  const bool huge_quotient = above - below >= kFar, tiny_quotient = below - above >= kFar;
  const bool tiny_reciprocal = below >= 2 * Ieee<T>::kBias - 1;
  const bool is_denominator = to_bits(value) == to_bits(denominator);

  int direction = 0;
  if (huge_quotient) {
    direction = is_denominator;
  } else if (tiny_quotient) {
    direction = !is_denominator - tiny_reciprocal;
  } else {
    direction = tiny_reciprocal ? -1 : below == 0 || above <= kTiny;
  }
  const bool has_zero = denominator == 0 || numerator == 0;
  return {has_zero ? from_bits<T>(Ieee<T>::kInvalid) : scaled(value, direction * kShift<T>),
          huge_quotient || tiny_quotient};
}

template <class T>
T finish_division(T a, T b, T estimate, bool is_scaled) {
  const T sum = fused(a, b, estimate);
  if (!is_scaled) return sum;
  if (exponent_field(estimate) > Ieee<T>::kBias) return scaled(sum, kShift<T>);

  // Hardware rounds once. Rounding twice differs only where `sum` falls halfway between two
  // denormals, and there the part that the first rounding lost decides.
  const T result = scaled(sum, -kShift<T>), lost = fused(a, b, estimate - sum);
  const T half_step = scaled(from_bits<T>(1), kShift<T> - 1);
  const bool tied = __builtin_elementwise_abs(sum - scaled(result, kShift<T>)) == half_step;
  if (!tied || lost == 0) return result;
  return scaled(lost > 0 ? sum + half_step : sum - half_step, -kShift<T>);
}

// Gives the quotient its sign, and settles the cases in which the refinement has no answer.
template <class T>
T fix_quotient(Kept<T> quotient, T denominator, T numerator) {
  constexpr auto kInfinity = Ieee<T>::kInfinity;
  if (is_nan(numerator)) return quieted(numerator);
  if (is_nan(denominator)) return quieted(denominator);
  const bool infinite = magnitude(denominator) == 0 || magnitude(numerator) == kInfinity;
  const bool zero = magnitude(numerator) == 0 || magnitude(denominator) == kInfinity;
  if (infinite && zero) return from_bits<T>(Ieee<T>::kInvalid);

  const int gap = exponent_field(denominator) - exponent_field(numerator);
  const bool underflows = sizeof(T) > 2 && gap > Ieee<T>::kBias + Ieee<T>::kMantissaBits;
  const auto size = infinite             ? kInfinity
                    : zero || underflows ? 0
                                         : min(magnitude(quotient.value), kInfinity);
  return from_bits<T>(size | (sign_of(denominator) ^ sign_of(numerator)));
}

template <class T>
void add_division(Table& table) {
  const Text type = kTypeName<T>;
  valu_halves(table, "v_div_fixup_" + type,
              [](Kept<T> q, T d, T n) { return fix_quotient(q, d, n); });
  if constexpr (sizeof(T) > 2) {
    valu(table, "v_div_scale_" + type, [](T a, T d, T n) { return scale_for_division(a, d, n); });
    valu(table, "v_div_fmas_" + type, [](Kept<T> a, Kept<T> b, Kept<T> c, Vcc is_scaled) {
      return finish_division(a.value, b.value, c.value, is_scaled.value);
    });
  }
}

}  // namespace

void add_transcendental(Table& table) {
  add_function<true>(table, "v_rcp", [](f64 a) { return 1 / a; });
  add_function<true>(table, "v_sqrt", [](f64 a) { return __builtin_sqrt(a); });
  add_function<true>(table, "v_rsq", [](f64 a) { return 1 / __builtin_sqrt(a); });
  add_function<true>(table, "v_exp", [](f64 a) { return exponential(a); });
  add_function<true>(table, "v_log", [](f64 a) { return __builtin_log2(a); });
  add_function<false>(table, "v_sin", [](f64 a) { return sine(a); });
  add_function<false>(table, "v_cos", [](f64 a) { return cosine(a); });
  table.alias("v_rcp_iflag_f32", "v_rcp_f32");
  transcendental(table, "v_rcp_f64", [](f64 a) { return 1 / a; });
  transcendental(table, "v_sqrt_f64", [](f64 a) { return __builtin_sqrt(a); });
  transcendental(table, "v_rsq_f64", [](f64 a) { return 1 / __builtin_sqrt(a); });

  valu(table, "v_trig_preop_f64",
       [](Kept<f64> a, u32 part) { return part_of_two_over_pi(a.value, part); });

  add_division<f16>(table);
  valu(table, "v_div_fixup_legacy_f16",
       [](Kept<f16> q, f16 d, f16 n) { return fix_quotient(q, d, n); });
  add_division<f32>(table);
  add_division<f64>(table);
}

}  // namespace hipsmith
