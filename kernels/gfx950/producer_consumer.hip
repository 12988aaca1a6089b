// Producer waves load A, B and the scales straight to LDS; consumer waves quantise and multiply.
// Loads in flight occupy no registers, and A is read in long runs although each consumer gets it in
// the MFMA's order. The pairs split K, and each has a ring of stages that hold one step of it.

/* hipsmith
target: gfx950
parameters:
  pairs: {default: 4, values: [1, 2, 3, 4, 6, 7, 8]}  # of a producer and a consumer
  stages: {default: 3, values: [2, 3, 4, 5]}
  lds_flags: {default: false}  # each pair hands over by itself, instead of all at a barrier
  die_rows: {default: 0, values: [0, 1, 2, 4, 8]}  # see Tile
derived:
  workgroups: ceil_div(m, rows) * ceil_div(n, tiles_n * mfma)
  fetched: ceil_div(workgroups, 256) * (4 * rows + tiles_n * mfma)  # by a CU, in rows of B
  stage_loads: ceil_div(rows, 4) + 2 * tiles_n * slices_per_step
  stage_bytes: ceil_div(rows, 4) * 1024 + tiles_n * slices_per_step * 1280
require:
  pairs * (stages * stage_bytes + sum_bytes + 16) <= 160 * 1024: the rings and sums must fit in LDS
  (stages - 2) * stage_loads <= 63: s_waitcnt counts at most 63 loads
  sum_registers + 64 <= min(256, 512 // ceil_div(pairs, 2)): the sums must fit in registers
search:
  - pairs * 128 * (stages - 1) <= k
  - 8 * fetched * fetched <= m * n  # at most 1.4 times what the best tiling of C fetches
*/

#include "../tiles/memory/global.h"
#include "../tiles/schedule/pipeline.h"
#include "quantize.h"
#include "sums.h"

namespace producer_consumer {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, Sums<Config>::kColumns, Config::pairs * kStepBlocks, Config::die_rows>;

// One step of K. B is in the MFMA's order already, so each lane copies what it will read.
template <class Config>
struct Stage {
  using M = Mfma<Config>;

  SharedTile<bf16, Config::rows, kStepBlocks * kBlock> a;
  u32x4 b[M::kStepSlices][Config::tiles_n][kLanes];
  uint32_t b_scales[M::kStepSlices][Config::tiles_n][kLanes];

  // Past an edge A is zero, and B repeats the tile's start.
  INLINE auto fill(const TileOf<Config>& tile, uint32_t first_block) {
    const GlobalTile all_a(reinterpret_cast<const bf16*>(tile.a), tile.m - tile.first_row, tile.k);
    const auto copies_of_a = a.copy_async(all_a.from(0, first_block * kBlock));
    for_each_b(tile, first_block, [&](int slice, int n, uint32_t codes, uint32_t scale) {
      load_to_lds<16>(b[slice][n], tile.b + codes);
      load_to_lds<4>(b_scales[slice][n], tile.b_scales + scale / 4 * 4);
    });
    return copies_of_a + Copies<2 * M::kStepSlices * Config::tiles_n>();
  }

  INLINE void multiply(const TileOf<Config>& tile, uint32_t first_block, Sums<Config>& sums) const {
    Fragment a_fragments[M::kStepSlices][M::kTilesM];
    unroll<M::kStepSlices, M::kTilesM>([&](int slice, int i) {
      const uint32_t row = (i * M::kEdge + M::index()) % Config::rows;
      a_fragments[slice][i] = quantize(a_block(row, slice * M::kSliceBlocks + M::group()));
    });
    for_each_b(tile, first_block, [&](int slice, int n, uint32_t, uint32_t scale) {
      const Fragment fragment{b[slice][n][lane_id()],
                              b_scales[slice][n][lane_id()] >> scale % 4 * 8};
      unroll<M::kTilesM>([&](int i) { sums.add(i, n, a_fragments[slice][i], fragment); });
    });
  }

 private:
  INLINE BlockPart<1> a_block(uint32_t row, uint32_t block) const {
    return BlockPart<1>::build([&](int, int piece) {
      return *reinterpret_cast<const u32x4*>(a.from(0, 0).address(row, block * kBlock + piece * 8));
    });
  }

