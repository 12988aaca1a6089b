// For a known n and k. A thread block's whole share of A and B fits in shared memory, so no buffer
// is used twice and every wait is for data, never for room.
//
//   producers  a warp for each group of A: copy a step, quantise it in place, open `quantised`
//   consumers  a warp for each tile of B:  wait for `landed`, unpack, wait for `quantised`,
//   multiply
//
// Several crews of producers, and several teams of consumers, take turns along K. So do the blocks
// of a cluster, in one run of steps each. Wide parts re-quantise A less often, and tall ones unpack
// B less often; splitting K is what lets parts be both and still fill the GPU.

/* hipsmith
parameters:
  rows: {default: 16, values: [8, 16, 32, 64]}  # of C, for each thread block
  columns: {default: 32, values: [16, 32, 48, 64, 96, 128, 144, 192, 256]}
  split: {default: 1, values: [1, 2, 3, 4, 8]}  # thread blocks in a cluster
  teams: {default: 4, values: [1, 2, 3, 4, 7, 8]}
  crews: {default: 4, values: [1, 2, 4, 7, 8]}
  a_ahead: {default: 2, values: [1, 2, 3, 4]}  # rounds of copies in flight
  b_ahead: {default: 2, values: [1, 2, 3]}
derived:
  steps: ceil_div(k // 128, split)
  warps: teams * tiles + crews * groups
  operand_bytes: steps * rows * 256 + tiles * (steps * 1024 + ceil_div(steps, 2) * 256)
  team_bytes: sum_bytes * teams * (teams > 1)
  inbox_bytes: (split - 1) * ceil_div(tiles, split) * rows * 64
require:
  k % 128 == 0: k must be a multiple of 128
  (split - 1) * steps < k // 128: every block of a cluster needs a step
  warps <= 32: a thread block has at most 32 warps
  operand_bytes + team_bytes + inbox_bytes <= 224 * 1024: the operands must fit in shared memory
search:
  - rows < 2 * max(m, 8)
  - 88 <= split * ceil_div(m, rows) * ceil_div(n, columns) <= 264
  - max(teams, crews) <= steps
  - a_ahead <= ceil_div(steps, crews) and b_ahead <= ceil_div(steps, teams)
  - 8 <= warps and 4 * groups + 56 <= 512 // ceil_div(warps, 4)
*/

#include "output.h"

namespace resident {

using namespace sm90;

template <class Config>
struct Plan : Part<Config> {
  using Part<Config>::kGroups, Part<Config>::kTiles;
  static constexpr uint32_t kConsumers = Config::teams * kTiles;
  static constexpr uint32_t kWarps = kConsumers + Config::crews * kGroups;
  static constexpr bool kWgmma = kTiles % 4 == 0;

  // The last block of a cluster may have fewer steps than the others.
  static constexpr uint32_t kSteps = ceil_div(Config::k / kStep, Config::split);
  static constexpr uint32_t kLastSteps = Config::k / kStep - (Config::split - 1) * kSteps;
  static constexpr uint32_t kRounds = ceil_div(kSteps, Config::teams);

  using Out = Output<Config, kConsumers, Config::teams, Config::split>;

  struct Shared {
    uint4 a[kSteps][kGroups][kGroupRows * kStep / 8];
    uint8_t b[kTiles][kSteps][mxfp4::kTileRows * kStep / 2];
    uint8_t b_scales[kTiles][ceil_div(kSteps, 2)][256];  // as stored: 32 rows by two steps
    typename Out::Shared output;
    Latch quantised[kSteps];
    Latch landed[kTiles][kRounds];
  };

  uint32_t rank;

  INLINE uint32_t first_step() const { return rank * kSteps; }
  INLINE uint32_t steps() const { return rank + 1 < Config::split ? kSteps : kLastSteps; }

  // Whether the `turn`th of `Turns` has a step in this round. Most rounds need no test at run time.
  template <uint32_t Turns>
  INLINE bool has_step(uint32_t round, uint32_t turn) const {
    return round < ceil_div(kSteps, Turns) &&
           (round < kLastSteps / Turns || round * Turns + turn < steps());
  }
};

// Shuffled B lies so that a block's four lanes would meet in one bank. Every other lane therefore
// takes the second half of its block first, and A must do the same.
INLINE uint32_t lane_word(uint32_t i) { return i ^ lane_id() % 2 * 2; }

template <class Config>
class Producer {
  using P = Plan<Config>;
  static constexpr uint32_t kCrews = Config::crews;
  static constexpr uint32_t kRowWords = kStepBlocks * kWords;

