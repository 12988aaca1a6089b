#include "scheduler.hpp"

#include <time.h>

#include <utility>

#include "journal.hpp"

namespace hipsmith {
namespace {

using State = Wave::State;

constexpr u32 kTurn = 4096;        // instructions, unless the wave polls or meets a barrier first
constexpr u32 kShuffledTurn = 96;  // at most
constexpr u64 kSlice = 200'000;    // instructions before one that may be waiting gives way
constexpr u64 kMostAhead = 4'000'000;     // instructions; the rest waits for its turn
constexpr u64 kIdleRounds = 8;            // with no change, before looking for a cycle
constexpr u64 kHopelessRounds = 1 << 16;  // of polling by waves that count their tries

struct NoHooks {
  u32 skippable(Wave&, const Instruction& in) { return in.alu_run; }
  void before(Wave&, const Instruction&) {}
  void after(Wave&, const Instruction&) {}
};

u64 hash_words(u64 hash, const void* data, size_t bytes) {
  for (size_t offset = 0; offset + 8 <= bytes; offset += 8) {
    u64 word;
    std::memcpy(&word, static_cast<const u8*>(data) + offset, 8);
    hash = (hash ^ hash >> 29 ^ word) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

u64 hash_state(const Wave& wave) {
  const Launch& launch = wave.workgroup->launch;
  u64 hash = hash_words(wave.next->index + 1, wave.scalars, sizeof wave.scalars);
  hash = hash_words(hash, wave.vectors, launch.vector_registers * sizeof(Lanes));
  return hash_words(hash, wave.scratch, size_t{launch.scratch_bytes} * kLanes);
}

}  // namespace

f64 seconds_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

void Scheduler::start(u32 workgroup_id) {
  workgroup.start(workgroup_id);
  random_ = {workgroup.launch.seed << 32 ^ workgroup_id};
  for (u32 wave = 0; wave < kMaxWaves; ++wave) order_[wave] = wave;
  seen_changes_ = ~u64{0};
}

void Scheduler::run_ahead() {
  const int waves = workgroup.waves.size();
  const u64 end = workgroup.instructions + kMostAhead;
  workgroup.is_ahead = workgroup.launch.journal;
  for (Wave& wave : workgroup.waves) wave.held = Instruction::kCommunicates;
  for (u64 changes = workgroup.changes; workgroup.instructions < end && run_round();) {
    const int arrived = count(State::kAtBarrier);
    if (arrived && arrived + count(State::kEnded) == waves) release_barrier();
    if (changes == workgroup.changes && !count(State::kRunning)) break;
    changes = workgroup.changes;
  }
  workgroup.is_ahead = false;
  for (Wave& wave : workgroup.waves) {
    wave.held = 0;
    if (wave.state == State::kHeld) wave.state = State::kRunning;
  }
}

void Scheduler::hand_over() {
  Launch& launch = workgroup.launch;
  launch.instructions += std::exchange(workgroup.instructions, 0);
  for (const Fault& fault : workgroup.faults.all()) launch.faults.add(fault);
  workgroup.faults = {};
}

Scheduler::Outcome Scheduler::resume() {
  const Launch& launch = workgroup.launch;
  const int waves = workgroup.waves.size();
  u64 slice_end = workgroup.instructions + kSlice;
  if (count(State::kAborted)) return Outcome::kAborted;
  while (run_round()) {
    if (count(State::kEnded) == waves) {
      if (workgroup.watcher) workgroup.watcher->finish();
      return Outcome::kFinished;
    }
    if (count(State::kEnded) + count(State::kAtBarrier) == waves) release_barrier();

    if (changes() != seen_changes_) {
      seen_changes_ = changes();
      idle_rounds_ = 0;
      for (Cycle& cycle : cycles_) cycle = {};
    } else if (++idle_rounds_ >= kIdleRounds) {
      const bool all_polling = count(State::kRunning) == 0;
      if (all_cycling() || (all_polling && idle_rounds_ > kHopelessRounds)) return Outcome::kStuck;
      if (all_polling) return Outcome::kWaiting;
    }

    if (workgroup.instructions > slice_end) {
      if (seconds_now() > launch.deadline) return Outcome::kOutOfTime;
      if (launch.journal && launch.journal->is_lost()) return Outcome::kAborted;
      if (workgroup.sees_others) return Outcome::kWaiting;
      slice_end = workgroup.instructions + kSlice;
    }
  }
  return Outcome::kAborted;
}

bool Scheduler::run_round() {
  const u32 waves = workgroup.waves.size();
  if (workgroup.launch.shuffled) random_.shuffle(order_, waves);
  for (u32 turn = 0; turn < waves; ++turn) {
    Wave& wave = workgroup.waves[order_[turn]];
    if (wave.state == State::kPolling) wave.state = State::kRunning;
    if (wave.state == State::kRunning) run_turn(wave);
    if (wave.state == State::kAborted) return false;
  }
  return true;
}

void Scheduler::run_turn(Wave& wave) {
  const u32 budget = workgroup.launch.shuffled ? 1 + random_.below(kShuffledTurn) : kTurn;
  NoHooks none;
  workgroup.enter(wave);
  workgroup.instructions +=
      wave.watcher ? wave.watcher->run(wave, budget) : step(wave, budget, none);
}

void Scheduler::release_barrier() {
  if (workgroup.watcher) workgroup.watcher->barrier();
  for (Wave& wave : workgroup.waves) {
    if (wave.state == State::kAtBarrier) wave.state = State::kRunning;
  }
  ++workgroup.changes;
  workgroup.note_barrier();
}

bool Scheduler::all_cycling() {
  bool all = true;
  for (const Wave& wave : workgroup.waves) {
    Cycle& cycle = cycles_[wave.id];
    if (wave.state == State::kEnded || wave.state == State::kAtBarrier || cycle.found) continue;
    // A loop is at most this long in turns; beyond it, hashing would only slow a long computation.
    if (cycle.turns > 1024) return false;
    const u64 hash = hash_state(wave);
    cycle.found = hash == cycle.remembered;
    if (__builtin_popcountll(++cycle.turns) == 1) cycle.remembered = hash;
    all &= cycle.found;
  }
  return all;
}

int Scheduler::count(State state) const {
  int total = 0;
  for (const Wave& wave : workgroup.waves) total += wave.state == state;
  return total;
}

void Scheduler::report_waves(const char* code) {
  for (const Wave& wave : workgroup.waves) {
    if (wave.state == State::kEnded) continue;
    const Instruction* at = wave.next - (wave.state == State::kAtBarrier);
    // Point at the load that a polling wave repeats, not at wherever its loop begins.
    if (wave.state == State::kPolling) {
      const Instruction* end = workgroup.launch.program + workgroup.launch.program_size;
      const Instruction* load = at;
      while (load < end && !load->has(Instruction::kPolls)) ++load;
      if (load < end) at = load;
    }
    u64 waves_here = 0;
    for (const Wave& other : workgroup.waves) {
      if (other.state == wave.state && other.next == wave.next) waves_here |= lane_bit(other.id);
    }
    wave.report({.code = code,
                 .instruction = at->index,
                 .lane = first_lane(wave.exec()),
                 .details = {waves_here}});
  }
}

}  // namespace hipsmith
