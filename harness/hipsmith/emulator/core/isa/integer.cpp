// Vector integer arithmetic, logic and moves.
#include "bits.hpp"
#include "lanewise.hpp"

namespace hipsmith {
namespace {

constexpr u32 u24(u32 value) { return value & 0xFFFFFF; }
constexpr i32 i24(i32 value) { return extract(value, 0, 24); }

template <class T>
constexpr T median(T a, T b, T c) {
  return max(min(a, b), min(max(a, b), c));
}

// Each result bit is the truth table's entry for the three input bits.
constexpr u32 apply_truth_table(u32 table, u32 a, u32 b, u32 c) {
  const auto pick = [](u32 mask, u32 one, u32 zero) { return (mask & one) | (~mask & zero); };
  const auto by_c = [&](int entry) {
    return pick(c, -(table >> (entry + 1) & 1), -(table >> entry & 1));
  };
  return pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)));
}

// Selectors 0 to 7 pick a byte, 8 to 11 spread a word's sign, 12 gives 0x00 and the rest 0xFF.
constexpr u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  u32 result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const u32 selector = selectors >> shift & 0xFF;
    const u32 picked = (selector & 4 ? high : low) >> selector % 4 * 8 & 0xFF;
    const u32 sign = (selector & 2 ? high : low) >> (selector & 1 ? 31 : 15) & 1;
    const u32 byte = selector < 8 ? picked : selector < 12 ? sign * 0xFF : selector > 12 ? 0xFF : 0;
    result |= byte << shift;
  }
  return result;
}

template <class T>
void add_ordering(Table& table, const char* type) {
  frequent(table, Text("v_min_") + type, [](T a, T b) { return min(a, b); });
  frequent(table, Text("v_max_") + type, [](T a, T b) { return max(a, b); });
  const char* modifiers = sizeof(T) == 2 ? "halves" : "";
  valu(table, Text("v_min3_") + type, [](T a, T b, T c) { return min(min(a, b), c); }, modifiers);
  valu(table, Text("v_max3_") + type, [](T a, T b, T c) { return max(max(a, b), c); }, modifiers);
  valu(table, Text("v_med3_") + type, [](T a, T b, T c) { return median(a, b, c); }, modifiers);
}

void add_moves(Table& table) {
  for (const char* name :
       {"v_mov_b32", "v_accvgpr_read_b32", "v_accvgpr_write_b32", "v_accvgpr_mov_b32"}) {
    frequent(table, name, [](u32 a) { return a; });
  }
  frequent(table, "v_mov_b64", [](u64 a) { return a; });
  // It takes neg and abs, as for floats.
  frequent(table, "v_cndmask_b32",
           [](Kept<f32> a, Kept<f32> b, bool pick) { return to_bits(pick ? b.value : a.value); });
  table.add("v_swap_b32", "+b32 +b32", Unit::kVector, [](Wave& wave, const Instruction& in) {
    Lanes &a = *wave.registers(in.operands[0]), &b = *wave.registers(in.operands[1]);
    const Lanes old = a;
    assign(a, b, wave.exec());
    assign(b, old, wave.exec());
  });
}

