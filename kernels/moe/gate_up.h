// The second kernel: inner = quantise(silu(x * gate) * (x * up)), for a panel of one expert's rows.
//
// Each wave has columns of its own, and reads their weights once, straight into registers. The
// panel's tokens are gathered into LDS, where all the waves share them.
#pragma once

/* hipsmith
parameters:
  rows: {default: 32, values: [16, 32, 48, 64, 80, 96, 128, 160, 192]}  # of a panel
  waves: {default: 4, values: [1, 2, 4, 8]}
  wave_columns: {default: 16, values: [16, 32]}  # of gate, and as many of up
  stages: {default: 2, values: [2, 3, 4]}  # steps of K in flight
  die_panels: {default: false}  # a panel stays on one die, instead of a slice of the columns
derived:
  columns: waves * wave_columns
  ring_registers: stages * (wave_columns + 2 + 4 * ceil_div(rows, 8 * waves))
  registers: ring_registers + rows * wave_columns // 32
require:
  columns >= 32: a workgroup quantises whole blocks
  registers <= (200 if waves == 8 else 400): the registers must suffice
  rows <= 128 or dhidden <= 8192: the panel's scales must fit in LDS
search:
  - rows < bs + 16
*/

#include "layer.h"
#include "tiles/memory/gather.h"
#include "tiles/memory/shared.h"
#include "tiles/schedule/register_pipeline.h"

namespace moe {

INLINE float swiglu(float gate, float up) {
  return gate * fast_reciprocal(1 + fast_exp2(-kLog2e * gate)) * up;
}

template <class Config>
__global__ __launch_bounds__(Config::waves* kLanes) void gate_up(Layer layer) {
  constexpr int kWaves = Config::waves, kStages = Config::stages, kTiles = Config::rows / kTileRows;
  constexpr int kColumns = kWaves * Config::wave_columns;
  constexpr int kWaveRows = ceil_div(Config::rows, 8 * kWaves) * 8;  // that each wave gathers
  constexpr int kBlocks = ceil_div(fixed_or(Config::dhidden, kMostHidden), 64 * kBlock) * 64;
  static_assert(kColumns % kBlock == 0, "a workgroup quantises whole blocks");

  using Codes = RegisterTile<fp4, kWaveRows, kStep, RowLayout<8, kBlock>>;
  using Scales = RegisterTile<uint8_t, kWaveRows, kBlocks, RowLayout<8, 8>>;
  using Weights = ShuffledOperand<Config::wave_columns, kStep, 16, kWeights>;
  struct Stage {
    Codes x;
    Weights gate, up;
  };
  __shared__ SharedTile<uint8_t, kWaves * kWaveRows, kBlocks> x_scales;
  __shared__ union {
    SharedTile<fp4, kWaves * kWaveRows, kStep> x[2];
    SharedTile<bf16, Config::rows, kColumns> inner;
  } shared;

  // Workgroups go to the dies in turn, and a die's L2 serves what its workgroups have in common.
  const Layer p = layer.sized<Config>();
  constexpr uint32_t kSpread = Config::die_panels ? kDies : 1;
  const uint32_t slices = p.dexpert / kColumns, turn = blockIdx.x / kSpread;
  const int index = turn / slices * kSpread + blockIdx.x % kSpread,
            column = turn % slices * kColumns;
  if (index >= p.most_panels(Config::rows)) return;
  const Span panel = p.panels[index];
  if (panel.count == 0) return;

  const int wave = wave_id<kWaves>(), own_row = wave * kWaveRows, steps = p.dhidden / kStep;
  const auto token_of = [&](int row) {
    const bool exists = own_row + row < panel.count;
    const Row entry =
        load_or_zero<Row, true>(p.rows + panel.first + own_row, row * sizeof(Row), exists);
    return exists ? entry.token : -1;
  };
  const auto x = gather<Codes>(GlobalTile{p.x, p.bs, p.dhidden}, token_of);
  const auto scales = gather<Scales>(GlobalTile{p.x_scales, p.bs, p.dhidden / kBlock}, token_of);
  const ShuffledMatrix all{p.gate_up, p.gate_up_scales, uint32_t(p.experts() * 2 * p.dexpert),
                           uint32_t(p.dhidden)};
  const auto gate = all.from(panel.expert * 2 * p.dexpert + column + wave * Config::wave_columns);
  const auto up = gate.from(p.dexpert);
  const auto fetch = [&](int step) -> Stage {
    const int k = step * kStep;
    return {load<Codes>(x, 0, k), load<Weights>(gate, 0, k), load<Weights>(up, 0, k)};
  };

  const Scales own_scales = load<Scales>(scales);
  RegisterPipeline<Stage, kStages> pipeline(steps, fetch);
  store(x_scales, own_scales, own_row);

  Accumulator<kTileRows, Config::wave_columns> gates[kTiles] = {}, ups[kTiles] = {};
  pipeline.run(fetch, [&](const Stage& stage, int step) {
    store(shared.x[step % 2], stage.x, own_row);
    lds_barrier();
    unroll<kTiles>([&](int i) {
      const auto tokens = load_mx<MxOperand<fp4, kTileRows, kStep>>(
          shared.x[step % 2], x_scales.from(0, step * kStep / kBlock), i * kTileRows);
      mma(gates[i], tokens, stage.gate);
      mma(ups[i], tokens, stage.up);
    });
  });

  // A block of 32 may span two waves, so the activations meet in LDS.
  lds_barrier();
  unroll<kTiles>([&](int i) {
    const auto activations = convert<bf16>(map(swiglu, gates[i], ups[i]));
    store(shared.inner, activations, i * kTileRows, wave * Config::wave_columns);
  });
  lds_barrier();
  for (int row = wave * kTileRows; row < panel.count; row += kWaves * kTileRows) {
    const auto activations = load<Operand<bf16, kTileRows, kColumns>>(shared.inner, row);
    inner_of(p).store(quantize(activations), panel.first + row, column);
  }
}

template <class Config>
void launch_gate_up(const Layer& p) {
  const int panels = ceil_div(p.most_panels(Config::rows), kDies) * kDies;
  const int slices = p.dexpert / (Config::waves * Config::wave_columns);
  gate_up<Config><<<panels * slices, Config::waves * kLanes>>>(p);
}

}  // namespace moe
