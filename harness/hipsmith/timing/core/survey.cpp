// What the dies need to know of each other, so that each can then be replayed alone.
#include <algorithm>
#include <span>

#include "trace.hpp"

namespace hipsmith::timing {
namespace {

struct LineUse {
  u8 readers, updaters;  // a bit for each die
  u8 writers[2];         // of each sector
  bool produced;         // written before anything read it
};

struct Usage {
  Zeroed<LineUse> uses;
  std::vector<u8> touched_pages;
  u64 issue_cycles = 0, matrix_cycles = 0;
};

void note(const Step& step, const Block& block, u32 die, Usage& usage, u64& dirty_sectors) {
  const Pattern& pattern = *step.pattern;
  const u8 bit = 1 << die;
  for (size_t i = 0; i < pattern.lines.size(); ++i) {
    const u32 line = step.line + pattern.lines[i];
    usage.touched_pages[line / kPageLines] = true;
    LineUse& use = usage.uses[line];
    if (pattern.direction != Direction::kWrite) {
      use.readers |= bit;
      if (pattern.direction == Direction::kAtomic) use.updaters |= bit;
      continue;
    }
    use.produced |= !use.readers;
    if (block.skips_l2) continue;  // it is written through, and leaves nothing dirty
    for (int half : {0, 1}) {
      if (!pattern.touched[i].sector[half] || use.writers[half] & bit) continue;
      use.writers[half] |= bit;
      ++dirty_sectors;
    }
  }
}

void note(const Block& block, Summary& summary) {
  const bool updates = block.effect == Effect::kAtomic || block.effect == Effect::kCompareSwap;
  summary.has_atomics |= updates && block.action != Action::kLds;
  summary.has_lds_float_atomics |= block.adds_floats && block.action != Action::kMemory;
  summary.has_fences |= block.action == Action::kFence;
  summary.has_nt_loads |= block.is_nt && !updates && block.effect != Effect::kStore;
  summary.has_scratch |= block.is_scratch;
}

Usage count_usage(Trace& trace) {
  const u32 lines = trace.first_lines.back();
  Usage usage = {Zeroed<LineUse>(lines), std::vector<u8>(lines / kPageLines)};
  std::vector<u8> ran(trace.blocks.all.size());
  for (size_t wave = 0; wave < trace.waves.size(); ++wave) {
    const u32 die = wave / trace.waves_per_workgroup % kDies;
    const Block* block = nullptr;
    for (const Step& step : trace.waves[wave].steps) {
      if (step.block < Step::kEnd) {
        block = &trace.blocks.all[step.block];
        ran[step.block] = true;
        usage.issue_cycles += block->alone;
        usage.matrix_cycles += block->matrix;
      }
      if (!step.pattern || step.pattern->space != Space::kGlobal) continue;
      note(step, *block, die, usage, trace.dirty_sectors[die]);
    }
  }
  for (size_t block = 0; block < ran.size(); ++block) {
    if (ran[block]) note(trace.blocks.all[block], trace.summary);
  }
  return usage;
}

// Calls `visit` for each line of an allocation that the launch touched, with its mark in `cached`.
void for_each_use(const Usage& usage, u32 first, u32 count, u8* cached, auto visit) {
  for (u32 page = 0; page < count; page += kPageLines) {
    if (!usage.touched_pages[(first + page) / kPageLines]) continue;
    for (u32 line = page; line < min(page + kPageLines, count); ++line) {
      visit(first + line, usage.uses[first + line], cached[line]);
    }
  }
}

void survey_lines(Trace& trace, const Launch& launch, const Usage& usage) {
  struct Known {
    u32 first, count;
    u8* cached;
  };
  std::vector<Known> known;
  trace.sharing = Zeroed<Sharing>(trace.first_lines.back());
  trace.cold_pages.assign(usage.touched_pages.size(), true);
  for (u32 i = 0; i < launch.allocation_count; ++i) {
    const u32 first = trace.first_lines[i];
    const u32 count = (launch.allocations[i].size + kLineBytes - 1) / kLineBytes;
    const auto region = std::find_if(trace.regions.begin(), trace.regions.end(), [&](auto& each) {
      return each.address == launch.allocations[i].address;
    });
    if (region != trace.regions.end()) {
      known.push_back({first, count, region->cached});
      continue;
    }
    // The one allocation that Python does not list holds the arguments, fresh from the host.
    trace.argument_line = first;
    trace.argument_lines = count;
    trace.cold_pages[first / kPageLines] = false;
  }

  for (const auto [first, count, cached] : known) {
    for_each_use(usage, first, count, cached, [&](u32 line, const LineUse& use, u8& is_cached) {
      if (is_cached) trace.cold_pages[line / kPageLines] = false;
      if (!use.readers && !use.produced) return;
      const u8 readers = is_cached || use.produced ? 0 : __builtin_popcount(use.readers);
      trace.sharing[line] = {readers, u8(__builtin_popcount(use.updaters))};
      trace.summary.new_lines += !is_cached;
      is_cached = true;
    });
  }
  trace.summary.new_lines *= trace.summary.scale;
  if (trace.summary.new_lines <= kInfinityCacheLines) return;
  // It has pushed out all that was there, and most of what it read. Results come last.
  for (const auto [first, count, cached] : known) {
    std::memset(cached, 0, count);
    for_each_use(usage, first, count, cached,
                 [](u32, const LineUse& use, u8& is_cached) { is_cached = use.produced; });
  }
}

struct WaveLink {
  Link* link;
  size_t wave;
};

// If a wave draws several tickets from one counter, their order is only the emulator's, which runs
// one workgroup after another. Keeping it would make the replay do the same.
bool has_one_ticket_each(std::span<const WaveLink> entries) {
  std::vector<size_t> waves;
  for (const WaveLink& entry : entries) {
    if (entry.link->kind == Link::kTicket) waves.push_back(entry.wave);
  }
  std::sort(waves.begin(), waves.end(),
            [](size_t a, size_t b) { return a < b; });  // the plain form is in libc++.so
  return std::adjacent_find(waves.begin(), waves.end()) == waves.end();
}

// Numbers the signals to one address, and gives each wait the last that was sent before it.
void survey_address(Trace& trace, std::span<const WaveLink> entries) {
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
      trace.summary.couples_dies |= (dies & ~die) != 0;
    }
    link->signal = latest;
  }
}

void survey_links(Trace& trace) {
  std::vector<WaveLink> entries;
  for (size_t wave = 0; wave < trace.waves.size(); ++wave) {
    for (Link& link : trace.waves[wave].links) entries.push_back({&link, wave});
  }
  std::sort(entries.begin(), entries.end(), [](const WaveLink& a, const WaveLink& b) {
    return std::pair(a.link->address, a.link->order) < std::pair(b.link->address, b.link->order);
  });
  for (auto first = entries.begin(), last = first; first != entries.end(); first = last) {
    while (last != entries.end() && last->link->address == first->link->address) ++last;
    survey_address(trace, {first, last});
  }
}

}  // namespace

void survey(Trace& trace, const Launch& launch) {
  const Usage usage = count_usage(trace);
  trace.summary.scale =
      trace.sampler->is_whole() ? 1 : f64(trace.issue_cycles) / usage.issue_cycles;
  if (trace.sampler->is_whole()) trace.summary.longest = 0;
  trace.summary.matrix_cycles = usage.matrix_cycles * trace.summary.scale;
  survey_lines(trace, launch, usage);
  survey_links(trace);
}

}  // namespace hipsmith::timing
