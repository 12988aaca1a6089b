// Replays the workgroups of one die: a clock for each wave, and the units that waves share.
#pragma once

#include "signals.hpp"
#include "stats.hpp"

namespace hipsmith::timing {

constexpr Cycle kNever = Cycle{1} << 56;

class Die {
 public:
  Die(const Trace& trace, const Job& job, u32 index, Signals& signals, Stats* stats);

  // Runs every wave for a short window from `start`. Returns when the next is due, or kNever.
  Cycle advance(Cycle start);
  u32 last_engine() const { return index_ + last_unit_ % kEngines * kDies; }
  // When its last wave has ended and its stores have left L2.
  Cycle end() const { return memory_.write_back(last_exit_, trace_.dirty_sectors[index_]); }
  Demand demand() const { return memory_.demand(); }

 private:
  // An access that s_waitcnt can wait for.
  struct Pending {
    Cycle done;
    u32 instruction;
    u32 round_trips : 28;
    State state : 4;
  };

  // Accesses retire in order, so waiting for a count is waiting for one of them.
  template <u32 kSize>
  struct Counter {
    u32 issued;
    Pending ring[kSize];

    const Pending* with_later(u32 count) const {
      return count < min(issued, kSize) ? &ring[(issued - 1 - count) % kSize] : nullptr;
    }
  };

  struct Wave {
    Cycle now, started;
    const Step *step, *first_step;
    const Link *link, *last_link;
    u32 unit, slot, workgroup;
    u32 next_block;  // if it takes no branch
    u32 round_trips;
    bool issued;  // the step's arithmetic is done, and its action is not
    bool at_barrier;
    Counter<16> lgkm;
    Counter<64> vm;
  };

  struct Group {
    u32 live, arrived, round_trips;
    Cycle latest;
  };

  // A shader engine starts the waves of its share of the die's compute units.
  struct Engine {
    f64 free = 0;
    u32 next_workgroup;
  };

  struct Simd {
    Port vector, scalar, matrix;
  };

  struct Unit {
    Cycle due[2 * kSlots];  // a tournament: each node holds the least of time * kSlots + slot
    Simd simds[kSimds];
    QueuedPort<16> lds;
    u32 held = 0;  // a bit for each wave that waits for room in the memory queue
    u32 next_simd = 0;
    Group groups[kSlots];
    Wave waves[kSlots];

    void schedule(u32 slot, Cycle time);
  };

  void dispatch(u32 unit, u32 place, Cycle now);
  void run(Unit& unit, Wave& wave);
  void let_one_in(Unit& unit, Cycle room);
  void issue(Unit& unit, Wave& wave, const Block& block);
  bool hear_signals(Wave& wave, const Block& block);
  void access(Unit& unit, Wave& wave, const Block& block);
  Cycle transfer(Unit& unit, const Wave& wave, const Block& block, Cycle done);
  Cycle lds_cycles(const Block& block, const Pattern* pattern) const;
  State state_of(const Block& block, const Step& step) const;
  template <u32 kSize>
  static void track(Counter<kSize>& counter, Pending pending);
  void wait_for(Wave& wave, const Pending* pending);
  void wait_on_clock(Wave& wave, const Block& block, u32 ticks);
  void arrive(Unit& unit, Wave& wave);
  void retire(Unit& unit, Wave& wave);
  void release(Unit& unit, u32 place);
  void spend(Wave& wave, Cycle until, State state, u32 instruction);
  Span span_of(const Wave& wave, Cycle start, Cycle end, State state, u32 instruction) const;

  const Trace& trace_;
  const Costs& costs_;
  const Block* blocks_;
  std::vector<Cycle> fixed_cycles_;  // by block: its time on a SIMD of its own
  u32 index_;
  Signals& signals_;
  Stats* stats_;
  Cycle last_exit_ = 0;
  u32 last_unit_ = 0;
  Engine engines_[kEngines];
  Hierarchy memory_;
  Unit units_[kUnits];
};

}  // namespace hipsmith::timing
