// The FP8 formats of gfx942. Beside OCP's, their bias is one more, they have no infinity, and the
// code of -0 is their one NaN. A row named "NAME fnuz" serves NAME on a GPU that has these.
#pragma once

#include "formats.hpp"

namespace hipsmith {

template <int kExponentBits>
struct Fnuz {
  using Doubled = Minifloat<kExponentBits, 7 - kExponentBits, Top::kFinite>;
  static constexpr int kBits = 8;
  static constexpr u32 kNan = 0x80;

  static constexpr f32 decode(u32 code) {
    return (code & 0xFF) == kNan ? __builtin_nanf("") : Doubled::decode(code) / 2;
  }

  // Unless it saturates, what is too large becomes the code after the largest, which is NaN.
  static constexpr u32 encode(f32 value, bool saturate) {
    return with_sign(Doubled::encode(__builtin_fabsf(value) * 2, saturate), value);
  }

  static constexpr u32 encode_stochastically(f32 value, u32 random, bool saturate) {
    return with_sign(Doubled::encode_stochastically(__builtin_fabsf(value) * 2, random, saturate),
                     value);
  }

 private:
  static constexpr u32 with_sign(u32 magnitude, f32 value) {
    return value != value ? kNan : magnitude | (magnitude && value < 0 ? 0x80 : 0);
  }
};

using Fp8Fnuz = Fnuz<4>;
using Bf8Fnuz = Fnuz<5>;

}  // namespace hipsmith
