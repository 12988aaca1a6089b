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
  const uint32_t index, crew, group;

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

  INLINE void set_up_latches() const {
    if (elect_one()) {
#pragma unroll
      for (int step = 0; step < P::kSteps; ++step) shared.quantised[step].init(P::kGroups * kLanes);
    }
    P::ConsumersStart::arrive();
  }

  // The first crew chooses a group's window, by its first values.
  INLINE Window agree_on_window(const uint4* sample) const {
    if (kCrews == 1) P::ProducersStart::sync();
    if (crew == 0) {
      wait_for_lane_copies<Config::a_ahead - 1>();
      const Window window = a_window(*sample);
      if (elect_one()) shared.windows[group] = window;
      if (kCrews == 1) return window;
    }
    P::ProducersStart::sync();
    return shared.windows[group];
  }

  template <int Stores>
  static INLINE void overwrite(uint4* matrices, const uint32_t (&registers)[Stores][4]) {
    __syncwarp();  // every lane has read what was there
#pragma unroll
    for (int i = 0; i < Stores; ++i) store_matrices(matrices + i * kLanes, registers[i]);
    if constexpr (P::kWgmma) publish_to_wgmma();
  }

 public:
  INLINE Producer(const P& plan, typename P::Shared& shared, uint32_t index)
      : plan(plan),
        shared(shared),
        index(index),
        crew(kCrews > 1 ? index / P::kGroups : 0),
        group(index - crew * P::kGroups) {}

  INLINE void run() const {
#pragma unroll
    for (int round = 0; round < Config::a_ahead; ++round) fetch(round);
    if (index == 0) set_up_latches();
    if constexpr (Config::split > 1) arrive_in_cluster();

    const uint4* raw[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      raw[i] = place(lane_a_row(), lane_block() * kWords + lane_word(i));
    }
    uint4* const matrices = opaque(&shared.a[crew][group][lane_id()]);
    Window window{};
    if constexpr (Config::int8) {
      window = agree_on_window(raw[0]);
    } else {
      P::ProducersStart::sync();
    }

#pragma unroll 1
    for (uint32_t round = 0; has_step(round); ++round) {
      const uint32_t step = round * kCrews + crew;
      wait_for_lane_copies<Config::a_ahead - 1>();
      uint4 words[kWords];
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = raw[i][round * kRoundWords];

      if constexpr (Config::int8) {
        const AQuads block(words, window);
        const bool is_exact = __all_sync(kAllLanes, block.is_exact);
        if (lane_id() == 0) shared.is_exact[step][group] = is_exact;
        overwrite(matrices + round * kRoundWords, block.quads);
      } else {
        overwrite(matrices + round * kRoundWords, ABlock(words).pairs);
      }
      shared.quantised[step].arrive();
      fetch(round + Config::a_ahead);
    }
    if constexpr (Config::split > 1) wait_for_cluster();
  }
};

}  // namespace resident
