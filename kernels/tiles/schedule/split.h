// A sum that is split across the waves of a workgroup, or across workgroups.
#pragma once

#include "../../cdna/memory.h"
#include "../registers/mma.h"

namespace tiles {

// The sum of the Accumulators of `Parts` waves. Each wave ends up with a share of a lane's runs:
// every Parts-th, from its own number on. A workgroup may hold several such teams, side by side.
template <class Sums, int Parts, int Teams = 1>
struct WaveTotals {
  static constexpr int kRuns = Sums::kLaneRows * Sums::kLaneRuns;
  static constexpr int kShare = ceil_div(kRuns, Parts);

  // Every wave that is still running must come here: there is a barrier. A second use needs another
  // barrier before it.
  INLINE WaveTotals(Sums& sums, uint32_t part, uint32_t team = 0) : part(part), team(team) {
    const auto own = [&](int index) {
      constexpr int kTileRuns = sizeof mfma_tile(sums, 0, 0) / sizeof(f32x4);
      const int i = index / Sums::kLaneRuns, j = index % Sums::kLaneRuns;
      if (j % kTileRuns == 0) pin(mfma_tile(sums, i, j / kTileRuns));
      return sums.runs[i][j];
    };
    if constexpr (Parts == 1) {
      unroll<kRuns>([&](int index) { runs[index] = own(index); });
    } else {
      __shared__ f32x4 partials[Teams][kRuns][Parts][kLanes];
      static_assert(sizeof partials <= kLdsBytes, "the partial sums must fit in LDS");
      unroll<kRuns>([&](int index) { partials[team][index][part][lane_id()] = own(index); });
      lds_barrier();
      for_each_index([&](int i, uint32_t index) {
        runs[i] = partials[team][index][0][lane_id()];
        unroll<Parts - 1>(
            [&](int other) { runs[i] += partials[team][index][other + 1][lane_id()]; });
      });
    }
  }

  // Calls visit(place in `runs`, row, first column) for this wave's share.
  template <class Visit>
  INLINE void for_each(Visit visit) const {
    for_each_index([&](int i, uint32_t index) {
      visit(i, Sums::row(index / Sums::kLaneRuns), Sums::column(index % Sums::kLaneRuns));
    });
  }

  const uint32_t part, team;
  f32x4 runs[kShare];

 private:
  template <class Visit>
  INLINE void for_each_index(Visit visit) const {
    unroll<kShare>([&](int i) {
      const uint32_t index = i * Parts + part;
      if ((i + 1) * Parts <= kRuns || index < kRuns) visit(i, index);
    });
  }
};

// Where waves of different workgroups meet, in scratch memory. Each stores its part with kPolicy
// and arrives. The last to come loads all parts with kPolicy and combines them. Nobody waits for
// anybody, so the order of dispatch does not matter.
//
// Each die has its own L2. Either the parts go past it, and only have to be complete before the
// ticket is taken, or fences write it back here and invalidate it there.
template <bool WriteThrough = true>
struct alignas(128) Rendezvous {
  static constexpr int kPolicy = WriteThrough ? kSc1 : 0;

  INLINE bool arrive_last(uint32_t waves) {
    if constexpr (!WriteThrough) release_to_device();
    wait_for_memory<0>();
    if (take_ticket(&tickets, waves) != waves - 1) return false;
    if constexpr (!WriteThrough) acquire_from_device();
    return true;
  }

  // Instead, whole workgroups may wait for one another, and then share the work of combining. All
  // must be running at once, which they are if the grid has no more than the GPU has compute units.
  INLINE void wait_for_workgroups(uint32_t workgroups) {
    static_assert(WriteThrough, "workgroups that wait hand their parts over past L2");
    wait_for_memory<0>();
    bare_barrier();
    if (wave_id<kMostWaves>() == 0 && take_ticket(&tickets, workgroups) != workgroups - 1)
      wait_for_zero(&tickets);
    bare_barrier();
  }

  uint32_t tickets;  // the last wraps it to zero, which is all that the next launch needs
};

}  // namespace tiles