  const P& plan;
  typename P::Shared& shared;
  const uint32_t crew, group;

  // Where a word lies until it is quantised: free of bank conflicts for the copy and the reading.
  static INLINE uint32_t place(uint32_t row, uint32_t word) {
    return row * kRowWords + (word ^ (word / 8 | row % 2 * 2));
  }

  // Rows are too short for the copy engine, so the lanes fetch them, two rows at a time.
  INLINE void fetch(uint32_t round) {
    if (plan.template has_step<kCrews>(round, crew)) {
      const uint32_t word = lane_id() % kRowWords, odd = lane_id() / kRowWords;
      const uint32_t row = group * kGroupRows + odd;
      const uint16_t* from = plan.p.a + size_t{plan.row + row} * Config::k +
                             ((plan.first_step() + crew) * kStep + word * 8);
      uint4* to = shared.a[round * kCrews + crew][group] + place(odd, word);
#pragma unroll
      for (int i = 0; i < kGroupRows; i += 2) {
        lane_copy(to + i * kRowWords, from + round * kCrews * kStep + i * Config::k,
                  plan.has_row(row + i));
      }
    }
    commit_lane_copies();  // even if empty, since waits count commits
  }

  INLINE void quantise(uint32_t round) {
    const uint32_t step = round * kCrews + crew;
    uint4* a = shared.a[step][group];
    wait_for_lane_copies<Config::a_ahead - 1>();
    uint4 words[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      words[i] = a[place(lane_a_row(), lane_block() * kWords + lane_word(i))];
    }
    fetch(round + Config::a_ahead);

    const ABlock block(words);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kWords; ++i) store_matrices(a + i * kLanes, block.pairs[i]);
    if constexpr (P::kWgmma) publish_to_wgmma();
    __syncwarp();
    if (elect_one()) shared.quantised[step].arrive();
  }

 public:
  INLINE Producer(const P& plan, typename P::Shared& shared, uint32_t index)
      : plan(plan),
        shared(shared),
        crew(kCrews > 1 ? index / P::kGroups : 0),
        group(index - crew * P::kGroups) {}

  INLINE void run() {
#pragma unroll
    for (int round = 0; round < Config::a_ahead; ++round) fetch(round);
    sync_warps<0, P::kWarps>();  // the latches exist
#pragma unroll 1
    for (uint32_t round = 0; plan.template has_step<kCrews>(round, crew); ++round) quantise(round);
  }
};

template <class Config>
class Consumer {
  using P = Plan<Config>;
  static constexpr uint32_t kTeams = Config::teams;
  static constexpr int kBatchWords = 2;  // one batch is unpacked while wgmma reads the other

  const P& plan;
  typename P::Shared& shared;
  const uint32_t warp, team, tile;

  // The first team fetches for all. A tile's steps are neighbours in memory: a round is one copy.
  INLINE bool fetches(uint32_t round) const {
    return team == 0 && plan.template has_step<kTeams>(round, 0) && elect_one();
  }

  INLINE void fetch_codes(uint32_t round, uint32_t other_bytes = 0) {
    const uint32_t step = round * kTeams;
    const bool is_full = Config::k / kStep % (Config::split * kTeams) == 0;
    const uint32_t steps = is_full ? kTeams : min(kTeams, plan.steps() - step);
    const uint32_t bytes = steps * sizeof(shared.b[0][0]);
    const uint8_t* from =
        plan.p.b + mxfp4::b_offset(plan.b_row(tile), plan.first_step() * kStepBlocks, Config::k);
    shared.landed[tile][round].arrive_and_expect(bytes + other_bytes);
    bulk_copy(shared.b[tile][step], from + step * sizeof(shared.b[0][0]), bytes,
              shared.landed[tile][round]);
  }

  // All of a tile's scales come with its first round.
  INLINE void fetch_first() {
#pragma unroll
    for (int round = 0; round < P::kRounds; ++round) shared.landed[tile][round].init(1);
    const uint32_t skipped = plan.first_step() % 2;
    const uint32_t bytes = (skipped + plan.steps() + 1) / 2 * sizeof(shared.b_scales[0][0]);
    const uint32_t from = mxfp4::b_scale_offset(
        plan.b_row(tile) / 32 * 32, (plan.first_step() - skipped) * kStepBlocks, Config::k);
    fetch_codes(0, bytes);
    bulk_copy(shared.b_scales[tile], plan.p.b_scales + from, bytes, shared.landed[tile][0]);
  }

