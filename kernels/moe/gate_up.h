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
  occupancy: {default: 2, values: [1, 2, 3, 4, 8]}  # waves on a SIMD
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
#include "tiles/memory/gather.h"
#include "tiles/memory/shared.h"
#include "tiles/schedule/register_pipeline.h"

namespace moe {

INLINE float swiglu(float gate, float up) {
  return gate * fast_reciprocal(1 + fast_exp2(-kLog2e * gate)) * up;
}

// A panel's tokens in LDS: all of their scales, and the codes of two steps. Each wave brings an
// equal share of the rows.
template <class Config>
struct Tokens {
  static constexpr int kWaveRows = ceil_div(Config::rows, 8 * Config::waves) * 8;
  static constexpr int kRows = kWaveRows * Config::waves;
  static constexpr int kSteps = fixed_or(Config::dhidden, kMostHidden) / kStep;
  using Codes = RegisterTile<fp4, kWaveRows, kStep, RowLayout<8, kBlock>>;
  using Scales = RegisterTile<uint8_t, kWaveRows, ceil_div(kSteps, 8) * 64, RowLayout<8, 8>>;

  // A run is one step's scales. Those that a lane of the MFMA needs are put side by side.
  INLINE void put(const Scales& own, int first_row) {
    Scales::for_each_run([&](int i, int j) {
      const int step = Scales::column(j) / 8;
      const auto paired =
          __builtin_shufflevector(own.runs[i][j], own.runs[i][j], 0, 4, 1, 5, 2, 6, 3, 7);
      if (step < kSteps)
        scales[first_row + Scales::row(i)][step] = bit_cast<Vector<uint16_t, 4>>(paired);
    });
  }

  INLINE Activations<kStep> tile(int i, int step) const {
    using Result = Activations<kStep>;
    const uint16_t* pairs = (const uint16_t*)&scales[i * kTileRows + Result::Layout::row()][step];
    return {load<Result::Codes>(codes[step % 2], i * kTileRows), pairs[Result::Layout::group()]};
  }

  SharedTile<fp4, kRows, kStep> codes[2];
  Vector<uint16_t, 4> scales[kRows][kSteps | 1];  // an odd length spreads the rows over the banks
};

template <class Config>
__global__ __launch_bounds__(Config::waves* kLanes)
    __attribute__((amdgpu_waves_per_eu(Config::occupancy,
                                       Config::occupancy))) void gate_up(const Panel* panels,
                                                                         Layer layer) {
  constexpr int kWaves = Config::waves, kTiles = Config::rows / kTileRows;
  constexpr int kColumns = kWaves * Config::wave_columns;
  static_assert(kColumns % kBlock == 0, "a workgroup quantises whole blocks");
  using Codes = typename Tokens<Config>::Codes;
  using Scales = typename Tokens<Config>::Scales;
  using Weights = ShuffledOperand<Config::wave_columns, kStep, 16, kWeights>;
  struct Stage {
    Codes x;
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
  const int own_row = wave * Codes::kRows, own_column = wave * Config::wave_columns;
  const auto token_of = [&](int row) {
    const int token = row_of(p, panel, own_row + row).token;
    return own_row + row < panel.count ? token : -1;
  };
  const auto x = gather<Codes>(GlobalTile{p.x, p.bs, p.dhidden}, token_of);
  const auto x_scales = gather<Scales>(GlobalTile{p.x_scales, p.bs, p.dhidden / kBlock}, token_of);
  const auto gate = p.gate_up_of(panel.expert).from(column + own_column);
  const auto up = gate.from(p.dexpert);
  const auto fetch = [&](int step) -> Stage {
    const int k = step * kStep;
    return {load<Codes>(x, 0, k), load<Weights>(gate, 0, k), load<Weights>(up, 0, k)};
  };

  const Scales own_scales = load<Scales>(x_scales);
  RegisterPipeline<Stage, Config::stages> pipeline(p.dhidden / kStep, fetch);
  shared.tokens.put(own_scales, own_row);

  Accumulator<kTileRows, Config::wave_columns> gates[kTiles] = {}, ups[kTiles] = {};
  pipeline.run(fetch, [&](const Stage& stage, int step) {
    store(shared.tokens.codes[step % 2], stage.x, own_row);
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
