#include "global_races.hpp"

namespace hipsmith {

void Progress::join(const Progress& other) {
  for (int wave = 0; wave < kMaxWaves; ++wave) {
    issued[wave] = max(issued[wave], other.issued[wave]);
    complete[wave] = max(complete[wave], other.complete[wave]);
    flushing[wave] = max(flushing[wave], other.flushing[wave]);
    flushed[wave] = max(flushed[wave], other.flushed[wave]);
  }
}

constexpr const char* kFlushNotAwaited = "global-flush-not-awaited";
constexpr u32 kAnyScope = Instruction::kSc0 | Instruction::kSc1;

struct GlobalRaces::Judge {
  GlobalRaces& races;
  const Wave& wave;
  const Event& current;
  const Access& access;
  bool signals;
  Conflict reported = Conflict::kNone;

  const Event& at(u32 event) const { return races.history_.events[event]; }
  Party party(u32 event) const {
    if (at(event).workgroup != current.workgroup) return Party::kOtherWorkgroup;
    return at(event).wave == current.wave ? Party::kOwn : Party::kOtherWave;
  }
  bool is_atomic(u32 event) const { return at(event).direction == Direction::kAtomic; }

  Conflict conflict(u32 event) const {
    const char* step = missing_step(event);
    return !step ? Conflict::kNone : step == kFlushNotAwaited ? Conflict::kDoubt : Conflict::kRace;
  }

  const Instruction& instruction_of(const Event& event) const {
    return wave.workgroup->launch.program[event.instruction];
  }

  bool compares(const Event& event) const {
    return instruction_of(event).opcode->effect == Effect::kCompareSwap;
  }

  // A poll is meant to meet any store, and another flag access any with a scope of its own.
  bool is_meant_to_meet(const Event& flag, const Event& other) const {
    return flag.is_flag && (other.is_flag || instruction_of(other).has(kAnyScope) ||
                            instruction_of(flag).has(Instruction::kPolls));
  }

  bool is_ordered_within_workgroup(const Event& prior) const {
    return prior.time <= races.counters_.last_barrier ||
           prior.time < races.follows_[current.wave][prior.wave] ||
           is_meant_to_meet(prior, current) || is_meant_to_meet(current, prior);
  }

  const char* missing_step(u32 event) const {
    const Event& prior = at(event);
    const bool prior_reads = prior.direction == Direction::kRead;
    const bool reads = current.direction == Direction::kRead;
    if (party(event) == Party::kOwn || (signals && prior.coherent && !prior_reads)) return nullptr;
    // A compare-and-swap loop starts from a plain load, and is right whatever that load sees.
    if ((reads && compares(prior)) || (prior_reads && compares(current))) return nullptr;
    if (is_guarded_extreme(races.notes_[prior.instruction], races.notes_[current.instruction]))
      return nullptr;
    if (party(event) == Party::kOtherWave) {
      return is_ordered_within_workgroup(prior) ? nullptr : "global-wave-race";
    }

    const char* step = unreleased(event, races.expand(races.heard_, races.heard_count_));
    if ((step && step != kFlushNotAwaited) || !reads || current.coherent) return step;
    const char* unacquired =
        unreleased(event, races.expand(races.acquired_, races.acquired_count_));
    return unacquired && unacquired != kFlushNotAwaited ? "global-not-acquired" : step;
  }

  const char* unreleased(u32 event, const Knowledge& knowledge) const {
    if (knowledge.signals.contains(event)) return nullptr;
    const Event& prior = at(event);
    const auto found = knowledge.workgroups.find(prior.workgroup);
    if (found == knowledge.workgroups.end()) return "global-race";
    const Progress& progress = found->second;
    if (prior.time > progress.issued[prior.wave]) return "global-race";
    if (prior.direction == Direction::kRead || prior.time <= progress.flushed[prior.wave])
      return nullptr;
    if (prior.coherent && prior.time <= progress.complete[prior.wave]) return nullptr;
    if (prior.time <= progress.flushing[prior.wave]) return kFlushNotAwaited;
    return prior.coherent ? "global-not-awaited" : "global-not-flushed";
  }

