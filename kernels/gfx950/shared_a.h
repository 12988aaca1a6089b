// The main loop of a workgroup that quantises A once, into LDS, for all of its waves.
//
// Each wave loads a share of A in long runs, and its own B, which goes straight to registers. Waves
// divide N before they divide K, so few partial sums or none cross LDS.
//
// A CU keeps only about 32 KiB in flight and serves loads in order, and a wave that is stuck
// issuing loads can do nothing else. So a long pass over K is a software pipeline of chunks. While
// one chunk is multiplied, the next one's A is quantised and later ones are on their way.
#pragma once

/* hipsmith
parameters:
  waves_n: {default: 4, values: [1, 2, 3, 4, 5, 6, 7, 8, 12, 14]}  # waves side by side along N
  waves_k: {default: 2, values: [1, 2, 3, 4, 6, 7, 8, 14, 16]}  # waves that split each pass's K
  a_lanes: {default: 4, values: [1, 2, 4]}  # lanes that load one block of A
  chunks: {default: 1, values: [1, 2, 3, 4, 6, 7, 8, 14]}  # of each pass
  ahead: {default: 1, values: [1, 2, 3]}  # chunks of B in flight; A is one further ahead
  late_steps: {default: 0, values: [0, 1, 2, 3, 4, 6, 8, 12]}  # of B, loaded after A is quantised
  a_first: {default: false}  # no wave asks for B until all have asked for A
derived:
  waves: waves_n * waves_k
  columns: waves_n * tiles_n * mfma
  pass_k: waves_k * steps * 128
  live: min(chunks, ahead + 1)  # chunks in registers
  a_registers: ceil_div(rows * pass_k * a_lanes, 32 * 64 * waves * chunks) * live * 16 // a_lanes
  registers: sum_registers + b_registers * live // chunks + a_registers + 24
  lds_bytes: rows * (pass_k * 35 // 64 + 64) + (waves * sum_bytes if waves_k > 1 else 0)
require:
  steps % chunks == 0: a chunk is a whole number of steps
  late_steps <= steps: the late steps are some of a wave's steps
  late_steps == 0 or chunks == 1: only a pass of one chunk has late steps
  waves <= 16: a workgroup has at most 16 waves
  lds_bytes <= 160 * 1024: quantised A and the partial sums must fit in LDS
  registers <= min(256, 512 // ceil_div(waves, 4)): the operands must fit in registers
search:
  - ahead < chunks or ahead == 1
*/

#include "operands.h"

namespace gfx950 {

template <class Config>
struct SharedA {
  using M = Mfma<Config>;
  static constexpr int kWaves = Config::waves_n * Config::waves_k;
  static constexpr int kThreads = kWaves * kLanes;
  static constexpr int kColumns = Config::waves_n * Sums<Config>::kColumns;
  static constexpr int kBlocks = Config::waves_k * Config::steps * kStepBlocks;  // in one pass
  static constexpr int kSlices = kBlocks / M::kSliceBlocks;

  static_assert(kWaves <= kMostWaves, "a workgroup has at most 16 waves");
  static_assert(Config::steps % Config::chunks == 0, "a chunk is a whole number of steps");
  static_assert(Config::late_steps <= (Config::chunks == 1 ? Config::steps : 0),
                "late steps are some of a wave's steps, in a pass of one chunk");

  using Result = Totals<Config, Config::waves_k, Config::waves_n>;

  // Takes every `stride`-th pass over K, from pass `first` on.
  template <class Tile>
  static INLINE Result multiply(const Tile& tile, uint32_t first = 0, uint32_t stride = 1) {
    __shared__ Stage stage;
    static_assert(sizeof stage <= kLdsBytes, "a pass of quantised A must fit in LDS");
    const uint32_t wave = wave_id<kWaves>();
    const uint32_t wave_n = wave / Config::waves_k, wave_k = wave % Config::waves_k;

    Sums<Config> sums;
    for (uint32_t block = first * kBlocks; block < tile.blocks(); block += stride * kBlocks) {
      Pass<Tile> pass(tile, stage, block, wave_n, wave_k);
      pass.fetch_first_chunks();
      if (block != first * kBlocks) lds_barrier();  // the last pass is still being read
      pass.run(sums);
    }
    return Result(sums, wave_k, wave_n);
  }

 private:
  using Part = BlockPart<Config::a_lanes>;
  static constexpr int kChunkSteps = Config::steps / Config::chunks;
  static constexpr int kChunkSlices = kChunkSteps * M::kStepSlices;
  static constexpr int kChunkBlocks = kBlocks / Config::chunks;
  static constexpr int kEarlySteps = kChunkSteps - Config::late_steps;
  static constexpr int kItems = Config::rows * kChunkBlocks * Config::a_lanes;  // in one chunk
  static constexpr int kRounds = ceil_div(kItems, kThreads);

  // The part of A that this thread brings in one round. Neighbouring lanes take neighbouring bytes.
  struct Item {
    INLINE Item(int chunk, int round) {
      constexpr int kRun = kChunkSteps * kStepBlocks;  // of one wave's K, in this chunk
      const uint32_t index = round * kThreads + threadIdx.x;
      part = index % Config::a_lanes;
      const uint32_t in_row = index / Config::a_lanes % kChunkBlocks;
      block = (in_row / kRun * Config::chunks + chunk) * kRun + in_row % kRun;
      row = index / Config::a_lanes / kChunkBlocks;
      exists = (round + 1) * kThreads <= kItems || index < kItems;
    }
    uint32_t row, block, part;
    bool exists;
  };

