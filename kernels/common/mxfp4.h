// MXFP4 as the task defines it: the scale rule, and where B's shuffled bytes lie.
#pragma once

#include "basics.h"

namespace mxfp4 {

constexpr int kBlock = 32;       // values that share a scale
constexpr int kBlockBytes = 16;  // their codes; the even element of a pair is the low nibble
constexpr int kTileRows = 16;    // a tile of B holds one block from each of 16 rows

// The scale byte of a block whose largest magnitude has these bf16 bits: its exponent less that of
// the format's largest value. Adding 0x20 carries into it when the significand is at least 1.75.
__host__ __device__ constexpr uint32_t block_scale(uint32_t largest, uint32_t spare = 2) {
  const uint32_t exponent = (largest + 0x20) >> 7;
  return (exponent > spare ? exponent : spare) - spare;
}

// Where block `block` of row `row` starts in shuffled B. Tiles advance along K first.
__host__ __device__ constexpr uint32_t b_offset(uint32_t row, uint32_t block, uint32_t k) {
  const uint32_t tile = row / kTileRows * (k / kBlock) + block;
  return (tile * kTileRows + row % kTileRows) * kBlockBytes;
}

// Where that block's scale lies. One aligned dword holds the scales of rows r and r + 16 for blocks
// b and b + 4. Rows are padded to a multiple of 256 and blocks of 8, with any byte, even NaN.
__host__ __device__ constexpr uint32_t b_scale_offset(uint32_t row, uint32_t block, uint32_t k) {
  const uint32_t tile = row / 32 * ceil_div(k / kBlock, 8) + block / 8;
  const uint32_t dword = block % 4 * 16 + row % 16;
  const uint32_t byte = block / 4 % 2 * 2 + row / 16 % 2;
  return tile * 256 + dword * 4 + byte;
}

}  // namespace mxfp4
