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
  Source(const Wave& wave, const Instruction& in, int) : Source<T>(wave, in, 0) {}
  auto reader() const {
    return [read = Source<T>::reader()](int lane) { return Old<T>{read(lane)}; };
  }
};

template <>
struct Source<Context> {
  Source(const Wave& wave, const Instruction& in, int)
      : shared{0, wave.mode(), {in.op_sel, in.neg_lo, in.neg_hi, in.bitop3}} {}
  auto reader() const {
    return [shared = shared](int lane) { return Context{lane, shared.mode, shared.in}; };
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
  [[gnu::noinline]] Source(const Wave& wave, const Instruction& in, int slot) {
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
struct Result<Flagged<T>> {
  Result(const Wave& wave, const Instruction& in, int) : value(wave, in, 0), flag(wave, in, 1) {}
  auto writer() const {
    return [values = value.writer(), flags = flag.writer()](int lane, Flagged<T> result) {
      values(lane, result.value), flags(lane, result.flag);
    };
  }
  void finish(Wave& wave, const Instruction& in) { value.finish(wave, in), flag.finish(wave, in); }
  Result<T> value;
  Result<bool> flag;
};

template <class T>
constexpr bool kIsOld = false;
template <class T>
constexpr bool kIsOld<Old<T>> = true;
template <class T>
constexpr bool kIsFlagged = false;
template <class T>
constexpr bool kIsFlagged<Flagged<T>> = true;

template <class Function, class = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class R, class... Parameters>
struct Lanewise<Function, R (Function::*)(Parameters...) const> {
  static constexpr bool kAccumulates = (kIsOld<Parameters> || ...);
  static constexpr int kFirstSlot = 1 + kIsFlagged<R> - kAccumulates;

  static void execute(Wave& wave, const Instruction& in) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      compute(wave, in, Source<Parameters>(wave, in, kFirstSlot + kIndex).reader()...);
    }(std::index_sequence_for<Parameters...>{});
  }

  [[gnu::always_inline]] static void compute(Wave& wave, const Instruction& in, auto... read) {
    Result<R> result(wave, in, 0);
    const auto write = result.writer();
    // The destination may be a source, but no lane reads what another writes.
#pragma clang loop vectorize(assume_safety) vectorize_width(kHostLanes)
    for (int lane = 0; lane < kLanes; ++lane) write(lane, Function{}(read(lane)...));
    result.finish(wave, in);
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
  return table.add(name, Row::signature(), unit, Row::execute,
                   modifiers ? modifiers : Row::kModifiers);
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
