// The program cut into blocks: straight runs of arithmetic, each ending in at most one action.
//
// A block's cost is worked out once, so a trace needs a step for each block and not for each
// instruction.
#pragma once

#include <vector>

#include "launch.hpp"

namespace hipsmith::timing {

constexpr u32 kIssueCycles = 4;  // a wave issues at most one instruction in this many cycles
constexpr u32 kCodeLineBytes = 64;

// The two waits on time are reads of a clock whose value decides a branch. Those from kScalarLoad
// on use a unit that the compute unit's waves share.
enum class Action : u8 {
  kNone,
  kWait,
  kBarrier,
  kCycleWait,
  kRealTimeWait,
  kScalarLoad,
  kLds,
  kMemory,
  kFlat,
  kFence
};

struct Block {
  u32 first, last;             // instructions
  u32 first_line, last_line;   // of code
  u32 alone;                   // cycles, for a wave that has the SIMD to itself
  u16 vector, scalar, matrix;  // cycles for which it holds each of the SIMD's ports
  u8 shadow;                   // cycles of its last MFMA during which the wave may go on
  u8 dependent;                // instructions that need the vector result just before them
  u8 crossings;  // scalar instructions among those, for which the result must leave the SIMD
  Action action;
  Effect effect;
  u8 vmcnt, lgkmcnt;
  bool returns;  // its access writes a register
  bool skips_l1, skips_l2, is_nt;
  bool adds_floats, is_scratch;
  bool retries;  // it ends in the backward branch of a loop that polls
  bool quiet;    // it may be part of a loop that only waits

  bool waits_on_clock() const {
    return action == Action::kCycleWait || action == Action::kRealTimeWait;
  }
};

struct Blocks {
  static constexpr u32 kNone = ~u32{0};

  Blocks() = default;
  explicit Blocks(const Launch& launch);

  std::vector<Block> all;
  std::vector<u32> ending_at;  // by instruction: the block that it ends, or kNone
  std::vector<u16> cycles;     // by instruction: its share of `alone`
  u32 code_lines = 0;
  bool has_polls = false;
};

}  // namespace hipsmith::timing
