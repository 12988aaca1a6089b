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

#include "quantize.h"
#include "sums.h"

namespace gfx950 {

// Part `part` of a block of A. A lane that is not `wanted` loads nothing.
template <class Config, int Lanes, class Tile>
INLINE BlockPart<Lanes> load_a(const Tile& tile, uint32_t row, uint32_t block, uint32_t part = 0,
                               bool wanted = true) {
  const bool valid = wanted && tile.has_row(row) && tile.has_block(block);
  const uint32_t offset =
      (row * tile.k + block * mxfp4::kBlock) * 2 + part * sizeof(BlockPart<Lanes>);
  BlockPart<Lanes> values;
#pragma unroll
  for (int i = 0; i < values.kPieces; ++i) {
    values.pieces[i] = load<u32x4, Config::buffer_loads>(tile.a, offset + i * sizeof(u32x4), valid);
  }
  return values;
}

// A wave's B for Config::steps steps and Config::tiles_n tiles. Each load of codes is 16 bytes a
// lane and covers whole cache lines, since B is shuffled into the MFMA's own order.
template <class Config, class Tile>
class BFragments {
  using M = Mfma<Config>;

 public:
  static constexpr int kSlices = Config::steps * M::kStepSlices;
  static constexpr int kBlocks = Config::steps * kStepBlocks;

  // first_column must be a multiple of the wave's width, and first_block of kBlocks.
  INLINE BFragments(const Tile& tile, uint32_t first_column, uint32_t first_block)
      : tile_(tile), column_(first_column + M::index()), block_(first_block + M::group()) {}

  // Issues the loads of steps `first` up to `end`, which must be constants once loops are unrolled.
  INLINE void fetch(int first = 0, int end = Config::steps) {
    const Tile& tile = tile_;
    const uint32_t start = mxfp4::b_offset(column_, block_, tile.k);
    if constexpr (Config::loads_first) schedule_fence();
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      if (slice < first * M::kStepSlices || slice >= end * M::kStepSlices) continue;
#pragma unroll
      for (int n = 0; n < Config::tiles_n; ++n) {
        const bool valid = tile.has_column(column(n)) && tile.has_block(block(slice));
        if (byte_in_word(slice, n) == 0) {
          words_[slice][n] = load<Word, Config::buffer_loads>(
              tile.b_scales, scale_offset(slice, n) & -sizeof(Word), valid);
        }
        const uint32_t offset =
            start + mxfp4::b_offset(n * M::kEdge, slice * M::kSliceBlocks, tile.k);
        codes_[slice][n] =
            load<u32x4, Config::buffer_loads, Config::b_policy>(tile.b, offset, valid);
      }
    }
    if constexpr (Config::loads_first) schedule_fence();
  }

  // Adds one slice of one tile of A's rows, times the same slice of every tile of B.
  INLINE void multiply(Sums<Config>& sums, int slice, int tile_m, Fragment a) const {
#pragma unroll
    for (int n = 0; n < Config::tiles_n; ++n) {
      const int byte = byte_in_word(slice, n);
      const int loaded_slice = slice - byte / 2 * M::kStepSlices, loaded_n = n - byte % 2;
      uint32_t scale = words_[loaded_slice][loaded_n];
      scale >>= scale_offset(loaded_slice, loaded_n) % sizeof(Word) * 8;
      int selected = 0;
      if constexpr (Config::byte_select) selected = byte;
      scale >>= (byte - selected) * 8;
      // A dword at the end of K holds padding too, and zero times NaN would be NaN.
      if (byte >= 2 && !tile_.has_block(block(slice))) scale = 0;
      sums.add(tile_m, n, a, {codes_[slice][n], scale}, selected);
    }
  }

 private:
  using Word = unsigned _BitInt(Config::dword_scales ? 32 : 8);

  // A dword serves two neighbouring tiles of 16 and two steps, if the wave has them in pairs. This
  // is how far a scale lies past that of the pair's first, which did the loading.
  static constexpr int byte_in_word(int slice, int n) {
    if (!Config::dword_scales) return 0;
    const bool tile_pairs = M::kEdge == 16 && Config::tiles_n % 2 == 0;
    const bool step_pairs = Config::steps % 2 == 0;
    return (step_pairs ? slice / M::kStepSlices % 2 * 2 : 0) + (tile_pairs ? n % 2 : 0);
  }

  INLINE uint32_t column(int n) const { return column_ + n * M::kEdge; }
  INLINE uint32_t block(int slice) const { return block_ + slice * M::kSliceBlocks; }
  INLINE uint32_t scale_offset(int slice, int n) const {
    return mxfp4::b_scale_offset(tile_.first_column + column(n), block(slice), tile_.k);
  }

  const Tile& tile_;
  const uint32_t column_, block_;  // this lane's first
  u32x4 codes_[kSlices][Config::tiles_n];
  Word words_[kSlices][Config::tiles_n];
};

}  // namespace gfx950
