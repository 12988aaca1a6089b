// The main loop of a workgroup that quantises A once, into LDS, for all of its waves.
//
// In each pass every wave first issues its loads: a share of A in long runs, then its own B, which
// goes straight to registers. A is quantised while B is in flight. Waves divide N before they
// divide K, so few partial sums or none cross LDS.
//
// A CU keeps only about 32 KiB in flight, and serves loads in order. So one wave's B can hold up
// another's A, and a wave that is stuck issuing loads cannot quantise: see a_first and late_steps.
#pragma once

/* hipsmith
parameters:
  waves_n: {default: 4, values: [1, 2, 3, 4, 5, 6, 7, 8, 12, 14]}  # waves side by side along N
  waves_k: {default: 2, values: [1, 2, 3, 4, 6, 7, 8, 14, 16]}  # waves that split each pass's K
  a_lanes: {default: 4, values: [1, 2, 4]}  # lanes that load one block of A
  late_steps: {default: 0, values: [0, 1, 2, 3, 4, 6, 8, 12]}  # of B, loaded after A is quantised
  a_first: {default: false}  # no wave asks for B until all have asked for A
derived:
  waves: waves_n * waves_k
  columns: waves_n * tiles_n * mfma
  pass_k: waves_k * steps * 128
  a_registers: ceil_div(rows * pass_k * a_lanes, 32 * 64 * waves) * 16 // a_lanes
  registers: sum_registers + b_registers + a_registers + 24
  lds_bytes: rows * (pass_k * 17 // 32 + 64) + (waves * sum_bytes if waves_k > 1 else 0)
require:
  late_steps <= steps: the late steps are some of a wave's steps
  waves <= 16: a workgroup has at most 16 waves
  lds_bytes <= 160 * 1024: quantised A and the partial sums must fit in LDS
  registers <= min(256, 512 // ceil_div(waves, 4)): the operands must fit in registers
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
  static_assert(Config::late_steps <= Config::steps, "the late steps are some of a wave's steps");

  using Result = Totals<Config, Config::waves_k, Config::waves_n>;

  // Takes every `stride`-th pass over K, from pass `first` on.
  template <class Tile>
  static INLINE Result multiply(const Tile& tile, uint32_t first = 0, uint32_t stride = 1) {
    using B = BFragments<Config, Tile>;
    __shared__ Stage stage;
    static_assert(sizeof stage <= kLdsBytes, "a pass of quantised A must fit in LDS");
    const uint32_t wave = wave_id<kWaves>();
    const uint32_t wave_n = wave / Config::waves_k, wave_k = wave % Config::waves_k;

    Sums<Config> sums;
    for (uint32_t pass = first * kBlocks; pass < tile.blocks(); pass += stride * kBlocks) {
      Part parts[kRounds];
#pragma unroll
      for (int round = 0; round < kRounds; ++round) {
        const Item item(round);
        parts[round] = load_a<Config, Config::a_lanes>(tile, item.row, pass + item.block, item.part,
                                                       item.exists);
      }
      if constexpr (Config::a_first) bare_barrier();
      B b(tile, wave_n * Sums<Config>::kColumns, pass + wave_k * B::kBlocks);
      b.template fetch<0, kEarlySteps>();

      if (pass != first * kBlocks) lds_barrier();  // the last pass is still being read
#pragma unroll
      for (int round = 0; round < kRounds; ++round) stage.put(Item(round), parts[round]);
      b.template fetch<kEarlySteps>();
      lds_barrier();

#pragma unroll
      for (int slice = 0; slice < B::kSlices; ++slice) {
#pragma unroll
        for (int i = 0; i < M::kTilesM; ++i) {
          b.multiply(sums, slice, i, stage.get(i, wave_k * B::kSlices + slice));
        }
      }
    }
    return Result(sums, wave_k, wave_n);
  }

 private:
  using Part = BlockPart<Config::a_lanes>;
  static constexpr int kItems = Config::rows * kBlocks * Config::a_lanes;
  static constexpr int kEarlySteps = Config::steps - Config::late_steps;
  static constexpr int kRounds = ceil_div(kItems, kThreads);

  // The part of A that this thread brings in one round. Neighbouring lanes take neighbouring bytes.
  struct Item {
    INLINE explicit Item(int round) {
      const uint32_t index = round * kThreads + threadIdx.x;
      part = index % Config::a_lanes;
      block = index / Config::a_lanes % kBlocks;
      row = index / Config::a_lanes / kBlocks;
      exists = (round + 1) * kThreads <= kItems || index < kItems;
    }
    uint32_t row, block, part;
    bool exists;
  };

  // One pass of quantised A.
  struct Stage {
    struct alignas(16) Block {
      Vector<uint32_t, Part::kPieces> parts[Config::a_lanes];
    };

    // With this padding the 16 lanes that LDS serves together read 16 different groups of banks.
    Block codes[Config::rows][kBlocks + M::kSliceBlocks / 2];
    // A lane's scales lie side by side, and each row starts one bank further on.
    alignas(4) uint8_t scales[Config::rows][kBlocks + 4];

    INLINE void put(Item item, const Part& values) {
      const uint32_t scale = values.scale();
      if (!item.exists) return;
      codes[item.row][item.block].parts[item.part] = values.codes(scale);
      if (item.part != 0) return;
      const uint32_t slice = item.block / M::kSliceBlocks, group = item.block % M::kSliceBlocks;
      scales[item.row][group * kSlices + slice] = scale;
    }

    // If the tile has fewer rows than the MFMA, the spare lanes repeat some. Those are not stored.
    INLINE Fragment get(int tile_m, uint32_t slice) const {
      const uint32_t row = (tile_m * M::kEdge + M::index()) % Config::rows;
      Fragment a;
      __builtin_memcpy(&a.codes, &codes[row][slice * M::kSliceBlocks + M::group()], sizeof(Block));
      a.scale = scales[row][M::group() * kSlices + slice];
      return a;
    }
  };
};

}  // namespace gfx950
