// Adds up the partial sums of a split K and stores them. K may be split between teams of warps in
// a thread block, and across a cluster. Nothing passes through global memory, and the order of the
// additions is fixed, so equal inputs give equal bits.

/* hipsmith
derived:
  groups: rows // 8
  tiles: columns // 16
  sum_bytes: rows * columns * 4
*/
#pragma once

#include "operands.h"

namespace sm90 {

// The problem, with constants for the dimensions that the recipe fixes.
template <class Config>
INLINE Problem specialise(Problem p) {
  p.m = fixed_or(Config::m, p.m);
  p.n = fixed_or(Config::n, p.n);
  p.k = fixed_or(Config::k, p.k);
  return p;
}

// A thread block's part of C. The edge tests vanish where the part divides the shape; n is always a
// multiple of 64.
template <class Config>
struct Part {
  static constexpr uint32_t kGroups = Config::rows / kGroupRows;
  static constexpr uint32_t kTiles = Config::columns / mxfp4::kTileRows;

  Problem p;
  uint32_t row, column;  // of its first element

  INLINE bool has_row(uint32_t i) const {
    return (Config::m && Config::m % Config::rows == 0) || row + i < p.m;
  }

  INLINE bool has_column(uint32_t j) const {
    return 64 % Config::columns == 0 || (Config::n && Config::n % Config::columns == 0) ||
           column + j < p.n;
  }

  // A lane's block of a group of A, with `swizzle` XORed into the order of its words. Rows past m
  // and blocks past k read as zeros.
  INLINE void load_a(uint32_t group, uint32_t block, uint4 (&words)[kWords],
                     uint32_t swizzle = 0) const {
    const uint32_t i = group * kGroupRows + lane_a_row();
    const bool valid = has_row(i) && block * mxfp4::kBlock < p.k;
    const uint16_t* from = p.a + size_t{row + i} * p.k + block * mxfp4::kBlock;
#pragma unroll
    for (int word = 0; word < kWords; ++word) {
      words[word] =
          valid ? __ldg(reinterpret_cast<const uint4*>(from) + (word ^ swizzle)) : uint4{};
    }
  }

  // The first row of B in one of the part's tiles. Past the edge, any real tile will do.
  INLINE uint32_t b_row(uint32_t tile) const {
    return has_column(tile * mxfp4::kTileRows) ? column + tile * mxfp4::kTileRows : column;
  }
};

// Warps 0 to Warps - 1 bring the sums, team after team. A team's fragments go tile after tile.
template <class Config, uint32_t Warps, uint32_t Teams, uint32_t Split>
class Output {
  static constexpr uint32_t kGroups = Part<Config>::kGroups;
  static constexpr uint32_t kFragments = kGroups * Part<Config>::kTiles;
  static constexpr uint32_t kBrought = kFragments * Teams / Warps;

  // Once the teams have met, the first kHolders warps hold kHeld fragments each, all of one tile.
  static constexpr uint32_t kHeld = [] {
    uint32_t held = 1;
    while (held * Teams < kBrought) held *= 2;
    return held;
  }();
  static constexpr uint32_t kHolders = kFragments / kHeld;
  static constexpr uint32_t kOwners = ceil_div(kHolders, Split);
  static_assert(kGroups % kHeld == 0 && kHolders <= Warps);

  using Sums = Fragment[kLanes];

 public:
  // A split that is not used leaves arrays of one entry.
  struct Shared {
    Sums partial[Teams > 1 ? Teams * kFragments : 1];
    Sums inbox[Split > 1 ? kOwners : 1][Split > 1 ? (Split - 1) * kHeld : 1];
    Latch received[kOwners];
  };

  INLINE Output(Shared& shared, uint32_t warp, uint32_t rank)
      : shared(shared), warp(warp), rank(rank) {}

  // In a cluster, this and then arrive_in_cluster() must come before finish().
  INLINE void start() {
    if (Split > 1 && warp < kOwners) {
      if (elect_one()) shared.received[warp].init(1);
      __syncwarp();
      if (elect_one()) shared.received[warp].arrive_and_expect(sizeof(shared.inbox[0]));
    }
  }

  INLINE void finish(const Part<Config>& part, const Fragment (&sums)[kBrought]) {
    Fragment held[kHeld];
    if constexpr (Split > 1) wait_for_cluster();
    if (add_teams(sums, held) && add_cluster(held)) store(part, held);
  }

 private:
  Shared& shared;
  const uint32_t warp, rank;

  static INLINE void add(Fragment& to, Fragment more) {
    to = {to.x + more.x, to.y + more.y, to.z + more.z, to.w + more.w};
  }

  // Returns whether this warp holds any of the part's sums.
  INLINE bool add_teams(const Fragment (&sums)[kBrought], Fragment (&held)[kHeld]) {
    if constexpr (Teams == 1) {
#pragma unroll
      for (int i = 0; i < kHeld; ++i) held[i] = sums[i];
    } else {
#pragma unroll
      for (int i = 0; i < kBrought; ++i) shared.partial[warp * kBrought + i][lane_id()] = sums[i];
      Barrier<1, Warps>::sync();
      if (kHolders < Warps && warp >= kHolders) return false;
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        const Sums* partial = &shared.partial[warp * kHeld + i];
        held[i] = partial[0][lane_id()];
#pragma unroll
        for (int team = 1; team < Teams; ++team)
          add(held[i], partial[team * kFragments][lane_id()]);
      }
    }
    return true;
  }

  // The ranks take turns to own a warp's sums, and the others send theirs to it. Sending is slow,
  // about 16 bytes a cycle, so the owner's share never leaves its registers. Returns true there.
  INLINE bool add_cluster(Fragment (&held)[kHeld]) {
    if constexpr (Split > 1) {
      const uint32_t owner = warp % Split;
      Sums* inbox = shared.inbox[warp / Split];
      Latch& received = shared.received[warp / Split];
      if (rank != owner) {
        inbox += (rank < owner ? rank : rank - 1) * kHeld;
#pragma unroll
        for (int i = 0; i < kHeld; ++i) send(owner, &inbox[i][lane_id()], held[i], received);
        return false;
      }
      received.wait();
#pragma unroll
      for (int i = 0; i < (Split - 1) * kHeld; ++i) add(held[i % kHeld], inbox[i][lane_id()]);
    }
    return true;
  }

  // A lane's two rows of B are neighbours in C, so eight lanes fill a 32-byte sector.
  INLINE void store(const Part<Config>& part, const Fragment (&held)[kHeld]) {
    const uint32_t row = warp * kHeld % kGroups * kGroupRows + lane_block() * 2;
    const uint32_t column = warp * kHeld / kGroups * mxfp4::kTileRows + lane_b_row();
    if (!part.has_column(column)) return;
    const size_t n = part.p.n;
    uint16_t* c = part.p.c + (part.row + row) * n + (part.column + column);
    const auto put = [&](uint32_t i, float first, float second) {
      if (part.has_row(row + i)) *reinterpret_cast<Pair*>(c + i * n) = round_to_pair(first, second);
    };
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      put(i * kGroupRows, held[i].x, held[i].z);
      put(i * kGroupRows + 1, held[i].y, held[i].w);
    }
  }
};

}  // namespace sm90
