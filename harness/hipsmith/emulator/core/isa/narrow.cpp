// Conversions to and from FP8, FP6 and FP4.
//
// The scaled forms look only at their scale's exponent field. Narrowing divides by that power of
// two, and widening multiplies.
#include "bits.hpp"
#include "fnuz.hpp"
#include "lanewise.hpp"

namespace hipsmith {
namespace {

constexpr f32 reciprocal(f32 scale) {
  const u32 field = exponent_field(scale);
  return bit_cast<f32>(field < 254 ? (254 - field) << 23 : field == 254 ? 1u << 22 : ~0u >> 1);
}

// FP4 and FP6 always saturate; FP8 only in the mode that saturates f16.
template <class Format>
constexpr u32 narrow(f32 value, f32 scale, u32 mode) {
  return Format::encode(value * reciprocal(scale), Format::kBits < 8 || mode & Mode::kSaturate);
}

template <class Format>
constexpr u32 narrow_two(f32 first, f32 second, f32 scale, const Context& at) {
  return narrow<Format>(first, scale, at.mode) | narrow<Format>(second, scale, at.mode)
                                                     << Format::kBits;
}

template <class Format>
constexpr u32 narrow_stochastically(f32 value, u32 random, f32 scale, u32 mode) {
  const bool saturates = Format::kBits < 8 || mode & Mode::kSaturate;
  return Format::encode_stochastically(value * reciprocal(scale), random, saturates);
}

template <class Format, class Wide>
constexpr Wide widen(u32 code, f32 scale) {
  return Format::decode(code) * f32(decode_scale(exponent_field(scale)));
}

template <class Format, class Wide>
constexpr Pair<Wide> widen_two(u32 codes, f32 scale) {
  return {widen<Format, Wide>(codes, scale), widen<Format, Wide>(codes >> Format::kBits, scale)};
}

// Two bits of op_sel number a byte: the low two in the source, the next two in the destination.
constexpr u32 chosen_byte(u32 word, const Context& at) { return word >> (at.in.op_sel & 3) * 8; }

constexpr u32 with_byte(u32 old, u32 byte, const Context& at) {
  const u32 shift = (at.in.op_sel >> 2) * 8;
  return (old & ~(0xFFu << shift)) | byte << shift;
}

// The conversions of two values at a time, between `Format` and `Wide`.
template <class Format, class Wide>
void add_pairs(Table& table, const Text& format) {
  const Text to_narrow = "v_cvt_scalef32_pk_" + format + "_" + kTypeName<Wide>;
  const Text to_wide = Text("v_cvt_scalef32_pk_") + kTypeName<Wide> + "_" + format;
  if constexpr (Format::kBits == 8) {
    valu_halves(table, to_wide, [](u16 a, f32 scale) { return widen_two<Format, Wide>(a, scale); });
  } else {
    valu_bytes(table, to_wide, [](u32 a, f32 scale, Context at) {
      return widen_two<Format, Wide>(chosen_byte(a, at), scale);
    });
  }

  if constexpr (Format::kBits == 8 && sizeof(Wide) == 4) {
    valu_halves(table, to_narrow, [](f32 a, f32 b, f32 scale, Context at) -> u16 {
      return narrow_two<Format>(a, b, scale, at);
    });
  } else if constexpr (Format::kBits == 8) {
    valu_halves(table, to_narrow, [](Pair<Wide> a, f32 scale, Context at) -> u16 {
      return narrow_two<Format>(a.low, a.high, scale, at);
    });
  } else if constexpr (sizeof(Wide) == 4) {
    valu_bytes(table, to_narrow, [](Old<u32> d, f32 a, f32 b, f32 scale, Context at) {
      return with_byte(d, narrow_two<Format>(a, b, scale, at), at);
    });
  } else {
    valu_bytes(table, to_narrow, [](Old<u32> d, Pair<Wide> a, f32 scale, Context at) {
      return with_byte(d, narrow_two<Format>(a.low, a.high, scale, at), at);
    });
  }
}

// One FP8 value or two of FP4, to a byte.
template <class Format, class Wide>
void add_stochastic(Table& table, const Text& format) {
  const Text types = format + "_" + kTypeName<Wide>;
  if constexpr (Format::kBits == 8) {
    valu_bytes(table, "v_cvt_scalef32_sr_" + types,
               [](Old<u32> d, Wide a, u32 random, f32 scale, Context at) {
                 return with_byte(d, narrow_stochastically<Format>(a, random, scale, at.mode), at);
               });
  } else {
    valu_bytes(table, "v_cvt_scalef32_sr_pk_" + types,
               [](Old<u32> d, Pair<Wide> a, u32 random, f32 scale, Context at) {
                 const u32 low = narrow_stochastically<Format>(a.low, random, scale, 0);
                 const u32 high =
                     narrow_stochastically<Format>(a.high, next_random(random), scale, 0);
                 return with_byte(d, low | high << 4, at);
               });
  }
}

template <class Format>
void add_unscaled(Table& table, const Text& format, const Text& flavour = "") {
  valu(table, "v_cvt_f32_" + format + flavour, [](u32 a) { return Format::decode(a); });
  valu(table, "v_cvt_pk_f32_" + format + flavour,
       [](u32 a) { return widen_two<Format, f32>(a, 1); });
  valu_halves(table, "v_cvt_pk_" + format + "_f32" + flavour,
              [](f32 a, f32 b, Context at) -> u16 { return narrow_two<Format>(a, b, 1, at); });
  valu_bytes(table, "v_cvt_sr_" + format + "_f32" + flavour,
             [](Old<u32> d, f32 a, u32 random, Context at) {
               return with_byte(d, narrow_stochastically<Format>(a, random, 1, at.mode), at);
             });
}

template <class Format>
void add_eight_bits(Table& table, const Text& format) {
  add_unscaled<Format>(table, format);
  valu_bytes(table, "v_cvt_scalef32_f32_" + format, [](u32 a, f32 scale, Context at) {
    return widen<Format, f32>(chosen_byte(a, at), scale);
  });
  valu_bytes(table, "v_cvt_scalef32_f16_" + format, [](Old<Pair<f16>> d, u32 a, f32 s, Context at) {
    const f16 value = widen<Format, f16>(chosen_byte(a, at), s);
    return at.in.op_sel >> 2 ? Pair<f16>{d.value.low, value} : Pair<f16>{value, d.value.high};
  });
}

// FP6 goes 32 values at a time, packed into 6 registers.
constexpr int kBlock = 32, kBlockWords = 6;

// The values lie in one operand, but those of the 2xpk16 form come from two in turn. Each element
// of a stochastic form takes the next random number.
template <class Format, class Wide, bool kIsStochastic>
void narrow_block(Wave& wave, const Instruction& in) {
  constexpr bool kAlternates = sizeof(Wide) == 4 && !kIsStochastic;
  const Source<f32> scale(wave, in, in.operand_count - 1);
  const bool flushes = sizeof(Wide) == 4 && !(wave.mode() & Mode::kDenormalInputs);
  Lanes codes[kBlockWords + 1] = {}, random;
  if (kIsStochastic) load_plain(wave, in.operands[2], 0, random);
  for (int element = 0; element < kBlock; ++element) {
    const int word = element * 6 / 32, shift = element * 6 % 32;
    const Lanes* registers = wave.registers(in.operands[1 + (kAlternates && element % 2)]);
    Lanes values;
    unpack(registers, kWidth<Wide>, element >> kAlternates, values);
    for (int lane = 0; lane < kLanes; ++lane) {
      const f32 given = from_bits<Wide>(values[lane]), value = flushes ? flushed(given) : given;
      u32 code;
      if constexpr (kIsStochastic) {
        code = narrow_stochastically<Format>(value, random[lane], scale[lane], 0);
        random[lane] = next_random(random[lane]);
      } else {
        code = narrow<Format>(value, scale[lane], 0);
      }
      codes[word][lane] |= code << shift;
      codes[word + 1][lane] |= code >> 1 >> (31 - shift);
    }
  }
  write_registers(wave, in.operands[0], codes);
}

template <class Format, class Wide>
void widen_block(Wave& wave, const Instruction& in) {
  const Source<f32> scale(wave, in, 2);
  Lanes values[kBlock] = {};
  for (int element = 0; element < kBlock; ++element) {
    const u32 bit = element * kWidth<Wide>;
    Lanes codes;
    unpack(wave.registers(in.operands[1]), 6, element, codes);
    for (int lane = 0; lane < kLanes; ++lane) {
      values[bit / 32][lane] |= to_bits(widen<Format, Wide>(codes[lane], scale[lane])) << bit % 32;
    }
  }
  write_registers(wave, in.operands[0], values);
}

template <class Format, class Wide>
void add_blocks(Table& table, const Text& format) {
  const Text wide = kTypeName<Wide>, stem = "v_cvt_scalef32_";
  table.add(stem + (sizeof(Wide) == 4 ? "2xpk16_" : "pk32_") + format + "_" + wide,
            sizeof(Wide) == 4 ? "=b32 b32 b32 f32" : "=b32 b32 f32", Unit::kVector,
            narrow_block<Format, Wide, false>);
  table.add(stem + "sr_pk32_" + format + "_" + wide, "=b32 b32 b32 f32", Unit::kVector,
            narrow_block<Format, Wide, true>);
  table.add(stem + "pk32_" + wide + "_" + format, "=b32 b32 f32", Unit::kVector,
            widen_block<Format, Wide>);
}

template <class Wide>
void add_formats(Table& table) {
  add_pairs<Fp8, Wide>(table, "fp8");
  add_pairs<Bf8, Wide>(table, "bf8");
  add_pairs<Fp4, Wide>(table, "fp4");
  add_stochastic<Fp8, Wide>(table, "fp8");
  add_stochastic<Bf8, Wide>(table, "bf8");
  add_stochastic<Fp4, Wide>(table, "fp4");
  add_blocks<Fp6, Wide>(table, "fp6");
  add_blocks<Bf6, Wide>(table, "bf6");
}

}  // namespace

void add_narrow(Table& table) {
  add_eight_bits<Fp8>(table, "fp8");
  add_eight_bits<Bf8>(table, "bf8");
  add_unscaled<Fp8Fnuz>(table, "fp8", " fnuz");
  add_unscaled<Bf8Fnuz>(table, "bf8", " fnuz");
  add_formats<f32>(table);
  add_formats<f16>(table);
  add_formats<bf16>(table);
}

}  // namespace hipsmith
