// What one wave did. It holds no time and no host address.
#pragma once

#include "patterns.hpp"

namespace hipsmith::timing {

// A block that a wave ran, and its access. Further accesses of that instruction follow as kMore.
struct Step {
  static constexpr u32 kMore = ~u32{0}, kEnd = kMore - 1;

  u32 block;
  u32 line;  // what the pattern's lines are relative to; of a wait on a clock, its ticks
  const Pattern* pattern;
};

// A step that writes a flag or a counter, or that waits for such a write.
struct Link {
  // A ticket is an atomic whose result the wave uses, as in "the last to arrive adds up".
  enum Kind : u8 { kSend, kPoll, kTicket };

  u32 step;
  Kind kind;
  u32 signal;  // filled in by the survey
  u64 address, order;
};

struct WaveTrace {
  std::vector<Step> steps;
  std::vector<Link> links;
};

}  // namespace hipsmith::timing
