// What the dies need to know of each other, so that each can then be replayed alone.
#include <algorithm>
#include <span>

#include "trace.hpp"

namespace hipsmith::timing {
namespace {

struct LineUse {
  u8 readers;     // a bit for each die
  u8 writers[2];  // of each sector
  bool produced;  // written before anything read it
};

void note(const Step& step, const Block& block, u32 die, LineUse* uses, u64& dirty_sectors) {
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
    if (block.skips_l2) continue;  // it is written through, and leaves nothing dirty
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
    u32 block = 0;
    for (const Step& step : trace.waves[wave].steps) {
      if (step.block < Step::kEnd) ran[block = step.block] = true;
      if (!step.pattern || step.pattern->space != Space::kGlobal) continue;
      note(step, trace.blocks.all[block], die, uses.data(), trace.dirty_sectors[die]);
    }
  }
  for (size_t block = 0; block < ran.size(); ++block) {
    if (ran[block]) note(trace.blocks.all[block], trace.features);
  }
  return uses;
}

void survey_lines(Trace& trace, const Launch& launch, const std::vector<LineUse>& uses) {
  trace.sharers.assign(uses.size(), 0);
  trace.cold_pages.assign(uses.size() / kPageLines, true);
  for (u32 i = 0; i < launch.allocation_count; ++i) {
    const u32 first = trace.first_lines[i];
    const u32 count = (launch.allocations[i].size + kLineBytes - 1) / kLineBytes;
    const auto region = std::find_if(trace.regions.begin(), trace.regions.end(), [&](auto& each) {
      return each.address == launch.allocations[i].address;
    });
    // The one allocation that Python does not list holds the arguments, fresh from the host.
    if (region == trace.regions.end()) {
      trace.argument_line = first;
      trace.argument_lines = count;
      trace.cold_pages[first / kPageLines] = false;
      continue;
    }
    for (u32 line = 0; line < count; ++line) {
      const LineUse& use = uses[first + line];
      if (region->cached[line]) trace.cold_pages[(first + line) / kPageLines] = false;
      if (!use.readers && !use.produced) continue;
      if (!region->cached[line] && !use.produced) {
        trace.sharers[first + line] = __builtin_popcount(use.readers);
      }
      region->cached[line] = true;
    }
  }
}

struct Entry {
  Link* link;
  size_t wave;
};

// If a wave draws several tickets from one counter, their order is only the emulator's, which runs
// one workgroup after another. Keeping it would make the replay do the same.
bool has_one_ticket_each(std::span<const Entry> entries) {
  std::vector<size_t> waves;
  for (const Entry& entry : entries) {
    if (entry.link->kind == Link::kTicket) waves.push_back(entry.wave);
  }
  std::sort(waves.begin(), waves.end(),
            [](size_t a, size_t b) { return a < b; });  // the plain form is in libc++.so
  return std::adjacent_find(waves.begin(), waves.end()) == waves.end();
}

// Numbers the signals to one address, and gives each wait the last that was sent before it.
void survey_address(Trace& trace, std::span<const Entry> entries) {
  const bool orders_tickets = has_one_ticket_each(entries);
  u32 latest = Trace::kNoSignal, dies = 0;
  for (const auto& [link, wave] : entries) {
    const u32 engine = wave / trace.waves_per_workgroup % (kDies * kEngines);
    const u32 die = 1 << engine % kDies;
    if (link->kind == Link::kTicket && !orders_tickets) continue;
    if (link->kind == Link::kSend) {
      trace.earlier_signal.push_back(latest);
      trace.signal_engine.push_back(engine);
      latest = trace.earlier_signal.size() - 1;
      dies |= die;
    } else {
      trace.features.couples_dies |= (dies & ~die) != 0;
    }
    link->signal = latest;
  }
}

void survey_links(Trace& trace) {
  std::vector<Entry> entries;
  for (size_t wave = 0; wave < trace.waves.size(); ++wave) {
    for (Link& link : trace.waves[wave].links) entries.push_back({&link, wave});
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::pair(a.link->address, a.link->order) < std::pair(b.link->address, b.link->order);
  });
  for (auto first = entries.begin(), last = first; first != entries.end(); first = last) {
    while (last != entries.end() && last->link->address == first->link->address) ++last;
    survey_address(trace, {first, last});
  }
}

}  // namespace

void survey(Trace& trace, const Launch& launch) {
  survey_lines(trace, launch, survey_steps(trace));
  survey_links(trace);
}

}  // namespace hipsmith::timing
