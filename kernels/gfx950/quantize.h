// A, block by block. The lanes' blocks need not be neighbours, so each is a row of its own.
#pragma once

#include "../tiles/registers/mx.h"

namespace gfx950 {

using namespace tiles;

// Blocks of bf16 that 1, 2 or 4 neighbouring lanes hold. Fewer lanes need fewer instructions for
// each value; more lanes read memory in longer runs.
template <int Lanes>
using BlockPart = RegisterTile<bf16, kLanes / Lanes, kBlock, RowLayout<Lanes, kBlock / Lanes>>;

// A lane's operand of one MFMA.
using Fragment = Scaled<fp4>;

INLINE Fragment quantize(const BlockPart<1>& block) {
  return quantize_mx<fp4>(block).fragment(0, 0);
}

}  // namespace gfx950
