// The matrix instructions. Each gives sum + x * transpose(y), 16x16 or 32x32 by the sum's type.
#pragma once

#include "types.h"

namespace cdna {

// A lane's operand of a scaled MFMA: 32 codes of FP4 or FP8, and the E8M0 scale of a block.
template <class T>
struct Scaled {
  Vector<uint32_t, kBits<T>> codes;
  uint32_t scale;
};

// 16x16x128 or 32x32x64, on gfx950. XByte and YByte choose a byte of each scale register; stock
// clang 20 silently takes byte 0 whatever they say.
template <int XByte, int YByte, class X, class Y, class Sum>
INLINE Sum mfma(Scaled<X> x, Scaled<Y> y, Sum sum) {
  // Before clang 22 a constant or uniform scale is encoded so that the hardware reads bits 30:23.
  asm("" : "+v"(x.scale));
  asm("" : "+v"(y.scale));
  const auto widen = [](auto codes) {
    if constexpr (sizeof codes == 32) {
      return bit_cast<Vector<int, 8>>(codes);
    } else {
      return bit_cast<Vector<int, 8>>(
          __builtin_shufflevector(codes, codes, 0, 1, 2, 3, -1, -1, -1, -1));
    }
  };
  constexpr int kX = kSame<X, fp4> ? 4 : 0, kY = kSame<Y, fp4> ? 4 : 0;  // the formats' numbers
  if constexpr (kSame<Sum, f32x4>) {
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(widen(x.codes), widen(y.codes), sum, kX,
                                                            kY, XByte, x.scale, YByte, y.scale);
  } else {
    return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(widen(x.codes), widen(y.codes), sum, kX,
                                                           kY, XByte, x.scale, YByte, y.scale);
  }
}

// Operands of 8 bytes a lane work on both GPUs, and those of 16 on gfx950.
#define CDNA_MFMA(T, Bits, Operand, small, large)                   \
  template <class Sum>                                              \
  INLINE Sum mfma(T, Bits x, Bits y, Sum sum) {                     \
    const auto a = bit_cast<Operand>(x), b = bit_cast<Operand>(y);  \
    if constexpr (kSame<Sum, f32x4>)                                \
      return __builtin_amdgcn_mfma_f32_##small(a, b, sum, 0, 0, 0); \
    else                                                            \
      return __builtin_amdgcn_mfma_f32_##large(a, b, sum, 0, 0, 0); \
  }

using i16x4 = Vector<short, 4>;
using fp16x4 = Vector<fp16, 4>;
using fp16x8 = Vector<fp16, 8>;
using bf16x8 = Vector<bf16, 8>;
CDNA_MFMA(fp8, u32x2, long, 16x16x32_fp8_fp8, 32x32x16_fp8_fp8)
CDNA_MFMA(bf16, u32x2, i16x4, 16x16x16bf16_1k, 32x32x8bf16_1k)
CDNA_MFMA(fp16, u32x2, fp16x4, 16x16x16f16, 32x32x8f16)
CDNA_MFMA(bf16, u32x4, bf16x8, 16x16x32_bf16, 32x32x16_bf16)
CDNA_MFMA(fp16, u32x4, fp16x8, 16x16x32_f16, 32x32x16_f16)
#undef CDNA_MFMA

}  // namespace cdna
