// Several tiles of C for each workgroup, over an A that is quantised once and shared through LDS.
// It moves the fewest bytes into each CU, so it is the family for shapes with many rows.

/* hipsmith
target: gfx950
parameters:
  die_rows: {default: 0, values: [0, 1, 2, 4, 8]}  # see Tile
  prefetch_c: {default: false}  # have C's page translated while the operands arrive
derived:
  workgroups: ceil_div(m, rows) * ceil_div(n, columns)
  fetched: ceil_div(workgroups, 256) * (4 * rows + columns)  # by a CU, in rows of B
search:
  - k // 4 <= pass_k < k + 128 * steps
  - 8 * fetched * fetched <= m * n  # at most 1.4 times what the best tiling of C fetches
  - waves >= 4
*/

#include "shared_a.h"

namespace shared_a {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, SharedA<Config>::kColumns, SharedA<Config>::kBlocks, Config::die_rows>;

template <class Config>
__global__ __launch_bounds__(SharedA<Config>::kThreads) void kernel(const uint16_t* a,
                                                                    const uint8_t* b,
                                                                    const uint8_t* b_scales,
                                                                    uint16_t* c, int m, int n,
                                                                    int k) {
  const TileOf<Config> tile({a, b, b_scales, c, m, n, k}, blockIdx.x);
  if (!tile.exists()) return;
  uint32_t prefetched = 0;
  if constexpr (Config::prefetch_c) prefetched = prefetch(tile.c);
  const auto totals = SharedA<Config>::multiply(tile);
  if constexpr (Config::prefetch_c) keep(prefetched);
  totals.store(tile);
}

template <class Config>
void launch(Problem p) {
  const int workgroups = TileOf<Config>::workgroups(p), threads = SharedA<Config>::kThreads;
  kernel<Config><<<workgroups, threads>>>(p.a, p.b, p.b_scales, p.c, p.m, p.n, p.k);
}

}  // namespace shared_a
