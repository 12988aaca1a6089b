// Before version 22, upstream clang exchanges byte selectors 1 and 2 of the conversions that widen
// one byte (llvm-project pull request 151286). Exchanging them first gives the documented result.
// ROCm's back end is right, so hipsmith defines the macro below only when it compiles without that.
#pragma once

#ifdef HIPSMITH_EXCHANGED_SELECTORS

namespace hipsmith {

constexpr int byte_select(int byte) { return byte >> 1 | (byte & 1) << 1; }

}  // namespace hipsmith

#define __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(x, scale, byte) \
  __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(x, scale, hipsmith::byte_select(byte))
#define __builtin_amdgcn_cvt_scalef32_pk_f16_fp4(x, scale, byte) \
  __builtin_amdgcn_cvt_scalef32_pk_f16_fp4(x, scale, hipsmith::byte_select(byte))
#define __builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(x, scale, byte) \
  __builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(x, scale, hipsmith::byte_select(byte))
#define __builtin_amdgcn_cvt_scalef32_f32_fp8(x, scale, byte) \
  __builtin_amdgcn_cvt_scalef32_f32_fp8(x, scale, hipsmith::byte_select(byte))
#define __builtin_amdgcn_cvt_scalef32_f32_bf8(x, scale, byte) \
  __builtin_amdgcn_cvt_scalef32_f32_bf8(x, scale, hipsmith::byte_select(byte))
#define __builtin_amdgcn_cvt_scalef32_f16_fp8(old, x, scale, byte, high) \
  __builtin_amdgcn_cvt_scalef32_f16_fp8(old, x, scale, hipsmith::byte_select(byte), high)
#define __builtin_amdgcn_cvt_scalef32_f16_bf8(old, x, scale, byte, high) \
  __builtin_amdgcn_cvt_scalef32_f16_bf8(old, x, scale, hipsmith::byte_select(byte), high)

#endif
