// MXFP4 and MXFP8: each block of 32 elements along a row shares a power of two.
#pragma once

#include "../../cdna/mfma.h"
#include "../../cdna/narrow.h"
#include "../../common/mxfp4.h"
#include "../memory/load_store.h"
#include "reduce.h"

namespace tiles {

using mxfp4::kBlock;

// Codes of FP4 or FP8, and beside each run the E8M0 scale of the block that it lies in.
template <class Codes>
struct MxTile {
  using Element = typename Codes::Element;
  using Layout = typename Codes::Layout;
  using Scales =
      RegisterTile<uint32_t, Codes::kRows, Codes::kColumns / Codes::kRun, typename Codes::RowOrder>;
  static constexpr int kRows = Codes::kRows, kColumns = Codes::kColumns;
  static_assert(kBlock % Codes::kRun == 0 && kColumns % kBlock == 0,
                "an MX tile has whole blocks of 32, and each run lies in one");

  INLINE uint32_t scale(int i, int j) const { return scales.runs[i][j][0]; }

  INLINE Scaled<Element> fragment(int i, int slice) const {
    static_assert(sizeof(typename Codes::Run) == 16, "a scaled mma takes runs of 16 bytes");
    const auto registers = pieces<Vector<uint32_t, kBits<Element>>>(codes, i)[slice];
    if constexpr (kSame<Element, fp4>) {
      return {registers, scale(i, slice)};
    } else {
      // A lane has halves of two blocks, but group g must supply the scale of the slice's block g.
      const uint32_t half = 2 * Layout::group();
      const uint32_t holder = half % Layout::kGroups * Layout::kAcross + Layout::row();
      const uint32_t both = from_lane(scale(i, 2 * slice) | scale(i, 2 * slice + 1) << 8, holder);
      return {registers, both >> half / Layout::kGroups * 8};
    }
  }

  Codes codes;
  Scales scales;
};

template <class T, int Rows, int K, int Edge = 16>
using MxOperand = MxTile<Operand<T, Rows, K, Edge>>;

// The bf16 bits of the largest magnitude in the block of run (i, j). Without their signs, floats
// order as integers do.
template <class Tile>
INLINE uint32_t block_maximum(const Tile& tile, int i, int j) {
  using L = typename Tile::Layout;
  constexpr int kBlockRuns = kBlock / Tile::kRun;
  constexpr int kBlockLanes = kBlockRuns < L::kGroups ? kBlockRuns : L::kGroups;
  constexpr int kWords = kBlockRuns / kBlockLanes * sizeof(typename Tile::Run) / 4;  // in one lane
  const auto words = pieces<Vector<uint32_t, kWords>>(tile, i)[j / (kBlockRuns / kBlockLanes)];
  uint32_t largest = 0;
  if constexpr (kSame<typename Tile::Element, bf16>) {
    u16x2 pair = 0;
    unroll<kWords>([&](int w) { pair = Max()(pair, bit_cast<u16x2>(words[w] & 0x7FFF7FFF)); });
    largest = pair[0] > pair[1] ? pair[0] : pair[1];
  } else {
    unroll<kWords>([&](int w) { largest = Max()(largest, words[w] & 0x7FFFFFFF); });
    largest >>= 16;
  }
  return reduce_lanes<kBlockLanes, L::kAcross>(largest, Max());
}

// bf16 or float to MXFP4, by aiter's scale rule, or to MXFP8. Ties round to even.
template <class To, InRegisters Tile>
INLINE auto quantize_mx(const Tile& tile) {
  using From = typename Tile::Element;
  static_assert(kSame<From, bf16> || kSame<From, float>, "quantize_mx takes bf16 or float");
  static_assert(kSame<To, fp4> || kSame<To, fp8>, "quantize_mx gives fp4 or fp8");
  static_assert(Tile::kRun >= 4, "quantize_mx takes runs of 4 elements or more");
  using Mx = MxTile<typename Tile::template Of<To>>;
  const auto scales = Mx::Scales::build([&](int i, int j) {
    constexpr int kSpare = kSame<To, fp4> ? 2 : 8;  // the exponent of the format's largest value
    return u32x1(mxfp4::block_scale(block_maximum(tile, i, j), kSpare));
  });
  const auto codes = Tile::template Of<To>::build([&](int i, int p) {
    const auto scale = [&](int elements) { return scales.runs[i][p * elements / Tile::kRun][0]; };
    const auto quad = [&](int q) {
      return __builtin_convertvector(pieces<Vector<From, 4>>(tile, i)[q], f32x4);
    };
    if constexpr (kSame<To, fp8>) {
      return u32x1(to_fp8(quad(p) * scale_operand(254 - scale(4))));
    } else if constexpr (Tile::kRun == 4) {
      return Vector<uint16_t, 1>(to_fp4<0>(0, quad(p), scale(4)));
    } else if constexpr (kSame<From, bf16>) {
      return u32x1(to_fp4(pieces<u32x4>(tile, i)[p], scale(8)));
    } else {
      return u32x1(to_fp4<1>(to_fp4<0>(0, quad(2 * p), scale(8)), quad(2 * p + 1), scale(8)));
    }
  });
  return Mx{codes, scales};
}

// MXFP4 to bf16, which is exact.
template <class Codes>
INLINE auto dequantize(const MxTile<Codes>& tile) {
  static_assert(kSame<typename Codes::Element, fp4> && Codes::kRun >= 8,
                "dequantize takes MXFP4 in runs of 8 elements or more");
  return Codes::template Of<bf16>::build([&](int i, int p) {
    return from_fp4(pieces<u32x1>(tile.codes, i)[p][0], tile.scale(i, p * 8 / Codes::kRun));
  });
}

// Codes and scales lie in two places of any kind. The scales are bytes, one column for each block.
template <class Mx, int Policy = 0, class CodesMemory, class ScalesMemory>
INLINE Mx load_mx(const CodesMemory& codes, const ScalesMemory& scales, int row = 0,
                  int column = 0) {
  using Codes = decltype(Mx::codes);
  const auto bytes = scales.from(row, column / kBlock);
  return {load<Codes, Policy>(codes, row, column), Mx::Scales::build([&](int i, int j) {
            return u32x1(bytes.template read<uint8_t>(i, Codes::row(i), Codes::column(j) / kBlock));
          })};
}

// The lanes of a block all write its scale, which spares a branch.
template <int Policy = 0, class Codes, class CodesMemory, class ScalesMemory>
INLINE void store_mx(CodesMemory&& codes, ScalesMemory&& scales, const MxTile<Codes>& tile,
                     int row = 0, int column = 0) {
  store<Policy>(codes, tile.codes, row, column);
  const auto bytes = scales.from(row, column / kBlock);
  Codes::for_each_run([&](int i, int j) {
    const uint8_t scale = tile.scale(i, j);
    bytes.template write<Policy>(i, Codes::row(i), Codes::column(j) / kBlock, scale);
  });
}

}  // namespace tiles
