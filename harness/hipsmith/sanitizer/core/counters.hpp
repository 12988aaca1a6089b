// Which of a wave's memory instructions s_waitcnt has proved complete.
//
// The emulator completes them at once; this tracks what hardware would guarantee. Each is given a
// time, counted over the whole workgroup, so that times of different waves can be compared.
#pragma once

#include "wave.hpp"

namespace hipsmith {

constexpr u32 kVectorQueueDepth = 63, kLdsQueueDepth = 15;

// Operations that complete in the order of their issue, at most `kDepth` of them outstanding.
template <u32 kDepth>
class Queue {
 public:
  void issue(u32 time) {
    times_[++issued_ % kRing] = time;
    wait(kDepth);
  }

  void wait(u32 outstanding) {
    if (issued_ - retired_ <= outstanding) return;
    retired_ = issued_ - outstanding;
    done_ = times_[retired_ % kRing];
  }

  void clear() { issued_ = retired_ = done_ = 0; }
  bool idle() const { return issued_ == retired_; }
  u32 done() const { return done_; }  // everything issued up to this time is complete

 private:
  static constexpr u32 kRing = kDepth + 1;
  u32 issued_ = 0, retired_ = 0, done_ = 0;
  u32 times_[kRing];
};

struct WaveCounters {
  Queue<kVectorQueueDepth> vector;  // vmcnt
  Queue<kLdsQueueDepth> lds;        // lgkmcnt
  // Scalar loads share lgkmcnt but complete in any order, so only a wait for 0 proves one done.
  u32 scalar_done = 0;
};

constexpr bool counts_as_vector(Unit unit) { return unit >= Unit::kVectorMemory; }
constexpr bool counts_as_lds(Unit unit) { return unit == Unit::kLds || unit == Unit::kFlat; }
constexpr bool is_counted(Unit unit) { return unit >= Unit::kLds || unit == Unit::kScalarMemory; }

struct Counters {
  WaveCounters waves[kMaxWaves];
  u32 now = 0;           // the time of the latest memory instruction
  u32 last_barrier = 0;  // everything up to this time was issued before a barrier

  void start() {
    now = last_barrier = 0;
    for (WaveCounters& each : waves) each.vector.clear(), each.lds.clear(), each.scalar_done = 0;
  }

  void issue(const Wave& wave, Unit unit) {
    ++now;
    if (counts_as_vector(unit)) waves[wave.id].vector.issue(now);
    if (counts_as_lds(unit)) waves[wave.id].lds.issue(now);
  }

  void wait(const Wave& wave, u32 vmcnt, u32 lgkmcnt) {
    WaveCounters& own = waves[wave.id];
    own.vector.wait(vmcnt);
    own.lds.wait(lgkmcnt);
    if (lgkmcnt == 0) own.scalar_done = now;
  }
};

// Whether a load is meant to see another wave's or workgroup's signal, not its data.
// `scope` has the cache bits of which it needs one for that.
inline bool is_signal(const Instruction& in, const Access& access, u32 scope = Instruction::kSc1) {
  if (access.direction == Direction::kAtomic || in.has(Instruction::kPolls)) return true;
  if (!in.has(scope)) return false;
  const u64 first = access.address[first_lane(access.lanes)];
  for (int lane : LanesOf{access.lanes}) {
    if (access.address[lane] != first) return false;
  }
  return true;
}

inline bool returns_value(const Instruction& in) {
  return in.operands[0].access & Operand::kWritten;
}

}  // namespace hipsmith
