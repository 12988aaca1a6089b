// Vector floating-point arithmetic.
#include "lanewise.hpp"

namespace hipsmith {
namespace {

// A NaN loses to a number, and -0 is less than +0.
constexpr f32 min_number(f32 a, f32 b) {
  return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b;
}
constexpr f32 max_number(f32 a, f32 b) { return -min_number(-a, -b); }

}  // namespace

void add_floating(Table& table) {
  valu(table, "v_add_f32", [](f32 a, f32 b) { return a + b; });
  valu(table, "v_sub_f32", [](f32 a, f32 b) { return a - b; });
  valu(table, "v_subrev_f32", [](f32 a, f32 b) { return b - a; });
  valu(table, "v_mul_f32", [](f32 a, f32 b) { return a * b; });
  for (const char* name : {"v_fma_f32", "v_fmaak_f32", "v_fmamk_f32"}) {
    valu(table, name, [](f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); });
  }
  valu(table, "v_fmac_f32", [](Old<f32> d, f32 a, f32 b) { return __builtin_fmaf(a, b, d); });
  valu(table, "v_min_f32", [](f32 a, f32 b) { return min_number(a, b); });
  valu(table, "v_max_f32", [](f32 a, f32 b) { return max_number(a, b); });
  valu(table, "v_min3_f32", [](f32 a, f32 b, f32 c) { return min_number(min_number(a, b), c); });
  valu(table, "v_max3_f32", [](f32 a, f32 b, f32 c) { return max_number(max_number(a, b), c); });
  valu(table, "v_floor_f32", [](f32 a) { return __builtin_floorf(a); });
  valu(table, "v_ceil_f32", [](f32 a) { return __builtin_ceilf(a); });
  valu(table, "v_trunc_f32", [](f32 a) { return __builtin_truncf(a); });
  valu(table, "v_rndne_f32", [](f32 a) { return __builtin_rintf(a); });
  transcendental(table, "v_rcp_iflag_f32", [](f32 a) { return 1 / a; });
}

}  // namespace hipsmith
