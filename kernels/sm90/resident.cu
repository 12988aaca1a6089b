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
  operand_bytes: steps * rows * 256 + tiles * (steps * 1152 + 640)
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
  static constexpr uint32_t kStepBytes = mxfp4::kTileRows * kStep / 2;  // of a tile of B

  using Out = Output<Config, kConsumers, Config::teams, Config::split>;

  struct alignas(128) Tile {
    uint8_t codes[kSteps * kStepBytes];
    uint8_t scales[ceil_div(kSteps, 2) * 256];
    Latch landed[kRounds];
  };

  struct Shared {
    uint4 a[kSteps][kGroups][kGroupRows * kStepBlocks * kWords];
    Tile tiles[kTiles];
    typename Out::Shared output;
    Latch quantised[kSteps];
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
  static constexpr uint32_t kRoundWords = kCrews * Config::rows * kRowWords;

  const P& plan;
  typename P::Shared& shared;
  const uint32_t crew, group;

  // What this lane copies in the first round. Rows are too short for the copy engine, so the lanes
  // fetch them, two rows at a time.
  const uint32_t row = group * kGroupRows + lane_id() / kRowWords;
  const uint16_t* const from = plan.p.a + size_t{plan.row + row} * Config::k +
                               ((plan.first_step() + crew) * kStep + lane_id() % kRowWords * 8);
  uint4* const to = place(lane_id() / kRowWords, lane_id() % kRowWords);

  // Where a word lies until it is quantised: free of bank conflicts for the copy and the reading.
  INLINE uint4* place(uint32_t row, uint32_t word) const {
    return opaque(&shared.a[crew][group][row * kRowWords + (word ^ (word / 8 | row % 2 * 2))]);
  }

  INLINE bool has_step(uint32_t round) const { return plan.template has_step<kCrews>(round, crew); }

  INLINE void fetch(uint32_t round) const {
    if (has_step(round)) {
#pragma unroll
      for (int i = 0; i < kGroupRows; i += 2) {
        lane_copy(to + round * kRoundWords + i * kRowWords,
                  from + round * kCrews * kStep + i * Config::k, plan.has_row(row + i));
      }
    }
    commit_lane_copies();  // even if empty, since waits count commits
  }

 public:
  INLINE Producer(const P& plan, typename P::Shared& shared, uint32_t index)
      : plan(plan),
        shared(shared),
        crew(kCrews > 1 ? index / P::kGroups : 0),
        group(index - crew * P::kGroups) {}

  INLINE void run() const {
#pragma unroll
    for (int round = 0; round < Config::a_ahead; ++round) fetch(round);
    sync_warps<0, P::kWarps>();  // the latches exist

    const uint4* raw[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) raw[i] = place(lane_a_row(), lane_block() * 4 + lane_word(i));
    uint4* const matrices = opaque(&shared.a[crew][group][lane_id()]);

#pragma unroll 1
    for (uint32_t round = 0; has_step(round); ++round) {
      wait_for_lane_copies<Config::a_ahead - 1>();
      uint4 words[kWords];
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = raw[i][round * kRoundWords];
      fetch(round + Config::a_ahead);

      const ABlock block(words);
      __syncwarp();
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        store_matrices(matrices + round * kRoundWords + i * kLanes, block.pairs[i]);
      }
      if constexpr (P::kWgmma) publish_to_wgmma();
      __syncwarp();
      if (elect_one()) shared.quantised[round * kCrews + crew].arrive();
    }
  }
};

// Copies a tile of B. Its steps are neighbours in memory, so a round for all teams is one copy.
template <class Config>
class TileCopier {
  using P = Plan<Config>;
  static constexpr uint32_t kRoundBytes = Config::teams * P::kStepBytes;

  const P& plan;
  typename P::Tile& tile;
  const uint32_t row;
  const uint8_t* const from =
      plan.p.b + mxfp4::b_offset(row, plan.first_step() * kStepBlocks, Config::k);

  INLINE void copy(uint32_t round, uint32_t other_bytes) const {
    const bool is_full = Config::k / kStep % (Config::split * Config::teams) == 0;
    const uint32_t left = plan.steps() * P::kStepBytes - round * kRoundBytes;
    const uint32_t bytes = is_full ? kRoundBytes : min(kRoundBytes, left);
    tile.landed[round].arrive_and_expect(bytes + other_bytes);
    bulk_copy(tile.codes + round * kRoundBytes, from + round * kRoundBytes, bytes,
              tile.landed[round]);
  }

