#include "sampler.hpp"

#include <mutex>

namespace hipsmith::timing {
namespace {

constexpr u32 kRound = kDies * kUnits;  // workgroups: one for each compute unit
constexpr u32 kFewestFills = 8;         // of the whole chip, so that its start and end count little
constexpr size_t kFewestSteps = 64;

}  // namespace

Sampler::Sampler(u32 workgroups, u32 waves, u32 places, u64 budget)
    : workgroups_(workgroups), waves_(waves), places_(places), budget_(budget) {}

bool Sampler::keeps(u32 workgroup) const { return workgroup / kRound % stride_ == 0; }

size_t Sampler::most_steps(u32 workgroup) {
  std::lock_guard guard(monitor_);
  return keeps(workgroup) ? most_steps_ : 0;
}

void Sampler::grow(u32 workgroup, u32 wave, size_t steps, u64 pattern_bytes) {
  std::lock_guard guard(monitor_);
  resize(workgroup, wave, steps, pattern_bytes);
  thin_out();
}

void Sampler::finish(u32 workgroup, u32 wave, const WaveTrace& trace, u64 pattern_bytes) {
  std::lock_guard guard(monitor_);
  Kept* kept = resize(workgroup, wave, trace.steps.size(), pattern_bytes);
  if (!kept) return;
  kept->trace.steps.reserve(kept->steps + 1);
  kept->trace.steps.assign(trace.steps.begin(), trace.steps.begin() + kept->steps);
  kept->trace.links = trace.links;
  thin_out();
}

Sampler::Kept* Sampler::resize(u32 workgroup, u32 wave, size_t steps, u64 pattern_bytes) {
  if (!keeps(workgroup)) return nullptr;
  Kept& kept = kept_.try_emplace(workgroup, waves_).first->second[wave];
  bytes_ -= kept.bytes;
  kept.steps = steps;
  kept.bytes = sizeof(Kept) + steps * sizeof(Step) + pattern_bytes;
  cut(kept);
  bytes_ += kept.bytes;
  return &kept;
}

void Sampler::cut(Kept& kept) {
  if (kept.steps <= most_steps_) return;
  has_cut_ = true;
  kept.bytes *= f64(most_steps_) / kept.steps;
  kept.steps = most_steps_;
  if (kept.trace.steps.size() <= most_steps_) return;
  kept.trace.steps.resize(most_steps_);
  kept.trace.steps.shrink_to_fit();
}

void Sampler::thin_out() {
  while (bytes_ > budget_ && most_steps_ > kFewestSteps) {
    if (workgroups_ / stride_ >= 2 * kFewestFills * places_ * kRound) {
      stride_ *= 2;
    } else {
      most_steps_ /= 2;
    }
    std::erase_if(kept_, [&](const auto& entry) { return !keeps(entry.first); });
    bytes_ = 0;
    for (auto& [workgroup, waves] : kept_) {
      for (Kept& kept : waves) cut(kept), bytes_ += kept.bytes;
    }
  }
}

std::vector<WaveTrace> Sampler::take() {
  std::vector<WaveTrace> traces;
  for (auto& [workgroup, waves] : kept_) {
    for (Kept& kept : waves) {
      kept.trace.steps.push_back({Step::kEnd});
      if (!is_whole()) kept.trace.links = {};  // the other end of a signal may be missing
      traces.push_back(std::move(kept.trace));
    }
  }
  kept_.clear();
  return traces;
}

}  // namespace hipsmith::timing
