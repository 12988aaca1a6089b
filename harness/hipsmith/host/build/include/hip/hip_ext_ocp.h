// The storage types of the OCP microscaling formats.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <stdint.h>

using __amd_scale_t = int8_t;
using __amd_fp4x2_storage_t = uint8_t;
using __amd_fp4x8_storage_t = uint32_t;
using __amd_fp8_storage_t = uint8_t;
using __amd_fp8x2_storage_t = uint16_t;
using __amd_bf16_storage_t = __bf16;
using __amd_fp16_storage_t = _Float16;

#define HIPSMITH_OCP_VECTOR(name, T, count) \
  typedef T __amd_##name##x##count##_storage_t __attribute__((vector_size(count * sizeof(T))));
#define HIPSMITH_OCP_VECTORS(name, T) \
  HIPSMITH_OCP_VECTOR(name, T, 2) HIPSMITH_OCP_VECTOR(name, T, 8) HIPSMITH_OCP_VECTOR(name, T, 32)
HIPSMITH_OCP_VECTORS(float, float)
HIPSMITH_OCP_VECTORS(bf16, __bf16)
HIPSMITH_OCP_VECTORS(fp16, _Float16)
HIPSMITH_OCP_VECTOR(float, float, 16)
HIPSMITH_OCP_VECTOR(uint, unsigned, 2)
HIPSMITH_OCP_VECTOR(short, short, 2)

HIPSMITH_ANYWHERE uint8_t __amd_extract_fp4(uint8_t pair, size_t index) {
  return index == 0 ? pair & 0xF : pair >> 4;
}
HIPSMITH_ANYWHERE uint8_t __amd_create_fp4x2(uint8_t low, uint8_t high) { return low | high << 4; }
