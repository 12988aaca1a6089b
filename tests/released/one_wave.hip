// The example template of version 0.1's manual, which must keep working.
/* hipsmith
target: gfx950
parameters:
  die_rows: {default: 0, values: [0, 1, 2]}
require:
  b_registers + sum_registers <= 128: the operands must fit in registers
*/

#include "operands.h"

namespace one_wave {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, Sums<Config>::kColumns, Config::steps * kStepBlocks, Config::die_rows>;

template <class Config>
__global__ __launch_bounds__(kLanes) void kernel(Problem p) {
  using M = Mfma<Config>;
  using B = BFragments<Config, TileOf<Config>>;
  const TileOf<Config> tile(p, blockIdx.x);
  if (!tile.exists()) return;

  Sums<Config> sums;
  for (uint32_t first = 0; first < tile.blocks(); first += B::kBlocks) {
    B b(tile, 0, first);
    b.fetch();
#pragma unroll
    for (int slice = 0; slice < B::kSlices; ++slice) {
#pragma unroll
      for (int i = 0; i < M::kTilesM; ++i) {
        const uint32_t block = first + slice * M::kSliceBlocks + M::group();
        const auto a = load_a<Config, 1>(tile, i * M::kEdge + M::index(), block);
        b.multiply(sums, slice, i, quantize(a));
      }
    }
  }
  Totals<Config, 1>(sums, 0).store(tile);
}

template <class Config>
void launch(Problem p) {
  kernel<Config><<<TileOf<Config>::workgroups(p), kLanes>>>(p);
}

}  // namespace one_wave
