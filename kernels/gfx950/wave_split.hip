// K split across the waves of a workgroup. Each wave quantises its own part of A in registers, in
// the layout that the MFMA wants, so the only barrier is the one before the sums are added in LDS.
// It is the simplest family, and does fairly on any shape.

/* hipsmith
target: gfx950
parameters:
  waves: {default: 4, values: [1, 2, 3, 4, 6, 7, 8, 12, 14, 16]}
  die_rows: {default: 0, values: [0, 1, 2, 4, 8]}  # see Tile
derived:
  workgroups: ceil_div(m, rows) * ceil_div(n, tiles_n * mfma)
  fetched: ceil_div(workgroups, 256) * (4 * rows + tiles_n * mfma)  # by a CU, in rows of B
  registers: sum_registers + b_registers + 16 * tiles_m * slices + 24
require:
  waves * sum_bytes <= 160 * 1024: the partial sums must fit in LDS
  registers <= min(256, 512 // ceil_div(waves, 4)): the operands must fit in registers
search:
  - k // 4 <= waves * steps * 128 < k + 128 * steps
  - 8 * fetched * fetched <= m * n  # at most 1.4 times what the best tiling of C fetches
*/

#include "operands.h"

namespace wave_split {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, Sums<Config>::kColumns, Config::waves * Config::steps * kStepBlocks,
                    Config::die_rows>;

template <class Config>
constexpr int kThreads = Config::waves * kLanes;

// The arguments come one by one, because a struct would not be preloaded into SGPRs.
template <class Config>
__global__ __launch_bounds__(kThreads<Config>) void kernel(const uint16_t* a, const uint8_t* b,
                                                           const uint8_t* b_scales, uint16_t* c,
                                                           int m, int n, int k) {
  static_assert(Config::waves <= kMostWaves, "a workgroup has at most 16 waves");
  using M = Mfma<Config>;
  using B = BFragments<Config, TileOf<Config>>;
  const TileOf<Config> tile({a, b, b_scales, c, m, n, k}, blockIdx.x);
  if (!tile.exists()) return;
  const uint32_t wave = wave_id<Config::waves>();

  Sums<Config> sums;
  for (uint32_t pass = 0; pass < tile.blocks(); pass += Config::waves * B::kBlocks) {
    const uint32_t first_block = pass + wave * B::kBlocks;

    // A goes first: it has to be quantised while B is still on its way.
    BlockPart<1> a_blocks[B::kSlices][M::kTilesM];
#pragma unroll
    for (int slice = 0; slice < B::kSlices; ++slice) {
#pragma unroll
      for (int i = 0; i < M::kTilesM; ++i) {
        const uint32_t block = first_block + slice * M::kSliceBlocks + M::group();
        a_blocks[slice][i] = load_a<Config, 1>(tile, i * M::kEdge + M::index(), block);
      }
    }
    B b_fragments(tile, 0, first_block);
    b_fragments.fetch();

#pragma unroll
    for (int slice = 0; slice < B::kSlices; ++slice) {
#pragma unroll
      for (int i = 0; i < M::kTilesM; ++i) {
        b_fragments.multiply(sums, slice, i, quantize(a_blocks[slice][i]));
      }
    }
  }
  Totals<Config, Config::waves>(sums, wave).store(tile);
}

template <class Config>
void launch(Problem p) {
  const int workgroups = TileOf<Config>::workgroups(p), threads = kThreads<Config>;
  kernel<Config><<<workgroups, threads>>>(p.a, p.b, p.b_scales, p.c, p.m, p.n, p.k);
}

}  // namespace wave_split
