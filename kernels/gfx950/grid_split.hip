// K split across workgroups, in one launch: for long K and too few tiles of C to fill 256 CUs.
//
// The waves that hold the same sums in different workgroups meet at a mailbox in global memory.
// Each leaves its sums and takes a ticket, and the last to come adds them up, always in the same
// order. Nobody waits for anybody, so the order of dispatch does not matter.

/* hipsmith
target: gfx950
parameters:
  splits: {default: 4, values: [2, 3, 4, 7, 8, 14]}  # workgroups for each tile of C
  write_through: {default: true}  # sums bypass L2, instead of flushing and invalidating all of it
derived:
  workgroups: ceil_div(m, rows) * ceil_div(n, columns) * splits
  fetched: ceil_div(workgroups, 256) * (4 * rows + columns) // splits  # by a CU, in rows of B
search:
  - k // 2 <= splits * pass_k < k + pass_k
  - 48 * fetched * fetched <= m * n  # under 0.6 of what the best tiling of C alone fetches
  - waves >= 4
*/

#include "../common/scratch.h"
#include "shared_a.h"

namespace grid_split {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, SharedA<Config>::kColumns, SharedA<Config>::kBlocks, 0>;

template <class Config>
struct Mailbox {
  static_assert(Config::splits >= 2, "one workgroup has nobody to meet: use shared_a");

  using Totals = typename SharedA<Config>::Result;
  using Meeting = Rendezvous<Config::write_through>;

  Meeting meeting;
  f32x4 runs[Config::splits][Totals::kShare][kLanes];

  // Returns whether this wave came last. If so, `totals` now holds the sums over all of K.
  INLINE bool meet(Totals& totals, uint32_t split) {
    const Buffer parts{runs};
    const auto offset = [](uint32_t part, int i) {
      return ((part * Totals::kShare + i) * kLanes + lane_id()) * sizeof(f32x4);
    };
    totals.for_each(
        [&](int i, auto...) { parts.store<Meeting::kPolicy>(offset(split, i), totals.runs[i]); });
    if (!meeting.arrive_last(Config::splits)) return false;

    totals.for_each([&](int i, auto...) {
      const auto part = [&](int s) { return parts.load<f32x4, Meeting::kPolicy>(offset(s, i)); };
      totals.runs[i] = part(0);
      unroll<Config::splits - 1>([&](int other) { totals.runs[i] += part(other + 1); });
    });
    return true;
  }
};

template <class Config>
__global__ __launch_bounds__(SharedA<Config>::kThreads) void kernel(
    const uint16_t* a, const uint8_t* b, const uint8_t* b_scales, uint16_t* c,
    Mailbox<Config>* mailboxes, int m, int n, int k) {
  using Team = SharedA<Config>;
  // Where the number of splits divides eight, a die sees one part of K and so one part of A.
  const uint32_t split = blockIdx.x % Config::splits, tile_number = blockIdx.x / Config::splits;
  const TileOf<Config> tile({a, b, b_scales, c, m, n, k}, tile_number);
  Mailbox<Config>& mailbox = mailboxes[tile_number * Team::kWaves + wave_id<Team::kWaves>()];
  const uint32_t prefetched = prefetch<kSc1>(&mailbox.meeting);  // or the ticket waits for HBM
  auto totals = Team::multiply(tile, split, Config::splits);
  keep(prefetched);
  if (totals.part >= totals.kRuns) return;  // this wave's share is empty
  if (mailbox.meet(totals, split)) totals.store(tile);
}

template <class Config>
void launch(Problem p) {
  using Team = SharedA<Config>;
  const int tiles = TileOf<Config>::workgroups(p);
  auto* mailboxes = scratch_array<Mailbox<Config>>(size_t(tiles) * Team::kWaves);
  if (!mailboxes) return;
  kernel<Config><<<tiles * Config::splits, Team::kThreads>>>(p.a, p.b, p.b_scales, p.c, mailboxes,
                                                             p.m, p.n, p.k);
}

}  // namespace grid_split
