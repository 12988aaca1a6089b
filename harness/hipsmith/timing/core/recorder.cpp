// Writes the trace while the emulator runs.
#include <utility>

#include "trace.hpp"

namespace hipsmith::timing {
namespace {

class Recorder final : public Watcher {
 public:
  Recorder(Trace& trace, Workgroup& workgroup)
      : trace_(trace),
        workgroup_(workgroup),
        ending_at_(trace.blocks.ending_at.data()),
        has_polls_(trace.blocks.has_polls) {}

  // The launch deletes its watchers on one thread.
  ~Recorder() override {
    for (auto& pattern : patterns_.made) trace_.patterns.push_back(std::move(pattern));
    trace_.issue_cycles += issue_cycles_;
    trace_.summary.longest = max(trace_.summary.longest, longest_);
  }

  void start() override {
    const size_t most_steps = trace_.sampler->most_steps(workgroup_.id);
    for (Log& log : logs_) log.restart(most_steps);
  }

  u32 skippable(Wave&, const Instruction& in) override {
    u32 count = 0;
    while (count < in.alu_run && ending_at_[in.index + count] == Blocks::kNone) ++count;
    return count;
  }

  void before(Wave& wave, const Instruction& in) override {
    const u32 block = ending_at_[in.index];
    if (block == Blocks::kNone) return;
    Log& log = logs_[wave.id];
    log.issue_cycles += trace_.blocks.all[block].alone;
    if (log.is_full()) return;
    if (has_polls_ && !trace_.blocks.all[block].quiet) log.tries.clear();
    if (trace_.blocks.all[block].waits_on_clock() && extend_wait(log, block, wave.clock)) return;
    append(log, {block});
  }

  void access(Wave& wave, const Instruction& in, const Access& access) override {
    Log& log = logs_[wave.id];
    if (wave.is_replica || log.steps.empty() || log.is_full()) return;
    const bool polls = in.has(Instruction::kPolls) && access.space != Space::kScratch;
    if (polls && !log.steps.back().pattern) forget_failed_try(log, access);

    Step step = locate(access);
    log.pattern_bytes += std::exchange(patterns_.bytes_made, 0);
    if (log.steps.back().pattern) {
      append(log, step);
    } else {
      step.block = log.steps.back().block;
      log.steps.back() = step;
    }
    if (polls || access.direction != Direction::kRead) link(wave, log, access, polls);
  }

  void finish() override {
    for (u32 wave = 0; wave < trace_.waves_per_workgroup; ++wave) {
      const Log& log = logs_[wave];
      trace_.sampler->finish(workgroup_.id, wave, log, log.pattern_bytes);
      issue_cycles_ += log.issue_cycles;
      longest_ = max(longest_, log.issue_cycles);
    }
  }

 private:
  static constexpr size_t kChunk = 4096;  // steps between two reports to the sampler

  struct Try {
    u32 block, step;
    u64 address;
  };

  struct Log : WaveTrace {
    std::vector<Try> tries;  // the polls since the wave last did anything else

    size_t most_steps = 0, reported = 0;
    u64 pattern_bytes = 0, issue_cycles = 0;
    size_t clock_step = 0;  // the latest wait on a clock
    u64 clock = 0;          // the wave's, before that wait's latest try

    bool is_full() const { return steps.size() > most_steps; }
    void restart(size_t most) {
      steps.clear(), links.clear(), tries.clear();
      reported = clock_step = pattern_bytes = issue_cycles = 0;
      most_steps = most;
    }
  };

  [[gnu::flatten]] void append(Log& log, const Step& step) {
    log.steps.push_back(step);
    if (log.steps.size() >= log.reported + kChunk) report(log);
  }

  [[gnu::noinline]] void report(Log& log) {
    log.reported = log.steps.size();
    trace_.sampler->grow(workgroup_.id, &log - logs_, log.reported, log.pattern_bytes);
    log.most_steps = trace_.sampler->most_steps(workgroup_.id);
  }

  // A GPU's allocator aligns each allocation to a line, wherever the host has put it.
  Step locate(const Access& access) {
    const u64 first = access.address[first_lane(access.lanes)];
    if (access.space != Space::kGlobal) {
      const u64 origin = access.space == Space::kLds ? first & ~u64{3} : 0;
      return {Step::kMore, 0, patterns_.find(access, origin)};
    }
    const Allocation& allocation = *access.allocation;
    const u32 line = (first - allocation.address) / kLineBytes;
    return {Step::kMore, trace_.first_lines[&allocation - workgroup_.launch.allocations] + line,
            patterns_.find(access, allocation.address + u64{line} * kLineBytes)};
  }

