// A fully associative cache that evicts its oldest line, and knows when each line arrives.
#pragma once

#include "costs.hpp"

namespace hipsmith::timing {

// Lines sit in a ring in the order of their misses, chained by hash. A chain ends where it reaches
// a line that the ring has overwritten, so nothing is ever unlinked.
template <u32 kLines>
class Cache {
 public:
  Cache() { std::memset(newest_, 0, sizeof newest_); }

  // When the line arrives or arrived, or null.
  Cycle* find(u32 line) {
    for (u32 at = newest_[bucket(line)]; next_ - at <= held_;) {
      Tag& tag = ring_[at % kLines];
      if (tag.line == line) return &tag.ready;
      at = tag.older;
    }
    return nullptr;
  }

  // When a miss can have a place: a line that is still on its way cannot be evicted.
  Cycle room() const { return held_ < kLines ? 0 : ring_[next_ % kLines].ready; }

  void insert(u32 line, Cycle ready) {
    u32& newest = newest_[bucket(line)];
    ring_[next_ % kLines] = {ready, line, newest};
    newest = next_++;
    held_ += held_ < kLines;
  }

  void clear() { held_ = 0; }

 private:
  struct Tag {
    Cycle ready;
    u32 line, older;
  };
  static constexpr u32 kBuckets = kLines < 1024 ? 8 * kLines : kLines;

  // Neighbouring lines get neighbouring buckets, which spares the host's own cache.
  static u32 bucket(u32 line) {
    return (line / 16 * 0x9E3779B1 >> (32 - __builtin_ctz(kBuckets))) ^ line % 16;
  }

  u32 next_ = 1, held_ = 0;
  u32 newest_[kBuckets];
  Tag ring_[kLines];
};

}  // namespace hipsmith::timing
