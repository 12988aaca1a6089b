// Turns a function of one lane's values into a row of the table:
//
//     valu(table, "v_add_f32", [](f32 a, f32 b) { return a + b; });
//
// The parameter and result types give the row's signature. A bool is a lane's bit of a scalar mask.
#pragma once

#include <utility>

#include "operands.hpp"
#include "table.hpp"

// A function that calls the C library is not vectorised, and need not be.
#pragma clang diagnostic ignored "-Wpass-failed"

namespace hipsmith {

// As the first parameter: the destination's old value.
template <class T>
struct Old {
  T value;
  operator T() const { return value; }
};

// As the last parameter: the lane's number, MODE, and the instruction's raw modifiers.
struct Context {
  int lane;
  u32 mode;
  struct {
    u32 op_sel, neg_lo, neg_hi, bitop3;
  } in;
};

// As the last parameter: the lane's bit of VCC, where the assembly does not show that operand.
struct Vcc {
  bool value;
};

// As a parameter: a float that is not flushed, even in a mode that flushes denormals.
template <class T>
struct Kept {
  T value;
};

// As a parameter: an f16 or an f32, as the operand's bit of op_sel_hi says.
struct Mixed {
  f32 value;
  operator f32() const { return value; }
};

template <>
constexpr inline const char* kTypeName<Vcc> = "vcc";
template <class T>
constexpr inline const char* kTypeName<Kept<T>> = kTypeName<T>;
template <>
constexpr inline const char* kTypeName<Mixed> = "mixed";

// As the result: a value and a bit for a second, scalar destination.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

// A 32-bit sum or difference, worked out in 64 bits, and its carry or borrow.
constexpr Flagged<u32> carried(u64 wide) { return {u32(wide), wide >> 32 != 0}; }

template <class T>
struct Source<Old<T>> : Source<T> {
  [[gnu::always_inline]] Source(const Wave& wave, const Instruction& in, int, bool is_plain)
      : Source<T>(wave, in, 0, is_plain) {}
  auto reader() const {
    return [read = Source<T>::reader()](int lane) { return Old<T>{read(lane)}; };
  }
};

template <>
struct Source<Context> {
  Source(const Wave& wave, const Instruction& in, int, bool)
      : shared{0, wave.mode(), {in.op_sel, in.neg_lo, in.neg_hi, in.bitop3}} {}
  auto reader() const {
    return [this](int lane) { return Context{lane, shared.mode, shared.in}; };
  }
  Context shared;
};

template <>
struct Source<Vcc> : Source<bool> {
  using Source<bool>::Source;
  auto reader() const {
    return [read = Source<bool>::reader()](int lane) { return Vcc{read(lane)}; };
  }
};

template <>
struct Source<Mixed> {
  [[gnu::noinline]] Source(const Wave& wave, const Instruction& in, int slot, bool) {
    const auto fill = [&](const auto& source) {
      for (int lane = 0; lane < kLanes; ++lane) values[lane] = source[lane];
    };
    in.op_sel_hi >> (slot - 1) & 1 ? fill(Source<f16>(wave, in, slot))
                                   : fill(Source<f32>(wave, in, slot));
  }
  auto reader() const {
    return [this](int lane) { return Mixed{values[lane]}; };
  }
  f32 values[kLanes];
};

template <class T>
constexpr bool kIsOld = false;
template <class T>
constexpr bool kIsOld<Old<T>> = true;
template <class T>
constexpr bool kIsFlagged = false;
template <class T>
constexpr bool kIsFlagged<Flagged<T>> = true;

template <class T>
struct Unflagged {
  using Type = T;
};
template <class T>
struct Unflagged<Flagged<T>> : Unflagged<T> {};

// What the rows with one signature have in common: how operands reach their loop, and results
// leave.
template <class R, class... Parameters>
struct Operands {
  static constexpr bool kAccumulates = (kIsOld<Parameters> || ...);
  static constexpr int kFirstSlot = 1 + kIsFlagged<R> - kAccumulates;
  using Value = typename Unflagged<R>::Type;
  // It writes `lanes` of `out`, and returns the flags if there are any.
  using Loop = u64(Lanes* out, u64 lanes, decltype(std::declval<Source<Parameters>>().reader())...);

  static constexpr bool kHasFloats =
      !(std::is_integral_v<Value> && ... && std::is_integral_v<Parameters>);