  bool has_retried(const Log& log, size_t since) const {
    for (size_t i = since; i + 1 < log.steps.size(); ++i) {
      const u32 block = log.steps[i].block;
      if (block == Step::kMore || !trace_.blocks.all[block].retries) continue;
      if (log.steps[i + 1].block != block + 1) return true;
    }
    return false;
  }

  // How often a wave polls is an accident of the emulator's schedule. Only its last try counts.
  void forget_failed_try(Log& log, const Access& access) {
    const Try now = {log.steps.back().block, u32(log.steps.size() - 1),
                     access.address[first_lane(access.lanes)]};
    for (size_t i = 0; i < log.tries.size(); ++i) {
      Try& earlier = log.tries[i];
      if (earlier.block != now.block) continue;
      if (earlier.address != now.address || !has_retried(log, earlier.step)) {
        earlier = now;
        return;
      }
      log.steps.resize(earlier.step + 1);
      log.steps.back() = {now.block};
      while (!log.links.empty() && log.links.back().step >= earlier.step) log.links.pop_back();
      return log.tries.resize(i + 1);
    }
    log.tries.push_back(now);
  }

  // A loop that only watches a clock is one step, which lasts for the ticks that it saw go by.
  bool extend_wait(Log& log, u32 block, u64 clock) {
    const u32 ticks = clock - std::exchange(log.clock, clock);
    bool is_retry = log.clock_step < log.steps.size() && log.steps[log.clock_step].block == block;
    for (size_t i = log.clock_step; is_retry && i < log.steps.size(); ++i) {
      is_retry = !log.steps[i].pattern && trace_.blocks.all[log.steps[i].block].quiet;
    }
    if (!is_retry) {
      log.clock_step = log.steps.size();
      return false;
    }
    log.steps.resize(log.clock_step + 1);
    u32& waited = log.steps.back().line;
    waited = max(waited, ticks) + ticks;  // the first try too saw the clock move on
    return true;
  }

  // A write to a single address may be a signal. Polls and tickets wait for those before them.
  void link(Wave& wave, Log& log, const Access& access, bool polls) {
    const bool is_global = access.space == Space::kGlobal;
    const bool may_be_heard = is_global ? workgroup_.launch.ordered : has_polls_;
    if (!may_be_heard || access.space == Space::kScratch) return;
    const Step& step = log.steps.back();
    const bool is_single = step.pattern->has_one_address();
    if (step.block == Step::kMore || !(polls || is_single)) return;

    const auto add = [&](int lane, Link::Kind kind) {
      const u64 space = is_global ? 0 : kLdsAperture | u64{workgroup_.id} << 20;
      log.links.push_back({u32(log.steps.size() - 1), kind, Trace::kNoSignal,
                           space | (access.address[lane] & ~u64{3}), trace_.links_made++});
    };
    const int first = first_lane(access.lanes);
    if (polls) {
      for (int lane : LanesOf{is_single ? lane_bit(first) : access.lanes}) add(lane, Link::kPoll);
    } else if (trace_.blocks.all[step.block].returns) {
      add(first, Link::kTicket);
    }
    if (access.direction == Direction::kRead) return;
    add(first, Link::kSend);
    // End the wave's turn, so that a waiting wave sees this value and not only a much later one.
    if (!is_global && wave.state == Wave::State::kRunning) wave.state = Wave::State::kPolling;
  }

  Trace& trace_;
  Workgroup& workgroup_;
  const u32* ending_at_;
  bool has_polls_;
  u64 issue_cycles_ = 0, longest_ = 0;
  Patterns patterns_;
  Log logs_[kMaxWaves];
};

}  // namespace

void Trace::begin(const Launch& launch) {
  blocks = Blocks(launch);
  waves_per_workgroup = launch.wave_count();
  scratch_lines = (launch.scratch_bytes + 3) / 4 * (4 * kLanes / kLineBytes);
  first_lines = {0};
  for (u32 i = 0; i < launch.allocation_count; ++i) {
    const u64 pages = launch.allocations[i].size / (kPageLines * kLineBytes) + 1;
    first_lines.push_back(first_lines.back() + pages * kPageLines);
  }
  sampler.emplace(launch.workgroup_count(), waves_per_workgroup, places, budget);
  patterns.clear();
  issue_cycles = 0;
  summary = {};
}

Watcher* Trace::watch(Workgroup& workgroup) { return new Recorder(*this, workgroup); }

void Trace::end(const Launch& launch) {
  if (launch.completed) {
    waves = sampler->take();
    summary.bytes = sampler->bytes();
    summary.workgroups = waves.size() / waves_per_workgroup;
    survey(*this, launch);
  }
  sampler.reset();
}

}  // namespace hipsmith::timing