  // One pass of quantised A.
  struct Stage {
    struct alignas(16) Block {
      typename Part::template Of<fp4>::Run parts[Config::a_lanes];
    };

    // The compiler reads three scales as a dword, which must not reach into the next chunk's.
    static constexpr int kPadding = Config::chunks > 1 && kChunkSlices > 2 ? -kChunkSlices & 3 : 0;
    static constexpr int kLaneScales = kSlices + kSlices / kChunkSlices * kPadding;

    // With this padding the 16 lanes that LDS serves together read 16 different groups of banks.
    Block codes[Config::rows][kBlocks + M::kSliceBlocks / 2];
    // A lane's scales lie side by side, and each row starts one bank further on.
    alignas(4) uint8_t scales[Config::rows][M::kSliceBlocks * kLaneScales + 4];

    static INLINE uint32_t scale_index(uint32_t group, uint32_t slice) {
      return group * kLaneScales + slice + slice / kChunkSlices * kPadding;
    }

    INLINE void put(Item item, const Part& values) {
      if (!item.exists) return;
      const auto quantized = quantize_mx<fp4>(values);
      codes[item.row][item.block].parts[item.part] = quantized.codes.runs[0][0];
      // The lanes of a block all write its scale, which spares a branch.
      const uint32_t slice = item.block / M::kSliceBlocks, group = item.block % M::kSliceBlocks;
      scales[item.row][scale_index(group, slice)] = quantized.scale(0, 0);
    }

    // If the tile has fewer rows than the MFMA, the spare lanes repeat some. Those are not stored.
    INLINE Fragment get(int tile_m, uint32_t slice) const {
      const uint32_t row = (tile_m * M::kEdge + M::index()) % Config::rows;
      Fragment a;
      __builtin_memcpy(&a.codes, &codes[row][slice * M::kSliceBlocks + M::group()], sizeof(Block));
      a.scale = scales[row][scale_index(M::group(), slice)];
      return a;
    }
  };

  // One wave's part of a pass. Every loop is unrolled, so the arrays are registers.
  template <class Tile>
  class Pass {
    using B = BFragments<Config, Tile>;

   public:
    INLINE Pass(const Tile& tile, Stage& stage, uint32_t block, uint32_t wave_n, uint32_t wave_k)
        : tile_(tile),
          stage_(stage),
          block_(block),
          slice_(wave_k * B::kSlices),
          b_(tile, wave_n * Sums<Config>::kColumns, block + wave_k * B::kBlocks) {}

    INLINE void fetch_first_chunks() {
      fetch_a(0);
      if constexpr (Config::a_first) bare_barrier();
      fetch_a(1);
      b_.fetch(0, kEarlySteps);
#pragma unroll
      for (int chunk = 1; chunk < Config::ahead; ++chunk) fetch(chunk);
    }

    INLINE void run(Sums<Config>& sums) {
      quantize_a(0);
      b_.fetch(kEarlySteps, kChunkSteps);
#pragma unroll
      for (int chunk = 0; chunk < Config::chunks; ++chunk) {
        lds_barrier();
        Fragment a[kChunkSlices][M::kTilesM];
        const int first = chunk * kChunkSlices;
        for_each_fragment([&](int s, int i) { a[s][i] = stage_.get(i, slice_ + first + s); });
        // These hide the latency of those reads, and the MFMAs that of their writes.
        fetch(chunk + Config::ahead);
        quantize_a(chunk + 1);
        for_each_fragment([&](int s, int i) { b_.multiply(sums, first + s, i, a[s][i]); });
      }
    }

   private:
    INLINE void fetch(int chunk) {
      fetch_a(chunk + 1);
      if (chunk < Config::chunks) b_.fetch(chunk * kChunkSteps, (chunk + 1) * kChunkSteps);
    }

    INLINE void fetch_a(int chunk) {
      if (chunk >= Config::chunks) return;
#pragma unroll
      for (int round = 0; round < kRounds; ++round) {
        const Item item(chunk, round);
        parts_[chunk][round] = load_a<Config, Config::a_lanes>(tile_, item.row, block_ + item.block,
                                                               item.part, item.exists);
      }
    }

    INLINE void quantize_a(int chunk) {
      if (chunk >= Config::chunks) return;
#pragma unroll
      for (int round = 0; round < kRounds; ++round)
        stage_.put(Item(chunk, round), parts_[chunk][round]);
    }

    // Calls visit(slice within a chunk, tile along M).
    template <class Visit>
    static INLINE void for_each_fragment(Visit visit) {
#pragma unroll
      for (int i = 0; i < kChunkSlices * M::kTilesM; ++i) visit(i / M::kTilesM, i % M::kTilesM);
    }

    const Tile& tile_;
    Stage& stage_;
    const uint32_t block_, slice_;  // the pass's first block, and this wave's first slice in it
    B b_;
    Part parts_[Config::chunks][kRounds];
  };
};

}  // namespace gfx950
