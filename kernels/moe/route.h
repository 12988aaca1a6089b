// The first kernel. Workgroup 0 sorts the slots by expert, while the others quantise the tokens.
#pragma once

#include "layer.h"
#include "tiles/memory/global.h"

namespace moe {

constexpr int kRouteThreads = kMostExperts, kRouteWaves = kRouteThreads / kLanes;

// A wave's share of `hidden`: one step of a few tokens.
using Piece = RegisterTile<bf16, 4, kStep, RowLayout<32, 8>>;

INLINE void quantize_tokens(const Layer& p, int workgroup) {
  const uint32_t index = workgroup * kRouteWaves + wave_id<kRouteWaves>();
  const int steps = p.dhidden / kStep, token = index / steps * Piece::kRows;
  const int k = index % steps * kStep;
  if (token >= p.bs) return;
  const auto x =
      quantize(load<Piece, kNonTemporal>(GlobalTile{p.hidden, p.bs, p.dhidden}, token, k));
  store<kWriteThrough>(p.x_from(k), x.codes, token);

  // The two scales of a step that one lane of the MFMA needs are put side by side.
  const auto scales = GlobalTile{p.x_scales, p.bs, p.dhidden / kBlock}.from(token, k / kBlock);
  Piece::for_each_run([&](int i, int j) {
    const uint32_t block = Piece::column(j) / kBlock;
    scales.write(i, Piece::row(i), block % 4 * 2 + block / 4, uint8_t(x.scale(i, j)));
  });
}

// Gives each lane of a wave the start of a range of its own, `amount` long.
INLINE uint32_t claim(uint32_t& taken, uint32_t amount) {
  const uint32_t before = sum_of_lower_lanes(amount);
  const uint32_t start = lane_id() == kLanes - 1 ? atomicAdd(&taken, before + amount) : 0;
  return from_lane(start, kLanes - 1) + before;
}

// A counting sort, in which each thread holds `Held` slots. A slot whose id is no expert's is left
// out. The order of an expert's rows may vary, and changes no row's result.
template <int Held, int PanelRows>
INLINE void sort_slots(const Layer& p) {
  __shared__ int counts[kMostExperts], first_rows[kMostExperts];
  __shared__ uint32_t rows_taken, tiles_and_panels_taken;  // one in each half of the word
  __shared__ Row sorted[Held * kRouteThreads];

  uint32_t experts[Held];
  float weights[Held];
  int ranks[Held];
  const auto slot = [](int i) -> int { return i * kRouteThreads + threadIdx.x; };
  const auto is_routed = [&](int i) { return slot(i) < p.slots() && experts[i] < p.experts(); };
  const uint32_t bytes = 4 * p.slots();
  unroll<Held>([&](int i) { experts[i] = Buffer{p.topk_ids, bytes}.load<int>(4 * slot(i)); });
  counts[threadIdx.x] = 0;
  if (threadIdx.x == 0) rows_taken = tiles_and_panels_taken = 0;
  lds_barrier();

  // The weights are needed last, so they are only asked for once the ids are here.
  unroll<Held>([&](int i) { pin(experts[i]); });
  unroll<Held>([&](int i) { weights[i] = Buffer{p.topk_weights, bytes}.load<float>(4 * slot(i)); });
  unroll<Held>([&](int i) { ranks[i] = is_routed(i) ? atomicAdd(&counts[experts[i]], 1) : 0; });
  lds_barrier();

  // A thread for each expert. The shared ones, which are the last and the longest, go first.
  const int expert = p.experts() - 1 - int(threadIdx.x), count = expert >= 0 ? counts[expert] : 0;
  int row = 0, first = 0;
  if (wave_id<kRouteWaves>() * kLanes < p.experts()) {
    const uint32_t needed = ceil_div(count, kTileRows) | ceil_div(count, PanelRows) << 16;
    row = claim(rows_taken, count), first = claim(tiles_and_panels_taken, needed);
    if (expert >= 0) first_rows[expert] = row;
  }
  lds_barrier();

  // The rows are scattered in LDS, since memory would take a cache line at a time.
  unroll<Held>([&](int i) { pin(weights[i]); });  // or each store below waits for the one before
  unroll<Held>([&](int i) {
    if (is_routed(i))
      sorted[first_rows[experts[i]] + ranks[i]] = {slot(i) / p.choices(), weights[i]};
  });
  lds_barrier();
  const int rows = rows_taken, panels = tiles_and_panels_taken >> 16;
  unroll<Held>([&](int i) {
    if (slot(i) < rows) p.rows[slot(i)] = sorted[slot(i)];
  });
  for (int done = 0, panel = first >> 16; done < count; done += PanelRows) {
    const int tile = (first & 0xFFFF) + done / kTileRows;
    p.panels[panel++] = {expert, min(count - done, PanelRows), row + done, tile};
  }
  for (int i = panels + threadIdx.x; i < p.most_panels(PanelRows); i += kRouteThreads) {
    p.panels[i] = {};
  }
}

// Pointers that come first among the arguments are in registers from the start. So the sort's loads
// get ahead of the quantisers'.
template <class Config>
__global__ __launch_bounds__(kRouteThreads) void route(const int* topk_ids,
                                                       const float* topk_weights, Layer layer) {
  constexpr int kChoices = Config::nexpertspertoken && Config::nsharedexperts
                               ? Config::nexpertspertoken + Config::nsharedexperts
                               : kMostChoices;
  constexpr int kHeld = ceil_div(fixed_or(Config::bs, kMostTokens) * kChoices, kRouteThreads);
  Layer p = layer.sized<Config>();
  p.topk_ids = topk_ids, p.topk_weights = topk_weights;
  if (blockIdx.x == 0) {
    sort_slots<kHeld, Config::rows>(p);
  } else {
    quantize_tokens(p, blockIdx.x - 1);
  }
}

template <class Config>
void launch_route(const Layer& p) {
  const int quantizers = ceil_div(ceil_div(p.bs, Piece::kRows) * p.dhidden / kStep, kRouteWaves);
  route<Config><<<1 + quantizers, kRouteThreads>>>(p.topk_ids, p.topk_weights, p);
}

}  // namespace moe
