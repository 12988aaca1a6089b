// Runs a grid in the fastest way that gives the result of running its workgroups in order.
#include "journal.hpp"
#include "ordered_run.hpp"

namespace hipsmith {
namespace {

using Outcome = Scheduler::Outcome;

// Each thread takes whole workgroups. Returns whether they all finished.
bool run_independently(Launch& launch) {
  Journal& journal = *launch.journal;
  const u32 threads = min(launch.threads, launch.workgroup_count());
  std::vector<std::unique_ptr<Scheduler>> slots;
  while (slots.size() < threads) slots.emplace_back(new Scheduler(launch));

  std::atomic<u32> next_slot = 0, next_workgroup = 0;
  std::atomic<bool> out_of_time = false;
  on_threads(threads, [&] {
    Scheduler& slot = *slots[next_slot++];
    for (u32 id; !launch.needs_order && (id = next_workgroup++) < launch.workgroup_count();) {
      slot.start(id);
      const Outcome outcome = slot.resume();
      if (outcome != Outcome::kFinished && outcome != Outcome::kOutOfTime) return journal.give_up();
      if (!journal.settle(slot.workgroup)) return;
      if (outcome == Outcome::kOutOfTime || seconds_now() > launch.deadline) {
        if (outcome == Outcome::kFinished) slot.start(id);
        slot.report_waves("time-limit");
        out_of_time = true;
        return;
      }
    }
  });
  if (launch.needs_order) journal.give_up();
  for (auto& slot : slots) slot->hand_over();
  return !out_of_time;
}

void attempt(Launch& launch) {
  launch.faults = {};
  launch.instructions = 0;
  for (u32 i = 0; i < launch.observer_count; ++i) launch.observers[i]->begin(launch);
  launch.completed = launch.ordered ? OrderedRun(launch).run() : run_independently(launch);
}

// Returns false, with memory as it was, if every bet is lost.
bool run_with_journal(Launch& launch) {
  Journal journal(launch);
  launch.journal = &journal;
  bool won = false;
  for (bool ordered : {false, true}) {
    if (won || launch.needs_order) break;
    launch.ordered = ordered;
    do attempt(launch);
    while (!(won = !journal.is_lost()) && journal.undo());
  }
  launch.journal = nullptr;
  return won;
}

}  // namespace

void run(Launch& launch) {
  launch.deadline = seconds_now() + launch.time_limit;
  if (!run_with_journal(launch)) {
    launch.ordered = true;
    attempt(launch);
  }
  for (u32 i = 0; i < launch.observer_count; ++i) launch.observers[i]->end(launch);
}

}  // namespace hipsmith
