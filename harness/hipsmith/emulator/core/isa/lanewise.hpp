// Turns a function of one lane's values into a row of the table:
//
//     valu(table, "v_add_f32", [](f32 a, f32 b) { return a + b; });
//
// The parameter and result types give the row's signature. A bool is a lane's bit of a scalar mask.
#pragma once

#include <utility>

#include "operands.hpp"
#include "table.hpp"

namespace hipsmith {

// As the first parameter: the destination's old value.
template <class T>
struct Old {
  T value;
  operator T() const { return value; }
};

// As the last parameter: the lane's number and the instruction, for its raw modifiers.
struct Context {
  int lane;
  const Instruction& in;
};

// As the result: a value and a bit for a second, scalar destination.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

template <class T>
struct Source<Old<T>> : Source<T> {
  Source(const Wave& wave, const Instruction& in, int) : Source<T>(wave, in, 0) {}
  Old<T> operator[](int lane) const { return {Source<T>::operator[](lane)}; }
};

template <>
struct Source<Context> {
  Source(const Wave&, const Instruction& in, int) : in(in) {}
  Context operator[](int lane) const { return {lane, in}; }
  const Instruction& in;
};

template <class T>
struct Result<Flagged<T>> {
  void set(int lane, Flagged<T> result) {
    value.set(lane, result.value), flag.set(lane, result.flag);
  }
  void write(Wave& wave, const Instruction& in, int, u64 lanes) {
    value.write(wave, in, 0, lanes);
    flag.write(wave, in, 1, lanes);
  }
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
      compute(wave, in, Source<Parameters>(wave, in, kFirstSlot + kIndex)...);
    }(std::index_sequence_for<Parameters...>{});
  }

  [[gnu::always_inline]] static void compute(Wave& wave, const Instruction& in,
                                             const Source<Parameters>&... sources) {
    Result<R> result;
    for (int lane = 0; lane < kLanes; ++lane) result.set(lane, Function{}(sources[lane]...));
    result.write(wave, in, 0, enabled(wave, in));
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
      kIsFloat<R> ? "neg abs sdwa dpp clamp omod" : "neg abs sdwa dpp";
};

template <class Function>
Opcode& valu(Table& table, const Text& name, Function, const char* modifiers = nullptr,
             Unit unit = Unit::kVector) {
  using Row = Lanewise<Function>;
  return table.add(name, Row::signature(), unit, Row::execute,
                   modifiers ? modifiers : Row::kModifiers);
}

template <class Function>
Opcode& transcendental(Table& table, const Text& name, Function function) {
  return valu(table, name, function, nullptr, Unit::kTranscendental);
}

// A 16-bit instruction whose op_sel picks the half of each operand. It keeps the destination's
// other half, where the rest write zeros.
template <class Function>
Opcode& valu_halves(Table& table, const Text& name, Function function) {
  const bool is_float = std::strstr(Lanewise<Function>::kModifiers, "clamp");
  return valu(table, name, function, is_float ? "neg abs halves clamp omod" : "neg abs halves");
}

}  // namespace hipsmith
