// Brings a tile of B into the shared memory of resident.cu.
#pragma once

#include "plan.h"

namespace resident {

// A tile's steps are neighbours in memory, so a round for all teams is one copy.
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
    if (elect_one()) tile.landed[0].init(1);
    __syncwarp();
    if (elect_one()) {
      copy(0, bytes);
      bulk_copy(tile.scales, plan.p.b_scales + offset, bytes, tile.landed[0]);
#pragma unroll
      for (int round = 1; round < P::kRounds; ++round) tile.landed[round].init(1);
    }
  }

  INLINE void fetch(uint32_t round) const {
    if (!plan.has_step(round, 0, Config::teams)) return;
    if (elect_one()) copy(round, 0);
  }
};

}  // namespace resident
