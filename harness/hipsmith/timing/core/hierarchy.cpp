#include "hierarchy.hpp"

namespace hipsmith::timing {
namespace {

// The instruction cache reads this far ahead, which is why compilers pad code by as much.
constexpr u32 kPrefetchedLines = 16;
// Lanes that are masked or out of range still pass through the address unit.
constexpr Cycle kEmptyAccessCycles = 16;

}  // namespace

Hierarchy::Hierarchy(const Trace& trace, const Job& job)
    : trace_(trace),
      costs_(job.costs),
      flushed_lines_(trace.flushed_lines / kDies / trace.summary.scale),
      link_{job.weight.link},
      atomics_{job.weight.atomics},
      fences_{job.weight.fences},
      translated_(trace.cold_pages.size()),
      code_in_l2_(trace.blocks.code_lines + kPrefetchedLines) {
  for (Bandwidth& channel : channels_) channel.weight = job.weight.channels;
  for (Pair& pair : pairs_) {
    pair.code.resize(code_in_l2_.size());
    pair.blocks.resize(trace.blocks.all.size());
  }
}

Cycle Hierarchy::book(Bandwidth& shared, Cycle now, f64 cycles) const {
  shared.booked += cycles;
  shared.free = max<f64>(shared.free, window_) + cycles * shared.weight;
  return max<Cycle>(now, shared.free);
}

Demand Hierarchy::demand() const {
  f64 channels = 0;
  for (const Bandwidth& channel : channels_) channels += channel.booked;
  return {link_.booked, channels, atomics_.booked, fences_.booked};
}

// How long an access waits for its page. The flush has emptied the TLBs, so a die's first access to
// a page walks the page table, and those behind it wait for the same walk.
inline Cycle Hierarchy::translation(Cycle now, u32 line) {
  if (line >= kScratchLine || !trace_.cold_pages[line / kPageLines]) return 0;
  Cycle& ready = translated_[line / kPageLines];
  if (!ready || ready > now + costs_.page_walk) ready = now + costs_.page_walk;
  return max<Cycle>(ready - now, 0);
}

// The flush leaves the Infinity Cache full of dirty lines, so whatever enters it pushes one to HBM.
f64 Hierarchy::sector_write() const { return max(costs_.write_line, costs_.eviction) / 2; }

Cycle Hierarchy::read_fabric(Cycle now, u32 line, bool seen, bool is_nt) {
  const u32 dies = seen ? 0 : sharing(line).readers;
  const f64 share = dies ? 1.0 / dies : 0;
  traffic.from_fabric += 1;
  traffic.from_hbm += share;
  // Once the flush's lines are gone, new ones replace clean ones.
  const f64 eviction = flushed_lines_ <= 0 ? 0 : is_nt ? costs_.nt_eviction : costs_.eviction;
  flushed_lines_ -= share * link_.weight;
  const f64 cycles = max(costs_.infinity_cache_line, (costs_.hbm_line + eviction) * share);
  const Cycle latency = dies ? costs_.hbm + translation(now, line) : costs_.infinity_cache;
  return book(link_, now, cycles) + latency;
}

[[gnu::always_inline]] inline Cycle Hierarchy::read_l2(Cycle now, u32 line, const Block& block) {
  now = book(channels_[line % kChannels], now, costs_.channel);
  if (const Cycle* ready = l2_.find(line)) {
    if (block.skips_l2) return max(*ready, read_fabric(now, line, true));
    // This request may be the earlier one, though it comes later here.
    if (*ready <= now + costs_.l2) return now + costs_.l2;
    const Cycle own = max<Cycle>(now, link_.free) + costs_.hbm + translation(now, line);
    return max(now + costs_.l2, min(*ready, own));
  }
  const Cycle ready = read_fabric(now, line, false, block.is_nt);
  l2_.insert(line, ready);
  return ready;
}

Cycle Hierarchy::load(VectorPath& path, Cycle start, Cycle cycles, const Block& block,
                      const Pattern& pattern, u32 base) {
  Cycle now = start, ready = start + costs_.l1;
  u32 misses = 0;
  const f64 fetched = traffic.from_fabric;
  for (i32 offset : pattern.lines) {
    const u32 line = base + offset;
    if (const Cycle* hit = block.skips_l1 ? nullptr : path.l1.find(line)) {
      ready = max(ready, *hit);
      continue;
    }
    now = max(now, path.l1.room());
    const Cycle arrives = read_l2(now, line, block);
    path.l1.insert(line, arrives);
    ready = max(ready, arrives);
    ++misses;
  }
  traffic.from_l2 += misses;
  const f64 from_fabric = traffic.from_fabric - fetched;
  cycles = max<Cycle>(cycles, max(misses * costs_.l2_line, from_fabric * costs_.miss_line));
  path.address.free = max(start + cycles, now);
  return path.returned = max(path.returned, ready) + cycles;
}

// L1 writes through, and L2 keeps the line until the kernel ends.
Cycle Hierarchy::store(Cycle now, const Block& block, const Pattern& pattern, u32 base) {
  if (pattern.space == Space::kScratch) {
    for (i32 offset : pattern.lines) {
      if (!l2_.find(base + offset)) l2_.insert(base + offset, now);
    }
  }
  const Cycle walk = translation(now, base + pattern.lines[0]);
  const f64 each = costs_.channel * pattern.sectors / pattern.lines.size();
  Cycle taken = now;
  for (i32 offset : pattern.lines) {
    taken = max(taken, book(channels_[(base + offset) % kChannels], now, each));
  }
  if (!block.skips_l2) return taken + walk + costs_.l2;
  return book(link_, taken, pattern.sectors * sector_write()) + walk + costs_.infinity_cache;
}

// The dies' L2s are not coherent, so atomics are done beyond them.
Cycle Hierarchy::atomic(Cycle now, const Pattern& pattern, u32 base) {
  now = book(atomics_, now, pattern.sectors * costs_.atomic);
  // Those on one line take turns, also with those of the other dies. Within one instruction, lanes
  // at one address follow each other at the pace of one of the die's channels.
  const Cycle turn = costs_.atomic_turn + kChannels * costs_.atomic * (pattern.repeats - 1);
  Cycle done = now;
  for (i32 offset : pattern.lines) {
    const u32 line = base + offset;
    if (Cycle* free = updating_.find(line)) {
      const f64 rivals = max<u32>(sharing(line).updaters, 1) * atomics_.weight;
      *free = max<Cycle>(*free + turn * rivals, now + costs_.infinity_cache);
      done = max(done, *free);
      continue;
    }
    const bool seen = l2_.find(line);
    const Cycle ready = read_fabric(now, line, seen) + turn;
    if (!seen) l2_.insert(line, ready);
    updating_.insert(line, ready);
    done = max(done, ready);
  }
  return done;
}

Cycle Hierarchy::vector_access(u32 unit, Cycle now, const Block& block, const Pattern* pattern,
                               u32 base) {
  VectorPath& path = units_[unit];
  now = path.address.admit(now);
  if (!pattern) return path.address.hold(now, kEmptyAccessCycles) + costs_.l1;
  const Cycle cycles = pattern->cycles + Cycle(pattern->conflicts * costs_.scattered +
                                               pattern->tag_conflicts * costs_.tag_conflict);
  if (pattern->direction == Direction::kRead) {
    return load(path, max(now, path.address.free), cycles, block, *pattern, base);
  }
  now = path.address.hold(now, max<Cycle>(cycles, pattern->sectors * costs_.l2_line));
  if (pattern->direction == Direction::kWrite) return store(now, block, *pattern, base);
  return atomic(now, *pattern, base);
}

Cycle Hierarchy::scalar_load(u32 unit, Cycle now, const Block& block, const Pattern& pattern,
                             u32 base) {
  auto& cache = pairs_[unit / 2].scalars;
  Cycle ready = now + costs_.l1 / 2;  // it passes no address unit
  for (i32 offset : pattern.lines) {
    const u32 line = base + offset;
    if (const Cycle* hit = block.skips_l1 ? nullptr : cache.find(line)) {
      ready = max(ready, *hit);
    } else {
      ready = max(ready, read_l2(now, line, block));
      cache.insert(line, ready);
      traffic.from_l2 += 1;
    }
  }
  return ready;
}

// Within a workgroup's scope there is nothing to do. Beyond it, the whole L2 takes part.
Cycle Hierarchy::fence(u32 unit, Cycle now, const Block& block) {
  now = units_[unit].address.hold(now, kIssueCycles);
  if (!block.skips_l2) return now + costs_.l1;
  if (block.effect == Effect::kInvalidate) units_[unit].l1.clear();
  const Cycle trip = block.effect == Effect::kInvalidate ? costs_.l2 : costs_.infinity_cache;
  return book(fences_, now, costs_.fence) + trip;
}

Cycle Hierarchy::write_back(Cycle now, u64 sectors) const {
  // What does not fit in L2 has left it on the way, but it too needed the link.
  constexpr u64 kHeld = 2 * kL2Lines;
  const f64 each = sector_write();
  return max<Cycle>(now + min(sectors, kHeld) * each, link_.free + sectors * each);
}

Cycle Hierarchy::fetch_lines(Pair& pair, Cycle now, const Block& block) {
  Cycle ready = 1;
  for (u32 line = block.first_line; line < block.last_line + kPrefetchedLines; ++line) {
    if (!pair.code[line]) {
      Cycle& in_l2 = code_in_l2_[line];
      if (!in_l2) in_l2 = now + costs_.instruction_miss + 1;
      pair.code[line] = max(in_l2, now + min(costs_.l2, costs_.instruction_miss));
    }
    if (line <= block.last_line) ready = max(ready, pair.code[line]);
  }
  return ready;
}

}  // namespace hipsmith::timing
