// A matrix in one wave's registers. Its type says what it holds, and which lane holds what.
#pragma once

#include "../../cdna/wave.h"

namespace tiles {

using namespace cdna;

// A lane holds runs: `Run` neighbouring elements of one row. The wave's lanes form a grid of
// `Height` rows, each with kGroups runs side by side, and that grid repeats to cover a tile.
template <int Height, int Run, bool RowsFirst>
struct Layout {
  static_assert(kLanes % Height == 0, "the lanes must form a whole grid");

  static constexpr int kHeight = Height, kGroups = kLanes / Height, kRun = Run;
  static constexpr bool kRowsFirst = RowsFirst;
  // How far a lane's number is from that of the lane below it, and the lane beside it.
  static constexpr int kDown = RowsFirst ? 1 : kGroups, kAcross = RowsFirst ? Height : 1;

  template <int Other>
  using WithRun = Layout<Height, Other, RowsFirst>;

  static INLINE uint32_t row() { return lane_id() / kDown % Height; }
  static INLINE uint32_t group() { return lane_id() / kAcross % kGroups; }
};

// What an MFMA of 16x16 or 32x32 takes and gives: neighbouring lanes hold neighbouring rows.
template <int Edge, int Run>
using MmaLayout = Layout<Edge, Run, true>;

// What memory serves fastest: `Lanes` neighbouring lanes hold neighbouring runs.
template <int Lanes, int Run>
using RowLayout = Layout<kLanes / Lanes, Run, false>;

// N elements in registers. FP8 and FP4 have no arithmetic, and are kept as plain words.
template <class T, int N>
constexpr auto packed() {
  if constexpr (!__is_enum(T)) {
    return Vector<T, N>{};
  } else if constexpr (N * kBits<T> == 16) {
    return Vector<uint16_t, 1>{};
  } else {
    static_assert(N * kBits<T> % 32 == 0, "a run of FP8 or FP4 is 2 bytes or a multiple of 4");
    return Vector<uint32_t, N * kBits<T> / 32>{};
  }
}

// A lane's runs of a tile's row i, end to end, taken as an array of another vector type.
template <class Piece, class Tile>
INLINE Piece* pieces(Tile& tile, int i) {
  return (Piece*)tile.runs[i];
}

// A tile of one row or one column is repeated across the lanes, ready to be broadcast.
template <class T, int Rows, int Columns, class L>
struct RegisterTile {
  static_assert(Rows == 1 || Rows % L::kHeight == 0,
                "a tile's rows must be a multiple of its layout's height");
  static_assert(Columns == 1 || Columns % (L::kGroups * L::kRun) == 0,
                "a tile's columns must give every lane the same number of whole runs");

  using Element = T;
  using Layout = L;
  static constexpr int kRows = Rows, kColumns = Columns;
  static constexpr int kRun = Columns == 1 ? 1 : L::kRun;
  static constexpr int kLaneRows = ceil_div(Rows, L::kHeight);
  static constexpr int kLaneRuns = ceil_div(Columns, L::kGroups* kRun);  // in each of those rows

  using Run = decltype(packed<T, kRun>());
  template <class Other>
  using Of = RegisterTile<Other, Rows, Columns, L>;
  using PerRow = RegisterTile<float, Rows, 1, typename L::template WithRun<1>>;
  using PerColumn = RegisterTile<float, 1, Columns, L>;
  using RowOrder = typename L::template WithRun<1>;  // equal where lanes hold the same rows

  // Where runs[i][j] starts in the tile.
  static INLINE uint32_t row(int i) { return Rows == 1 ? 0 : i * L::kHeight + L::row(); }
  static INLINE uint32_t column(int j) {
    return Columns == 1 ? 0 : (j * L::kGroups + L::group()) * kRun;
  }

  // Calls visit(i, j) for each of a lane's runs.
  template <class Visit>
  static INLINE void for_each_run(Visit visit) {
    unroll<kLaneRows, kLaneRuns>(visit);
  }

  // The tile whose pieces are piece(i, p), of whichever vector type that returns. Tiles are built
  // here because clang 21 miscompiles a lambda that captures the variable its function returns.
  template <class Function>
  static INLINE RegisterTile build(Function piece) {
    using Piece = decltype(piece(0, 0));
    constexpr int kPieces = kLaneRuns * sizeof(Run) / sizeof(Piece);
    RegisterTile tile;
#pragma unroll
    for (int n = 0; n < kLaneRows * kPieces; ++n)
      pieces<Piece>(tile, n / kPieces)[n % kPieces] = piece(n / kPieces, n % kPieces);
    return tile;
  }

  Run runs[kLaneRows][kLaneRuns];
};

template <class T>
concept InRegisters = requires { T::kLaneRuns; };

// The two kinds of tile that `mma` works on. An operand's runs are 16 bytes unless they must match
// another tile's.
template <class T, int Rows, int K, int Edge = 16, int Run = 128 / kBits<T>>
using Operand = RegisterTile<T, Rows, K, MmaLayout<Edge, Run>>;

template <int Rows, int Columns, int Edge = 16>
using Accumulator = RegisterTile<float, Rows, Columns, MmaLayout<Edge, 4>>;

}  // namespace tiles
