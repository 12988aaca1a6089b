// The narrow floating-point formats. Both directions are free of branches, so they vectorise.
#pragma once

#include <type_traits>

#include "../lanes.hpp"

namespace hipsmith {

// What a format does with its largest exponent.
enum class Top {
  kIeee,     // infinity and NaN
  kNanOnly,  // numbers, but for one NaN with every bit set
  kFinite,   // numbers; what is too large saturates
};

constexpr f32 power_of_two(int exponent) { return bit_cast<f32>(u32(exponent + 127) << 23); }

template <int kExponentBits, int kMantissaBits, Top kTop>
struct Minifloat {
  static constexpr int kBits = 1 + kExponentBits + kMantissaBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr u32 kSign = 1u << (kBits - 1);
  static constexpr u32 kInfinity = kSign - (1u << kMantissaBits);
  static constexpr u32 kLargest =
      kTop == Top::kIeee ? kInfinity - 1 : kSign - (kTop == Top::kNanOnly ? 2 : 1);
  static constexpr u32 kNan = kTop == Top::kIeee      ? kInfinity | 1u << (kMantissaBits - 1)
                              : kTop == Top::kNanOnly ? kSign - 1
                                                      : 0;

  static constexpr f32 decode(u32 code) {
    const u32 magnitude = code & (kSign - 1);
    const u32 shifted = magnitude << (23 - kMantissaBits);
    const f32 subnormal = i32(magnitude) * power_of_two(1 - kBias - kMantissaBits);
    u32 bits =
        magnitude >> kMantissaBits ? shifted + (u32(127 - kBias) << 23) : bit_cast<u32>(subnormal);
    if (kTop != Top::kFinite && magnitude > kLargest) bits = shifted | 0x7F800000;
    return bit_cast<f32>(bits | (code & kSign) << (32 - kBits));
  }

  // Rounds to nearest, ties to even. From f64 there is no double rounding.
  template <class Wide>
  static constexpr u32 encode(Wide value, bool saturate = kTop == Top::kFinite) {
    using Bits = std::conditional_t<sizeof(Wide) == 4, u32, u64>;
    constexpr int kWideMantissa = sizeof(Wide) == 4 ? 23 : 52;
    constexpr Bits kWideBias = sizeof(Wide) == 4 ? 127 : 1023;
    constexpr int kDropped = kWideMantissa - kMantissaBits;
    constexpr Bits kRebias = (kWideBias - kBias) << kWideMantissa;
    constexpr Bits kSmallestNormal = kRebias + (Bits{1} << kWideMantissa);
    // Adding this leaves a subnormal's code, already rounded, in the lowest bits.
    constexpr Bits kAligner = kSmallestNormal + (Bits{kDropped} << kWideMantissa);

    const Bits bits = bit_cast<Bits>(value) & ~Bits{0} >> 1;
    const Bits subnormal =
        bit_cast<Bits>(bit_cast<Wide>(bits) + bit_cast<Wide>(kAligner)) - kAligner;
    const Bits half = (Bits{1} << (kDropped - 1)) - 1 + (bits >> kDropped & 1);
    const Bits rounded = bits < kSmallestNormal ? subnormal : (bits - kRebias + half) >> kDropped;
    const u32 code = value != value ? kNan : min<Bits>(rounded, kLargest + !saturate);
    return code | (bit_cast<Bits>(value) != bits ? kSign : 0);
  }

  // Adds the top bits of `random` to those that the format has no room for, and truncates.
  static constexpr u32 encode_stochastically(f32 value, u32 random,
                                             bool saturate = kTop == Top::kFinite) {
    const u32 bits = bit_cast<u32>(value) & ~u32{0} >> 1, field = max(bits >> 23, 1u);
    const u32 significand = bits - ((field - 1) << 23);
    const i32 binade = i32(field) - 128 + kBias;  // counted from the smallest normal one
    const u32 aligned = (max(binade, 0) << 23) + (significand >> min(max(-binade, 0), 31));
    const u32 rounded = (aligned + (random >> (9 + kMantissaBits))) >> (23 - kMantissaBits);
    const u32 code = value != value ? kNan : min(rounded, kLargest + !saturate);
    return code | (bit_cast<u32>(value) != bits ? kSign : 0);
  }
};

using Fp16 = Minifloat<5, 10, Top::kIeee>;
using Bf16 = Minifloat<8, 7, Top::kIeee>;
using Fp8 = Minifloat<4, 3, Top::kNanOnly>;
using Bf8 = Minifloat<5, 2, Top::kIeee>;
using Fp6 = Minifloat<2, 3, Top::kFinite>;
using Bf6 = Minifloat<3, 2, Top::kFinite>;
using Fp4 = Minifloat<2, 1, Top::kFinite>;

// Arithmetic on f16 is done in f64, which holds any product exactly, and rounded once.
struct f16 {
  u16 bits;

  f16() = default;
  constexpr f16(f64 value) : bits(Fp16::encode(value)) {}
  constexpr operator f64() const { return Fp16::decode(bits); }
};

struct bf16 {
  u16 bits;

  bf16() = default;
  constexpr bf16(f32 value) {
    const u32 wide = bit_cast<u32>(value);
    bits = value != value ? wide >> 16 | 0x40 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  constexpr operator f32() const { return bit_cast<f32>(u32{bits} << 16); }
};

// Two 16-bit values in one register.
template <class T>
struct Pair {
  T low, high;
};

// An E8M0 scale: 2^(byte - 127), and NaN for 0xFF.
constexpr f64 decode_scale(u32 byte) {
  return bit_cast<f64>(byte == 0xFF ? ~u64{0} >> 1 : u64{byte + 1023 - 127} << 52);
}

}  // namespace hipsmith
