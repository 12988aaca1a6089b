// The memory that one die sees: each compute unit's L1, the die's L2, and its link to the rest.
#pragma once

#include "cache.hpp"
#include "trace.hpp"

namespace hipsmith::timing {

// A unit that serves one request after another.
struct Port {
  Cycle free = 0;

  // Returns when the request has been served.
  Cycle hold(Cycle from, Cycle cycles) { return free = max(free, from) + cycles; }
};

// A port with a queue in front. A wave that finds the queue full cannot issue.
template <u32 kDepth>
struct QueuedPort : Port {
  Cycle has_room() const { return starts_[next_ % kDepth]; }

  Cycle admit(Cycle now) {
    Cycle& oldest = starts_[next_++ % kDepth];
    now = max(now, oldest);
    oldest = max(now, free);
    return now;
  }

 private:
  u32 next_ = 0;
  Cycle starts_[kDepth] = {};
};

// Lines that have crossed each boundary.
struct Traffic {
  f64 from_l2 = 0, from_fabric = 0, from_hbm = 0;

  void operator+=(const Traffic& more) {
    from_l2 += more.from_l2, from_fabric += more.from_fabric, from_hbm += more.from_hbm;
  }
};

class Hierarchy {
 public:
  // Scratch has lines of its own, above those of any allocation.
  static constexpr u32 kScratchLine = 1u << 31;

  Hierarchy(const Trace& trace, const Job& job);

  // Compute units take turns in short windows of time, so requests come only roughly in order.
  // Shared bandwidth is booked from the window's start, so that no request waits for a later one.
  void open_window(Cycle start) { window_ = start; }

  // When the unit takes another vector memory instruction.
  Cycle has_room(u32 unit) const { return units_[unit].address.has_room(); }

  // Each returns when the access is complete.
  Cycle vector_access(u32 unit, Cycle now, const Block&, const Pattern*, u32 base);
  Cycle scalar_load(u32 unit, Cycle now, const Block&, const Pattern&, u32 base);
  Cycle fence(u32 unit, Cycle now, const Block&);
  Cycle write_back(Cycle now, u64 sectors) const;

  // When the block's code is in the instruction cache.
  Cycle fetch(u32 unit, Cycle now, u32 block) {
    Cycle& ready = pairs_[unit / 2].blocks[block];
    return ready ? ready : ready = fetch_lines(pairs_[unit / 2], now, trace_.blocks.all[block]);
  }

  Demand demand() const;

  Traffic traffic;

 private:
  struct Bandwidth {
    f64 weight = 1, free = 0, booked = 0;
  };

  struct VectorPath {
    QueuedPort<12> address;
    Cycle returned = 0;  // data comes back in order, so a hit waits for the misses before it
    Cache<kL1Lines> l1;
  };

  // Two compute units share their scalar and instruction caches.
  struct Pair {
    Cache<kScalarLines> scalars;
    std::vector<Cycle> code, blocks;  // when each is there, or 0
  };

  Cycle load(VectorPath&, Cycle start, Cycle cycles, const Block&, const Pattern&, u32 base);
  Cycle store(Cycle now, const Block&, const Pattern&, u32 base);
  Cycle atomic(Cycle now, const Pattern&, u32 base);
  Cycle read_l2(Cycle now, u32 line, const Block&);
  Cycle read_fabric(Cycle now, u32 line, bool seen, bool is_nt = false);
  Cycle translation(Cycle now, u32 line);
  f64 sector_write() const;
  Cycle fetch_lines(Pair&, Cycle now, const Block&);
  Cycle book(Bandwidth&, Cycle now, f64 cycles) const;
  Sharing sharing(u32 line) const { return line < kScratchLine ? trace_.sharing[line] : Sharing{}; }

  const Trace& trace_;
  const Costs& costs_;
  Cycle window_ = 0;
  f64 flushed_lines_;  // this die's share of those still in the Infinity Cache
  Bandwidth link_, channels_[kChannels], atomics_, fences_;
  std::vector<Cycle> translated_;  // by page: when its walk ends, or 0 if none has begun
  std::vector<Cycle> code_in_l2_;
  VectorPath units_[kUnits];
  Pair pairs_[kUnits / 2];
  Cache<kL2Lines> l2_;
  Cache<1024> updating_;  // when each line that atomics have lately changed is free again
};

}  // namespace hipsmith::timing