  void report(u32 event, int lane) const {
    wave.report({missing_step(event), current.instruction, at(event).instruction, .lane = lane,
                 .details = {access.address[lane], at(event).workgroup, at(event).wave}});
  }
};

void GlobalRaces::start() {
  heard_ = acquired_ = {};
  heard_count_ = acquired_count_ = 0;
  std::memset(known_, 0, sizeof known_);
  std::memset(write_backs_, 0, sizeof write_backs_);
  std::memset(latest_writes_, 0, sizeof latest_writes_);
  std::memset(follows_, 0, sizeof follows_);
}

const GlobalRaces::Knowledge& GlobalRaces::expand(Knowledge& knowledge, u32 count) const {
  std::vector<u32> waiting;
  for (; knowledge.count < count; ++knowledge.count) {
    waiting.push_back(history_.heard[workgroup_.id][knowledge.count]);
  }
  while (!waiting.empty()) {
    const u32 id = waiting.back();
    waiting.pop_back();
    if (!id || !knowledge.signals.insert(id).second) continue;
    const Event& signal = history_.events[id];
    Progress& progress = knowledge.workgroups[signal.workgroup];
    progress.join(history_.progresses[signal.progress]);
    progress.issued[signal.wave] = max(progress.issued[signal.wave], signal.time);
    waiting.push_back(signal.previous);
    for (u32 i = 0; i < signal.heard_count; ++i)
      waiting.push_back(history_.heard[signal.workgroup][i]);
  }
  return knowledge;
}

const Progress& GlobalRaces::progress_of(int wave) {
  Progress& progress = known_[wave];
  progress.complete[wave] = counters_.waves[wave].vector.done();
  const WriteBack& latest = write_backs_[wave];
  const auto cover = [&](u32* times) {
    for (int each = 0; each < kMaxWaves; ++each)
      times[each] = max(times[each], latest.last_barrier);
    times[wave] = max(times[wave], latest.time);
  };
  if (latest.wait_omitted) cover(progress.flushing);
  if (progress.complete[wave] >= latest.time) cover(progress.flushed);
  return progress;
}

void GlobalRaces::control_cache(const Wave& wave, const Instruction& in) {
  if (!in.has(Instruction::kSc1)) return;
  if (in.opcode->effect == Effect::kInvalidate) {
    acquired_count_ = heard_count_;
  } else {
    progress_of(wave.id);
    // ROCm 7.1 leaves the wait out of a fence where the wave has nothing else outstanding.
    const bool omitted = counters_.waves[wave.id].vector.idle() && !notes_[in.index].handwritten;
    write_backs_[wave.id] = {counters_.now + 1, counters_.last_barrier, omitted};
  }
}

void GlobalRaces::barrier() {
  Progress all = {};
  for (int wave = 0; wave < kMaxWaves; ++wave) {
    all.join(progress_of(wave));
    all.issued[wave] = counters_.now;
  }
  for (Progress& known : known_) known = all;
}

u32 GlobalRaces::record(const Event& event) {
  history_.events.push_back(event);
  return history_.events.size() - 1;
}

void GlobalRaces::note_flag(const Wave& wave, const Instruction& in, const Access& access) {
  Times& latest = latest_writes_[access.space == Space::kLds];
  if (returns_value(in) && is_signal(in, access, kAnyScope)) {
    Times all = latest;
    for (const Times& other : follows_) all = __builtin_elementwise_max(all, other);
    follows_[wave.id] = all;
  }
  if (access.direction != Direction::kRead) latest[wave.id] = counters_.now;
}

void GlobalRaces::access(const Wave& wave, const Instruction& in, const Access& access) {
  const Allocation& allocation = *access.allocation;
  const bool reads = access.direction == Direction::kRead;
  const bool atomic = access.direction == Direction::kAtomic;
  // Inputs are seldom written, so the large ones are followed only from their first write on.
  constexpr u64 kLarge = 1 << 20;
  const bool skippable = reads && allocation.read_only && allocation.size > kLarge;
  if (skippable && !history_.shadows.contains(&allocation)) return;
  Shadow& shadow = history_.shadows.try_emplace(&allocation, allocation.size).first->second;

  Event event = {workgroup_.id,
                 counters_.now,
                 in.index,
                 .heard_count = heard_count_,
                 .wave = u8(wave.id),
                 .direction = access.direction,
                 .coherent = atomic || in.has(Instruction::kSc1),
                 .is_flag = is_signal(in, access, kAnyScope)};
  if (event.coherent && !reads) {
    const Progress& progress = progress_of(wave.id);
    if (std::memcmp(&progress, &history_.progresses.back(), sizeof progress)) {
      history_.progresses.push_back(progress);
    }
    event.progress = history_.progresses.size() - 1;
  }

  const bool signals = event.coherent && is_signal(in, access);
  const u32 shared_id = signals ? 0 : record(event);
  Judge judge{*this, wave, event, access, signals};
  const auto check = [&](Cell& cell, bool is_silent, int lane) {
    const bool meets_signal = cell.write && history_.events[cell.write].coherent;
    if (signals && meets_signal && returns_value(in)) {
      std::vector<u32>& heard = history_.heard[workgroup_.id];
      if (heard.empty() || heard.back() != cell.write) heard.push_back(cell.write);
      heard_count_ = heard.size();
    }
    // Each location has its own chain of atomics, so a signal is recorded once for each.
    event.previous = atomic && meets_signal ? cell.write : 0;
    const u32 id = signals && !reads ? record(event) : shared_id;
    return check_and_record(cell, access.direction, is_silent, lane, id, judge);
  };
  const u64 silent = silent_lanes(access) & ~access.first_writers;
  split_by_silence(access, silent, [&](const Access& part, bool is_silent) {
    shadow.visit(part, allocation.address,
                 [&](Cell& cell, int lane) { return check(cell, is_silent, lane); });
  });
}

}  // namespace hipsmith
