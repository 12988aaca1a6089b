// A warp of resident.cu that fetches a group of A and quantises it, one step a round.
#pragma once

#include "plan.h"

namespace resident {

template <class Config>
class Producer {
  using P = Plan<Config>;
  static constexpr uint32_t kCrews = Config::crews;
  static constexpr uint32_t kRowWords = kStepBlocks * kWords;
  static constexpr uint32_t kRoundWords = kCrews * Config::rows * kRowWords;

  const P& plan;
  typename P::Shared& shared;
  const uint32_t crew, group;

  // What this lane copies in the first round. Rows are too short for the copy engine, so the lanes
  // fetch them, two rows at a time.
  const uint32_t row = group * kGroupRows + lane_id() / kRowWords;
  const uint16_t* const from = plan.p.a + size_t{plan.row + row} * Config::k +
                               ((plan.first_step() + crew) * kStep + lane_id() % kRowWords * 8);
  uint4* const to = place(lane_id() / kRowWords, lane_id() % kRowWords);

  // Where a word lies until it is quantised: free of bank conflicts for the copy and the reading.
  INLINE uint4* place(uint32_t row, uint32_t word) const {
    return opaque(&shared.a[crew][group][row * kRowWords + (word ^ (word / 8 | row % 2 * 2))]);
  }

  INLINE bool has_step(uint32_t round) const { return plan.has_step(round, crew, kCrews); }

  INLINE void fetch(uint32_t round) const {
    if (has_step(round)) {
#pragma unroll
      for (int i = 0; i < kGroupRows; i += 2) {
        lane_copy(to + round * kRoundWords + i * kRowWords,
                  from + round * kCrews * kStep + i * Config::k, plan.has_row(row + i));
      }
    }
    commit_lane_copies();  // even if empty, since waits count commits
  }

 public:
  INLINE Producer(const P& plan, typename P::Shared& shared, uint32_t index)
      : plan(plan),
        shared(shared),
        crew(kCrews > 1 ? index / P::kGroups : 0),
        group(index - crew * P::kGroups) {}

  INLINE void start() const {
#pragma unroll
    for (int round = 0; round < Config::a_ahead; ++round) fetch(round);
  }

  INLINE void run() const {
    const uint4* raw[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      raw[i] = place(lane_a_row(), lane_block() * kWords + lane_word(i));
    }
    uint4* const matrices = opaque(&shared.a[crew][group][lane_id()]);

#pragma unroll 1
    for (uint32_t round = 0; has_step(round); ++round) {
      wait_for_lane_copies<Config::a_ahead - 1>();
      uint4 words[kWords];
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = raw[i][round * kRoundWords];
      fetch(round + Config::a_ahead);

      const ABlock block(words);
      __syncwarp();  // every lane has read what the matrices overwrite
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        store_matrices(matrices + round * kRoundWords + i * kLanes, block.pairs[i]);
      }
      if constexpr (P::kWgmma) publish_to_wgmma();
      shared.quantised[round * kCrews + crew].arrive();
    }
  }
};

}  // namespace resident