  template <Loop* kLoop, size_t... kIndex>
  [[gnu::always_inline]] static void run_plain(Wave& wave, const Instruction& in,
                                               std::index_sequence<kIndex...>) {
    const u64 flags = kLoop(wave.registers(in.operands[0]), wave.exec(),
                            Source<Parameters>(wave, in, kFirstSlot + kIndex, true).reader()...);
    if (kIsFlagged<R>) wave.set_uniform(in.operands[1], flags & wave.exec());
  }

  template <size_t... kIndex>
  [[gnu::noinline]] static void run_modified(Wave& wave, const Instruction& in, Loop* loop,
                                             std::index_sequence<kIndex...>) {
    Result<Value> result;
    const u64 flags = loop(result.words, kAllLanes,
                           Source<Parameters>(wave, in, kFirstSlot + kIndex, false).reader()...);
    const u64 lanes = enabled(wave, in);
    result.write(wave, in, lanes);
    if (kIsFlagged<R>) wave.set_uniform(in.operands[1], flags & lanes);
  }
};

template <class Function, class = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class R, class... Parameters>
struct Lanewise<Function, R (Function::*)(Parameters...) const> {
  using Shared = Operands<R, Parameters...>;
  static constexpr bool kAccumulates = Shared::kAccumulates;

  // The frequent instructions take a few cycles, so they get a copy of their loop of their own.
  template <bool kIsFrequent>
  static void execute(Wave& wave, const Instruction& in) {
    constexpr std::index_sequence_for<Parameters...> kIndices;
    if (!is_plain<Shared::kHasFloats>(wave, in))
      return Shared::run_modified(wave, in, shared_loop, kIndices);
    if constexpr (kIsFrequent) {
      Shared::template run_plain<loop<kLanes / kHostLanes>>(wave, in, kIndices);
    } else {
      Shared::template run_plain<shared_loop>(wave, in, kIndices);
    }
  }

  template <class T>
  using Reader = decltype(std::declval<Source<T>>().reader());

  [[gnu::noinline]] static u64 shared_loop(Lanes* out, u64 lanes, Reader<Parameters>... read) {
    return loop<1>(out, lanes, read...);
  }

  template <int kInterleave>
  [[gnu::always_inline]] static u64 loop(Lanes* out, u64 lanes, Reader<Parameters>... read) {
    Result<typename Shared::Value> result;
    Lanes flags;
#pragma clang loop vectorize_width(kHostLanes) interleave_count(kInterleave)
    for (int lane = 0; lane < kLanes; ++lane) {
      const R value = Function{}(read(lane)...);
      if constexpr (kIsFlagged<R>) {
        result.set(lane, value.value), flags[lane] = value.flag;
      } else {
        result.set(lane, value);
      }
    }
    result.assign_to(out, lanes);
    return kIsFlagged<R> ? nonzero(flags) : 0;
  }

  static Text signature() {
    Text text = kAccumulates ? "+" : "=";
    if constexpr (kIsFlagged<R>) {
      text = text + kTypeName<decltype(R::value)> + " =b64";
    } else {
      text += kTypeName<R>;
    }
    const auto add = [&](bool is_operand, const char* type) {
      if (is_operand) text = text + " " + type;
    };
    (add(!kIsOld<Parameters> && !std::is_same_v<Parameters, Context>, kTypeName<Parameters>), ...);
    return text;
  }

  static constexpr const char* kModifiers =
      kIsFloat<R> ? "neg abs sdwa dpp clamp" : "neg abs sdwa dpp";
};

template <class Function>
Opcode& valu(Table& table, const Text& name, Function, const char* modifiers = nullptr,
             Unit unit = Unit::kVector) {
  using Row = Lanewise<Function>;
  return table.add(name, Row::signature(), unit, Row::template execute<false>,
                   modifiers ? modifiers : Row::kModifiers);
}

// One on which kernels spend much of their time. It runs faster, and takes longer to compile.
template <class Function>
Opcode& frequent(Table& table, const Text& name, Function function,
                 const char* modifiers = nullptr) {
  Opcode& row = valu(table, name, function, modifiers);
  row.execute = Lanewise<Function>::template execute<true>;
  return row;
}

// An instruction whose op_sel picks the half of each 16-bit operand. A 16-bit result keeps the
// destination's other half, where other instructions write zeros.
template <class Function>
Opcode& valu_halves(Table& table, const Text& name, Function function) {
  const bool is_float = std::strstr(Lanewise<Function>::kModifiers, "clamp");
  return valu(table, name, function, is_float ? "neg abs halves clamp" : "neg abs halves");
}

// One whose function reads op_sel itself, to pick a byte.
template <class Function>
Opcode& valu_bytes(Table& table, const Text& name, Function function) {
  return valu(table, name, function, "neg abs op_sel");
}

}  // namespace hipsmith
