// Scalar arithmetic.
#include "bits.hpp"
#include "lanewise.hpp"

namespace hipsmith {
namespace {

// As the last parameter: the condition code. A Flagged or bool result sets it.
struct Scc {
  bool value;
  operator bool() const { return value; }
};

template <class T>
T scalar_source(const Wave& wave, const Instruction& in, int slot) {
  if constexpr (std::is_same_v<T, Scc>) {
    return {wave.scalars[kScc] != 0};
  } else if constexpr (kIsOld<T>) {
    return {scalar_source<decltype(T::value)>(wave, in, 0)};
  } else if constexpr (sizeof(T) <= 4) {
    return wave.uniform_word(in.operands[slot]);
  } else {
    return wave.uniform(in.operands[slot]);
  }
}

template <class Function, class = decltype(&Function::operator())>
struct Scalar;

template <class Function, class R, class... Parameters>
struct Scalar<Function, R (Function::*)(Parameters...) const> {
  static constexpr bool kCompares = std::is_same_v<R, bool>;
  static constexpr bool kAccumulates = (kIsOld<Parameters> || ...);
  static constexpr bool kReadsScc = (std::is_same_v<Parameters, Scc> || ...);

  static void execute(Wave& wave, const Instruction& in) {
    constexpr int kFirstSlot = !kCompares && !kAccumulates;
    const R result = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return Function{}(scalar_source<Parameters>(wave, in, kFirstSlot + kIndex)...);
    }(std::index_sequence_for<Parameters...>{});
    if constexpr (kCompares) {
      wave.scalars[kScc] = result;
    } else if constexpr (kIsFlagged<R>) {
      wave.set_uniform(in.operands[0], result.value);
      wave.scalars[kScc] = result.flag;
    } else {
      wave.set_uniform(in.operands[0], result);
    }
  }

