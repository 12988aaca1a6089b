// For a known k. A thread block's whole share of A and B fits in shared memory, so no buffer is
// used twice, and every wait is for data, never for room. Its warps have two roles:
//
//   producer  for a group of A: copy a step, quantise it in place, open `quantised`
//   consumer  for a tile of B:  wait for `landed`, unpack, wait for `quantised`, multiply
//
// Crews of producers take turns along K, and so do teams of consumers. The thread blocks of a
// cluster take one run of steps each. With more columns A is quantised less often, and with more
// rows B is unpacked less often; splitting K allows both and still fills the GPU.

/* hipsmith
target: sm_90
parameters:
  rows: {default: 16, values: [8, 16, 32, 64]}  # of C, for each thread block
  columns: {default: 32, values: [16, 32, 48, 64, 96, 128, 144, 192, 256]}
  split: {default: 1, values: [1, 2, 3, 4, 8]}  # thread blocks in a cluster
  teams: {default: 4, values: [1, 2, 3, 4, 7, 8]}  # of `tiles` consumers
  crews: {default: 4, values: [1, 2, 4, 7, 8]}  # of `groups` producers
  a_ahead: {default: 2, values: [1, 2, 3, 4]}  # rounds of copies in flight
  b_ahead: {default: 2, values: [1, 2, 3, 4]}
  int8: {default: false}  # multiply in int8 wherever that is exact
derived:
  steps: ceil_div(k // 128, split)
  warps: teams * tiles + crews * groups
  operand_bytes: steps * rows * 256 + tiles * (steps * 1152 + 640)
  team_bytes: sum_bytes * teams * (teams > 1)
  inbox_bytes: (split - 1) * ceil_div(tiles, split) * rows * 64
require:
  k % 128 == 0: k must be a multiple of 128
  (split - 1) * steps < k // 128: every thread block of a cluster needs a step
  warps <= 32: a thread block has at most 32 warps
  operand_bytes + team_bytes + inbox_bytes <= 224 * 1024: the operands must fit in shared memory
search:
  - rows < 2 * max(m, 8)
  - 88 <= split * ceil_div(m, rows) * ceil_div(n, columns) <= 264
  - max(teams, crews) <= steps
  - a_ahead <= ceil_div(steps, crews) and b_ahead <= ceil_div(steps, teams)
  - 8 <= warps and 4 * groups + 56 <= 512 // ceil_div(warps, 4)  # registers
*/

#include "consumer.h"
#include "producer.h"

namespace resident {

template <class Config>
__global__ __cluster_dims__(Config::split, 1, 1)
    __launch_bounds__(Plan<Config>::kWarps* kLanes) void kernel(Problem problem) {
  using P = Plan<Config>;
  extern __shared__ __align__(128) uint8_t memory[];
  auto& shared = *opaque(reinterpret_cast<typename P::Shared*>(memory));
  const P plan{
      {specialise<Config>(problem), blockIdx.z * Config::rows, blockIdx.y * Config::columns},
      Config::split > 1 ? blockIdx.x : 0};

  const uint32_t warp = warp_id();
  if (warp < P::kConsumers) {
    Consumer<Config>(plan, shared, warp).run();
  } else {
    Producer<Config>(plan, shared, warp - P::kConsumers).run();
  }
}

template <class Config>
void launch(Problem p) {
  constexpr int kSharedBytes = sizeof(typename Plan<Config>::Shared);
  static_assert(Config::k && Config::k % kStep == 0 && kSharedBytes <= 227 * 1024);
  const dim3 grid(Config::split, ceil_div(p.n, Config::columns), ceil_div(p.m, Config::rows));
  cudaFuncSetAttribute(kernel<Config>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  kernel<Config><<<grid, Plan<Config>::kWarps * kLanes, kSharedBytes>>>(p);
}

}  // namespace resident
