// Reading and writing vector operands, with the modifiers that any vector instruction may carry.
#pragma once

#include "../wave.hpp"
#include "ieee.hpp"

namespace hipsmith {

template <class T>
constexpr bool kIsFloat =
    std::is_floating_point_v<T> || std::is_same_v<T, f16> || std::is_same_v<T, bf16>;

// A type's word in a signature.
template <class T>
constexpr const char* kTypeName = sizeof(T) == 8   ? "b64"
                                  : sizeof(T) == 2 ? "b16"
                                                   : "b32";
template <>
constexpr inline const char* kTypeName<bool> = "b64";
template <>
constexpr inline const char* kTypeName<i64> = "i64";
template <>
constexpr inline const char* kTypeName<f16> = "f16";
template <>
constexpr inline const char* kTypeName<bf16> = "bf16";
template <>
constexpr inline const char* kTypeName<f32> = "f32";
template <>
constexpr inline const char* kTypeName<f64> = "f64";
template <>
constexpr inline const char* kTypeName<Pair<f16>> = "f16x2";
template <>
constexpr inline const char* kTypeName<Pair<bf16>> = "bf16x2";

// Applies DPP, a byte or word select, abs and neg, in that order. `sign` is the bit they act on.
void read_modified(const Wave& wave, const Instruction& in, const Operand& operand, int word,
                   u32 sign, Lanes& out);
// Honours a destination select.
void write_modified(const Wave& wave, const Operand& operand, const Lanes& value, u64 lanes);
// Writes every register of `operand`, in the lanes of EXEC.
void write_registers(const Wave& wave, const Operand& operand, const Lanes* values);
void flush_denormals(const Lanes& values, Lanes& out);
// The emulator cannot tell an f16 that overflowed from a true infinity, as the saturating mode
// must.
void refuse_if_saturating(Wave& wave, const Instruction& in, const Lanes& halves, u64 lanes);
// Element `index` of those that are packed into `registers`, in the low `bits` of each lane.
void unpack(const Lanes* registers, int bits, int index, Lanes& out);
// EXEC, less the lanes that DPP keeps from writing.
u64 dpp_enabled(const Wave& wave, const Instruction& in);

inline u64 enabled(const Wave& wave, const Instruction& in) {
  return in.lane_map ? dpp_enabled(wave, in) : wave.exec();
}

// One 32-bit word of an operand in every lane: the register itself if possible, else `spare`.
inline const Lanes& read_plain(const Wave& wave, const Operand& operand, int word, Lanes& spare) {
  if (operand.file == File::kVector) [[likely]]
    return wave.registers(operand)[word];
  spare.all() = wave.uniform_word(operand, word);
  return spare;
}

// The same as a value, which the compiler can keep in this CPU's registers.
[[gnu::always_inline]] inline void load_plain(const Wave& wave, const Operand& operand, int word,
                                              Lanes& out) {
  if (operand.file == File::kVector) {
    out.all() = wave.registers(operand)[word].all();
  } else {
    out.all() = wave.uniform_word(operand, word);
  }
}

// `sign` is the bit that abs and neg act on.
[[gnu::always_inline]] inline void apply_signs(const Operand& operand, u32 sign, Lanes& value) {
  const u32 cleared = operand.modifiers & Operand::kAbs ? sign : 0;
  const u32 flipped = operand.modifiers & Operand::kNeg ? sign : 0;
  value.all() = (value.all() & ~cleared) ^ flipped;
}

inline const Lanes& read(const Wave& wave, const Instruction& in, const Operand& operand, int word,
                         u32 sign, Lanes& spare) {
  if (!operand.modifiers) [[likely]]
    return read_plain(wave, operand, word, spare);
  read_modified(wave, in, operand, word, sign, spare);
  return spare;
}

// Whether values go from registers to the arithmetic and back as they are, but for floats' signs.
template <bool kHasFloats>
[[gnu::always_inline]] inline bool is_plain(const Wave& wave, const Instruction& in) {
  constexpr u32 kDenormals = Mode::kDenormalInputs | Mode::kDenormalOutputs;
  return !in.has(Instruction::kModified | (kHasFloats ? 0 : Instruction::kSigned)) &&
         (!kHasFloats || (wave.mode() & (kDenormals | Mode::kSaturate)) == kDenormals);
}

// An operand as a T in each lane.
template <class T>
class Source {
 public:
  // `is_plain` promises what the function of that name tests.
  [[gnu::always_inline]] Source(const Wave& wave, const Instruction& in, int slot,
                                bool is_plain = false) {
    const Operand& operand = in.operands[slot];
    if constexpr (std::is_same_v<T, bool>) {
      spread(wave.uniform(operand), spare_[0]);
      words_ = spare_;
    } else if (is_plain) {
      for (int word = 0; word < kWords; ++word) load_plain(wave, operand, word, spare_[word]);
      if (!std::is_integral_v<T> && operand.modifiers)
        apply_signs(operand, kSign, spare_[kWords - 1]);
      words_ = spare_;
    } else {
      for (int word = kWords - 1; word >= 0; --word) {
        words_ = &read(wave, in, operand, word, word + 1 < kWords ? 0 : kSign, spare_[word]);
      }
    }
    if (std::is_same_v<T, f32> && !is_plain && !(wave.mode() & Mode::kDenormalInputs))
        [[unlikely]] {
      flush_denormals(*words_, spare_[0]);
      words_ = spare_;
    }
  }

