// The first kernel. Workgroup 0 sorts the slots by expert, while the others quantise the tokens.
#pragma once

#include "layer.h"
#include "tiles/memory/global.h"

namespace moe {

constexpr int kRouteThreads = kMostExperts, kRouteWaves = kRouteThreads / kLanes;

// A wave's share of `hidden`, which it takes for a matrix with rows of one step.
using Piece = RegisterTile<bf16, 4, kStep, RowLayout<32, 8>>;

INLINE void quantize_tokens(const Layer& p, int workgroup) {
  const int rows = p.bs * p.dhidden / kStep;
  const int first = (workgroup * kRouteWaves + wave_id<kRouteWaves>()) * Piece::kRows;
  if (first >= rows) return;
  const auto piece = load<Piece, kNonTemporal>(GlobalTile{p.hidden, rows, kStep}, first);
  store_mx(GlobalTile{p.x, rows, kStep}, GlobalTile{p.x_scales, rows, kStep / kBlock},
           quantize(piece), first);
}

// A counting sort, in which each thread holds `Held` slots. A slot whose id is no expert's is left
// out. The order of an expert's rows may vary, and changes no row's result.
template <int Held, int PanelRows>
INLINE void sort_slots(const Layer& p) {
  struct Place {
    uint16_t tile, panel;  // the halves of one word, so that one sum serves both
  };
  __shared__ int counts[kMostExperts];
  __shared__ Place firsts[kMostExperts];
  __shared__ uint32_t taken;

  uint32_t experts[Held];
  float weights[Held];
  int ranks[Held];
  const auto slot = [](int i) { return i * kRouteThreads + int(threadIdx.x); };
  const auto is_routed = [&](int i) { return slot(i) < p.slots() && experts[i] < p.experts(); };
  unroll<Held>([&](int i) {
    experts[i] = load_or_zero<uint32_t, true>(p.topk_ids, 4 * slot(i), slot(i) < p.slots());
    weights[i] = load_or_zero<float, true>(p.topk_weights, 4 * slot(i), slot(i) < p.slots());
  });
  counts[threadIdx.x] = 0;
  if (threadIdx.x == 0) taken = 0;
  lds_barrier();

  unroll<Held>([&](int i) { ranks[i] = is_routed(i) ? atomicAdd(&counts[experts[i]], 1) : 0; });
  lds_barrier();

  // A thread for each expert claims its tiles and panels. The shared ones, which are the last and
  // the longest, go first.
  if (wave_id<kRouteWaves>() * kLanes < p.experts()) {
    const int expert = p.experts() - 1 - int(threadIdx.x), count = expert >= 0 ? counts[expert] : 0;
    const uint32_t need = ceil_div(count, kTileRows) | ceil_div(count, PanelRows) << 16;
    const uint32_t before = sum_of_lower_lanes(need);
    const uint32_t start = lane_id() == kLanes - 1 ? atomicAdd(&taken, before + need) : 0;
    const uint32_t first = from_lane(start, kLanes - 1) + before;
    if (expert >= 0) firsts[expert] = bit_cast<Place>(first);
  }
  lds_barrier();

  unroll<Held>([&](int i) {
    if (!is_routed(i)) return;
    const int expert = experts[i], rank = ranks[i], left = counts[expert] - rank;
    const Place first = firsts[expert];
    const int row = first.tile * kTileRows + rank;
    p.rows[row] = {slot(i) / p.choices(), weights[i]};
    if (rank % kTileRows == 0) p.tiles[row / kTileRows] = {expert, row, min(left, kTileRows)};
    if (rank % PanelRows == 0)
      p.panels[first.panel + rank / PanelRows] = {expert, row, min(left, PanelRows)};
  });
  const Place end = bit_cast<Place>(taken);
  if (threadIdx.x == 0) *p.tile_count = end.tile;
  for (int i = end.panel + threadIdx.x; i < p.most_panels(PanelRows); i += kRouteThreads) {
    p.panels[i] = {};
  }
}

template <class Config>
__global__ __launch_bounds__(kRouteThreads) void route(Layer layer) {
  constexpr int kChoices = Config::nexpertspertoken && Config::nsharedexperts
                               ? Config::nexpertspertoken + Config::nsharedexperts
                               : kMostChoices;
  constexpr int kHeld = ceil_div(fixed_or(Config::bs, kMostTokens) * kChoices, kRouteThreads);
  const Layer p = layer.sized<Config>();
  if (blockIdx.x == 0) {
    sort_slots<kHeld, Config::rows>(p);
  } else {
    quantize_tokens(p, blockIdx.x - 1);
  }
}

template <class Config>
void launch_route(const Layer& p) {
  const int quantizers = ceil_div(p.bs * p.dhidden / kStep, kRouteWaves * Piece::kRows);
  route<Config><<<1 + quantizers, kRouteThreads>>>(p);
}

}  // namespace moe
