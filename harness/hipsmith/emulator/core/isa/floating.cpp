// Vector floating-point arithmetic in f16, f32 and f64.
#include "lanewise.hpp"

namespace hipsmith {
namespace {

template <class T>
constexpr T least(T a, T b, Context at) {
  return min_number(a, b, at.mode & Mode::kIeee);
}

template <class T>
constexpr T greatest(T a, T b, Context at) {
  return max_number(a, b, at.mode & Mode::kIeee);
}

// With a NaN among them, the smallest number.
template <class T>
constexpr T median(T a, T b, T c, Context at) {
  const T low = least(a, b, at);
  if (is_nan(a) | is_nan(b) | is_nan(c)) return least(low, c, at);
  return max_number(low, min_number(max_number(a, b), c));
}

// Never 1, though a tiny negative number less its floor rounds to that.
template <class T>
constexpr T fraction(T value) {
  const T rest = value - __builtin_elementwise_floor(Arithmetic<T>(value));
  return from_bits<T>(to_bits(rest) - (to_bits(rest) == to_bits(T(1))));
}

struct Split {
  f64 mantissa;
  int exponent;
};

Split split(f64 value) {
  Split parts = {value, 0};
  if (__builtin_isfinite(value)) parts.mantissa = __builtin_frexp(value, &parts.exponent);
  return parts;
}

template <class T>
void add_type(Table& table) {
  using Wide = Arithmetic<T>;
  using Exponent = std::conditional_t<sizeof(T) == 2, i16, i32>;
  const Text type = kTypeName<T>;
  valu(table, "v_add_" + type, [](T a, T b) -> T { return a + b; });
  valu(table, "v_mul_" + type, [](T a, T b) -> T { return a * b; });
  valu(table, "v_min_" + type, [](T a, T b, Context at) { return least(a, b, at); });
  valu(table, "v_max_" + type, [](T a, T b, Context at) { return greatest(a, b, at); });
  valu(table, "v_floor_" + type, [](T a) -> T { return __builtin_elementwise_floor(Wide(a)); });
  valu(table, "v_ceil_" + type, [](T a) -> T { return __builtin_elementwise_ceil(Wide(a)); });
  valu(table, "v_trunc_" + type, [](T a) -> T { return __builtin_elementwise_trunc(Wide(a)); });
  valu(table, "v_rndne_" + type, [](T a) -> T { return __builtin_elementwise_rint(Wide(a)); });
  valu(table, "v_fract_" + type, [](T a) { return fraction(a); });
  valu(table, "v_ldexp_" + type, [](T a, Exponent by) { return scaled(a, by); });
  valu(table, "v_frexp_mant_" + type, [](T a) -> T { return split(a).mantissa; });
  valu(table, (sizeof(T) == 2 ? "v_frexp_exp_i16_" : "v_frexp_exp_i32_") + type,
       [](T a) -> Exponent { return split(a).exponent; });
  valu_halves(table, "v_fma_" + type, [](T a, T b, T c) { return fused(a, b, c); });

  if constexpr (sizeof(T) > 2) {
    valu(table, "v_fmac_" + type, [](Old<T> d, T a, T b) { return fused(a, b, d.value); });
  }
  if constexpr (sizeof(T) < 8) {
    valu(table, "v_sub_" + type, [](T a, T b) -> T { return a - b; });
    valu(table, "v_subrev_" + type, [](T a, T b) -> T { return b - a; });
    valu_halves(table, "v_min3_" + type,
                [](T a, T b, T c, Context at) { return least(least(a, b, at), c, at); });
    valu_halves(table, "v_max3_" + type,
                [](T a, T b, T c, Context at) { return greatest(greatest(a, b, at), c, at); });
    valu_halves(table, "v_med3_" + type,
                [](T a, T b, T c, Context at) { return median(a, b, c, at); });
  }
}

}  // namespace

void add_floating(Table& table) {
  add_type<f16>(table);
  add_type<f32>(table);
  add_type<f64>(table);
  table.alias("v_fmaak_f32", "v_fma_f32");
  table.alias("v_fmamk_f32", "v_fma_f32");
  valu(table, "v_fma_legacy_f16", [](f16 a, f16 b, f16 c) { return fused(a, b, c); });
  valu(table, "v_mul_legacy_f32", [](f32 a, f32 b) { return a == 0 || b == 0 ? 0 : a * b; });
  valu(table, "v_minimum3_f32", [](f32 a, f32 b, f32 c) { return minimum(minimum(a, b), c); });
  valu(table, "v_maximum3_f32", [](f32 a, f32 b, f32 c) { return maximum(maximum(a, b), c); });

  const auto mix = [](Mixed a, Mixed b, Mixed c) -> f16 { return fused<f32>(a, b, c); };
  const char* modifiers = "neg abs clamp op_sel op_sel_hi";
  valu(table, "v_fma_mixlo_f16", mix, modifiers);
  valu(table, "v_fma_mixhi_f16", mix, modifiers);
  valu(
      table, "v_fma_mix_f32", [](Mixed a, Mixed b, Mixed c) { return fused<f32>(a, b, c); },
      modifiers);
}

}  // namespace hipsmith
