#include "ordered_run.hpp"

#include "journal.hpp"

namespace hipsmith {
namespace {

using Outcome = Scheduler::Outcome;

constexpr u32 kAheadPerThread = 4;  // workgroups; enough to even out their lengths

}  // namespace

OrderedRun::OrderedRun(Launch& launch)
    : launch_(launch),
      threads_(launch.journal ? min(launch.threads, launch.workgroup_count()) : 1),
      random_{launch.seed},
      ready_(kAheadPerThread * threads_) {}

bool OrderedRun::run() {
  on_threads(threads_, [this] { work(); });
  while (!stopped_ && !waiting_.empty()) give_round();
  for (Slot& slot : waiting_) {
    if (launch_.journal) launch_.journal->settle(slot->workgroup);
    slot->hand_over();
  }
  return !stopped_;
}

// No thread waits for its own workgroup's turn: whichever is free takes the next one that is due.
void OrderedRun::work() {
  monitor_.lock();
  while (!done_) {
    if (!admitting_ && ready_[admitted_ % ready_.size()]) {
      admit_next();
    } else if (started_ < launch_.workgroup_count() && started_ - admitted_ < ready_.size()) {
      prepare_next();
    } else {
      monitor_.wait();
    }
  }
  monitor_.unlock();
}

void OrderedRun::prepare_next() {
  const u32 id = next_id(), place = started_++;
  Slot slot;
  if (!spare_.empty()) slot = std::move(spare_.back()), spare_.pop_back();
  monitor_.unlock();
  if (!slot) slot.reset(new Scheduler(launch_));
  slot->start(id);
  slot->run_ahead();
  monitor_.lock();
  ready_[place % ready_.size()] = std::move(slot);
}

void OrderedRun::admit_next() {
  Slot slot = std::move(ready_[admitted_ % ready_.size()]);
  admitting_ = true;
  monitor_.unlock();
  while (!stopped_ && waiting_.size() >= launch_.resident_workgroups) give_round();
  // Once the launch has stopped, what later workgroups did ahead of their turn must not show.
  if (stopped_) {
    finished_.push_back(std::move(slot));
  } else {
    give_turn(std::move(slot));
  }
  monitor_.lock();
  for (; !finished_.empty(); finished_.pop_back()) spare_.push_back(std::move(finished_.back()));
  admitting_ = false;
  done_ = ++admitted_ == launch_.workgroup_count() || stopped_;
  monitor_.notify();
}

u32 OrderedRun::next_id() {
  if (upcoming_.empty()) {
    // Shuffling stays within what is resident together: hardware starts workgroups in order.
    const u32 count = min(launch_.resident_workgroups, launch_.workgroup_count() - started_);
    for (u32 i = count; i-- > 0;) upcoming_.push_back(started_ + i);
    if (launch_.shuffled) random_.shuffle(upcoming_.data(), count);
  }
  const u32 id = upcoming_.back();
  upcoming_.pop_back();
  return id;
}

// Call only when no further workgroup can start.
void OrderedRun::give_round() {
  const u64 changes = launch_.global_changes;
  std::vector<Slot> resident = std::move(waiting_);
  waiting_.clear();
  all_stuck_ = true;
  for (Slot& slot : resident) give_turn(std::move(slot));
  if (!stopped_ && all_stuck_ && changes == launch_.global_changes) {
    waiting_.front()->report_waves("deadlock");
    stopped_ = true;
  }
}

void OrderedRun::give_turn(Slot slot) {
  Outcome outcome = Outcome::kAborted;
  if (!stopped_) outcome = seconds_now() > launch_.deadline ? Outcome::kOutOfTime : slot->resume();
  if (outcome == Outcome::kOutOfTime) slot->report_waves("time-limit");
  stopped_ = outcome == Outcome::kAborted || outcome == Outcome::kOutOfTime;
  all_stuck_ &= outcome == Outcome::kStuck;
  if (outcome != Outcome::kFinished) return waiting_.push_back(std::move(slot));
  stopped_ = launch_.journal && !launch_.journal->settle(slot->workgroup);
  slot->hand_over();
  finished_.push_back(std::move(slot));
}

}  // namespace hipsmith
