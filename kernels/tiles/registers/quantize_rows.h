// FP8 with a float scale for each row.
#pragma once

#include "maps.h"
#include "reduce.h"

namespace tiles {

template <class Codes>
struct RowScaled {
  Codes codes;
  typename Codes::PerRow scales;
};

// codes * scales is the tile, and each row's largest magnitude gets FP8's largest code.
template <InRegisters Tile>
INLINE auto quantize_rows(const Tile& tile) {
  const auto values = convert<float>(tile);
  const auto largest = reduce_rows(map([](float x) { return __builtin_fabsf(x); }, values), Max());
  const auto scales = map(Max(), largest * (1 / kLargestFp8), 0x1p-126f);
  const auto codes = convert<fp8>(values * map(fast_reciprocal, scales));
  return RowScaled<typename Tile::template Of<fp8>>{codes, scales};
}

}  // namespace tiles
