// What the three kernels of a layer of experts are given, and what they leave for one another.
//
// A slot is one token's choice of one expert. route.h sorts the slots by expert into rows, and
// starts each expert on a new tile of 16 rows. Both products work on those tiles.
#pragma once

/* hipsmith
target: gfx950
require:
  not fixed(bs) or bs <= 1024: the glue cuts a larger batch into parts
*/

#include "tiles/memory/shuffled.h"
#include "tiles/registers/maps.h"
#include "tiles/registers/mx.h"

namespace moe {

using namespace tiles;

// glue.py holds a layer to these limits.
constexpr int kMostTokens = 1024, kMostChoices = 16, kMostExperts = 1024, kMostHidden = 16384;

constexpr int kTileRows = 16;
constexpr int kStep = 256;  // of K: it divides both widths, and one dword of scales covers it

// Weights are read once, and no tile of them crosses an edge.
constexpr ShuffledOptions kWeights{.ragged_rows = false, .ragged_k = false, .policy = kNonTemporal};

struct alignas(8) Row {
  int token;
  float weight;
};

// `count` rows of one expert, from the start of a tile on.
struct alignas(16) Span {
  int expert, first, count;
};

// The members follow the arguments of launch() in glue.py.
struct Layer {
  const bf16* hidden;  // bs x dhidden
  const uint8_t *gate_up, *gate_up_scales, *down, *down_scales;
  const float* topk_weights;  // for each slot
  const int* topk_ids;
  bf16* output;  // bs x dhidden

  fp4* x;  // `hidden`, quantised
  uint8_t* x_scales;
  Row* rows;
  Span* tiles;   // each tile's rows
  Span* panels;  // the rows that one workgroup of gate_up.h takes; empty after the last
  int* tile_count;
  uint8_t *inner, *inner_scales;  // see Inner

  int bs, dhidden, dexpert, nroutedexperts, nsharedexperts, nexpertspertoken;

  constexpr int experts() const { return nroutedexperts + nsharedexperts; }
  constexpr int choices() const { return nexpertspertoken + nsharedexperts; }
  constexpr int slots() const { return bs * choices(); }

  // Whatever the routing, as each expert in use has at most one that is not full.
  constexpr int most_panels(int panel_rows) const {
    const int used = experts() < slots() ? experts() : slots();
    return used + (slots() - used) / panel_rows;
  }

  // The same, with the sizes that the recipe fixes as constants.
  template <class Config>
  INLINE Layer sized() const {
    Layer layer = *this;
    layer.bs = fixed_or(Config::bs, bs);
    layer.dhidden = fixed_or(Config::dhidden, dhidden);
    layer.dexpert = fixed_or(Config::dexpert, dexpert);
    layer.nroutedexperts = fixed_or(Config::nroutedexperts, nroutedexperts);
    layer.nsharedexperts = fixed_or(Config::nsharedexperts, nsharedexperts);
    layer.nexpertspertoken = fixed_or(Config::nexpertspertoken, nexpertspertoken);
    return layer;
  }
};

// The task rounds a tie away from zero, and the hardware to even. The last bit of a bf16 moves a
// tie outward, and no other value across a boundary.
template <class Tile>
INLINE auto quantize(const Tile& tile) {
  return quantize_mx<fp4>(
      Tile::build([&](int i, int p) { return pieces<u32x4>(tile, i)[p] | 0x00010001; }));
}

// The activations between the two products, rows x dexpert in MXFP4, in the order in which the
// second reads them. The codes are shuffled like weights. A lane's scales lie side by side.
struct Inner {
  // K values of each row of a tile.
  template <int K>
  struct Part {
    using Element = fp4;
    using Layout = MmaLayout<kTileRows, kBlock>;
    static constexpr int kRows = kTileRows, kColumns = K, kSlices = K / 128;
    using Scales = decltype(packed<fp8, kSlices>());  // bytes, as words

    INLINE Scaled<fp4> fragment(int, int slice) const {
      return {codes[slice], uint32_t{scales[slice / 4]} >> slice % 4 * 8};
    }

    u32x4 codes[kSlices];
    Scales scales;
  };

  template <class Codes>
  INLINE void store(const MxTile<Codes>& tile, uint32_t first_row, uint32_t column) const {
    Codes::for_each_run([&](int i, int j) {
      const uint32_t row = first_row + Codes::row(i), at = column + Codes::column(j);
      codes.store(mxfp4::b_offset(row, at / kBlock, k) + at % kBlock / 2, tile.codes.runs[i][j]);
      scales.store(scale_offset(row, at / kBlock), uint8_t(tile.scale(i, j)));
    });
  }

  // Rows past the span's end read as zeros.
  template <int K>
  INLINE Part<K> load(Span span, uint32_t column) const {
    using Lane = typename Part<K>::Layout;
    const uint32_t row = span.first + Lane::row(), block = column / kBlock + Lane::group();
    const auto masked = [&](uint32_t offset) {
      return Lane::row() < span.count ? offset : kNowhere;
    };
    Part<K> part;
    part.scales = scales.load<typename Part<K>::Scales>(masked(scale_offset(row, block)));
#pragma unroll
    for (int slice = 0; slice < Part<K>::kSlices; ++slice) {
      part.codes[slice] = codes.load<u32x4>(masked(mxfp4::b_offset(row, block + 4 * slice, k)));
    }
    return part;
  }

  INLINE uint32_t scale_offset(uint32_t row, uint32_t block) const {
    const uint32_t lane = block % 4 * kTileRows + row % kTileRows;
    return (row / kTileRows * kLanes + lane) * (k / 128) + block / 4;
  }

  Buffer codes, scales;
  uint32_t k;
};

INLINE Inner inner_of(const Layer& p) { return {{p.inner}, {p.inner_scales}, uint32_t(p.dexpert)}; }

}  // namespace moe
