// Remembers who last wrote and read each part of a memory.
#pragma once

#include <utility>
#include <vector>

#include "observer.hpp"

namespace hipsmith {

// Each field is an event of the race detector that owns the shadow; 0 is none. The earlier ones
// belong to a different wave than the latest, so that a wave's own access hides nobody else's.
// A silent store is kept as a read: both conflict only with what changes the memory.
struct alignas(16) Cell {
  u32 write, earlier_atomic, read, earlier_read;

  bool operator==(const Cell& other) const { return !std::memcmp(this, &other, sizeof other); }
};

// A page has one cell for 16 bytes until an access needs finer ones.
class Shadow {
 public:
  explicit Shadow(u64 bytes) : pages_(bytes / kPageBytes + 1) {}

  void clear() {
    for (Page& page : pages_) std::memset(page.cells.data(), 0, page.cells.size() * sizeof(Cell));
  }

  // Calls `update(cell, lane)` for each cell of the access, which lies `origin` past offset 0.
  // If it returns true, the same change is made to equal cells without calling it.
  template <class Update>
  void visit(const Access& access, u64 origin, Update update) {
    Cell before = {~0u}, after = {};
    for (int lane : LanesOf{access.lanes}) {
      u64 offset = access.address[lane] - origin;
      const int alignment = __builtin_ctz(offset | access.bytes | 16);
      for (const u64 end = offset + access.bytes; offset < end;) {
        Page& page = pages_[offset / kPageBytes];
        if (alignment < page.shift) [[unlikely]]
          page.refine(alignment);
        const u64 bytes = min(end - offset, kPageBytes - offset % kPageBytes);
        Cell* cell = &page.cells[offset % kPageBytes >> page.shift];
        for (Cell* last = cell + (bytes >> page.shift); cell < last; ++cell) {
          if (*cell == before) {
            *cell = after;
          } else {
            before = *cell;
            if (!update(*cell, lane)) before = {~0u};
            after = *cell;
          }
        }
        offset += bytes;
      }
    }
  }

 private:
  static constexpr int kPageShift = 10;
  static constexpr u64 kPageBytes = 1 << kPageShift;

  struct Page {
    int shift = kPageShift;  // a cell covers 2^shift bytes
    std::vector<Cell> cells;

    void refine(int finer) {
      std::vector<Cell> split(kPageBytes >> finer);
      if (!cells.empty()) {
        for (size_t i = 0; i < split.size(); ++i) split[i] = cells[i >> (shift - finer)];
      }
      cells = std::move(split);
      shift = finer;
    }
  };

  std::vector<Page> pages_;
};

// The lanes of a store that leave memory as it is.
inline u64 silent_lanes(const Access& access) {
  if (access.direction != Direction::kWrite) return 0;
  Lanes changes;
  with_width(access.bytes, [&]<u32 kBytes>() {
    constexpr u32 kWords = (kBytes + 3) / 4, kUsed = kBytes < 4 ? (1u << 8 * kBytes % 32) - 1 : ~0u;
    alignas(64) u32 old[kLanes * kWords];
    copy<kBytes, Direction::kRead>(access, reinterpret_cast<u8*>(old));
    const u32* given = reinterpret_cast<const u32*>(access.data);
    for (int lane = 0; lane < kLanes; ++lane) {
      u32 bits = 0;
      for (u32 word = 0; word < kWords; ++word)
        bits |= old[lane * kWords + word] ^ given[lane * kWords + word];
      changes[lane] = bits & kUsed;
    }
  });
  return access.lanes & ~nonzero(changes);
}

// Calls `check(part of the access, whether it is silent)` for the lanes of either sort.
template <class Check>
void split_by_silence(const Access& access, u64 silent, Check check) {
  for (bool is_silent : {false, true}) {
    Access part = access;
    part.lanes &= is_silent ? silent : ~silent;
    if (part.lanes) check(part, is_silent);
  }
}

enum class Conflict { kNone, kDoubt, kRace };
enum class Party { kOwn, kOtherWave, kOtherWorkgroup };

// The part that both race detectors share: checks one access against a cell, then records it.
//
// `Judge` has `conflict(event)`, `report(event, lane)`, `party(event)`, `is_atomic(event)` and the
// worst conflict that it has `reported`. Returns whether the outcome holds for every equal cell.
template <class Judge>
bool check_and_record(Cell& cell, Direction direction, bool is_silent, int lane, u32 event,
                      Judge& judge) {
  const bool reads = direction == Direction::kRead;
  const auto keep = [&](u32& earlier, u32 latest) {
    const Party party = latest ? judge.party(latest) : Party::kOwn;
    if (party != Party::kOwn && (!earlier || party >= judge.party(earlier))) earlier = latest;
  };
  bool clean = true;
  if (is_silent) {
    // Where several parties wrote the same value, each may rely on its own store.
    if (cell.write && judge.conflict(cell.write) != Conflict::kNone)
      cell.write = cell.earlier_atomic = 0;
  } else {
    for (u32 prior :
         {cell.write, cell.earlier_atomic, reads ? 0 : cell.read, reads ? 0 : cell.earlier_read}) {
      const Conflict conflict = prior ? judge.conflict(prior) : Conflict::kNone;
      clean &= conflict == Conflict::kNone;
      if (conflict > judge.reported) judge.report(prior, lane), judge.reported = conflict;
    }
  }

  if (reads || is_silent) {
    if (!event) return clean;
    keep(cell.earlier_read, cell.read);
    cell.read = event;
  } else if (direction == Direction::kAtomic) {
    if (cell.write && !judge.is_atomic(cell.write)) {
      // Others' atomics must come after the store that zeroed their target, as after a read.
      (cell.read ? cell.earlier_read : cell.read) = cell.write;
    } else {
      keep(cell.earlier_atomic, cell.write);
    }
    cell.write = event;
  } else {
    cell = {event};
  }
  return clean;
}

}  // namespace hipsmith
