// Runs a grid: in parallel if its workgroups prove independent, else again in order.
#include <pthread.h>

#include "journal.hpp"
#include "scheduler.hpp"

namespace hipsmith {
namespace {

using Outcome = Scheduler::Outcome;
using Slot = std::unique_ptr<Scheduler>;

void collect(Launch& launch, const Workgroup& workgroup) {
  launch.instructions += workgroup.instructions;
  for (const Fault& fault : workgroup.faults.all()) launch.faults.add(fault);
}

struct Worker {
  Scheduler scheduler;
  std::atomic<u32>& next_workgroup;
  pthread_t thread{};
  bool out_of_time = false;

  void work() {
    Launch& launch = scheduler.workgroup.launch;
    for (u32 id; !launch.needs_order && (id = next_workgroup++) < launch.workgroup_count();) {
      scheduler.start(id);
      const Outcome outcome = scheduler.resume();
      if (outcome != Outcome::kFinished && outcome != Outcome::kOutOfTime) {
        launch.needs_order = true;
      } else if (outcome == Outcome::kOutOfTime || seconds_now() > launch.deadline) {
        if (outcome == Outcome::kFinished) scheduler.start(id);
        scheduler.report_waves("time-limit");
        out_of_time = true;
        return;
      }
    }
  }
};

// Returns false, with memory as it was, if the workgroups turn out to depend on each other.
bool run_in_parallel(Launch& launch) {
  Journal journal(launch.allocations, launch.allocation_count);
  launch.journal = &journal;
  std::atomic<u32> next_workgroup = 0;
  std::vector<std::unique_ptr<Worker>> workers;
  for (u32 i = 0; i < min(launch.threads, launch.workgroup_count()); ++i) {
    workers.emplace_back(new Worker{Scheduler(launch), next_workgroup});
  }

  const auto work = [](void* worker) -> void* {
    return static_cast<Worker*>(worker)->work(), nullptr;
  };
  size_t started = 1;
  while (started < workers.size() &&
         !pthread_create(&workers[started]->thread, nullptr, work, workers[started].get())) {
    ++started;
  }
  workers[0]->work();
  for (size_t i = 1; i < started; ++i) pthread_join(workers[i]->thread, nullptr);
  launch.journal = nullptr;

  u64 stored_bytes = 0;
  bool out_of_time = false;
  for (auto& worker : workers) {
    stored_bytes += worker->scheduler.workgroup.stored_bytes;
    out_of_time |= worker->out_of_time;
  }
  if (!out_of_time && (launch.needs_order || stored_bytes != journal.distinct_bytes_written())) {
    journal.undo();
    return false;
  }
  for (auto& worker : workers) collect(launch, worker->scheduler.workgroup);
  launch.completed = !out_of_time;
  return true;
}

// One workgroup at a time. One that waits stays resident while later ones start, as far as the
// device has room, so a barrier across the grid works exactly when it would on hardware.
class OrderedRun {
 public:
  explicit OrderedRun(Launch& launch) : launch_(launch), random_{launch.seed} {}

  ~OrderedRun() {
    for (auto* slots : {&waiting_, &spare_}) {
      for (Slot& slot : *slots) collect(launch_, slot->workgroup);
    }
  }

  bool run() {
    while (started_ < launch_.workgroup_count() || !waiting_.empty()) {
      const u64 changes = launch_.global_changes;
      std::vector<Slot> resident = std::move(waiting_);
      waiting_.clear();
      all_stuck_ = true;
      for (Slot& slot : resident) give_turn(std::move(slot));
      while (!stopped_ && started_ < launch_.workgroup_count() &&
             waiting_.size() < launch_.resident_workgroups) {
        give_turn(start_next());
      }
      if (stopped_) return false;
      if (all_stuck_ && changes == launch_.global_changes) {
        waiting_.front()->report_waves("deadlock");
        return false;
      }
    }
    return true;
  }

 private:
  Slot start_next() {
    if (upcoming_.empty()) {
      // Shuffling stays within what is resident together: hardware starts workgroups in order.
      const u32 count = min(launch_.resident_workgroups, launch_.workgroup_count() - started_);
      for (u32 i = count; i-- > 0;) upcoming_.push_back(started_ + i);
      if (launch_.shuffled) random_.shuffle(upcoming_.data(), count);
    }
    if (spare_.empty()) spare_.emplace_back(new Scheduler(launch_));
    Slot slot = std::move(spare_.back());
    spare_.pop_back();
    slot->start(upcoming_.back());
    upcoming_.pop_back();
    ++started_;
    return slot;
  }

  void give_turn(Slot slot) {
    Outcome outcome = Outcome::kAborted;
    if (!stopped_)
      outcome = seconds_now() > launch_.deadline ? Outcome::kOutOfTime : slot->resume();
    if (outcome == Outcome::kOutOfTime) slot->report_waves("time-limit");
    stopped_ = outcome == Outcome::kAborted || outcome == Outcome::kOutOfTime;
    all_stuck_ &= outcome == Outcome::kStuck;
    (outcome == Outcome::kFinished ? spare_ : waiting_).push_back(std::move(slot));
  }

  Launch& launch_;
  Random random_;
  std::vector<Slot> waiting_, spare_;
  std::vector<u32> upcoming_;
  u32 started_ = 0;
  bool stopped_ = false, all_stuck_ = false;
};

void begin(Launch& launch) {
  for (u32 i = 0; i < launch.observer_count; ++i) launch.observers[i]->begin(launch);
}

}  // namespace

void run(Launch& launch) {
  launch.deadline = seconds_now() + launch.time_limit;
  begin(launch);
  if (!run_in_parallel(launch)) {
    launch.ordered = true;
    begin(launch);
    launch.completed = OrderedRun(launch).run();
  }
  for (u32 i = 0; i < launch.observer_count; ++i) launch.observers[i]->end(launch);
}

}  // namespace hipsmith