  // A function of the lane. It is one pointer, so that it reaches a loop in a register.
  auto reader() const {
    return [words = words_](int lane) -> T {
      if constexpr (std::is_same_v<T, bool>) {
        return words[0][lane];
      } else {
        return from_bits<T>(words[0][lane] | u64{kWords == 2 ? words[1][lane] : 0} << 32);
      }
    };
  }

  T operator[](int lane) const { return reader()(lane); }

 private:
  static constexpr int kWords = sizeof(T) == 8 ? 2 : 1;
  static constexpr u32 kSign = 1u << (8 * sizeof(T) - 1) % 32;  // in the last word
  const Lanes* words_;  // all in registers, or all in `spare_`
  Lanes spare_[kWords];
};

// What MODE does to results of type T.
template <class T>
void apply_mode(Wave& wave, const Instruction& in, Lanes& values, u64 lanes) {
  if (std::is_same_v<T, f32> && !(wave.mode() & Mode::kDenormalOutputs)) [[unlikely]]
    flush_denormals(values, values);
  constexpr bool kHalves = std::is_same_v<T, f16> || std::is_same_v<T, Pair<f16>>;
  if (kHalves && wave.mode() & Mode::kSaturate) [[unlikely]]
    refuse_if_saturating(wave, in, values, lanes);
}

// The registers that hold a T in each lane, on their way to the destination.
template <class T>
struct Result {
  static constexpr int kWords = sizeof(T) == 8 ? 2 : 1;
  Lanes words[kWords];

  void set(int lane, T value) {
    words[0][lane] = to_bits(value);
    if constexpr (kWords == 2) words[1][lane] = to_bits(value) >> 32;
  }

  [[gnu::always_inline]] void assign_to(Lanes* registers, u64 lanes) const {
    for (int word = 0; word < kWords; ++word) assign(registers[word], words[word], lanes);
  }

  // To the first operand, through every modifier and the mode.
  void write(Wave& wave, const Instruction& in, u64 lanes) {
    const Operand& operand = in.operands[0];
    if constexpr (kIsFloat<T>) {
      if (in.has(Instruction::kClamp | Instruction::kOutputScale)) [[unlikely]]
        modify(wave, in);
    }
    apply_mode<T>(wave, in, words[0], lanes);
    if (operand.modifiers) return write_modified(wave, operand, words[0], lanes);
    assign_to(wave.registers(operand), lanes);
  }

 private:
  [[gnu::noinline]] void modify(Wave& wave, const Instruction& in) {
    const bool scales = in.has(Instruction::kOutputScale);
    // Hardware ignores the scale in any other case, which whoever wrote it did not mean.
    if (scales && (sizeof(T) != 4 || wave.mode() & (Mode::kIeee | Mode::kDenormalOutputs)))
      return wave.refuse(in, "lacks output modifiers in a mode where hardware ignores them");
    const T factor = in.has(Instruction::kHalved) ? 0.5 : in.has(Instruction::kTimes2) ? 2 : 4;
    for (int lane = 0; lane < kLanes; ++lane) {
      const u64 bits = words[0][lane] | u64{words[kWords - 1][lane]} << 32;
      T value = from_bits<T>(bits);
      if (scales) value = exponent_field(T(value * factor)) ? T(value * factor) : T(0);
      if (in.has(Instruction::kClamp)) value = clamped(value, wave.mode() & Mode::kClampsNan);
      set(lane, value);
    }
  }
};

}  // namespace hipsmith
