// What the addresses of one access cost, wherever in memory they lie.
//
// A kernel repeats a few patterns of addresses many times, so each is analysed once.
#pragma once

#include <memory>
#include <vector>

#include "geometry.hpp"
#include "observer.hpp"

namespace hipsmith::timing {

// The bytes of a line that are touched. Each half is a sector, the unit in which writes travel.
struct LineBytes {
  u64 sector[2];
};

struct Pattern {
  Space space;
  Direction direction;
  u32 lanes;          // how many are active
  u32 bytes;          // over all of them
  u32 cycles;         // in the LDS or the address unit, at best
  u32 conflicts;      // further passes: for banks in LDS, for lines within four lanes elsewhere
  u32 tag_conflicts;  // further lines within four lanes that one of L1's tag banks looks up
  u32 sectors;
  u32 repeats;             // the most lanes at one address
  std::vector<i32> lines;  // relative to the first lane's
  std::vector<LineBytes> touched;

  bool has_one_address() const { return repeats == lanes; }
};

class Patterns {
 public:
  // `origin` is the address that counts as the start of line 0.
  const Pattern* find(const Access& access, u64 origin);

  std::vector<std::unique_ptr<Pattern>> made;
  u64 bytes_made = 0;

 private:
  struct Slot {
    u64 key;
    const Pattern* pattern;
  };
  static constexpr int kSlotBits = 11;
  Slot recent_[1 << kSlotBits] = {};
};

}  // namespace hipsmith::timing
