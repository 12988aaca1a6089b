// A warp of resident.cu that unpacks a tile of B and multiplies it by all of A, one step a round.
#pragma once

#include "plan.h"

namespace resident {

// Copies a tile of B. Its steps are neighbours in memory, so a round for all teams is one copy.
template <class Config>
class TileCopier {
  using P = Plan<Config>;
  static constexpr uint32_t kRoundBytes = Config::teams * P::kStepBytes;

  const P& plan;
  typename P::Tile& tile;
  const uint32_t row;
  const uint8_t* const from =
      plan.p.b + mxfp4::b_offset(row, plan.first_step() * kStepBlocks, Config::k);

  INLINE void copy(uint32_t round, uint32_t other_bytes) const {
    const bool is_full = Config::k / kStep % (Config::split * Config::teams) == 0;
    const uint32_t left = plan.steps() * P::kStepBytes - round * kRoundBytes;
    const uint32_t bytes = is_full ? kRoundBytes : min(kRoundBytes, left);
    tile.landed[round].arrive_and_expect(bytes + other_bytes);
    bulk_copy(tile.codes + round * kRoundBytes, from + round * kRoundBytes, bytes,
              tile.landed[round]);
  }

 public:
  INLINE TileCopier(const P& plan, typename P::Tile& tile, uint32_t row)
      : plan(plan), tile(tile), row(row) {}

  // All scales come with the first round. Its latch is set up first, so that it leaves sooner.
  INLINE void start() const {
    const uint32_t first = plan.first_step() / 2 * 2;
    const uint32_t bytes = (plan.first_step() - first + plan.steps() + 1) / 2 * kScaleTileBytes;
    const uint32_t offset = mxfp4::b_scale_offset(row / 32 * 32, first * kStepBlocks, Config::k);
    tile.landed[0].init(1);
    if (elect_one()) {
      copy(0, bytes);
      bulk_copy(tile.scales, plan.p.b_scales + offset, bytes, tile.landed[0]);
    }
#pragma unroll
    for (int round = 1; round < P::kRounds; ++round) tile.landed[round].init(1);
  }

  INLINE void fetch(uint32_t round) const {
    if (!plan.has_step(round, 0, Config::teams)) return;
    if (elect_one()) copy(round, 0);
  }
};

template <class Config>
class Consumer {
  using P = Plan<Config>;
  static constexpr uint32_t kTeams = Config::teams;
  static constexpr int kBatchWords = 2;  // one batch is unpacked while wgmma reads the other

  const P& plan;
  typename P::Shared& shared;
  const uint32_t warp, team;
  const uint32_t b_row = plan.b_row(warp - team * P::kTiles);
  typename P::Tile& tile = shared.tiles[warp - team * P::kTiles];
  const TileCopier<Config> copier{plan, tile, b_row};

  // This lane's bytes of B in the first step.
  struct Cursor {
    const uint8_t* halves[2];
    const uint8_t* scales;
  };

  INLINE typename P::Out output() const { return {shared.output, warp, plan.rank}; }

  INLINE Cursor find_b() const {
    const uint8_t* codes = tile.codes + mxfp4::b_offset(lane_b_row(), lane_block(), Config::k);
    const uint32_t scale = mxfp4::b_scale_offset(lane_b_row(), lane_block(), Config::k) +
                           mxfp4::b_scale_offset(b_row % 32, 0, Config::k);
    return {{opaque(codes + 4 * lane_word(0)), opaque(codes + 4 * lane_word(2))},
            opaque(tile.scales + scale)};
  }

  INLINE BBlocks read_b(const Cursor& cursor, uint32_t step) const {
    const uint32_t block = (plan.first_step() % 2 + step) * kStepBlocks;
    const uint8_t* scales = cursor.scales + mxfp4::b_scale_offset(0, block, Config::k);
    BBlocks b;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      b.scales[row] = scales[mxfp4::b_scale_offset(row, 0, Config::k)];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint8_t* codes = cursor.halves[half] + step * P::kStepBytes;
        const uint2 words = *reinterpret_cast<const uint2*>(codes + row * mxfp4::kBlockBytes);
        b.codes[row][2 * half] = words.x;
        b.codes[row][2 * half + 1] = words.y;
      }
    }
    return b;
  }

  INLINE void multiply(Fragment (&sums)[P::kGroups], const Slice (&slices)[2 * kBatchWords],
                       uint32_t step, int word) const {
    if constexpr (P::kWgmma) {
      const uint64_t a = describe_matrices(shared.a[step][0], sizeof(shared.a[0][0]));
      wgmma_begin();
#pragma unroll
      for (int i = 0; i < 2 * kBatchWords; ++i) wgmma(sums, slices[i], a + (2 * word + i) * 16);
      wgmma_commit();
      wgmma_wait<1>();
    } else {
#pragma unroll
      for (int i = 0; i < kBatchWords; ++i) {
#pragma unroll
        for (int group = 0; group < P::kGroups; ++group) {
          const uint4 a = load_matrices(&shared.a[step][group][(word + i) * kLanes + lane_id()]);
          mma(sums[group], slices[2 * i], a.x, a.y);
          mma(sums[group], slices[2 * i + 1], a.z, a.w);
        }
      }
    }
  }

  INLINE void accumulate(Fragment (&sums)[P::kGroups]) const {
    const Cursor cursor = find_b();
#pragma unroll 1
    for (uint32_t round = 0; plan.has_step(round, team, kTeams); ++round) {
      const uint32_t step = round * kTeams + team;
      tile.landed[round].wait();
      const BBlocks b = read_b(cursor, step);
      if (team == 0) copier.fetch(round + Config::b_ahead);
#pragma unroll
      for (int word = 0; word < kWords; word += kBatchWords) {
        Slice slices[2 * kBatchWords];
        b.unpack(word, slices);
#pragma unroll
        for (int i = 0; i < 2 * kBatchWords; ++i) pin(slices[i]);
        if (word == 0) shared.quantised[step].wait();
        multiply(sums, slices, step, word);
      }
    }
    if constexpr (P::kWgmma) wgmma_wait<0>();
#pragma unroll
    for (int group = 0; group < P::kGroups; ++group) pin(sums[group]);
  }

 public:
  INLINE Consumer(const P& plan, typename P::Shared& shared, uint32_t warp)
      : plan(plan), shared(shared), warp(warp), team(kTeams > 1 ? warp / P::kTiles : 0) {}

  INLINE void start() const {
    if (team == 0) copier.start();
#pragma unroll
    for (uint32_t first = 0; first < P::kSteps; first += P::kConsumers) {
      const uint32_t step = first + P::kConsumers - 1 - warp;  // the first warps are busy above
      if (step < P::kSteps) shared.quantised[step].init(P::kGroups * kLanes);
    }
    output().start();
  }

  INLINE void run() const {
    // Asking for more rounds, or for these before every tile has its first, delays the first.
#pragma unroll
    for (int round = 1; round < Config::b_ahead; ++round) {
      if (team == 0) copier.fetch(round);
    }

    Fragment sums[P::kGroups] = {};
    accumulate(sums);
    output().finish(plan, sums);
  }
};

}  // namespace resident
