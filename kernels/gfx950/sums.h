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

#include "../tiles/schedule/split.h"
#include "tile.h"

namespace gfx950 {

// A lane holds runs of four sums. With wide_stores they lie along a row of C, and each is one
// store. Without, the accumulator holds the transpose of C.
template <class Config>
struct Sums {
  static constexpr int kRows = Mfma<Config>::kTilesM * Config::mfma;
  static constexpr int kColumns = Config::tiles_n * Config::mfma;
  using Registers = Accumulator<Config::wide_stores ? kRows : kColumns,
                                Config::wide_stores ? kColumns : kRows, Config::mfma>;

  template <class A, class B>
  INLINE void add(int tile_m, int tile_n, A a, B b) {
    if constexpr (Config::wide_stores) {
      mma_fragments(mfma_tile(registers, tile_m, tile_n), a, b);
    } else {
      mma_fragments(mfma_tile(registers, tile_n, tile_m), b, a);
    }
  }

  Registers registers = {};
};

// The totals of `Parts` waves that split K between them, on their way into C. Teams of such waves
// lie side by side along N.
template <class Config, int Parts, int Teams = 1>
struct Totals : WaveTotals<typename Sums<Config>::Registers, Parts, Teams> {
  INLINE Totals(Sums<Config>& sums, uint32_t part, uint32_t team = 0)
      : Totals::WaveTotals(sums.registers, part, team) {}

  template <class Tile>
  INLINE void store(const Tile& tile) const {
    const auto put = [&](uint32_t row, uint32_t column, auto value) {
      column += this->team * Sums<Config>::kColumns;
      if (!tile.has_row(row) || !tile.has_column(column)) return;
      char* address = reinterpret_cast<char*>(tile.c) + (row * tile.n + column) * 2;
      global_store<Config::nontemporal_c ? kNonTemporal : 0>(address, value);
    };
    this->for_each([&](int i, uint32_t across, uint32_t along) {
      const auto run = __builtin_convertvector(this->runs[i], Vector<bf16, 4>);
      if constexpr (Config::wide_stores) {
        put(across, along, run);
      } else {
        unroll<4>([&](int e) { put(along + e, across, bf16{run[e]}); });
      }
    });
  }
};

}  // namespace gfx950
