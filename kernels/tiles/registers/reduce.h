// Reductions across lanes, and along a tile's rows or columns. Every lane must take part.
#pragma once

#include "register_tile.h"

namespace tiles {

struct Sum {
  template <class T>
  INLINE T operator()(T x, T y) const {
    return x + y;
  }
};

struct Max {
  template <class T>
  INLINE T operator()(T x, T y) const {
    // This one needs no instruction to quieten a NaN first.
    if constexpr (kGfx950 && kSame<T, float>) return __builtin_elementwise_maximum(x, y);
    return __builtin_elementwise_max(x, y);
  }
};

// Combines the values of `Count` lanes that lie `Step` apart, and gives each of them the result.
// With the defaults, that is the whole wave.
template <int Count = kLanes, int Step = 1, class T, class Combine>
INLINE T reduce_lanes(T x, Combine combine) {
  if constexpr (Count == 1) {
    return x;
  } else {
    return reduce_lanes<Count / 2, Step * 2>(with_neighbour<Step>(x, combine), combine);
  }
}

// The sum of the whole numbers that the lanes before this one have: an exclusive scan.
template <int Step = 1>
INLINE uint32_t sum_of_lower_lanes(uint32_t x) {
  if constexpr (Step == kLanes) {
    return 0;
  } else {
    const uint32_t both = with_neighbour<Step>(x, Sum());
    return (lane_id() & Step ? both - x : 0) + sum_of_lower_lanes<2 * Step>(both);
  }
}

// One value for each row, as in reduce_rows(tile, Max()).
template <InRegisters Tile, class Combine>
INLINE auto reduce_rows(const Tile& tile, Combine combine) {
  static_assert(kSame<typename Tile::Element, float>, "convert a tile to float to reduce it");
  using L = typename Tile::Layout;
  return Tile::PerRow::build([&](int i, int) {
    float own = tile.runs[i][0][0];
    unroll<Tile::kLaneRuns, Tile::kRun>([&](int j, int e) {
      if (j || e) own = combine(own, tile.runs[i][j][e]);
    });
    constexpr int kCount = Tile::kColumns == 1 ? 1 : L::kGroups;
    return Vector<float, 1>(reduce_lanes<kCount, L::kAcross>(own, combine));
  });
}

// One value for each column.
template <InRegisters Tile, class Combine>
INLINE auto reduce_columns(const Tile& tile, Combine combine) {
  static_assert(kSame<typename Tile::Element, float>, "convert a tile to float to reduce it");
  using L = typename Tile::Layout;
  return Tile::PerColumn::build([&](int, int j) {
    auto own = tile.runs[0][j];
    unroll<Tile::kLaneRows - 1>([&](int i) { own = combine(own, tile.runs[i + 1][j]); });
    unroll<Tile::kRun>([&](int e) {
      own[e] = reduce_lanes<Tile::kRows == 1 ? 1 : L::kHeight, L::kDown>(float{own[e]}, combine);
    });
    return own;
  });
}

}  // namespace tiles
