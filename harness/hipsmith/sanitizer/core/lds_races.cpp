#include "lds_races.hpp"

#include "launch.hpp"

namespace hipsmith {

constexpr size_t kMostSteps = 1 << 15;

struct LdsRaces::Judge {
  const LdsRaces& races;
  const Wave& wave;
  const Event& current;
  const Access& access;
  const Clock& known;
  Conflict reported = Conflict::kNone;

  Party party(u32 event) const {
    return races.events_[event].wave == current.wave ? Party::kOwn : Party::kOtherWave;
  }
  bool is_atomic(u32 event) const { return races.events_[event].atomic; }
  bool polls(const Event& event) const {
    return wave.workgroup->launch.program[event.instruction].has(Instruction::kPolls);
  }

  Conflict conflict(u32 event) const {
    const Event& prior = races.events_[event];
    if (is_race(prior)) return Conflict::kRace;
    // A barrier does not wait for a read. A direct load takes so long that it hardly overtakes one.
    const bool may_overtake =
        prior.kind == kRead && prior.wave != current.wave &&
        prior.time > known.time[kStore][prior.wave] &&
        !is_guarded_extreme(races.notes_[prior.instruction], races.notes_[current.instruction]);
    if (!may_overtake) return Conflict::kNone;
    return current.kind == kDirectLoad ? Conflict::kDoubt : Conflict::kRace;
  }

  bool is_race(const Event& prior) const {
    if (is_guarded_extreme(races.notes_[prior.instruction], races.notes_[current.instruction]))
      return false;
    if (prior.atomic && current.atomic) return false;
    // A store that frees a lock is meant to meet the atomics that spin on it.
    if (prior.atomic && current.kind == kStore && polls(prior)) return false;
    if (prior.wave != current.wave) return prior.time > known.time[prior.kind][prior.wave];
    return prior.kind == kDirectLoad && current.kind != kDirectLoad &&
           prior.time > current.direct_done;
  }

