// Finds an access that leaves its __shared__ array but stays within LDS.
#pragma once

#include <map>
#include <utility>

#include "launch.hpp"
#include "notes.hpp"

namespace hipsmith {

class ArrayBounds {
 public:
  ArrayBounds(const Launch& launch, const Note* notes)
      : notes_(notes), seen_inside_(2 * launch.program_size) {}

  void start() {
    seen_inside_.assign(seen_inside_.size(), false);
    overruns_.clear();
  }

  // `ordinal` tells apart the two accesses of one instruction, which may be to different arrays.
  void access(const Wave& wave, const Instruction& in, const Access& access, u32 ordinal) {
    const Note& note = notes_[in.index];
    if (!note.array_end) return;
    const u32 site = 2 * in.index + ordinal % 2;
    const u64 outside = lanes_outside(note, access);
    if (note.array_certain || outside != access.lanes) seen_inside_[site] = true;
    if (outside) {
      const int lane = first_lane(outside);
      overruns_[site] = {"array-overrun", in.index, .lane = lane,
                         .details = {access.address[lane], access.bytes}};
    }
    if (overruns_.empty() || !seen_inside_[site]) return;
    if (const auto overrun = overruns_.extract(site)) wave.report(overrun.mapped());
  }

 private:
  static u64 lanes_outside(const Note& note, const Access& access) {
    const auto& wide = *reinterpret_cast<const Vector<u64, kLanes>*>(access.address);
    const auto address = __builtin_convertvector(wide, Vector<i32, kLanes>);
    const i32 lowest = note.array_begin - access.bytes + 1, highest = note.array_end - 1;
    const auto apart = ((address - lowest) | (highest - address)) < 0;
    return access.lanes & bit_cast<u64>(__builtin_convertvector(apart, Vector<bool, kLanes>));
  }

  const Note* notes_;
  std::vector<bool> seen_inside_;
  std::map<u32, Fault> overruns_;  // of those that have not been seen inside yet
};

}  // namespace hipsmith
