// What the three kernels of a layer of experts are given, and what they leave for one another.
//
// A slot is one token's choice of one expert. route.h sorts the slots by expert into rows, and cuts
// each expert's rows into panels. Both products take a panel at a time, in tiles of 16 rows.
#pragma once

/* hipsmith
require:
  not fixed(bs) or bs <= 1024: the glue cuts a larger batch into parts
*/

#include "tiles/memory/global.h"
#include "tiles/memory/shuffled.h"
#include "tiles/registers/maps.h"
#include "tiles/registers/mx.h"

namespace moe {

using namespace tiles;

// glue.py holds a layer to these limits.
constexpr int kMostTokens = 1024, kMostChoices = 16, kMostExperts = 1024, kMostHidden = 16384;

constexpr int kTileRows = 16;
constexpr int kSlice = 128;  // of K, for one MFMA
constexpr int kStep = 256;   // of K: it divides both widths, and one dword of scales covers it

// Weights are read once, and no tile of them crosses an edge. ROCm 7.1 keeps the byte select.
constexpr ShuffledOptions kWeights{.ragged_rows = false,
                                   .ragged_k = false,
                                   .policy = kNonTemporal,
                                   .scale_policy = kNonTemporal,
                                   .byte_select = true};

// What stays in L2 is written back only once the kernel's last wave has ended.
constexpr int kWriteThrough = kSc1;

struct alignas(8) Row {
  int token;
  float weight;
};

// `count` rows of one expert. In `inner` they start a tile.
struct alignas(16) Panel {
  int expert, count, first_row, first_tile;
};

// The members follow the arguments of launch() in glue.py.
struct Layer {
  const bf16* hidden;  // bs x dhidden
  const uint8_t *gate_up, *gate_up_scales, *down, *down_scales;
  const float* topk_weights;  // for each slot
  const int* topk_ids;
  bf16* output;  // bs x dhidden

  fp4* x;  // `hidden`, quantised: see x_from
  uint8_t* x_scales;
  Row* rows;
  Panel* panels;                  // after the last, they are empty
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

  // One step of all tokens. It is kept together, which spreads it over all of L2's channels.
  INLINE GlobalTile<fp4> x_from(uint32_t k) const { return {x + bytes_of<fp4>(k * bs), bs, kStep}; }

  INLINE ShuffledMatrix gate_up_of(int expert) const {
    const uint32_t rows = 2 * dexpert;
    return ShuffledMatrix{gate_up, gate_up_scales, experts() * rows, uint32_t(dhidden)}.from(
        expert * rows);
  }
  INLINE ShuffledMatrix down_of(int expert) const {
    const uint32_t rows = dhidden;
    return ShuffledMatrix{down, down_scales, experts() * rows, uint32_t(dexpert)}.from(expert *
                                                                                       rows);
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

// Zeros past the panel's end.
INLINE Row row_of(const Layer& p, Panel panel, uint32_t row) {
  return Buffer{p.rows + panel.first_row, panel.count * uint32_t{sizeof(Row)}}.load<Row>(
      row * sizeof(Row));
}

// The task rounds a tie away from zero, and the hardware to even. The last bit of a bf16 moves a
// tie outward, and no other value across a boundary.
template <class Tile>
INLINE auto quantize(const Tile& tile) {
  return quantize_mx<fp4>(
      Tile::build([&](int i, int p) { return pieces<u32x4>(tile, i)[p] | 0x00010001; }));
}

// K activations of each row of a tile, as an operand. A lane's scales lie side by side in whole
// words, of which the MFMA picks a byte.
template <int K>
struct Activations {
  using Element = fp4;
  using Codes = Operand<fp4, kTileRows, K>;
  using Layout = typename Codes::Layout;
  using Scales = decltype(packed<fp8, K / kSlice>());
  static constexpr int kRows = kTileRows, kColumns = K;

  INLINE ByteScaled<fp4> fragment(int, int slice) const {
    return {{codes.runs[0][slice], scales[slice / 4]}, slice % 4};
  }

  Codes codes;
  Scales scales;
};

// The activations between the two products, in the order in which the second reads them: the codes
// shuffled like weights, and each tile's scales lane by lane.
struct Inner {
  template <class Codes>
  INLINE void store(const MxTile<Codes>& values, uint32_t tile, uint32_t column) const {
    const Buffer codes = codes_of(tile), scales = scales_of(tile);
    Codes::for_each_run([&](int i, int j) {
      const uint32_t row = Codes::row(i), at = column + Codes::column(j), block = at / kBlock;
      codes.store<kWriteThrough>(mxfp4::b_offset(row, block, k) + at % kBlock / 2,
                                 values.codes.runs[i][j]);
      scales.store(scale_offset(row, block), uint8_t(values.scale(i, j)));
    });
  }

  // A lane whose row does not exist gets zeros.
  template <int K>
  INLINE Activations<K> load(uint32_t tile, uint32_t column, bool exists) const {
    using Result = Activations<K>;
    const uint32_t row = Result::Layout::row(), block = column / kBlock + Result::Layout::group();
    const uint32_t first = exists ? mxfp4::b_offset(row, block, k) : kTileRows * k;
    const auto codes = Result::Codes::build([&](int, int slice) {
      return codes_of(tile).load<u32x4>(first + mxfp4::b_offset(0, slice * kSlice / kBlock, k));
    });
    return {codes, scales_of(tile).load<typename Result::Scales>(scale_offset(row, block))};
  }

  INLINE Buffer codes_of(uint32_t tile) const {
    return {all_codes + tile * kTileRows * (k / 2), kTileRows * (k / 2)};
  }
  INLINE Buffer scales_of(uint32_t tile) const {
    return {all_scales + tile * kLanes * (k / kSlice)};
  }
  INLINE uint32_t scale_offset(uint32_t row, uint32_t block) const {
    return (block % 4 * kTileRows + row) * (k / kSlice) + block / 4;
  }

  uint8_t *all_codes, *all_scales;
  uint32_t k;
};

INLINE Inner inner_of(const Layer& p) { return {p.inner, p.inner_scales, uint32_t(p.dexpert)}; }

}  // namespace moe
