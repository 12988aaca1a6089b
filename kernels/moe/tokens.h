// A panel's tokens on their way to the MFMA: each wave gathers some rows, and LDS holds them all.
#pragma once

#include "layer.h"
#include "tiles/memory/shared.h"

namespace moe {

// The rows that one wave brings. Those past the panel's end are zeros.
template <class Config>
struct OwnTokens {
  static constexpr int kRows = ceil_div(Config::rows, 8 * Config::waves) * 8;
  static constexpr int kChunks = ceil_div(fixed_or(Config::dhidden, kMostHidden), 2 * kStep);
  using Codes = RegisterTile<fp4, kRows, kStep, RowLayout<8, kBlock>>;
  using Scales = RegisterTile<uint8_t, kRows, ceil_div(kChunks, 8) * 128, RowLayout<8, 16>>;

  // A chunk is a row's scales for two steps. Spare lanes repeat the last, which spares a branch.
  static INLINE uint32_t chunk(int j) { return min(int(Scales::column(j) / 16), kChunks - 1); }

  // Every wave brings equally many rows, so the last may repeat some.
  INLINE OwnTokens(const Layer& p, Panel panel, int wave)
      : p(p), first_row(min(wave * kRows, Config::rows - kRows)) {
    unroll<Codes::kLaneRows>([&](int i) {
      const int row = first_row + Codes::row(i), token = row_of(p, panel, row).token;
      tokens[i] = row < panel.count ? token : p.bs;
    });
  }

  INLINE Codes codes(int k) const {
    const auto x = p.x_from(k);
    return Codes::build(
        [&](int i, int) { return x.template read<u32x4>(i, tokens[i], Codes::column(0)); });
  }

  INLINE Scales scales() const {
    const uint32_t width = p.dhidden / kBlock;
    const Buffer all{p.x_scales, p.bs * width};
    return Scales::build(
        [&](int i, int j) { return all.load<u32x4>(tokens[i] * width + 16 * chunk(j)); });
  }

  const Layer& p;
  const int first_row;
  int tokens[Codes::kLaneRows];
};

// In LDS: all of the panel's scales, and its codes for a step or two of K.
template <class Config>
class Tokens {
  using Own = OwnTokens<Config>;

 public:
  INLINE void put_codes(const typename Own::Codes& own, int first_row, int step) {
    store(codes_[step % Config::buffers], own, first_row);
  }

  INLINE void put_scales(const typename Own::Scales& own, int first_row) {
    Own::Scales::for_each_run([&](int i, int j) {
      scales_[first_row + Own::Scales::row(i)][Own::chunk(j)] = bit_cast<Chunk>(own.runs[i][j]);
    });
  }

  INLINE Activations<kStep> tile(int i, int step) const {
    using Tile = Activations<kStep>::Codes;
    const Chunk& chunk = scales_[i * kTileRows + Tile::row(0)][step / 2];
    return {load<Tile>(codes_[step % Config::buffers], i * kTileRows),
            chunk.pairs[step % 2][Tile::Layout::group()]};
  }

 private:
  struct alignas(16) Chunk {
    uint16_t pairs[2][4];  // of scales, for two steps and each group of lanes
  };

  SharedTile<fp4, Config::rows, kStep> codes_[Config::buffers];
  Chunk scales_[Config::rows][Own::kChunks | 1];  // an odd length spreads the rows over the banks
};

}  // namespace moe
