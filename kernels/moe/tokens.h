// A panel's tokens in LDS: all of their scales, and their codes for a step or two of K.
#pragma once

#include "layer.h"
#include "tiles/memory/shared.h"

namespace moe {

template <class Config>
class Tokens {
  static constexpr int kWaveRows = ceil_div(Config::rows, 8 * Config::waves) * 8;
  static constexpr int kSteps = fixed_or(Config::dhidden, kMostHidden) / kStep;

 public:
  // What one wave brings: a step of its rows, and their scales with a step in each run.
  using Codes = RegisterTile<fp4, kWaveRows, kStep, RowLayout<8, kBlock>>;
  using Scales = RegisterTile<uint8_t, kWaveRows, ceil_div(kSteps, 8) * 64, RowLayout<8, 8>>;

  // Every wave brings equally many rows, so the last may repeat some.
  static INLINE int first_row(int wave) { return min(wave * kWaveRows, Config::rows - kWaveRows); }

  INLINE void put_codes(const Codes& own, int first_row, int step) {
    store(codes_[step % Config::buffers], own, first_row);
  }

  // The two scales of a step that one lane of the MFMA needs are put side by side.
  INLINE void put_scales(const Scales& own, int first_row) {
    Scales::for_each_run([&](int i, int j) {
      const auto run = own.runs[i][j];
      const auto pairs = bit_cast<Pairs>(__builtin_shufflevector(run, run, 0, 4, 1, 5, 2, 6, 3, 7));
      const int step = Scales::column(j) / 8;
      if (step < kSteps) scales_[first_row + Scales::row(i)][step] = pairs;
    });
  }

  INLINE Activations<kStep> tile(int i, int step) const {
    using Tile = Activations<kStep>::Codes;
    const Pairs& pairs = scales_[i * kTileRows + Tile::row(0)][step];
    return {load<Tile>(codes_[step % Config::buffers], i * kTileRows),
            pairs.of_group[Tile::Layout::group()]};
  }

 private:
  struct alignas(8) Pairs {
    uint16_t of_group[4];
  };

  SharedTile<fp4, Config::rows, kStep> codes_[Config::buffers];
  Pairs scales_[Config::rows][kSteps | 1];  // an odd length spreads the rows over the banks
};

}  // namespace moe
