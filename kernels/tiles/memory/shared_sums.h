// A matrix of float sums in LDS, to whose rows any wave may add at any time.
#pragma once

#include "load_store.h"

namespace tiles {

template <int Rows, int Columns>
class SharedSums {
  // Rows are picked at random, so each starts a pair of banks further on. Spare rows let a tile be
  // loaded across the end.
  static constexpr int kPairs = Columns / 2 + 1, kPaddedRows = ceil_div(Rows, 16) * 16;
  using Pair = unsigned long long;

 public:
  // All waves of the workgroup call this, and then pass a barrier.
  template <int Waves>
  INLINE void clear(int rows) {
    const int count = ceil_div(rows, 16) * 16 * kPairs / 2;
    for (int i = threadIdx.x; i < count; i += Waves * kLanes) ((u32x4*)pairs_)[i] = 0;
  }

  // Adds a tile in which each lane has one row to that lane's `row`, or nowhere if it is negative.
  //
  // LDS adds floats a lane at a time, but exchanges at full speed. So a lane takes a sum out,
  // leaving zero, and puts it back increased. Only what another has left there meanwhile, which
  // is rare, goes back by the slow way.
  template <InRegisters Tile>
  INLINE void add(int row, Tile tile) {
    static_assert(kSame<typename Tile::Element, float> && Tile::kLaneRows == 1 &&
                      Tile::kColumns == Columns && Tile::kRun % 2 == 0,
                  "add takes floats: one row in each lane, as wide as the sums, in even runs");
    constexpr int kOwn = Tile::kLaneRuns * Tile::kRun / 2;
    f32x2* const carried = pieces<f32x2>(tile, 0);
    unroll<kOwn>([&](int p) { pin(carried[p]); });
    const auto place = [&](int p) {
      return &pairs_[row * kPairs + (Tile::column(2 * p / Tile::kRun) + 2 * p % Tile::kRun) / 2];
    };
    const auto exchange = [&](int p, f32x2 value) {
      return bit_cast<f32x2>(atomicExch(place(p), bit_cast<Pair>(value)));
    };
    if (row < 0) return;
    Pair left = 0;
    unroll<kOwn>([&](int p) { carried[p] += exchange(p, 0); });
    unroll<kOwn>([&](int p) { left |= bit_cast<Pair>(carried[p] = exchange(p, carried[p])); });
    if (!left) return;
    unroll<kOwn, 2>([&](int p, int e) { atomicAdd((float*)place(p) + e, carried[p][e]); });
  }

  // For `load`, once a barrier has ended the adding.
  struct View {
    using Element = float;
    template <class Tile>
    static constexpr bool kServes = Tile::kColumns <= Columns;

    template <class Piece, int = 0>
    INLINE Piece read(int, uint32_t row, uint32_t column) const {
      Piece piece;
      __builtin_memcpy(&piece, first + row * kPairs + column / 2, sizeof piece);
      return piece;
    }

    const Pair* first;
  };

  INLINE View from(uint32_t row, uint32_t column) const {
    return {pairs_ + row * kPairs + column / 2};
  }

 private:
  alignas(16) Pair pairs_[kPaddedRows * kPairs];
};

}  // namespace tiles
