// The second kernel: inner = quantise(silu(x * gate) * (x * up)), for a panel of one expert's rows.
//
// Each wave has columns of its own, and reads their weights once, straight into registers. The
// panel's tokens are gathered into LDS, where all the waves share them.
#pragma once

/* hipsmith
parameters:
  rows: {default: 32, values: [16, 32, 48, 64, 80, 96, 128, 144, 160]}  # of a panel
  waves: {default: 4, values: [1, 2, 4, 8]}
  wave_columns: {default: 16, values: [16, 32]}  # of gate, and as many of up
  stages: {default: 2, values: [1, 2, 3, 4]}  # steps of K in flight
  occupancy: {default: 2, values: [1, 2, 3, 4, 6, 8]}  # waves on a SIMD, no more and no fewer
  buffers: {default: 2, values: [1, 2]}  # for tokens in LDS; one costs a second barrier a step
  die_panels: {default: false}  # a panel stays on one die, instead of a slice of the columns
derived:
  columns: waves * wave_columns
  ring_registers: stages * (wave_columns + 2 + 4 * ceil_div(rows, 8 * waves))
  registers: ring_registers + rows * wave_columns // 32
require:
  columns >= 32: a workgroup quantises whole blocks
  registers + 32 <= 512 // occupancy: the registers must suffice
  waves <= 4 * occupancy: a workgroup must fit on a compute unit
  rows <= 128 or dhidden <= 8192: the panel's scales must fit in LDS
search:
  - rows < bs + 16
*/

#include "layer.h"
#include "tiles/schedule/register_pipeline.h"
#include "tokens.h"

namespace moe {

INLINE float swiglu(float gate, float up) {
  return gate * fast_reciprocal(1 + fast_exp2(-kLog2e * gate)) * up;
}

// With few workgroups on a compute unit, the next starts wherever one ends, which evens the load.
#define WAVES_PER_SIMD(count) __attribute__((amdgpu_waves_per_eu(count, count)))

template <class Config>
__global__ __launch_bounds__(Config::waves* kLanes)
    WAVES_PER_SIMD(Config::occupancy) void gate_up(const Panel* panels, Layer layer) {
  constexpr int kWaves = Config::waves, kTiles = Config::rows / kTileRows;
  constexpr int kColumns = kWaves * Config::wave_columns;
  static_assert(kColumns % kBlock == 0, "a workgroup quantises whole blocks");
  using Weights = ShuffledOperand<Config::wave_columns, kStep, 16, kWeights>;
  struct Stage {
    typename OwnTokens<Config>::Codes x;
    Weights gate, up;
  };
  __shared__ union {
    Tokens<Config> tokens;
    SharedTile<bf16, Config::rows, kColumns> inner;
  } shared;

  // Workgroups go to the dies in turn, and a die's L2 serves what its workgroups have in common.
  const Layer p = layer.sized<Config>();
  constexpr uint32_t kSpread = Config::die_panels ? kDies : 1;
  const uint32_t slices = p.dexpert / kColumns, turn = blockIdx.x / kSpread;
  const int index = turn / slices * kSpread + blockIdx.x % kSpread;
  if (index >= p.most_panels(Config::rows)) return;
  const Panel panel = scalar_load(panels + index);
  if (panel.count == 0) return;

  const int wave = wave_id<kWaves>(), column = turn % slices * kColumns;
  const int own_column = wave * Config::wave_columns;
  const OwnTokens<Config> x(p, panel, wave);
  const auto gate = p.gate_up_of(panel.expert).from(column + own_column);
  const auto up = gate.from(p.dexpert);
  const auto fetch = [&](int step) -> Stage {
    const int k = step * kStep;
    return {x.codes(k), load<Weights>(gate, 0, k), load<Weights>(up, 0, k)};
  };

  const auto scales = x.scales();
  RegisterPipeline<Stage, Config::stages> pipeline(p.dhidden / kStep, fetch);
  shared.tokens.put_scales(scales, x.first_row);

  Accumulator<kTileRows, Config::wave_columns> gates[kTiles] = {}, ups[kTiles] = {};
  pipeline.run(fetch, [&](const Stage& stage, int step) {
    if constexpr (Config::buffers == 1) lds_barrier();
    shared.tokens.put_codes(stage.x, x.first_row, step);
    lds_barrier();
    const auto read = [&](int i) { return shared.tokens.tile(i, step); };
    unroll_ahead<kTiles, 3>(read, [&](const auto& tokens, int i) {
      mma(gates[i], tokens, stage.gate);
      mma(ups[i], tokens, stage.up);
    });
  });

  // A block of 32 may span two waves, so the activations meet in LDS.
  lds_barrier();
  unroll<kTiles>([&](int i) {
    store(shared.inner, convert<bf16>(map(swiglu, gates[i], ups[i])), i * kTileRows, own_column);
  });
  lds_barrier();
  for (int i = wave; i * kTileRows < panel.count; i += kWaves) {
    const auto activations = load<Operand<bf16, kTileRows, kColumns>>(shared.inner, i * kTileRows);
    inner_of(p).store(quantize(activations), panel.first_tile + i, column);
  }
}

template <class Config>
void launch_gate_up(const Layer& p) {
  const int panels = ceil_div(p.most_panels(Config::rows), kDies) * kDies;
  const int slices = p.dexpert / (Config::waves * Config::wave_columns);
  gate_up<Config><<<panels * slices, Config::waves * kLanes>>>(p.panels, p);
}

}  // namespace moe