  // Calls visit(slice, tile along N, offset of this lane's codes, offset of their scale).
  template <class Visit>
  static INLINE void for_each_b(const TileOf<Config>& tile, uint32_t first_block, Visit visit) {
    unroll<M::kStepSlices, Config::tiles_n>([&](int slice, int n) {
      uint32_t column = n * M::kEdge + M::index();
      uint32_t block = first_block + slice * M::kSliceBlocks + M::group();
      if (!tile.has_column(column)) column = 0;
      if (!tile.has_block(block)) block = 0;
      visit(slice, n, mxfp4::b_offset(column, block, tile.k),
            mxfp4::b_scale_offset(tile.first_column + column, block, tile.k));
    });
  }
};

// A number in LDS that one wave raises and another waits for. LDS serves a wave in order, so the
// flag vouches for that wave's earlier reads and writes there. It is assembly, so that the compiler
// keeps them in that order and adds no wait of its own.
struct Flag {
  uint32_t value;

  INLINE void raise_to(uint32_t count) {
    asm volatile("ds_write_b32 %0, %1" : : "v"(lds_offset(this)), "v"(count) : "memory");
  }

  INLINE void wait_for(uint32_t count) const {
    uint32_t seen;
    asm volatile(
        "1: ds_read_b32 %0, %1\n"
        "s_waitcnt lgkmcnt(0)\n"
        "v_cmp_lt_u32 vcc, %0, %2\n"
        "s_cbranch_vccnz 1b"
        : "=&v"(seen)
        : "v"(lds_offset(this)), "v"(count)
        : "vcc", "memory");
  }
};

// A pair's stages, and how its waves hand them over. Pass p uses stage p % Config::stages.
template <class Config>
struct Ring {
  Stage<Config> stages[Config::stages];
  Flag landed, read;  // counts of passes

  INLINE void produce(const TileOf<Config>& tile, uint32_t pair) {
    const uint32_t passes = passes_over(tile);
    Pipeline pipeline(stages, passes, [&](Stage<Config>& stage, uint32_t pass) {
      return stage.fill(tile, first_block(pair, pass));
    });
    if constexpr (Config::lds_flags) bare_barrier();  // the consumer has cleared them

    for (uint32_t pass = 0; pass < passes; ++pass) {
      pipeline.next([&] {
        if constexpr (Config::lds_flags) {
          landed.raise_to(pass + 1);
          if (pass + Config::stages - 1 < passes) read.wait_for(pass);
        } else {
          bare_barrier();  // this pass has landed, and the one before it has been read
        }
      });
    }
  }

  INLINE void consume(const TileOf<Config>& tile, uint32_t pair, Sums<Config>& sums) {
    if constexpr (Config::lds_flags) {
      landed.value = read.value = 0;
      lds_barrier();
    }
    for (uint32_t pass = 0; pass < passes_over(tile); ++pass) {
      if constexpr (Config::lds_flags) {
        landed.wait_for(pass + 1);
      } else {
        lds_barrier();
      }
      stages[pass % Config::stages].multiply(tile, first_block(pair, pass), sums);
      if constexpr (Config::lds_flags) read.raise_to(pass + 1);
    }
  }

  static INLINE uint32_t passes_over(const TileOf<Config>& tile) {
    return ceil_div(tile.blocks(), Config::pairs * kStepBlocks);
  }
  static INLINE uint32_t first_block(uint32_t pair, uint32_t pass) {
    return (pass * Config::pairs + pair) * kStepBlocks;
  }
};

template <class Config>
constexpr int kThreads = 2 * Config::pairs * kLanes;

template <class Config>
__global__ __launch_bounds__(kThreads<Config>) void kernel(const uint16_t* a, const uint8_t* b,
                                                           const uint8_t* b_scales, uint16_t* c,
                                                           int m, int n, int k) {
  __shared__ Ring<Config> rings[Config::pairs];
  static_assert(2 * Config::pairs <= kMostWaves, "a workgroup has at most 16 waves");
  static_assert(sizeof rings <= kLdsBytes, "the rings must fit in LDS");
  const TileOf<Config> tile({a, b, b_scales, c, m, n, k}, blockIdx.x);
  if (!tile.exists()) return;

  const uint32_t wave = wave_id<2 * Config::pairs>(), pair = wave % Config::pairs;
  // A wave that has ended no longer counts at a barrier.
  if (wave < Config::pairs) return rings[pair].produce(tile, pair);
  Sums<Config> sums;
  rings[pair].consume(tile, pair, sums);
  Totals<Config, Config::pairs>(sums, pair).store(tile);
}

template <class Config>
void launch(Problem p) {
  const int workgroups = TileOf<Config>::workgroups(p), threads = kThreads<Config>;
  kernel<Config><<<workgroups, threads>>>(p.a, p.b, p.b_scales, p.c, p.m, p.n, p.k);
}

}  // namespace producer_consumer