  static Text signature() {
    Text text = kCompares ? "" : kAccumulates ? "+" : "=";
    if constexpr (kIsFlagged<R>) {
      text += kTypeName<decltype(R::value)>;
    } else if (!kCompares) {
      text += kTypeName<R>;
    }
    const auto add = [&](bool is_operand, const char* type) {
      if (is_operand) text = text + " " + type;
    };
    (add(!kIsOld<Parameters> && !std::is_same_v<Parameters, Scc>, kTypeName<Parameters>), ...);
    if (kCompares || kIsFlagged<R>) return text + (kReadsScc ? " +scc" : " =scc");
    return text + (kReadsScc ? " scc" : "");
  }
};

template <class Function>
void salu(Table& table, const Text& name, Function) {
  table.add(name, Scalar<Function>::signature(), Unit::kScalar, Scalar<Function>::execute);
}

template <class T>
Flagged<T> tested(T value) {
  return {value, value != 0};
}

Flagged<i32> overflowed(i64 wide) { return {i32(wide), wide != i32(wide)}; }

// Bit i of the result stands for bits `i * kFrom` onwards of the value, and fills `kTo` bits.
template <int kFrom, int kTo, class T>
constexpr T regroup(T value) {
  T result = 0;
  for (u32 i = 0; i < kWidth<T> / max(kFrom, kTo); ++i) {
    if (value >> i * kFrom & low_bits<T>(kFrom)) result |= low_bits<T>(kTo) << i * kTo;
  }
  return result;
}

// Applies a function to its source and EXEC. The destination gets the old EXEC, or else the new.
template <bool kSaves, class Function>
void exec_logic(Table& table, const Text& stem, Function) {
  table.add(stem + (kSaves ? "_saveexec_b64" : "_wrexec_b64"), "=b64 b64 +exec =scc", Unit::kScalar,
            [](Wave& wave, const Instruction& in) {
              const u64 old = wave.exec();
              const u64 exec = Function{}(wave.uniform(in.operands[1]), old);
              wave.set_uniform(in.operands[0], kSaves ? old : exec);
              wave.set_pair(kExec, exec);
              wave.scalars[kScc] = exec != 0;
            });
}

template <class Function>
void logic(Table& table, const char* name, Function function) {
  const Text stem = Text("s_") + name;
  salu(table, stem + "_b32", [](u32 a, u32 b) { return tested<u32>(Function{}(a, b)); });
  salu(table, stem + "_b64", [](u64 a, u64 b) { return tested<u64>(Function{}(a, b)); });
  exec_logic<true>(table, stem, function);
}

template <class Function>
void comparison(Table& table, const char* name, Function) {
  const Text full = Text("s_cmp_") + name, immediate = Text("s_cmpk_") + name;
  salu(table, full + "_i32", [](i32 a, i32 b) { return Function{}(a, b); });
  salu(table, full + "_u32", [](u32 a, u32 b) { return Function{}(a, b); });
  salu(table, immediate + "_i32", [](i32 a, i16 b) { return Function{}(a, i32{b}); });
  salu(table, immediate + "_u32", [](u32 a, u16 b) { return Function{}(a, u32{b}); });
}

// The instructions that exist for both 32 and 64 bits.
template <class U>
void add_width(Table& table, const Text& bits) {
  using I = std::make_signed_t<U>;
  salu(table, Text("s_mov_b") + bits, [](U a) { return a; });
  salu(table, Text("s_cmov_b") + bits, [](Old<U> d, U a, Scc scc) { return scc ? a : d.value; });
  salu(table, Text("s_cselect_b") + bits, [](U a, U b, Scc scc) { return scc ? a : b; });
  salu(table, Text("s_not_b") + bits, [](U a) { return tested<U>(~a); });
  salu(table, Text("s_brev_b") + bits, [](U a) { return __builtin_elementwise_bitreverse(a); });
  salu(table, Text("s_lshl_b") + bits, [](U a, u32 n) { return tested(shift_left(a, n)); });
  salu(table, Text("s_lshr_b") + bits, [](U a, u32 n) { return tested(shift_right(a, n)); });
  salu(table, Text("s_ashr_i") + bits, [](I a, u32 n) { return tested(shift_right(a, n)); });
  salu(table, Text("s_bfm_b") + bits, [](u32 n, u32 at) { return shift_left(low_bits<U>(n), at); });
  salu(table, Text("s_bfe_u") + bits,
       [](U a, u32 f) { return tested(extract(a, f, f >> 16 & 127)); });
  salu(table, Text("s_bfe_i") + bits,
       [](I a, u32 f) { return tested(extract(a, f, f >> 16 & 127)); });
  salu(table, Text("s_bcnt0_i32_b") + bits, [](U a) { return tested(__builtin_popcountg(~a)); });
  salu(table, Text("s_bcnt1_i32_b") + bits, [](U a) { return tested(__builtin_popcountg(a)); });
  salu(table, Text("s_ff0_i32_b") + bits, [](U a) { return lowest_one(~a); });
  salu(table, Text("s_ff1_i32_b") + bits, [](U a) { return lowest_one(a); });
  salu(table, Text("s_flbit_i32_b") + bits, [](U a) { return leading_zeros(a); });
  salu(table, Text("s_wqm_b") + bits, [](U a) { return tested(regroup<4, 4>(a)); });
  salu(table, Text("s_quadmask_b") + bits, [](U a) { return tested(regroup<4, 1>(a)); });
  salu(table, Text("s_bitset0_b") + bits, [](Old<U> d, u32 n) { return d & ~shift_left<U>(1, n); });
  salu(table, Text("s_bitset1_b") + bits, [](Old<U> d, u32 n) { return d | shift_left<U>(1, n); });
  salu(table, Text("s_bitcmp0_b") + bits, [](U a, u32 n) { return shift_right(a, n) % 2 == 0; });
  salu(table, Text("s_bitcmp1_b") + bits, [](U a, u32 n) { return shift_right(a, n) % 2 == 1; });
}

void add_arithmetic(Table& table) {
  salu(table, "s_add_u32", [](u32 a, u32 b) { return carried(u64{a} + b); });
  salu(table, "s_sub_u32", [](u32 a, u32 b) { return carried(u64{a} - b); });
  salu(table, "s_addc_u32", [](u32 a, u32 b, Scc c) { return carried(u64{a} + b + c); });
  salu(table, "s_subb_u32", [](u32 a, u32 b, Scc c) { return carried(u64{a} - b - c); });
  salu(table, "s_add_i32", [](i32 a, i32 b) { return overflowed(i64{a} + b); });
  salu(table, "s_sub_i32", [](i32 a, i32 b) { return overflowed(i64{a} - b); });
  salu(table, "s_lshl1_add_u32", [](u32 a, u32 b) { return carried(u64{a} * 2 + b); });
  salu(table, "s_lshl2_add_u32", [](u32 a, u32 b) { return carried(u64{a} * 4 + b); });
  salu(table, "s_lshl3_add_u32", [](u32 a, u32 b) { return carried(u64{a} * 8 + b); });
  salu(table, "s_lshl4_add_u32", [](u32 a, u32 b) { return carried(u64{a} * 16 + b); });
  salu(table, "s_mul_i32", [](u32 a, u32 b) { return a * b; });
  salu(table, "s_mul_hi_u32", [](u32 a, u32 b) { return u32(u64{a} * b >> 32); });
  salu(table, "s_mul_hi_i32", [](i32 a, i32 b) { return i32(i64{a} * b >> 32); });
  salu(table, "s_min_i32", [](i32 a, i32 b) { return Flagged<i32>{min(a, b), a < b}; });
  salu(table, "s_min_u32", [](u32 a, u32 b) { return Flagged<u32>{min(a, b), a < b}; });
  salu(table, "s_max_i32", [](i32 a, i32 b) { return Flagged<i32>{max(a, b), a >= b}; });
  salu(table, "s_max_u32", [](u32 a, u32 b) { return Flagged<u32>{max(a, b), a >= b}; });
  salu(table, "s_abs_i32", [](i32 a) { return tested(a < 0 ? -a : a); });
  salu(table, "s_absdiff_i32", [](i32 a, i32 b) { return tested(a - b < 0 ? b - a : a - b); });
  salu(table, "s_movk_i32", [](i16 a) { return i32{a}; });
  salu(table, "s_cmovk_i32", [](Old<i32> d, i16 a, Scc scc) { return scc ? a : d.value; });
  salu(table, "s_addk_i32", [](Old<i32> d, i16 a) { return overflowed(i64{d} + a); });
  salu(table, "s_mulk_i32", [](Old<i32> d, i16 a) { return d * a; });
  salu(table, "s_sext_i32_i8", [](u32 a) { return i32{i8(a)}; });
  salu(table, "s_sext_i32_i16", [](u32 a) { return i32{i16(a)}; });
  salu(table, "s_flbit_i32", [](i32 a) { return leading_sign_bits(a); });
  salu(table, "s_flbit_i32_i64", [](i64 a) { return leading_sign_bits(a); });
  salu(table, "s_bitreplicate_b64_b32", [](u32 a) { return regroup<1, 2>(u64{a}); });
  salu(table, "s_pack_ll_b32_b16", [](u32 a, u32 b) { return (a & 0xFFFF) | b << 16; });
  salu(table, "s_pack_lh_b32_b16", [](u32 a, u32 b) { return (a & 0xFFFF) | (b & 0xFFFF0000); });
  salu(table, "s_pack_hh_b32_b16", [](u32 a, u32 b) { return a >> 16 | (b & 0xFFFF0000); });
}

}  // namespace