  void report(u32 event, int lane) const {
    if (races.is_remembering_) return;
    const Event& prior = races.events_[event];
    const Counters& counters = races.counters_;
    const bool before_barrier = prior.time <= counters.last_barrier;
    const bool in_flight = prior.time > counters.waves[prior.wave].vector.done();
    const char* code = before_barrier ? "lds-store-in-flight" : "lds-race";
    if (prior.kind == kDirectLoad && (before_barrier || in_flight)) code = "lds-load-in-flight";
    if (!is_race(prior)) code = "lds-read-in-flight";
    wave.report({code, current.instruction, prior.instruction, .lane = lane,
                 .details = {access.address[lane], prior.wave, before_barrier}});
  }
};

void LdsRaces::Clock::join(const Clock& other) {
  for (int kind = 0; kind < kKinds; ++kind) {
    for (int wave = 0; wave < kMaxWaves; ++wave) {
      time[kind][wave] = max(time[kind][wave], other.time[kind][wave]);
    }
  }
}

bool LdsRaces::Step::operator==(const Step& other) const {
  using All = Vector<u32, kLanes>;
  const All differences =
      *reinterpret_cast<const All*>(words) ^ *reinterpret_cast<const All*>(other.words);
  return lanes == other.lanes && time == other.time && instruction == other.instruction &&
         direct_done == other.direct_done && bytes == other.bytes && wave == other.wave &&
         direction == other.direction && !__builtin_reduce_or(differences);
}

void LdsRaces::start() {
  silent_.clear();
  is_repeating_ = is_remembering_ = true;
}

bool LdsRaces::begin(const Wave& wave, const Instruction& in, const Access& access) {
  step_.lanes = access.lanes;
  step_.time = counters_.now;
  step_.instruction = in.index;
  step_.direct_done = counters_.waves[wave.id].vector.done();
  step_.bytes = access.bytes;
  step_.wave = wave.id;
  step_.direction = u32(access.direction);
  Lanes addresses, active = {};
  addresses.all() = __builtin_convertvector(
      *reinterpret_cast<const Vector<u64, kLanes>*>(access.address), Vector<u32, kLanes>);
  assign(active, addresses, access.lanes);
  std::memcpy(step_.words, active.value, sizeof step_.words);
  return repeats() && clean_steps_[silent_.size()].is_defined;
}

bool LdsRaces::finish(const Access& access, u64 silent, bool is_defined) {
  if (is_remembering_ && !is_repeating_) {
    if (clean_steps_.size() < kMostSteps && check(step_, access, 0)) {
      clean_steps_.push_back(step_);
      clean_steps_.back().is_defined = is_defined;
    } else {
      stop_remembering();
    }
  }
  if (!is_remembering_) return check(step_, access, silent);
  silent_.push_back(silent);
  return true;
}

void LdsRaces::barrier() {
  step_ = {.time = counters_.now};
  for (int wave = 0; wave < kMaxWaves; ++wave) {
    step_.words[2 * wave] = counters_.waves[wave].lds.done();
    step_.words[2 * wave + 1] = counters_.waves[wave].vector.done();
  }
  if (!repeats()) {
    if (is_remembering_ && clean_steps_.size() == kMostSteps) stop_remembering();
    pass_barrier(step_);
    if (is_remembering_) clean_steps_.push_back(step_);
  }
  if (is_remembering_) silent_.push_back(0);
}

bool LdsRaces::repeats() {
  if (!is_repeating_) return false;
  if (silent_.size() < clean_steps_.size() && clean_steps_[silent_.size()] == step_) return true;
  is_repeating_ = false;
  clean_steps_.resize(silent_.size());
  catch_up();
  return false;
}

void LdsRaces::stop_remembering() {
  is_remembering_ = false;
  catch_up();
}

void LdsRaces::catch_up() {
  shadow_.clear();
  events_.assign(1, {});
  clocks_.assign(1, {});
  std::memset(known_, 0, sizeof known_);
  for (size_t index = 0; index < clean_steps_.size(); ++index) {
    const Step& step = clean_steps_[index];
    if (!step.lanes) {
      pass_barrier(step);
      continue;
    }
    u64 addresses[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = step.words[lane];
    check(step, {Space::kLds, Direction(step.direction), step.bytes, step.lanes, addresses},
          is_remembering_ ? 0 : silent_[index]);
  }
}

u32 LdsRaces::keep(const Clock& clock) {
  clocks_.push_back(clock);
  return clocks_.size() - 1;
}

void LdsRaces::learn_from(const Event& event, Clock& clock) const {
  if (event.kind == kDirectLoad) return;
  Clock own = {};
  own.time[kStore][event.wave] = own.time[kRead][event.wave] = event.time;
  own.time[kDirectLoad][event.wave] = event.direct_done;
  clock.join(own);
  clock.join(clocks_[event.clock]);
}

// Returns whether the access conflicts with nothing.
bool LdsRaces::check(const Step& step, const Access& access, u64 silent) {
  const Wave& wave = workgroup_.waves[step.wave];
  const Instruction& in = workgroup_.launch.program[step.instruction];
  const bool reads = access.direction == Direction::kRead;
  const bool direct = in.opcode->effect == Effect::kLoadToLds;
  Event event = {step.time,
                 in.index,
                 known_[wave.id],
                 step.direct_done,
                 u8(wave.id),
                 reads    ? kRead
                 : direct ? kDirectLoad
                          : kStore,
                 access.direction == Direction::kAtomic};

  // A volatile load that is not repeated waits for nothing: it is a broadcast, and needs a barrier.
  const bool may_be_signal =
      reads ? notes_[in.index].in_loop && is_signal(in, access) : event.atomic;
  if (may_be_signal) {
    Clock heard = clocks_[event.clock];
    shadow_.visit(access, 0, [&](Cell& cell, int) {
      if (cell.write && (reads || events_[cell.write].atomic || returns_value(in))) {
        learn_from(events_[cell.write], heard);
      }
      return true;
    });
    if (std::memcmp(&heard, &clocks_[event.clock], sizeof heard)) event.clock = keep(heard);
    // An atomic that returns nothing teaches its wave nothing, but passes on what it met.
    if (returns_value(in)) known_[wave.id] = event.clock;
    if (reads) return true;
  }

  events_.push_back(event);
  const u32 id = events_.size() - 1;
  Judge judge{*this, wave, event, access, clocks_[known_[wave.id]]};
  bool all_clean = true;
  split_by_silence(access, silent, [&](const Access& part, bool is_silent) {
    shadow_.visit(part, 0, [&](Cell& cell, int lane) {
      const bool is_clean = check_and_record(cell, part.direction, is_silent, lane, id, judge);
      all_clean &= is_clean;
      return is_clean;
    });
  });
  return all_clean;
}

void LdsRaces::pass_barrier(const Step& step) {
  Clock all = {};
  for (int wave = 0; wave < kMaxWaves; ++wave) {
    all.time[kStore][wave] = step.words[2 * wave];
    all.time[kRead][wave] = step.time;
    all.time[kDirectLoad][wave] = step.words[2 * wave + 1];
  }
  for (u32 known : known_) all.join(clocks_[known]);
  const u32 shared = keep(all);
  for (u32& known : known_) known = shared;
}

}  // namespace hipsmith
