// Packed arithmetic: one function applied to the low and the high half of each operand.
#include "bits.hpp"
#include "lanewise.hpp"

namespace hipsmith {
namespace {

// The half of an operand that op_sel (for the low result) or op_sel_hi (for the high) picks.
template <class T>
class Half {
 public:
  [[gnu::always_inline]] Half(const Wave& wave, const Instruction& in, int source, bool high) {
    const bool upper = (high ? in.op_sel_hi : in.op_sel) >> source & 1;
    const bool negated = (high ? in.neg_hi : in.neg_lo) >> source & 1;
    load_plain(wave, in.operands[1 + source], sizeof(T) == 4 && upper, word_);
    if (sizeof(T) == 2) word_.all() >>= upper ? 16u : 0u;
    word_.all() ^= u32{negated} << (kWidth<T> - 1);
    if (std::is_same_v<T, f32> && !(wave.mode() & Mode::kDenormalInputs)) [[unlikely]] {
      const auto is_normal =
          bit_cast<Vector<u32, kLanes>>((word_.all() & Ieee<f32>::kInfinity) != 0);
      word_.all() &= is_normal | Ieee<f32>::kSign;
    }
  }

  T operator[](int lane) const { return from_bits<T>(word_[lane]); }

 private:
  Lanes word_;
};

template <class Function, class = decltype(&Function::operator())>
struct Packed;

template <class Function, class T, class... Parameters>
struct Packed<Function, T (Function::*)(Parameters...) const> {
  static void execute(Wave& wave, const Instruction& in) {
    Lanes halves[2];
    for (bool high : {false, true}) {
      [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        compute(wave, in, halves[high], Half<Parameters>(wave, in, kIndex, high)...);
      }(std::index_sequence_for<Parameters...>{});
      apply_mode<T>(wave, in, halves[high], wave.exec());
    }
    Lanes* target = wave.registers(in.operands[0]);
    if constexpr (sizeof(T) == 2) {
      halves[0].all() |= halves[1].all() << 16;
    } else {
      assign(target[1], halves[1], wave.exec());
    }
    assign(target[0], halves[0], wave.exec());
  }

  [[gnu::always_inline]] static void compute(const Wave& wave, const Instruction& in,
                                             Lanes& __restrict out,
                                             const Half<Parameters>&... sources) {
#pragma clang loop vectorize_width(kHostLanes) \
    interleave_count(sizeof(T) == 4 ? kLanes / kHostLanes : 1)
    for (int lane = 0; lane < kLanes; ++lane) out[lane] = to_bits(Function{}(sources[lane]...));
    if constexpr (kIsFloat<T>) {
      if (!in.has(Instruction::kClamp)) return;
      const bool clamps_nan = wave.mode() & Mode::kClampsNan;
      for (u32& bits : out.value) bits = to_bits(clamped(from_bits<T>(bits), clamps_nan));
    }
  }

  static void add(Table& table, const Text& name, Handler handler = execute) {
    const Text type = sizeof(T) == 4 ? "f32x2" : kIsFloat<T> ? "f16x2" : "b32";
    Text signature = Text("=") + type;
    for (size_t i = 0; i < sizeof...(Parameters); ++i) signature = signature + " " + type;
    table.add(name, signature, Unit::kVector, handler,
              kIsFloat<T> ? "op_sel op_sel_hi neg_lo neg_hi clamp" : "op_sel op_sel_hi");
  }
};

template <class Function>
void packed(Table& table, const Text& name, Function) {
  Packed<Function>::add(table, name);
}

// One that has a function for IEEE mode, and another for when that is off.
template <class On, class Off>
void packed(Table& table, const Text& name, On, Off) {
  Packed<On>::add(table, name, [](Wave& wave, const Instruction& in) {
    wave.mode() & Mode::kIeee ? Packed<On>::execute(wave, in) : Packed<Off>::execute(wave, in);
  });
}

// The low word comes from the first source and the high word from the second, both by op_sel.
void move_packed(Wave& wave, const Instruction& in) {
  Lanes words[2];
  for (int word : {0, 1}) {
    words[word] = read_plain(wave, in.operands[1 + word], in.op_sel >> word & 1, words[word]);
  }
  write_registers(wave, in.operands[0], words);
}

}  // namespace

void add_packed(Table& table) {
  table.add("v_pk_mov_b32", "=f32x2 f32x2 f32x2", Unit::kVector, move_packed, "op_sel op_sel_hi");
  packed(table, "v_pk_add_f32", [](f32 a, f32 b) { return a + b; });
  packed(table, "v_pk_mul_f32", [](f32 a, f32 b) { return a * b; });
  packed(table, "v_pk_fma_f32", [](f32 a, f32 b, f32 c) { return fused(a, b, c); });

  packed(table, "v_pk_add_f16", [](f16 a, f16 b) -> f16 { return a + b; });
  packed(table, "v_pk_mul_f16", [](f16 a, f16 b) -> f16 { return a * b; });
  packed(table, "v_pk_fma_f16", [](f16 a, f16 b, f16 c) { return fused(a, b, c); });
  packed(
      table, "v_pk_min_f16", [](f16 a, f16 b) { return min_number(a, b); },
      [](f16 a, f16 b) { return min_number(a, b, false); });
  packed(
      table, "v_pk_max_f16", [](f16 a, f16 b) { return max_number(a, b); },
      [](f16 a, f16 b) { return max_number(a, b, false); });
  packed(table, "v_pk_minimum3_f16", [](f16 a, f16 b, f16 c) { return minimum(minimum(a, b), c); });
  packed(table, "v_pk_maximum3_f16", [](f16 a, f16 b, f16 c) { return maximum(maximum(a, b), c); });

  packed(table, "v_pk_add_u16", [](u16 a, u16 b) -> u16 { return a + b; });
  table.alias("v_pk_add_i16", "v_pk_add_u16");
  packed(table, "v_pk_sub_u16", [](u16 a, u16 b) -> u16 { return a - b; });
  table.alias("v_pk_sub_i16", "v_pk_sub_u16");
  packed(table, "v_pk_add_u16 clamp", [](u16 a, u16 b) { return saturate<u16>(a + b); });
  packed(table, "v_pk_add_i16 clamp", [](i16 a, i16 b) { return saturate<i16>(a + b); });
  packed(table, "v_pk_sub_u16 clamp", [](u16 a, u16 b) { return saturate<u16>(a - b); });
  packed(table, "v_pk_sub_i16 clamp", [](i16 a, i16 b) { return saturate<i16>(a - b); });
  packed(table, "v_pk_mul_lo_u16", [](u16 a, u16 b) -> u16 { return a * b; });
  packed(table, "v_pk_mad_u16", [](u16 a, u16 b, u16 c) -> u16 { return a * b + c; });
  table.alias("v_pk_mad_i16", "v_pk_mad_u16");
  packed(table, "v_pk_min_u16", [](u16 a, u16 b) { return min(a, b); });
  packed(table, "v_pk_max_u16", [](u16 a, u16 b) { return max(a, b); });
  packed(table, "v_pk_min_i16", [](i16 a, i16 b) { return min(a, b); });
  packed(table, "v_pk_max_i16", [](i16 a, i16 b) { return max(a, b); });
  packed(table, "v_pk_lshlrev_b16", [](u16 n, u16 a) { return shift_left(a, n); });
  packed(table, "v_pk_lshrrev_b16", [](u16 n, u16 a) { return shift_right(a, n); });
  packed(table, "v_pk_ashrrev_i16", [](u16 n, i16 a) { return shift_right(a, n); });
}

}  // namespace hipsmith
