// Between a register tile and any kind of memory: a GlobalTile, a Gathered or a SharedTile.
//
// Each kind has from(row, column), which gives a view with read and write for one piece.
#pragma once

#include "../registers/register_tile.h"

namespace tiles {

// Traps if a lane's offset could not reach all of the tile. Only a GlobalTile has such a limit.
template <class Tile, class Memory>
INLINE void check_reach(const Memory&) {}

// Calls visit(piece, i, its first column) for a lane's runs, cut into pieces of at most 16 bytes.
template <class Tile, class Memory, class Same, class Visit>
INLINE void for_each_piece(Same& tile, const Memory& memory, Visit visit) {
  using T = typename Tile::Element;
  static_assert(kSame<const T, const typename Memory::Element>,
                "the tile and the memory hold different elements: convert the tile");
  static_assert(Memory::template kServes<Tile>,
                "the tile is larger than this LDS tile, or the rows were gathered for another");
  check_reach<Tile>(memory);
  constexpr int kInRun = ceil_div(sizeof(typename Tile::Run), 16), kWidth = Tile::kRun / kInRun;
  using Piece = decltype(packed<T, kWidth>());
  unroll<Tile::kLaneRows, Tile::kLaneRuns * kInRun>([&](int i, int p) {
    visit(pieces<Piece>(tile, i)[p], i, Tile::column(p / kInRun) + p % kInRun * kWidth);
  });
}

// The tile that starts at (row, column), which all lanes must agree on.
template <InRegisters Tile, int Policy = 0, class Memory>
INLINE Tile load(const Memory& memory, int row = 0, int column = 0) {
  const auto view = memory.from(row, column);
  Tile tile;
  for_each_piece<Tile>(tile, view, [&]<class Piece>(Piece& piece, int i, uint32_t first) {
    piece = view.template read<Piece, Policy>(i, Tile::row(i), first);
  });
  return tile;
}

template <int Policy = 0, class Memory, InRegisters Tile>
INLINE void store(Memory&& memory, const Tile& tile, int row = 0, int column = 0) {
  const auto view = memory.from(row, column);
  for_each_piece<Tile>(tile, view, [&](auto piece, int i, uint32_t first) {
    view.template write<Policy>(i, Tile::row(i), first, piece);
  });
}

// In bytes. FP4 is addressed by even columns.
template <class T, class Count>
INLINE Count bytes_of(Count elements) {
  return kBits<T> == 4 ? elements / 2 : elements * Count{sizeof(T)};
}

}  // namespace tiles
