// What the dies need to know of each other, so that each can then be replayed alone.
#include <algorithm>

#include "trace.hpp"

namespace hipsmith::timing {
namespace {

struct LineUse {
  u8 readers;     // a bit for each die
  u8 writers[2];  // of each sector
  bool produced;  // written before anything read it
};

void note(const Step& step, u32 die, LineUse* uses, u64& dirty_sectors) {
  const Pattern& pattern = *step.pattern;
  uses += step.line;
  const u8 bit = 1 << die;
  if (pattern.direction != Direction::kWrite) {
    for (i32 line : pattern.lines) uses[line].readers |= bit;
    return;
  }
  for (size_t i = 0; i < pattern.lines.size(); ++i) {
    LineUse& use = uses[pattern.lines[i]];
    use.produced |= !use.readers;
    for (int half : {0, 1}) {
      if (!pattern.touched[i].sector[half] || use.writers[half] & bit) continue;
      use.writers[half] |= bit;
      ++dirty_sectors;
    }
  }
}

void note(const Block& block, Features& features) {
  const bool updates = block.effect == Effect::kAtomic || block.effect == Effect::kCompareSwap;
  features.has_atomics |= updates && block.action != Action::kLds;
  features.has_lds_float_atomics |= block.adds_floats && block.action != Action::kMemory;
  features.has_fences |= block.action == Action::kFence;
}

std::vector<LineUse> survey_steps(Trace& trace) {
  std::vector<LineUse> uses(trace.first_lines.back());
  std::vector<u8> ran(trace.blocks.all.size());
  for (size_t wave = 0; wave < trace.waves.size(); ++wave) {
    const u32 die = wave / trace.waves_per_workgroup % kDies;
    for (const Step& step : trace.waves[wave].steps) {
      if (step.block < Step::kEnd) ran[step.block] = true;
      if (!step.pattern || step.pattern->space != Space::kGlobal) continue;
      note(step, die, uses.data(), trace.dirty_sectors[die]);
    }
  }
  for (size_t block = 0; block < ran.size(); ++block) {
    if (ran[block]) note(trace.blocks.all[block], trace.features);
  }
  return uses;
}

void survey_lines(Trace& trace, const Launch& launch, const std::vector<LineUse>& uses) {
  trace.sharers.assign(uses.size(), 0);
  for (u32 i = 0; i < launch.allocation_count; ++i) {
    const u32 first = trace.first_lines[i], count = trace.first_lines[i + 1] - first;
    const auto region = std::find_if(trace.regions.begin(), trace.regions.end(), [&](auto& each) {
      return each.address == launch.allocations[i].address;
    });
    // The one allocation that Python does not list holds the arguments, fresh from the host.
    if (region == trace.regions.end()) {
      trace.argument_line = first;
      trace.argument_lines = count;
      continue;
    }
    for (u32 line = 0; line < count; ++line) {
      const LineUse& use = uses[first + line];
      if (!use.readers && !use.produced) continue;
      if (!region->cached[line] && !use.produced) {
        trace.sharers[first + line] = __builtin_popcount(use.readers);
      }
      region->cached[line] = true;
    }
  }
}

// Numbers the signals, and gives each wait the last one that was sent to its address before it.
void survey_links(Trace& trace) {
  struct Entry {
    Link* link;
    u32 engine;
  };
  std::vector<Entry> entries;
  for (size_t wave = 0; wave < trace.waves.size(); ++wave) {
    const u32 engine = wave / trace.waves_per_workgroup % (kDies * kEngines);
    for (Link& link : trace.waves[wave].links) entries.push_back({&link, engine});
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::pair(a.link->address, a.link->order) < std::pair(b.link->address, b.link->order);
  });

  u32 latest = Trace::kNoSignal, dies = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    Link& link = *entries[i].link;
    if (i && entries[i - 1].link->address != link.address) latest = Trace::kNoSignal, dies = 0;
    if (link.waits) {
      trace.features.couples_dies |= (dies & ~(1 << entries[i].engine % kDies)) != 0;
    } else {
      trace.earlier_signal.push_back(latest);
      trace.signal_engine.push_back(entries[i].engine);
      latest = trace.earlier_signal.size() - 1;
      dies |= 1 << entries[i].engine % kDies;
    }
    link.signal = latest;
  }
}

}  // namespace

void survey(Trace& trace, const Launch& launch) {
  survey_lines(trace, launch, survey_steps(trace));
  survey_links(trace);
}

}  // namespace hipsmith::timing
