#include "die.hpp"

#include <utility>

namespace hipsmith::timing {
namespace {

// How far a compute unit may run ahead of the others, and a wave ahead of its neighbours.
constexpr Cycle kWindow = 128, kLead = 32;
// A signal that has not come this long after all other work has stopped will never come: the
// emulator kept other workgroups resident together than this replay does.
constexpr Cycle kPatience = 4096;
constexpr u32 kMostLgkm = 15, kMostVm = 63;  // accesses that each counter can count

}  // namespace

inline void Die::Unit::schedule(u32 slot, Cycle time) {
  Cycle least = time * kSlots + slot;
  u32 node = kSlots + slot;
  for (int level = 0; level < __builtin_ctz(kSlots); ++level, node /= 2) {
    due[node] = least;
    least = min(least, due[node ^ 1]);
  }
  due[1] = least;
}

Die::Die(const Trace& trace, const Job& job, u32 index, Signals& signals, Stats* stats)
    : trace_(trace),
      costs_(job.costs),
      blocks_(trace.blocks.all.data()),
      index_(index),
      signals_(signals),
      stats_(stats),
      memory_(trace, job) {
  for (const Block& block : trace.blocks.all) {
    const f64 stalls = block.dependent * costs_.dependent + block.crossings * costs_.to_scalar;
    fixed_cycles_.push_back(block.alone + Cycle(stalls));
  }
  for (u32 engine = 0; engine < kEngines; ++engine) {
    const u32 first = index + engine * kDies;
    engines_[engine].next_workgroup =
        has_lane(job.engines, first) ? first : trace.summary.workgroups;
  }
  for (Unit& unit : units_) {
    for (Cycle& node : unit.due) node = kNever * kSlots;
  }
  for (u32 place = 0; place < costs_.places; ++place) {
    for (u32 unit = 0; unit < kUnits; ++unit) dispatch(unit, place, 0);
  }
}

// Starts the engine's next workgroup, if there is one, in a free place of a compute unit.
void Die::dispatch(u32 unit, u32 place, Cycle now) {
  Engine& engine = engines_[unit % kEngines];
  if (engine.next_workgroup >= trace_.summary.workgroups) return;
  const u32 count = trace_.waves_per_workgroup;
  units_[unit].groups[place] = {.live = count};
  for (u32 i = 0; i < count; ++i) {
    const WaveTrace& recorded = trace_.waves[size_t{engine.next_workgroup} * count + i];
    Wave& wave = units_[unit].waves[place * count + i];
    wave.now = wave.started = engine.free = max<f64>(engine.free, now) + costs_.wave_launch;
    wave.step = wave.first_step = recorded.steps.data();
    __builtin_prefetch(wave.step + 4);
    wave.link = recorded.links.data();
    wave.last_link = wave.link + recorded.links.size();
    wave.unit = unit;
    wave.slot = place * count + i;
    wave.workgroup = engine.next_workgroup;
    wave.next_block = wave.step->block;
    wave.round_trips = wave.lgkm.issued = wave.vm.issued = 0;
    wave.issued = wave.at_barrier = false;
    units_[unit].schedule(wave.slot, wave.now);
  }
  engine.next_workgroup += kDies * kEngines;
}

Cycle Die::advance(Cycle start) {
  memory_.open_window(start);
  Cycle next = kNever;
  for (u32 index = 0; index < kUnits; ++index) {
    for (Unit& unit = units_[index];;) {
      const Cycle due = u64(unit.due[1]) / kSlots;
      const Cycle room = unit.held ? memory_.has_room(index) : kNever;
      if (min(due, room) >= start + kWindow) {
        next = min(next, min(due, room));
        break;
      }
      room < due ? let_one_in(unit, room) : run(unit, unit.waves[u64(unit.due[1]) % kSlots]);
    }
  }
  return next;
}

// The SIMDs take turns, and each prefers its oldest wave. That keeps a wave's loads together, so
// that its second load finds the lines of its first still in L1.
void Die::let_one_in(Unit& unit, Cycle room) {
  u32 candidates = 0;
  while (!candidates)
    candidates = unit.held & every(kSimds, kSlots / kSimds) << unit.next_simd++ % kSimds;
  Wave* oldest = &unit.waves[first_lane(candidates)];
  for (int slot : LanesOf{candidates}) {
    if (unit.waves[slot].started < oldest->started) oldest = &unit.waves[slot];
  }
  unit.held &= ~(1u << oldest->slot);
  const Block& block = blocks_[oldest->step->block];
  spend(*oldest, room, block.is_scratch ? State::kScratch : State::kMemoryQueue, block.last);
  access(unit, *oldest, block);
  run(unit, *oldest);
}

Span Die::span_of(const Wave& wave, Cycle start, Cycle end, State state, u32 instruction) const {
  const u32 id = wave.slot % trace_.waves_per_workgroup;
  return {start,     end,   wave.workgroup, id, index_ * kUnits + wave.unit,
          wave.slot, state, instruction};
}

inline void Die::spend(Wave& wave, Cycle until, State state, u32 instruction) {
  if (stats_ && until > wave.now) [[unlikely]] {
    stats_->spend(span_of(wave, wave.now, until, state, instruction));
  }
  wave.now = max(wave.now, until);
}

inline void Die::wait_for(Wave& wave, const Pending* pending) {
  if (!pending) return;
  spend(wave, pending->done, pending->state, pending->instruction);
  wave.round_trips = max<u32>(wave.round_trips, pending->round_trips);
}

[[gnu::always_inline]] inline void Die::issue(Unit& unit, Wave& wave, const Block& block) {
  __builtin_prefetch(wave.step + 6);  // a thousand traces at once are too many for the host's own
  const u32 index = wave.step->block;
  spend(wave, memory_.fetch(wave.unit, wave.now, index), State::kFetching, block.last);
  const Cycle start = wave.now + (index == wave.next_block ? 0 : costs_.branch);
  wave.next_block = index + 1;

  Simd& simd = unit.simds[wave.slot % kSimds];
  Cycle served = 0;
  if (block.vector) served = simd.vector.hold(wave.now, block.vector);
  if (block.scalar) served = max(served, simd.scalar.hold(wave.now, block.scalar));
  if (block.matrix) served = max(served, simd.matrix.hold(wave.now, block.matrix) - block.shadow);
  const Cycle alone = start + fixed_cycles_[index];
  spend(wave, alone, State::kIssuing, block.last);
  spend(wave, served, State::kSharingSimd, block.last);
  signals_.last_progress = max(signals_.last_progress, wave.now);
}

// Runs the wave until another may be due first.
inline void Die::run(Unit& unit, Wave& wave) {
  for (const Cycle limit = wave.now + kLead; wave.now <= limit;) {
    if (wave.step->block == Step::kEnd) return retire(unit, wave);
    const Block& block = blocks_[wave.step->block];
    if (!wave.issued) issue(unit, wave, block);
    if (block.action >= Action::kScalarLoad) {
      wave.issued = true;
      if (wave.now > limit) break;
      if (wave.link != wave.last_link && !hear_signals(wave, block)) {
        return unit.schedule(wave.slot, wave.now);
      }
      if (block.action >= Action::kMemory &&
          (unit.held || memory_.has_room(wave.unit) > wave.now)) {
        unit.held |= 1u << wave.slot;
        return unit.schedule(wave.slot, kNever);
      }
      access(unit, wave, block);
      continue;
    }
    if (block.waits_on_clock()) wait_on_clock(wave, block, wave.step->line);
    ++wave.step;
    if (block.action == Action::kBarrier) return arrive(unit, wave);
    if (block.action == Action::kWait) {
      if (block.lgkmcnt < kMostLgkm) wait_for(wave, wave.lgkm.with_later(block.lgkmcnt));
      const bool is_relaxed =
          !block.vmcnt && block.last >= costs_.loop_first && block.last <= costs_.loop_last;
      const u32 vmcnt = is_relaxed ? costs_.left_in_flight : block.vmcnt;
      if (vmcnt < kMostVm) wait_for(wave, wave.vm.with_later(vmcnt));
    }
  }
  signals_.last_progress = max(signals_.last_progress, wave.now);
  unit.schedule(wave.slot, wave.now);
}

// Whether the writes that this step waits for have been made. If not, the wave tries again later.
bool Die::hear_signals(Wave& wave, const Block& block) {
  const u32 step = wave.step - wave.first_step;
  for (; wave.link != wave.last_link && wave.link->step == step; ++wave.link) {
    if (wave.link->kind == Link::kSend) break;
    if (wave.link->signal == Trace::kNoSignal) continue;
    const Signals::Arrival* arrival = signals_.receive(wave.link->signal);
    if (!arrival && wave.now > signals_.last_progress + kPatience) continue;
    if (!arrival || arrival->time > wave.now) {
      if (arrival) signals_.last_progress = max(signals_.last_progress, arrival->time);
      spend(wave, arrival ? arrival->time : wave.now + costs_.lds, State::kSpinning, block.last);
      return false;
    }
    if (wave.link->kind == Link::kPoll) {
      wave.round_trips = max(wave.round_trips, arrival->round_trips);
    }
  }
  return true;
}

template <u32 kSize>
inline void Die::track(Counter<kSize>& counter, Pending pending) {
  if (const Pending* last = counter.with_later(0)) {
    pending.round_trips = max<u32>(pending.round_trips, last->round_trips);
    if (last->done > pending.done)
      pending = {last->done, last->instruction, pending.round_trips, last->state};
  }
  counter.ring[counter.issued++ % kSize] = pending;
}

inline Cycle Die::lds_cycles(const Block& block, const Pattern* pattern) const {
  if (!pattern) return kIssueCycles;                                       // a shuffle
  const Cycle addresses = pattern->direction == Direction::kRead ? 0 : 2;  // share a write's bus
  const Cycle cycles = addresses + pattern->cycles + pattern->conflicts * costs_.bank_conflict;
  return block.adds_floats ? max<Cycle>(cycles, pattern->lanes * costs_.lds_float_atomic) : cycles;
}

// What a wave that waits for this access is waiting for.
inline State Die::state_of(const Block& block, const Step& step) const {
  const bool is_scalar = block.action == Action::kScalarLoad;
  const Space usual = block.action >= Action::kMemory ? Space::kGlobal : Space::kLds;
  const Space space = step.pattern ? step.pattern->space : usual;
  if (space != Space::kGlobal) return space == Space::kLds ? State::kLds : State::kScratch;
  if (is_scalar && trace_.is_argument(step.line)) return State::kArguments;
  return block.returns || block.effect == Effect::kLoadToLds ? State::kMemory : State::kStores;
}

// Returns when one of an instruction's accesses is complete. Those before it are at `done`.
inline Cycle Die::transfer(Unit& unit, const Wave& wave, const Block& block, Cycle done) {
  const Pattern* pattern = wave.step->pattern;
  u32 line = wave.step->line;
  if (block.action == Action::kFence) return memory_.fence(wave.unit, wave.now, block);
  if (block.action == Action::kScalarLoad) {
    return pattern ? memory_.scalar_load(wave.unit, wave.now, block, *pattern, line) : done;
  }
  if (pattern ? pattern->space == Space::kLds : block.action == Action::kLds) {
    const Cycle cycles = lds_cycles(block, pattern), served = unit.lds.hold(wave.now, cycles);
    // Data from memory comes much later than now: it takes its cycles, but keeps no place in line.
    return block.effect == Effect::kLoadToLds ? done + cycles : max(done, served + costs_.lds);
  }
  if (pattern && pattern->space == Space::kScratch) {
    if (costs_.free_scratch) return done;
    line = Hierarchy::kScratchLine + (wave.unit * kSlots + wave.slot) * trace_.scratch_lines;
  }
  return max(done, memory_.vector_access(wave.unit, wave.now, block, pattern, line));
}

void Die::access(Unit& unit, Wave& wave, const Block& block) {
  const bool uses_vm = block.action >= Action::kMemory;
  const bool uses_lgkm = !uses_vm || block.action == Action::kFlat;
  const Step* first = wave.step;
  const State state = state_of(block, *first);

  // A full counter or a full queue holds the instruction back.
  if (uses_lgkm) wait_for(wave, wave.lgkm.with_later(kMostLgkm - 1));
  if (uses_vm) wait_for(wave, wave.vm.with_later(kMostVm - 1));
  if (state == State::kLds) spend(wave, unit.lds.admit(wave.now), state, block.last);
  wave.issued = false;

  Cycle done = wave.now;
  do {
    done = transfer(unit, wave, block, done);
  } while ((++wave.step)->block == Step::kMore);
  const u32 round_trips = wave.round_trips + (state == State::kMemory && first->pattern);
  if (uses_vm) track(wave.vm, {done, block.last, round_trips, state});
  if (uses_lgkm) track(wave.lgkm, {done, block.last, round_trips, state});

  if (wave.link != wave.last_link && wave.link->step == first - wave.first_step) {
    // A write can be seen half-way through its round trip. Atomics on one address queue up there,
    // and do not wait for each other's answers.
    const Cycle seen = block.returns ? wave.now : (wave.now + done) / 2;
    signals_.send(wave.link++->signal, seen, wave.round_trips);
  }
  if (stats_) [[unlikely]] {
    const Traffic traffic = std::exchange(memory_.traffic, {});
    if (state != State::kArguments) stats_->rows[block.last].traffic += traffic;
  }
}

void Die::wait_on_clock(Wave& wave, const Block& block, u32 ticks) {
  const f64 tick = block.action == Action::kRealTimeWait ? costs_.real_time_tick : 1;
  spend(wave, wave.now + Cycle(ticks * tick), State::kSpinning, block.last);
}

void Die::arrive(Unit& unit, Wave& wave) {
  const u32 place = wave.slot / trace_.waves_per_workgroup;
  Group& group = unit.groups[place];
  group.latest = max(group.latest, wave.now);
  group.round_trips = max(group.round_trips, wave.round_trips);
  wave.at_barrier = true;
  unit.schedule(wave.slot, kNever);
  if (++group.arrived == group.live) release(unit, place);
}

void Die::release(Unit& unit, u32 place) {
  Group& group = unit.groups[place];
  group.arrived = 0;
  for (u32 i = 0; i < trace_.waves_per_workgroup; ++i) {
    Wave& wave = unit.waves[place * trace_.waves_per_workgroup + i];
    if (!wave.at_barrier) continue;
    wave.at_barrier = false;
    wave.round_trips = group.round_trips;
    spend(wave, group.latest + costs_.branch, State::kBarrier, blocks_[wave.next_block - 1].last);
    unit.schedule(wave.slot, wave.now);
  }
}

// A wave ends once its accesses have. Its workgroup's place is free when the last one has.
void Die::retire(Unit& unit, Wave& wave) {
  const Cycle reached = wave.now;
  wait_for(wave, wave.lgkm.with_later(0));
  wait_for(wave, wave.vm.with_later(0));
  if (wave.now > reached) return unit.schedule(wave.slot, wave.now);

  if (wave.now > last_exit_) last_exit_ = wave.now, last_unit_ = wave.unit;
  if (stats_) {
    stats_->spend(span_of(wave, wave.started, wave.now, State::kCount, 0));
    stats_->totals.round_trips = max<u64>(stats_->totals.round_trips, wave.round_trips);
  }
  const u32 place = wave.slot / trace_.waves_per_workgroup;
  Group& group = unit.groups[place];
  group.latest = max(group.latest, wave.now);
  unit.schedule(wave.slot, kNever);
  if (--group.live == 0) return dispatch(wave.unit, place, group.latest);
  if (group.arrived == group.live) release(unit, place);
}

}  // namespace hipsmith::timing
