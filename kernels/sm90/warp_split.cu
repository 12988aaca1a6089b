// Any shape. The warps of a thread block take turns along K, and each loads its operands straight
// into registers, so the only barrier is the one before the sums are added. A is quantised again
// for every `columns` of C: resident.cu is faster wherever k is known.

/* hipsmith
target: sm_90
parameters:
  rows: {default: 16, values: [8, 16, 32]}  # of C, for each thread block
  columns: {default: 32, values: [16, 32, 64]}
  warps: {default: 4, values: [1, 2, 4, 8, 16]}
require:
  tiles <= warps: a warp stores at most one tile
  warps * sum_bytes <= 46 * 1024: the partial sums must fit in static shared memory
search:
  - rows < 2 * max(m, 8)
  - 128 * warps <= max(k, 128)
*/

#include "output.h"

namespace warp_split {

using namespace sm90;

// Past k the scales are padding, and may be NaN, so they too must read as zeros.
template <class Config>
INLINE BBlocks load_b(const Part<Config>& part, uint32_t tile, uint32_t block) {
  const Problem& p = part.p;
  const uint32_t first = part.b_row(tile);
  const uint8_t* codes = p.b + size_t{first} * (p.k / 2);
  const bool valid = block * mxfp4::kBlock < p.k;
  BBlocks b;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const uint32_t row = lane_b_row() + i;
    const auto* from = reinterpret_cast<const uint4*>(codes + mxfp4::b_offset(row, block, p.k));
    const uint4 words = valid ? __ldg(from) : uint4{};
    memcpy(b.codes[i], &words, sizeof(words));
    b.scales[i] = valid ? __ldg(p.b_scales + mxfp4::b_scale_offset(first + row, block, p.k)) : 0;
  }
  return b;
}

template <class Config>
__global__ __launch_bounds__(Config::warps* kLanes) void kernel(Problem problem) {
  constexpr int kGroups = Part<Config>::kGroups, kTiles = Part<Config>::kTiles;
  using Out = Output<Config, Config::warps, Config::warps, 1>;
  __shared__ typename Out::Shared shared;

  const Problem p = specialise<Config>(problem);
  const uint32_t across = p.n / Config::columns, warp = warp_id();
  const Part<Config> part{p, blockIdx.x / across * Config::rows,
                          blockIdx.x % across * Config::columns};

  Fragment sums[kTiles * kGroups] = {};
  for (uint32_t step = warp; step * kStep < p.k; step += Config::warps) {
    const uint32_t block = step * kStepBlocks + lane_block();
    uint4 words[kGroups][kWords];
    BBlocks b[kTiles];
#pragma unroll
    for (int group = 0; group < kGroups; ++group) part.load_a(group, block, words[group]);
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) b[tile] = load_b(part, tile, block);

    ABlock a[kGroups];
#pragma unroll
    for (int group = 0; group < kGroups; ++group) a[group] = ABlock(words[group]);
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      Slice slices[2 * kWords];
      b[tile].unpack(0, slices);
#pragma unroll
      for (int i = 0; i < 2 * kWords; ++i) {
#pragma unroll
        for (int group = 0; group < kGroups; ++group) {
          const Pair* pairs = &a[group].pairs[i / 2][i % 2 * 2];
          mma(sums[tile * kGroups + group], slices[i], pairs[0], pairs[1]);
        }
      }
    }
  }
  Out(shared, warp, 0).finish(part, sums);
}

template <class Config>
void launch(Problem p) {
  const int blocks = ceil_div(p.m, Config::rows) * (p.n / Config::columns);
  kernel<Config><<<blocks, Config::warps * kLanes>>>(p);
}

}  // namespace warp_split
