// A and B, from global memory into registers. Whatever lies past an edge reads as zero.
#pragma once

/* hipsmith
parameters:
  steps: {default: 1, values: [1, 2, 3, 4, 6, 7, 8, 12, 14, 16, 28]}  # of 128, a wave loads at once
  loads_first: {default: true}  # issue every load before the first use
  buffer_loads: {default: true}
  b_policy: {default: 0, values: [0, 2, 3, 16, 18, 19], modelled: false}  # sc0 1, nt 2, sc1 16
  dword_scales: {default: true}  # fetch up to four of B's scales with one load
  byte_select: {default: false}  # let the MFMA pick one, which upstream clang 20 gets wrong
derived:
  slices: steps * slices_per_step
  b_registers: slices * tiles_n * 9 // 2
require:
  buffer_loads or b_policy <= 2: only a buffer load takes scope bits
  dword_scales or not byte_select: there is no byte to select without dword_scales
*/

#include "../tiles/memory/shuffled.h"
#include "quantize.h"
#include "sums.h"

namespace gfx950 {

// Part `part` of a block of A. A lane that is not `wanted` loads nothing.
template <class Config, int Lanes, class Tile>
INLINE BlockPart<Lanes> load_a(const Tile& tile, uint32_t row, uint32_t block, uint32_t part = 0,
                               bool wanted = true) {
  const bool valid = wanted && tile.has_row(row) && tile.has_block(block);
  const uint32_t offset = (row * tile.k + block * kBlock) * 2 + part * sizeof(BlockPart<Lanes>);
  return BlockPart<Lanes>::build([&](int, int piece) {
    return load_or_zero<u32x4, Config::buffer_loads>(tile.a, offset + piece * sizeof(u32x4), valid);
  });
}

// A wave's B for Config::steps steps and Config::tiles_n tiles.
template <class Config, class Tile>
class BFragments {
 public:
  static constexpr int kSlices = Config::steps * Mfma<Config>::kStepSlices;
  static constexpr int kBlocks = Config::steps * kStepBlocks;

  // first_column must be a multiple of the wave's width, and first_block of kBlocks.
  INLINE BFragments(const Tile& tile, uint32_t first_column, uint32_t first_block)
      : b_({tile.b, tile.b_scales, tile.n, tile.k, tile.first_column}, first_column,
           first_block * kBlock) {}

  // Issues the loads of steps `first` up to `end`, which must be constants once loops are unrolled.
  INLINE void fetch(int first = 0, int end = Config::steps) {
    if constexpr (Config::loads_first) schedule_fence();
    b_.fetch(first, end);
    if constexpr (Config::loads_first) schedule_fence();
  }

  // Adds one slice of one tile of A's rows, times the same slice of every tile of B.
  INLINE void multiply(Sums<Config>& sums, int slice, int tile_m, Fragment a) const {
    unroll<Config::tiles_n>([&](int n) { sums.add(tile_m, n, a, b_.fragment(n, slice)); });
  }

 private:
  static constexpr ShuffledOptions kOptions{
      .ragged_rows = Tile::kRaggedN,
      .ragged_k = Tile::kRaggedK,
      .policy = Config::b_policy,
      .buffer_loads = Config::buffer_loads,
      .dword_scales = Config::dword_scales,
      .byte_select = Config::byte_select,
  };

  ShuffledOperand<Sums<Config>::kColumns, kBlocks * kBlock, Config::mfma, kOptions> b_;
};

}  // namespace gfx950
