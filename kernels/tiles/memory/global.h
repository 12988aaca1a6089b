// A row-major matrix in global memory. Past its edges, loads give zero and stores do nothing.
#pragma once

#include "../../cdna/lds.h"
#include "load_store.h"

namespace tiles {

// A piece that a lane moves is wholly inside the matrix, or wholly outside.
template <class T, int Bytes>
INLINE void check_width(int columns) {
  constexpr int kRun = Bytes * 8 / kBits<T>;
  if (columns % kRun != 0) __builtin_trap();  // a matrix's rows must end where a tile's run does
}

// The matrix may have any size: from() moves its base in 64 bits, once for the wave, and lanes add
// 32-bit offsets. So the rows of one tile must lie within 4 GiB.
template <class T>
struct GlobalTile {
  using Element = T;
  template <class Tile>
  static constexpr bool kServes = true;

  // The stride is in elements. By default the rows touch.
  constexpr GlobalTile(T* data, int rows, int columns, int stride = 0)
      : data(data), rows(rows), columns(columns), stride(stride ? stride : columns) {}

  T* data;
  int rows, columns, stride;

  // The part of the matrix from (row, column) on. Neither is negative.
  INLINE GlobalTile from(int row, int column = 0) const {
    const int64_t skipped = row * bytes_of<T>(int64_t{stride}) + bytes_of<T>(int64_t{column});
    GlobalTile rest = *this;
    rest.data = (T*)((const char*)data + skipped), rest.rows -= row, rest.columns -= column;
    return rest;
  }

  template <class Piece, int Policy = 0>
  INLINE Piece read(int, uint32_t row, uint32_t column) const {
    return buffer().template load<Piece, Policy>(offset<sizeof(Piece)>(row, column));
  }

  template <int Policy = 0, class Piece>
  INLINE void write(int, uint32_t row, uint32_t column, Piece piece) const {
    static_assert(!kSame<T, const T>, "this matrix is const");
    buffer().template store<Policy>(offset<sizeof(Piece)>(row, column), piece);
  }

  template <int Bytes, int Policy>
  INLINE void read_to_lds(void* slots, int, uint32_t row, uint32_t column, bool wanted) const {
    const uint32_t at = offset<Bytes>(row, column);
    load_to_lds<Bytes, Policy>(slots, buffer(), wanted ? at : kNowhere);
  }

 private:
  // It ends with the last row, so the hardware checks that edge.
  INLINE Buffer buffer() const {
    const uint64_t bytes = bytes_of<T>(uint64_t(rows > 0 ? rows : 0) * uint32_t(stride));
    return {data, min(bytes >> 32 ? kNowhere : uint32_t(bytes), kNowhere)};
  }

  template <int Bytes>
  INLINE uint32_t offset(uint32_t row, uint32_t column) const {
    check_width<T, Bytes>(columns);
    const uint32_t row_bytes = bytes_of<T>(uint32_t(stride));
    return int(column) < columns ? row * row_bytes + bytes_of<T>(column) : kNowhere;
  }
};

// A longer tile's offsets would wrap around into other rows, also from past the last one.
template <class Tile, class T>
INLINE void check_reach(const GlobalTile<T>& matrix) {
  const uint64_t elements = uint64_t{Tile::kRows - 1} * uint32_t(matrix.stride) + Tile::kColumns;
  if (bytes_of<T>(elements) > kNowhere) __builtin_trap();  // a tile must lie within 4 GiB
}

}  // namespace tiles