 public:
  INLINE TileCopier(const P& plan, typename P::Tile& tile, uint32_t row)
      : plan(plan), tile(tile), row(row) {}

  // All scales come with the first round, as they are stored: 32 rows by two steps at a time.
  INLINE void start() const {
    if (!elect_one()) return;
    const uint32_t first = plan.first_step() / 2 * 2;
    const uint32_t bytes = (plan.first_step() - first + plan.steps() + 1) / 2 * 256;
    const uint32_t offset = mxfp4::b_scale_offset(row / 32 * 32, first * kStepBlocks, Config::k);
    tile.landed[0].init(1);
    copy(0, bytes);
    bulk_copy(tile.scales, plan.p.b_scales + offset, bytes, tile.landed[0]);
#pragma unroll
    for (int round = 1; round < P::kRounds; ++round) tile.landed[round].init(1);
  }

  INLINE void fetch(uint32_t round) const {
    if (!plan.template has_step<Config::teams>(round, 0)) return;
    if (elect_one()) copy(round, 0);
  }
};

template <class Config>
class Consumer {
  using P = Plan<Config>;
  static constexpr uint32_t kTeams = Config::teams;
  static constexpr int kBatchWords = 2;  // one batch is unpacked while wgmma reads the other

  const P& plan;
  typename P::Shared& shared;
  const uint32_t warp, team;
  const uint32_t b_row = plan.b_row(warp - team * P::kTiles);
  typename P::Tile& tile = shared.tiles[warp - team * P::kTiles];

  // This lane's bytes of B in the block's first step.
  struct Cursor {
    const uint8_t* halves[2];
    const uint8_t* scales;
  };

  INLINE Cursor find_b() const {
    const uint8_t* codes = tile.codes + mxfp4::b_offset(lane_b_row(), lane_block(), Config::k);
    const uint32_t scale = mxfp4::b_scale_offset(lane_b_row(), lane_block(), Config::k) +
                           mxfp4::b_scale_offset(b_row % 32, 0, Config::k);
    return {{opaque(codes + 4 * lane_word(0)), opaque(codes + 4 * lane_word(2))},
            opaque(tile.scales + scale)};
  }

  INLINE BBlocks read_b(const Cursor& cursor, uint32_t step) const {
    const uint32_t block = (plan.first_step() % 2 + step) * kStepBlocks;
    const uint8_t* scales = cursor.scales + mxfp4::b_scale_offset(0, block, Config::k);
    BBlocks b;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      b.scales[row] = scales[mxfp4::b_scale_offset(row, 0, Config::k)];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint8_t* codes = cursor.halves[half] + step * P::kStepBytes;
        const uint2 words = *reinterpret_cast<const uint2*>(codes + row * mxfp4::kBlockBytes);
        b.codes[row][2 * half] = words.x;
        b.codes[row][2 * half + 1] = words.y;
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
          const uint4 a = load_matrices(&shared.a[step][group][(word + i) * kLanes + lane_id()]);
          mma(sums[group], slices[2 * i], a.x, a.y);
          mma(sums[group], slices[2 * i + 1], a.z, a.w);
        }
      }
    }
  }

  INLINE void accumulate(Fragment (&sums)[P::kGroups], const TileCopier<Config>& copier) const {
    const Cursor cursor = find_b();
#pragma unroll 1
    for (uint32_t round = 0; plan.template has_step<kTeams>(round, team); ++round) {
      const uint32_t step = round * kTeams + team;
      tile.landed[round].wait();
      const BBlocks b = read_b(cursor, step);
      if (team == 0) copier.fetch(round + Config::b_ahead);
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
    if constexpr (P::kWgmma) wgmma_wait<0>();
#pragma unroll
    for (int group = 0; group < P::kGroups; ++group) pin(sums[group]);
  }

 public:
  INLINE Consumer(const P& plan, typename P::Shared& shared, uint32_t warp)
      : plan(plan), shared(shared), warp(warp), team(kTeams > 1 ? warp / P::kTiles : 0) {}

  INLINE void run() const {
    const TileCopier<Config> copier(plan, tile, b_row);
    if (team == 0) copier.start();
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
      if (team == 0) copier.fetch(round);
    }

    Fragment sums[P::kGroups] = {};
    accumulate(sums, copier);
    output.finish(plan, sums);
  }
};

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