void add_scalar(Table& table) {
  add_arithmetic(table);
  add_width<u32>(table, "32");
  add_width<u64>(table, "64");

  logic(table, "and", [](auto a, auto b) { return a & b; });
  logic(table, "or", [](auto a, auto b) { return a | b; });
  logic(table, "xor", [](auto a, auto b) { return a ^ b; });
  logic(table, "andn2", [](auto a, auto b) { return a & ~b; });
  logic(table, "orn2", [](auto a, auto b) { return a | ~b; });
  logic(table, "nand", [](auto a, auto b) { return ~(a & b); });
  logic(table, "nor", [](auto a, auto b) { return ~(a | b); });
  logic(table, "xnor", [](auto a, auto b) { return ~(a ^ b); });
  exec_logic<true>(table, "s_andn1", [](u64 a, u64 exec) { return ~a & exec; });
  exec_logic<true>(table, "s_orn1", [](u64 a, u64 exec) { return ~a | exec; });
  exec_logic<false>(table, "s_andn1", [](u64 a, u64 exec) { return ~a & exec; });
  exec_logic<false>(table, "s_andn2", [](u64 a, u64 exec) { return a & ~exec; });

  comparison(table, "eq", [](auto a, auto b) { return a == b; });
  comparison(table, "lg", [](auto a, auto b) { return a != b; });
  comparison(table, "gt", [](auto a, auto b) { return a > b; });
  comparison(table, "ge", [](auto a, auto b) { return a >= b; });
  comparison(table, "lt", [](auto a, auto b) { return a < b; });
  comparison(table, "le", [](auto a, auto b) { return a <= b; });
  salu(table, "s_cmp_eq_u64", [](u64 a, u64 b) { return a == b; });
  salu(table, "s_cmp_lg_u64", [](u64 a, u64 b) { return a != b; });
}

}  // namespace hipsmith
