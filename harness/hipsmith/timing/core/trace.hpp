// What the waves of one launch did. It holds no time and no host address.
#pragma once

#include <atomic>

#include "blocks.hpp"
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

// An allocation, as Python describes it. `native.py` mirrors this layout.
struct Region {
  u64 address;
  u8* cached;  // for each line: an earlier part of this call left it in the Infinity Cache
};

struct Features {
  bool couples_dies;  // a wave waits for a signal from another die
  bool has_atomics, has_lds_float_atomics, has_fences;
};

struct Trace final : Observer {
  static constexpr u32 kNoSignal = ~u32{0};

  void begin(const Launch& launch) override;
  Watcher* watch(Workgroup& workgroup) override;
  void end(const Launch& launch) override;

  bool is_full() const { return bytes > most_bytes; }
  bool is_argument(u32 line) const { return line - argument_line < argument_lines; }

  // Given.
  std::vector<Region> regions;
  u64 most_bytes = 0;

  // Recorded.
  Blocks blocks;
  u32 workgroups = 0, waves_per_workgroup = 0, scratch_lines = 0;
  std::vector<u32> first_lines;  // by allocation, and then the total. Each starts a page
  std::vector<WaveTrace> waves;
  std::vector<std::unique_ptr<Pattern>> patterns;
  std::atomic<u64> bytes = 0, links_made = 0;

  // Surveyed.
  u32 argument_line = 0, argument_lines = 0;
  std::vector<u8> sharers;     // by line: the dies that share its trip from HBM; 0 if it needs none
  std::vector<u8> cold_pages;  // by page: no earlier part of this call has had it translated
  u64 dirty_sectors[kDies] = {};
  std::vector<u32> earlier_signal;  // by signal: the write to its address before it
  std::vector<u8> signal_engine;
  Features features = {};
};

void survey(Trace& trace, const Launch& launch);

// An unpacked trace can be replayed, but not profiled.
std::vector<u8> pack(const Trace& trace);
void unpack(const u8* bytes, Trace& trace);

}  // namespace hipsmith::timing
