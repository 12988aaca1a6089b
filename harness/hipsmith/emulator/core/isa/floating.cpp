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

// Where a direction meets a cube map.
struct CubePoint {
  f32 face, s, t, major_axis;
};

CubePoint on_cube(f32 x, f32 y, f32 z) {
  const f32 size_x = __builtin_fabsf(x), size_y = __builtin_fabsf(y), size_z = __builtin_fabsf(z);
  if (size_z >= size_x && size_z >= size_y) return {4.0f + (z < 0), z < 0 ? -x : x, -y, 2 * z};
  if (size_y >= size_x) return {2.0f + (y < 0), x, y < 0 ? -z : z, 2 * y};
  return {0.0f + (x < 0), x < 0 ? z : -z, -y, 2 * x};
}

template <class T>
void add_type(Table& table) {
  using Wide = Arithmetic<T>;
  using Exponent = std::conditional_t<sizeof(T) == 2, i16, i32>;
  const Text type = kTypeName<T>;
  const auto arithmetic = [&](const Text& name, auto function, const char* modifiers = nullptr) {
    if constexpr (std::is_same_v<T, f32>) {
      frequent(table, name, function, modifiers);
    } else {
      valu(table, name, function, modifiers);
    }
  };
  arithmetic("v_add_" + type, [](T a, T b) -> T { return a + b; });
  arithmetic("v_mul_" + type, [](T a, T b) -> T { return a * b; });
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
  arithmetic("v_fma_" + type, [](T a, T b, T c) { return fused(a, b, c); }, "neg abs halves clamp");

  if constexpr (sizeof(T) > 2) {
    arithmetic("v_fmac_" + type, [](Old<T> d, T a, T b) { return fused(a, b, d.value); });
  }
  if constexpr (sizeof(T) < 8) {
    arithmetic("v_sub_" + type, [](T a, T b) -> T { return a - b; });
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
  valu(table, "v_cubeid_f32", [](f32 x, f32 y, f32 z) { return on_cube(x, y, z).face; });
  valu(table, "v_cubesc_f32", [](f32 x, f32 y, f32 z) { return on_cube(x, y, z).s; });
  valu(table, "v_cubetc_f32", [](f32 x, f32 y, f32 z) { return on_cube(x, y, z).t; });
  valu(table, "v_cubema_f32", [](f32 x, f32 y, f32 z) { return on_cube(x, y, z).major_axis; });
  valu(
      table, "v_pk_fmac_f16",
      [](Old<Pair<f16>> d, Pair<f16> a, Pair<f16> b) {
        return Pair<f16>{fused(a.low, b.low, d.value.low), fused(a.high, b.high, d.value.high)};
      },
      "");

  const auto mix = [](Mixed a, Mixed b, Mixed c) -> f16 { return fused<f32>(a, b, c); };
  const char* modifiers = "neg abs clamp op_sel op_sel_hi";
  valu(table, "v_fma_mixlo_f16", mix, modifiers);
  valu(table, "v_fma_mixhi_f16", mix, modifiers);
  valu(
      table, "v_fma_mix_f32", [](Mixed a, Mixed b, Mixed c) { return fused<f32>(a, b, c); },
      modifiers);
}

}  // namespace hipsmith
