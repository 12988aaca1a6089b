// Remembers who last wrote and read each part of a memory.
#pragma once

#include <utility>
#include <vector>

#include "observer.hpp"

namespace hipsmith {

// Each field is an event of the race detector that owns the shadow; 0 is none. The earlier ones
// belong to a different party than the latest, so that a party's own access hides nobody else's.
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

// A store that leaves memory as it is can change nobody's result, whatever the order.
inline bool changes_nothing(const Access& access, int lane) {
  return access.direction == Direction::kWrite &&
         !std::memcmp(access.memory(lane), access.value(lane), access.bytes);
}

enum class Conflict { kNone, kDoubt, kRace };

// The part that both race detectors share: checks one access against a cell, then records it.
//
// `Judge` has `conflict(event)`, `report(event, lane)`, `is_own(event)`, `is_atomic(event)` and the
// worst conflict that it has `reported`. Returns whether the outcome holds for every equal cell.
template <class Judge>
bool check_and_record(Cell& cell, const Access& access, int lane, u32 event, Judge& judge) {
  const bool reads = access.direction == Direction::kRead;
  bool clean = true, rewritten = false;
  for (u32 prior :
       {cell.write, cell.earlier_atomic, reads ? 0 : cell.read, reads ? 0 : cell.earlier_read}) {
    const Conflict conflict = prior ? judge.conflict(prior) : Conflict::kNone;
    if (conflict == Conflict::kNone) continue;
    clean = false;
    if (!changes_nothing(access, lane)) {
      if (conflict > judge.reported) judge.report(prior, lane), judge.reported = conflict;
      continue;
    }
    rewritten |= prior == cell.write;
  }

  if (reads) {
    if (!event) return clean;
    if (cell.read && !judge.is_own(cell.read)) cell.earlier_read = cell.read;
    cell.read = event;
  } else if (access.direction == Direction::kAtomic) {
    if (cell.write && !judge.is_atomic(cell.write)) {
      // Others' atomics must come after the store that zeroed their target, as after a read.
      (cell.read ? cell.earlier_read : cell.read) = cell.write;
    } else if (cell.write && !judge.is_own(cell.write)) {
      cell.earlier_atomic = cell.write;
    }
    cell.write = event;
  } else {
    // Where several parties wrote the same value, each may rely on its own store.
    cell = {rewritten || !clean && !cell.write ? 0 : event};
  }
  return clean;
}

}  // namespace hipsmith
