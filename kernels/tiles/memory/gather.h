// Rows of a global matrix, picked by index: for gathering loads and scattering stores.
#pragma once

#include "global.h"

namespace tiles {

// A lane keeps the 64-bit addresses of the rows that it has in `Tile`, which is a register tile or
// a SharedTile. The indices are read once, and serve every step along the rows.
template <class T, class Tile>
struct Gathered {
  using Element = T;
  template <class Other>
  static constexpr bool kServes =
      Other::kRows == Tile::kRows && kSame<typename Other::RowOrder, typename Tile::RowOrder>;

  T* starts[Tile::kLaneRows];  // null for an absent row
  int columns, first = 0;

  // The same rows, from a later column on.
  INLINE Gathered from(int row, int column) const {
    if (row != 0) __builtin_trap();  // gathered rows are taken whole, from row 0
    Gathered rest = *this;
    rest.first += column;
    return rest;
  }

  template <class Piece, int Policy = 0>
  INLINE Piece read(int i, uint32_t, uint32_t column) const {
    return global_load<Piece, Policy>(source<sizeof(Piece)>(i, column, true));
  }

  template <int Policy = 0, class Piece>
  INLINE void write(int i, uint32_t, uint32_t column, Piece piece) const {
    static_assert(!kSame<T, const T>, "this matrix is const");
    if constexpr (sizeof piece > 4) pin(piece);
    if constexpr (sizeof piece == 4) pin((uint32_t&)piece);  // asm takes no vector of one
    if (has<sizeof piece>(i, column)) global_store<Policy>(address(i, column), piece);
  }

  template <int Bytes, int Policy>
  INLINE void read_to_lds(void* slots, int i, uint32_t, uint32_t column, bool wanted) const {
    load_to_lds<Bytes, Policy>(slots, source<Bytes>(i, column, wanted));
  }

 private:
  template <int Bytes>
  INLINE bool has(int i, uint32_t column) const {
    check_width<T, Bytes>(columns - first);
    return starts[i] && int(column) < columns - first;
  }

  INLINE T* address(int i, uint32_t column) const {
    return starts[i] + bytes_of<T>(size_t(first) + column) / sizeof(T);
  }

  // A lane with nothing to read reads zeros, which spares a branch.
  template <int Bytes>
  INLINE const void* source(int i, uint32_t column, bool wanted) const {
    static __device__ u32x4 zeros = {};
    return has<Bytes>(i, column) && wanted ? static_cast<const void*>(address(i, column)) : &zeros;
  }
};

// Row r of the result is row index_of(r) of the matrix. It is absent if the matrix has no such row,
// as for -1: it then reads as zeros, and is not stored.
template <class Tile, class T, class IndexOf>
INLINE Gathered<T, Tile> gather(const GlobalTile<T>& matrix, IndexOf index_of) {
  Gathered<T, Tile> result{.columns = matrix.columns};
#pragma unroll
  for (int i = 0; i < Tile::kLaneRows; ++i) {
    const int index = index_of(Tile::row(i));
    result.starts[i] = index >= 0 && index < matrix.rows ? matrix.from(index).data : nullptr;
  }
  return result;
}

}  // namespace tiles
