// The third kernel: output = the sum over a token's rows of weight * (inner * down).
//
// A workgroup owns 32 columns of the output for all tokens, and goes through every expert. So the
// sums stay in LDS, and no expert's result is ever written to memory. The waves take panels in
// turn, and keep a panel's weights in registers while they go through its tiles.
#pragma once

/* hipsmith
parameters:
  down_waves: {default: 16, values: [4, 6, 8, 10, 12, 16]}
  down_steps: {default: 1, values: [1, 2, 4, 8]}  # of 256 along K, that a wave holds at once
require:
  down_steps == 1 or dexpert % (256 * down_steps) == 0: the steps must divide dexpert
  down_steps * down_waves <= 64: the registers must suffice
*/

#include "layer.h"
#include "tiles/memory/global.h"
#include "tiles/memory/shared_sums.h"

namespace moe {

constexpr int kDownColumns = 32;

template <class Config>
__global__ __launch_bounds__(Config::down_waves* kLanes) void down(const Panel* panels,
                                                                   Layer layer) {
  constexpr int kWaves = Config::down_waves, kDepth = Config::down_steps * kStep;
  static_assert(fixed_or(Config::dexpert, kStep) % kDepth == 0, "the steps must divide dexpert");
  using Weights = ShuffledOperand<kDownColumns, kDepth, 16, kWeights>;
  using Products = Accumulator<kTileRows, kDownColumns>;
  __shared__ SharedSums<fixed_or(Config::bs, kMostTokens), kDownColumns> sums;

  const Layer p = layer.sized<Config>();
  const int wave = wave_id<kWaves>(), column = blockIdx.x * kDownColumns;
  const auto panel_at = [&](int index) {
    return index < p.most_panels(Config::rows) ? scalar_load(panels + index) : Panel{};
  };
  Panel next = panel_at(wave);
  sums.template clear<kWaves>(p.bs);
  lds_barrier();

  // A tile's products are added while the next tile's loads are on their way.
  Products pending{};
  int pending_token = -1;
  for (int index = wave; next.count > 0;) {
    const Panel panel = next;
    next = panel_at(index += kWaves);
    for (int k = 0; k < p.dexpert; k += kDepth) {
      const auto weights = load<Weights>(p.down_of(panel.expert).from(column), 0, k);
      for (int i = 0; i * kTileRows < panel.count; ++i) {
        const int own_row = i * kTileRows + Products::row(0);
        const bool exists = own_row < panel.count;
        const Row row = row_of(p, panel, own_row);
        const auto inner = inner_of(p).template load<kDepth>(panel.first_tile + i, k, exists);
        sums.add(pending_token, pending);
        schedule_fence();  // or some of the loads wait for the MFMAs
        Products products{};
        mma(products, inner, weights);
        pending = products * row.weight, pending_token = exists ? row.token : -1;
      }
    }
  }
  sums.add(pending_token, pending);

  lds_barrier();
  using Results = RegisterTile<float, 16, kDownColumns, RowLayout<4, 8>>;
  for (int token = wave * Results::kRows; token < p.bs; token += kWaves * Results::kRows) {
    const auto results = convert<bf16>(load<Results>(sums, token));
    store<kWriteThrough>(GlobalTile{p.output, p.bs, p.dhidden}, results, token, column);
  }
}

template <class Config>
void launch_down(const Layer& p) {
  down<Config><<<p.dhidden / kDownColumns, Config::down_waves * kLanes>>>(p.panels, p);
}

}  // namespace moe