  INLINE BBlocks read(uint32_t step) const {
    const uint32_t scale_step = plan.first_step() % 2 + step;
    const uint8_t* scales =
        shared.b_scales[tile][0] +
        mxfp4::b_scale_offset(plan.b_row(tile) % 32, scale_step * kStepBlocks, Config::k);
    const auto* codes = reinterpret_cast<const uint2*>(
        shared.b[tile][step] + mxfp4::b_offset(lane_b_row(), lane_block(), Config::k));
    BBlocks b;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      b.scales[i] = scales[mxfp4::b_scale_offset(lane_b_row(), lane_block(), Config::k) + 4 * i];
#pragma unroll
      for (int word = 0; word < kWords; word += 2) {
        const uint2 two = codes[2 * i + lane_word(word) / 2];
        b.codes[i][word] = two.x;
        b.codes[i][word + 1] = two.y;
      }
    }
    return b;
  }

  INLINE void multiply(Fragment (&sums)[P::kGroups], const Slice (&slices)[2 * kBatchWords],
                       uint32_t step, int word) const {
    if constexpr (P::kWgmma) {
      const uint64_t a = describe_matrices(shared.a[step][0], sizeof(shared.a[0][0]));
      wgmma_begin();
#pragma unroll
      for (int i = 0; i < 2 * kBatchWords; ++i) wgmma(sums, slices[i], a + (2 * word + i) * 16);
      wgmma_commit();
      wgmma_wait<1>();
    } else {
#pragma unroll
      for (int i = 0; i < kBatchWords; ++i) {
#pragma unroll
        for (int group = 0; group < P::kGroups; ++group) {
          const uint4 a = load_matrices(shared.a[step][group] + (word + i) * kLanes);
          mma(sums[group], slices[2 * i], a.x, a.y);
          mma(sums[group], slices[2 * i + 1], a.z, a.w);
        }
      }
    }
  }

  INLINE void accumulate(Fragment (&sums)[P::kGroups], uint32_t round) {
    const uint32_t step = round * kTeams + team;
    shared.landed[tile][round].wait();
    const BBlocks b = read(step);
    if (fetches(round + Config::b_ahead)) fetch_codes(round + Config::b_ahead);
#pragma unroll
    for (int word = 0; word < kWords; word += kBatchWords) {
      Slice slices[2 * kBatchWords];
      b.unpack(word, slices);
#pragma unroll
      for (int i = 0; i < 2 * kBatchWords; ++i) pin(slices[i]);
      if (word == 0) shared.quantised[step].wait();
      multiply(sums, slices, step, word);
    }
  }

 public:
  INLINE Consumer(const P& plan, typename P::Shared& shared, uint32_t warp)
      : plan(plan),
        shared(shared),
        warp(warp),
        team(kTeams > 1 ? warp / P::kTiles : 0),
        tile(warp - team * P::kTiles) {}

  INLINE void run() {
    if (fetches(0)) fetch_first();
#pragma unroll
    for (uint32_t first = 0; first < P::kSteps; first += P::kConsumers) {
      const uint32_t step = first + P::kConsumers - 1 - warp;  // the first warps are busy above
      if (step < P::kSteps && elect_one()) shared.quantised[step].init(P::kGroups);
    }
    typename P::Out output(shared.output, warp, plan.rank);
    sync_warps<0, P::kWarps>();

    // Memory serves requests in no order. Asking for more, or sooner, only delays the first round.
#pragma unroll
    for (int round = 1; round < Config::b_ahead; ++round) {
      if (fetches(round)) fetch_codes(round);
    }

    Fragment sums[P::kGroups] = {};
#pragma unroll 1
    for (uint32_t round = 0; plan.template has_step<kTeams>(round, team); ++round) {
      accumulate(sums, round);
    }
    if constexpr (P::kWgmma) wgmma_wait<0>();
#pragma unroll
    for (int group = 0; group < P::kGroups; ++group) pin(sums[group]);
    output.finish(plan, sums);
  }
};

template <class Config>
__global__ __cluster_dims__(Config::split, 1, 1)
    __launch_bounds__(Plan<Config>::kWarps* kLanes) void kernel(Problem problem) {
  using P = Plan<Config>;
  extern __shared__ __align__(128) uint8_t memory[];
  auto& shared = *reinterpret_cast<typename P::Shared*>(memory);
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
