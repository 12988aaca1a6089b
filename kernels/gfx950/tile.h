// A workgroup's tile of C: which one it gets, where its operands start, and where they end.
#pragma once

/* hipsmith
parameters:
  mfma: {default: 16, values: [16, 32]}  # 16x16x128 or 32x32x64
  rows: {default: 16, values: [4, 6, 8, 16, 32, 64]}  # of C, for each workgroup
derived:
  tiles_m: ceil_div(rows, mfma)
  slices_per_step: mfma // 16
search:
  - rows < 2 * m
  - mfma == 16 or rows >= 32
*/

#include "../common/mxfp4.h"
#include "../common/problem.h"
#include "../tiles/registers/register_tile.h"

namespace gfx950 {

using namespace tiles;

// K is counted in steps of 128 values, in slices that one MFMA consumes, and in blocks of 32.
constexpr int kStepBlocks = 4;

// Which operand and which results a lane has in an MFMA.
template <class Config>
struct Mfma {
  static_assert(Config::mfma == 16 || Config::mfma == 32, "the MFMA is 16x16x128 or 32x32x64");

  using Layout = MmaLayout<Config::mfma, mxfp4::kBlock>;
  static constexpr int kEdge = Config::mfma;
  static constexpr int kSliceBlocks = Layout::kGroups;
  static constexpr int kStepSlices = kStepBlocks / kSliceBlocks;
  static constexpr int kTilesM = ceil_div(Config::rows, kEdge);

  static INLINE uint32_t index() { return Layout::row(); }    // its row of A and column of B
  static INLINE uint32_t group() { return Layout::group(); }  // its block within the slice
};

// Config::rows by Columns of C. `Blocks` is how much of K one pass over the tile covers.
//
// Workgroups go to the eight dies in turn, and each die has an L2 of its own. With DieRows set, the
// dies form a grid of that many rows and each gets one rectangle of C, so that it fetches only that
// rectangle's part of A and B. With 0, tiles are numbered row by row.
template <class Config, int Columns, int Blocks, int DieRows>
class Tile {
  static_assert(Config::n % 64 == 0 && Config::k % 64 == 0, "n and k are multiples of 64");
  static_assert(DieRows == 0 || kDies % DieRows == 0, "the dies must form a whole grid");
  static constexpr bool divides(int size, int part) { return size && size % part == 0; }

 public:
  static constexpr bool kRaggedN = !divides(fixed_or(Config::n, 64), Columns);
  static constexpr bool kRaggedK = !divides(Config::k, Blocks* mxfp4::kBlock);

  static int workgroups(const Problem& p) {
    return kDieRows * rows_per_die(p.m) * kDieColumns * columns_per_die(p.n);
  }

  INLINE Tile(const Problem& p, uint32_t workgroup)
      : m(fixed_or(Config::m, p.m)), n(fixed_or(Config::n, p.n)), k(fixed_or(Config::k, p.k)) {
    const uint32_t die = workgroup % (kDieRows * kDieColumns);
    const uint32_t turn = workgroup / (kDieRows * kDieColumns);
    const uint32_t tall = rows_per_die(m), wide = columns_per_die(n);
    first_row = (die / kDieColumns * tall + (tall == 1 ? 0 : turn / wide)) * Config::rows;
    first_column = (die % kDieColumns * wide + (tall == 1 ? turn : turn % wide)) * Columns;

    // 64-bit arithmetic happens here, once; every lane's offset from these fits 32 bits.
    a = p.a + size_t{first_row} * k;
    b = p.b + size_t{first_column} * (k / 2);
    b_scales = p.b_scales;
    c = p.c + size_t{first_row} * n + first_column;
  }

  // These cost nothing where the recipe fixes a dimension and tiles divide it.
  INLINE bool exists() const {
    return (divides(Config::m, Config::rows * kDieRows) || kDieRows == 1 || first_row < m) &&
           (divides(Config::n, Columns * kDieColumns) || kDieColumns == 1 || first_column < n);
  }
  INLINE bool has_row(uint32_t row) const {
    return (Config::rows % Config::mfma == 0 || row < Config::rows) &&
           (divides(Config::m, Config::rows) || first_row + row < m);
  }
  INLINE bool has_column(uint32_t column) const { return !kRaggedN || first_column + column < n; }
  INLINE bool has_block(uint32_t block) const { return !kRaggedK || block < blocks(); }

  INLINE uint32_t blocks() const { return k / mxfp4::kBlock; }

  const uint32_t m, n, k;
  uint32_t first_row, first_column;
  const uint16_t* a;        // from first_row
  const uint8_t* b;         // from first_column
  const uint8_t* b_scales;  // whole, since a tile may start inside a dword
  uint16_t* c;              // from both

 private:
  static constexpr int kDieRows = DieRows ? DieRows : 1;
  static constexpr int kDieColumns = DieRows ? kDies / DieRows : 1;

  static constexpr int rows_per_die(int m) { return ceil_div(m, Config::rows * kDieRows); }
  static constexpr int columns_per_die(int n) { return ceil_div(n, Columns * kDieColumns); }
};

}  // namespace gfx950
