// A warp of resident.cu that unpacks a tile of B and multiplies it by all of A, one step a round.
#pragma once

#include "copier.h"

namespace resident {

template <class Config>
class Consumer {
  using P = Plan<Config>;
  static constexpr uint32_t kTeams = Config::teams;

  // One batch of slices is unpacked while wgmma reads the other, so the two need registers of their
  // own. In int8 a step is a single batch, and the rounds must therefore be unrolled.
  static constexpr int kBatch = 4, kBatchWords = Config::int8 ? kBatch : kBatch / 2;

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

  INLINE bool has_step(uint32_t round) const { return plan.has_step(round, team, kTeams); }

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

  // A slice meets two matrices of each group of A.
  template <class Sums>
  INLINE void multiply(Sums (&sums)[P::kGroups], const Slice (&slices)[kBatch], uint32_t step,
                       int first) const {
    if constexpr (P::kWgmma) {
      const uint64_t a = describe_matrices(shared.a[step][0], sizeof(shared.a[0][0]));
      wgmma_begin();
#pragma unroll
      for (int i = 0; i < kBatch; ++i) wgmma(sums, slices[i], a + (first + i) * 16);
      wgmma_commit();
      wgmma_wait<1>();
    } else {
#pragma unroll
      for (int i = 0; i < kBatch; i += 2) {
#pragma unroll
        for (int group = 0; group < P::kGroups; ++group) {
          const uint4 a = load_matrices(&shared.a[step][group][(first + i) * 16 + lane_id()]);
          mma(sums[group], slices[i], a.x, a.y);
          mma(sums[group], slices[i + 1], a.z, a.w);
        }
      }
    }
  }

  // By recursion, because the compiler sometimes ignores `#pragma unroll` for this loop.
  template <uint32_t Round = 0, class Action>
  INLINE void each_round(Action action) const {
    if constexpr (!Config::int8) {
#pragma unroll 1
      for (uint32_t round = 0; has_step(round); ++round) action(round);
    } else if constexpr (Round < P::kRounds) {
      if (!has_step(Round)) return;
      action(Round);
      each_round<Round + 1>(action);
    }
  }

  // `unpacker` turns a round's BBlocks into something with an unpack().
  template <class Sums, class Unpacker>
  INLINE void accumulate(Sums (&sums)[P::kGroups], const Cursor& cursor, Unpacker unpacker) const {
    each_round([&](uint32_t round) {
      const uint32_t step = round * kTeams + team;
      tile.landed[round].wait();
      const BBlocks blocks = read_b(cursor, step);
      if (team == 0) copier.fetch(round + Config::b_ahead);
      const auto b = unpacker(blocks);
#pragma unroll
      for (int batch = 0; batch < kWords / kBatchWords; ++batch) {
        Slice slices[kBatch];
        b.unpack(batch * kBatchWords, slices);
#pragma unroll
        for (int i = 0; i < kBatch; ++i) pin(slices[i]);
        if (batch == 0) shared.quantised[step].wait();
        multiply(sums, slices, step, batch * kBatch);
      }
    });
    if constexpr (P::kWgmma) wgmma_wait<0>();
#pragma unroll
    for (int group = 0; group < P::kGroups; ++group) pin(sums[group]);
  }

  // Returns whether every scale lay in its window, without which the sums are wrong.
  INLINE bool accumulate_int8(Fragment (&sums)[P::kGroups], const Cursor& cursor) const {
    if (!has_step(0)) return true;
    tile.landed[0].wait();
    const Window window = b_window(read_b(cursor, team));
    int4 units[P::kGroups] = {};
    uint32_t shifts = 0;
    accumulate(units, cursor,
               [&](const BBlocks& blocks) { return BQuads(blocks, window, shifts); });

    bool is_exact = window.is_usable() && Window::holds(shifts);
    for (uint32_t i = lane_id(); has_step(i / P::kGroups); i += kLanes) {
      is_exact &= shared.is_exact[i / P::kGroups * kTeams + team][i % P::kGroups];
    }
#pragma unroll
    for (int i = 0; i < P::kGroups; ++i) {
      const float unit = shared.windows[i].unit() * window.unit();
      sums[i] = {units[i].x * unit, units[i].y * unit, units[i].z * unit, units[i].w * unit};
    }
    return __all_sync(kAllLanes, is_exact);
  }

  // In bf16, and several times slower, since this warp quantises all of A by itself.
  INLINE void accumulate_alone(Fragment (&sums)[P::kGroups], const Cursor& cursor) const {
#pragma unroll 1
    for (uint32_t i = 0; has_step(i / P::kGroups); ++i) {
      const uint32_t step = i / P::kGroups * kTeams + team;
      uint4 words[kWords];
      plan.load_a(i % P::kGroups, (plan.first_step() + step) * kStepBlocks + lane_block(), words,
                  lane_word(0));
      const ABlock a(words);
      const BBlocks b = read_b(cursor, step);
      Fragment sum = sums[0];
#pragma unroll
      for (int word = 0; word < kWords; ++word) {
        Slice slices[2];
        b.unpack(word, slices);
        mma(sum, slices[0], a.pairs[word][0], a.pairs[word][1]);
        mma(sum, slices[1], a.pairs[word][2], a.pairs[word][3]);
      }
      // Registers cannot be indexed, so the groups rotate through the first place.
#pragma unroll
      for (int group = 1; group < P::kGroups; ++group) sums[group - 1] = sums[group];
      sums[P::kGroups - 1] = sum;
    }
  }

 public:
  INLINE Consumer(const P& plan, typename P::Shared& shared, uint32_t warp)
      : plan(plan), shared(shared), warp(warp), team(kTeams > 1 ? warp / P::kTiles : 0) {}

  INLINE void run() const {
    typename P::Out output(shared.output, warp, plan.rank);
    if (team == 0) copier.start();
    output.start();
    if constexpr (Config::split > 1) arrive_in_cluster();
    P::ConsumersStart::sync();

    // Asking for more rounds, or for these before every tile has its first, delays the first.
#pragma unroll
    for (int round = 1; round < Config::b_ahead; ++round) {
      if (team == 0) copier.fetch(round);
    }

    const Cursor cursor = find_b();
    Fragment sums[P::kGroups] = {};
    if constexpr (!Config::int8) {
      accumulate(sums, cursor, [](const BBlocks& blocks) { return blocks; });
    } else if (!accumulate_int8(sums, cursor)) [[unlikely]] {
      // With an ending of its own, this code does not lie in the usual path's way.
      Fragment again[P::kGroups] = {};
      accumulate_alone(again, cursor);
      return output.finish(plan, again);
    }
    output.finish(plan, sums);
  }
};

}  // namespace resident
