// A wave's accumulators, from the first MFMA to the store.
#pragma once

/* hipsmith
parameters:
  tiles_n: {default: 1, values: [1, 2, 3, 4, 6, 7, 8]}  # MFMA tiles along N, for each wave
  wide_stores: {default: true}  # 8 bytes a lane instead of 2
  nontemporal_c: {default: false, modelled: false}
derived:
  sum_registers: tiles_m * tiles_n * mfma * mfma // 64
  sum_bytes: sum_registers * 256
*/

#include "tile.h"

namespace gfx950 {

// An MFMA leaves a lane runs of four sums down a column: quads. With wide_stores the operands trade
// places, which transposes the result, so that a quad lies along a row of C and is one store.
template <class Config>
class Sums {
  using M = Mfma<Config>;
  static constexpr int kTileQuads = M::kEdge * M::kEdge / (4 * kLanes);
  using Sum = Vector<float, 4 * kTileQuads>;

 public:
  static constexpr int kQuads = M::kTilesM * Config::tiles_n * kTileQuads;
  static constexpr int kColumns = Config::tiles_n * M::kEdge;

  // `b_byte` is the byte of b.scale to use. It must be a constant once loops are unrolled.
  INLINE void add(int tile_m, int tile_n, Fragment a, Fragment b, int b_byte = 0) {
    Sum& sum = sums_[tile_m * Config::tiles_n + tile_n];
    if (b_byte == 0) sum = multiply<0>(a, b, sum);
    if (b_byte == 1) sum = multiply<1>(a, b, sum);
    if (b_byte == 2) sum = multiply<2>(a, b, sum);
    if (b_byte == 3) sum = multiply<3>(a, b, sum);
  }

  INLINE f32x4 quad(int index) {
    Sum& sum = sums_[index / kTileQuads];
    const int first = index % kTileQuads * 4;
    if (first == 0) pin(sum);
    return {sum[first], sum[first + 1], sum[first + 2], sum[first + 3]};
  }

  // Rounds a finished quad into C, for the waves whose columns start at `first_column` of the tile.
  template <class Tile>
  static INLINE void store_quad(const Tile& tile, uint32_t first_column, uint32_t index,
                                f32x4 quad) {
    const uint32_t run = index % kTileQuads * 8 + M::group() * 4;
    const uint32_t mfma_tile = index / kTileQuads;
    const uint32_t top = mfma_tile / Config::tiles_n * M::kEdge;
    const uint32_t left = first_column + mfma_tile % Config::tiles_n * M::kEdge;
    const auto values = to_bf16(quad);
    const auto put = [&](uint32_t row, uint32_t column, auto value) {
      if (!tile.has_row(row) || !tile.has_column(column)) return;
      const uint32_t offset = (row * tile.n + column) * 2;
      if constexpr (Config::nontemporal_c) return store<kNonTemporal>(tile.c, offset, value);
      store<0>(tile.c, offset, value);
    };
    if constexpr (Config::wide_stores) {
      put(top + M::index(), left + run, values);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) put(top + run + i, left + M::index(), uint16_t{values[i]});
    }
  }

 private:
  template <int BByte>
  static INLINE Sum multiply(Fragment a, Fragment b, Sum sum) {
    if constexpr (Config::wide_stores) {
      return mfma<BByte, 0>(b, a, sum);
    } else {
      return mfma<0, BByte>(a, b, sum);
    }
  }

  Sum sums_[M::kTilesM * Config::tiles_n] = {};
};

// The totals of `Parts` waves that split K between them. Each ends up with a share of the quads:
// every Parts-th, from its own number on. A workgroup may hold several such teams, side by side.
template <class Config, int Parts, int Teams = 1>
struct Totals {
  static constexpr int kQuads = Sums<Config>::kQuads;
  static constexpr int kShare = ceil_div(kQuads, Parts);

  // Every wave that is still running must come here: there is a barrier.
  INLINE Totals(Sums<Config>& sums, uint32_t part, uint32_t team = 0) : part(part), team(team) {
    if constexpr (Parts == 1) {
#pragma unroll
      for (int i = 0; i < kQuads; ++i) quads[i] = sums.quad(i);
    } else {
      __shared__ f32x4 partials[Teams][kQuads][Parts][kLanes];
      static_assert(sizeof partials <= kLdsBytes, "the partial sums must fit in LDS");
#pragma unroll
      for (int i = 0; i < kQuads; ++i) partials[team][i][part][lane_id()] = sums.quad(i);
      lds_barrier();
      for_each([&](int i, uint32_t index) {
        quads[i] = partials[team][index][0][lane_id()];
#pragma unroll
        for (int other = 1; other < Parts; ++other)
          quads[i] += partials[team][index][other][lane_id()];
      });
    }
  }

  // Calls visit(place in `quads`, index among the team's quads) for this wave's share.
  template <class Visit>
  INLINE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      const uint32_t index = i * Parts + part;
      if ((i + 1) * Parts <= kQuads || index < kQuads) visit(i, index);
    }
  }

  template <class Tile>
  INLINE void store(const Tile& tile) const {
    for_each([&](int i, uint32_t index) {
      Sums<Config>::store_quad(tile, team * Sums<Config>::kColumns, index, quads[i]);
    });
  }

  const uint32_t part, team;
  f32x4 quads[kShare];
};

}  // namespace gfx950
