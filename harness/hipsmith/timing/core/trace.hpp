// What the waves of one launch did, and what a replay must know of them as a whole.
#pragma once

#include <atomic>
#include <optional>

#include "blocks.hpp"
#include "sampler.hpp"
#include "zeroed.hpp"

namespace hipsmith::timing {

// An allocation, as Python describes it. `native.py` mirrors this layout.
struct Region {
  u64 address;
  u8* cached;  // for each line: an earlier part of this call left it in the Infinity Cache
};

// `native.py` mirrors this layout.
struct Summary {
  u64 bytes;          // of the recording
  u64 new_lines;      // that the launch brings into the Infinity Cache
  u64 longest;        // of a sample: the cycles that the longest wave, kept or not, takes to issue
  f64 scale;          // the launch's work over that of the recording, which may be a sample
  u32 workgroups;     // in the recording; 0 if the launch was stopped
  bool couples_dies;  // a wave waits for a signal from another die
  bool has_atomics, has_lds_float_atomics, has_fences, has_nt_loads, has_scratch;
  f32 matrix_cycles;  // of all waves
};

// How many dies have dealings with a line.
struct Sharing {
  u8 readers : 4;   // that share its trip from HBM; 0 if it needs none
  u8 updaters : 4;  // whose atomics queue up on it
};

struct Trace final : Observer {
  static constexpr u32 kNoSignal = ~u32{0};

  void begin(const Launch& launch) override;
  Watcher* watch(Workgroup& workgroup) override;
  void end(const Launch& launch) override;

  bool is_argument(u32 line) const { return line - argument_line < argument_lines; }

  // Given.
  std::vector<Region> regions;
  u64 budget = 0;         // in bytes
  u32 places = 0;         // for workgroups, in a compute unit
  f64 flushed_lines = 0;  // that the evaluator's flush has still left in the Infinity Cache

  // Recorded.
  Blocks blocks;
  u32 waves_per_workgroup = 0, scratch_lines = 0;
  std::vector<u32> first_lines;  // by allocation, and then the total. Each starts a page
  std::optional<Sampler> sampler;
  std::vector<WaveTrace> waves;
  std::vector<std::unique_ptr<Pattern>> patterns;
  std::atomic<u64> links_made = 0;
  u64 issue_cycles = 0;  // of all waves, kept or not

  // Surveyed.
  u32 argument_line = 0, argument_lines = 0;
  Zeroed<Sharing> sharing;     // by line
  std::vector<u8> cold_pages;  // by page: no earlier part of this call has had it translated
  u64 dirty_sectors[kDies] = {};
  std::vector<u32> earlier_signal;  // by signal: the write to its address before it
  std::vector<u8> signal_engine;
  Summary summary = {};
};

void survey(Trace& trace, const Launch& launch);

// An unpacked trace can be replayed, but not profiled.
std::vector<u8> pack(const Trace& trace);
void unpack(const u8* bytes, Trace& trace);

}  // namespace hipsmith::timing
