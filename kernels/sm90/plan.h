// How resident.cu divides a thread block's work and its shared memory.
#pragma once

#include "int8.h"
#include "output.h"

namespace resident {

using namespace sm90;

constexpr uint32_t kScaleTileBytes = 256;  // B's scales are stored 32 rows by two steps at a time

template <class Config>
struct Plan : Part<Config> {
  using Part<Config>::kGroups, Part<Config>::kTiles;
  static constexpr uint32_t kConsumers = Config::teams * kTiles;
  static constexpr uint32_t kProducers = Config::crews * kGroups, kWarps = kConsumers + kProducers;
  static constexpr bool kWgmma = kTiles % 4 == 0;  // it takes four warps; mma.sync takes any

  // The last thread block of a cluster may have fewer steps than the others.
  static constexpr uint32_t kSteps = ceil_div(Config::k / kStep, Config::split);
  static constexpr uint32_t kLastSteps = Config::k / kStep - (Config::split - 1) * kSteps;
  static constexpr uint32_t kRounds = ceil_div(kSteps, Config::teams);
  static constexpr uint32_t kStepBytes = mxfp4::kTileRows * kStep / 2;  // of a tile of B

  using Out = Output<Config, kConsumers, Config::teams, Config::split>;

  // The first producer sets up the latches, and tells each role.
  using ProducersStart = Barrier<2, kProducers>;
  using ConsumersStart = Barrier<3, kConsumers + 1>;

  struct alignas(128) Tile {
    uint8_t codes[kSteps * kStepBytes];
    uint8_t scales[ceil_div(kSteps, 2) * kScaleTileBytes];
    Latch landed[kRounds];
  };

  struct Shared {
    uint4 a[kSteps][kGroups][kGroupRows * kStepBlocks * kWords];  // int8 takes half of a group
    Tile tiles[kTiles];
    typename Out::Shared output;
    Latch quantised[kSteps];

    // What the producers tell of A as int8.
    alignas(16) Window windows[kGroups];
    bool is_exact[kSteps][kGroups];
  };

  uint32_t rank;  // in the cluster

  INLINE uint32_t first_step() const { return rank * kSteps; }
  INLINE uint32_t steps() const { return rank + 1 < Config::split ? kSteps : kLastSteps; }

  // Whether the `turn`th of `turns` has a step in this round. Most rounds need no test at run time.
  INLINE bool has_step(uint32_t round, uint32_t turn, uint32_t turns) const {
    return round < ceil_div(kSteps, turns) &&
           (round < kLastSteps / turns || round * turns + turn < steps());
  }
};

// Which word of its block a lane takes `i`th. In shuffled B a step's four blocks start in the same
// bank, so odd lanes take their second halves first, which halves the conflicts. A must follow.
INLINE uint32_t lane_word(uint32_t i) { return i ^ lane_id() % 2 * 2; }

}  // namespace resident