void add_sums(Table& table) {
  frequent(table, "v_add_u32", [](u32 a, u32 b) { return a + b; });
  frequent(table, "v_sub_u32", [](u32 a, u32 b) { return a - b; });
  frequent(table, "v_subrev_u32", [](u32 a, u32 b) { return b - a; });
  table.alias("v_add_i32", "v_add_u32");
  table.alias("v_sub_i32", "v_sub_u32");
  valu(table, "v_add_u32 clamp", [](u32 a, u32 b) { return saturate<u32>(i64{a} + b); });
  valu(table, "v_sub_u32 clamp", [](u32 a, u32 b) { return saturate<u32>(i64{a} - b); });
  valu(table, "v_subrev_u32 clamp", [](u32 a, u32 b) { return saturate<u32>(i64{b} - a); });
  valu(table, "v_add_i32 clamp", [](i32 a, i32 b) { return saturate<i32>(i64{a} + b); });
  valu(table, "v_sub_i32 clamp", [](i32 a, i32 b) { return saturate<i32>(i64{a} - b); });
  frequent(table, "v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
  frequent(table, "v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  frequent(table, "v_lshl_add_u32", [](u32 a, u32 n, u32 c) { return shift_left(a, n) + c; });
  frequent(table, "v_add_lshl_u32", [](u32 a, u32 b, u32 n) { return shift_left(a + b, n); });
  valu(table, "v_lshl_add_u64",
       [](u64 a, u32 n, u64 c) { return (a << (n % 8 > 4 ? 0 : n % 8)) + c; });

  frequent(table, "v_add_co_u32", [](u32 a, u32 b) { return carried(u64{a} + b); });
  valu(table, "v_sub_co_u32", [](u32 a, u32 b) { return carried(u64{a} - b); });
  valu(table, "v_subrev_co_u32", [](u32 a, u32 b) { return carried(u64{b} - a); });
  frequent(table, "v_addc_co_u32", [](u32 a, u32 b, bool c) { return carried(u64{a} + b + c); });
  valu(table, "v_subb_co_u32", [](u32 a, u32 b, bool c) { return carried(u64{a} - b - c); });
  valu(table, "v_subbrev_co_u32", [](u32 a, u32 b, bool c) { return carried(u64{b} - a - c); });
}

void add_products(Table& table) {
  frequent(table, "v_mul_u32_u24", [](u32 a, u32 b) { return u24(a) * u24(b); });
  valu(table, "v_mul_i32_i24", [](i32 a, i32 b) { return i24(a) * i24(b); });
  valu(table, "v_mul_hi_u32_u24", [](u32 a, u32 b) { return u32(u64{u24(a)} * u24(b) >> 32); });
  valu(table, "v_mul_hi_i32_i24", [](i32 a, i32 b) { return i32(i64{i24(a)} * i24(b) >> 32); });
  frequent(table, "v_mad_u32_u24", [](u32 a, u32 b, u32 c) { return u24(a) * u24(b) + c; });
  valu(table, "v_mad_i32_i24", [](i32 a, i32 b, i32 c) { return i24(a) * i24(b) + c; });
  frequent(table, "v_mul_lo_u32", [](u32 a, u32 b) { return a * b; });
  frequent(table, "v_mul_hi_u32", [](u32 a, u32 b) { return u32(u64{a} * b >> 32); });
  valu(table, "v_mul_hi_i32", [](i32 a, i32 b) { return i32(i64{a} * b >> 32); });
  frequent(table, "v_mad_u64_u32", [](u32 a, u32 b, u64 c) {
    const u64 sum = u64{a} * b + c;
    return Flagged<u64>{sum, sum < c};
  });
  frequent(table, "v_mad_i64_i32", [](i32 a, i32 b, i64 c) {
    const i64 product = i64{a} * b, sum = product + c;
    // The flag is bit 64 of the exact sum: its sign.
    return Flagged<i64>{sum, (product < 0) == (c < 0) ? c < 0 : sum < 0};
  });
}

void add_logic(Table& table) {
  frequent(table, "v_not_b32", [](u32 a) { return ~a; });
  frequent(table, "v_and_b32", [](u32 a, u32 b) { return a & b; });
  frequent(table, "v_or_b32", [](u32 a, u32 b) { return a | b; });
  frequent(table, "v_xor_b32", [](u32 a, u32 b) { return a ^ b; });
  valu(table, "v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
  frequent(table, "v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
  frequent(table, "v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
  frequent(table, "v_lshl_or_b32", [](u32 a, u32 n, u32 c) { return shift_left(a, n) | c; });
  frequent(table, "v_bfi_b32", [](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); });
  valu(
      table, "v_bitop3_b32",
      [](u32 a, u32 b, u32 c, Context at) { return apply_truth_table(at.in.bitop3, a, b, c); },
      "bitop3");

  frequent(table, "v_lshlrev_b32", [](u32 n, u32 a) { return shift_left(a, n); });
  frequent(table, "v_lshrrev_b32", [](u32 n, u32 a) { return shift_right(a, n); });
  frequent(table, "v_ashrrev_i32", [](u32 n, i32 a) { return shift_right(a, n); });
  frequent(table, "v_lshlrev_b64", [](u32 n, u64 a) { return shift_left(a, n); });
  valu(table, "v_lshrrev_b64", [](u32 n, u64 a) { return shift_right(a, n); });
  valu(table, "v_ashrrev_i64", [](u32 n, i64 a) { return shift_right(a, n); });
  frequent(table, "v_alignbit_b32",
           [](u32 a, u32 b, u32 n) { return u32((u64{a} << 32 | b) >> n % 32); });
  valu(table, "v_alignbyte_b32",
       [](u32 a, u32 b, u32 n) { return u32((u64{a} << 32 | b) >> n % 4 * 8); });

  frequent(table, "v_bfe_u32", [](u32 a, u32 at, u32 n) { return extract(a, at, n % 32); });
  valu(table, "v_bfe_i32", [](i32 a, u32 at, u32 n) { return extract(a, at, n % 32); });
  valu(table, "v_bfm_b32", [](u32 n, u32 at) { return shift_left(low_bits<u32>(n), at); });
  valu(table, "v_bfrev_b32", [](u32 a) { return __builtin_bitreverse32(a); });
  valu(table, "v_bcnt_u32_b32", [](u32 a, u32 b) { return __builtin_popcount(a) + b; });
  valu(table, "v_ffbl_b32", [](u32 a) { return lowest_one(a); });
  valu(table, "v_ffbh_u32", [](u32 a) { return leading_zeros(a); });
  valu(table, "v_ffbh_i32", [](i32 a) { return leading_sign_bits(a); });
  valu(table, "v_perm_b32", [](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); });
  valu(table, "v_prng_b32", [](u32 a) { return next_random(a); });
}

void add_halves(Table& table) {
  frequent(table, "v_add_u16", [](u16 a, u16 b) -> u16 { return a + b; });
  valu(table, "v_sub_u16", [](u16 a, u16 b) -> u16 { return a - b; });
  valu(table, "v_subrev_u16", [](u16 a, u16 b) -> u16 { return b - a; });
  valu(table, "v_add_u16 clamp", [](u16 a, u16 b) { return saturate<u16>(a + b); });
  valu(table, "v_sub_u16 clamp", [](u16 a, u16 b) { return saturate<u16>(a - b); });
  valu(table, "v_subrev_u16 clamp", [](u16 a, u16 b) { return saturate<u16>(b - a); });
  valu_halves(table, "v_add_i16", [](u16 a, u16 b) -> u16 { return a + b; });
  valu_halves(table, "v_sub_i16", [](u16 a, u16 b) -> u16 { return a - b; });
  valu_halves(table, "v_add_i16 clamp", [](i16 a, i16 b) { return saturate<i16>(a + b); });
  valu_halves(table, "v_sub_i16 clamp", [](i16 a, i16 b) { return saturate<i16>(a - b); });
  valu(table, "v_mul_lo_u16", [](u16 a, u16 b) -> u16 { return a * b; });
  frequent(table, "v_lshlrev_b16", [](u16 n, u16 a) { return shift_left(a, n); });
  frequent(table, "v_lshrrev_b16", [](u16 n, u16 a) { return shift_right(a, n); });
  valu(table, "v_ashrrev_i16", [](u16 n, i16 a) { return shift_right(a, n); });
  valu(table, "v_mad_legacy_u16", [](u16 a, u16 b, u16 c) -> u16 { return a * b + c; });
  valu_halves(table, "v_mad_u16", [](u16 a, u16 b, u16 c) -> u16 { return a * b + c; });
  table.alias("v_mad_legacy_i16", "v_mad_legacy_u16");
  table.alias("v_mad_i16", "v_mad_u16");
  valu_halves(table, "v_mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; });
  valu_halves(table, "v_mad_i32_i16", [](i16 a, i16 b, i32 c) { return a * b + c; });
  valu(
      table, "v_bitop3_b16",
      [](u16 a, u16 b, u16 c, Context at) -> u16 {
        return apply_truth_table(at.in.bitop3, a, b, c);
      },
      "bitop3 halves");
}

}  // namespace

void add_integer(Table& table) {
  add_moves(table);
  add_sums(table);
  add_products(table);
  add_logic(table);
  add_halves(table);
  add_ordering<u32>(table, "u32");
  add_ordering<i32>(table, "i32");
  add_ordering<u16>(table, "u16");
  add_ordering<i16>(table, "i16");
}

}  // namespace hipsmith
