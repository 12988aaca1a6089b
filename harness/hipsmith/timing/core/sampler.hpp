// Keeps a launch's recording within a budget of memory.
//
// Past the budget it keeps every second round of workgroups, again and again while many rounds are
// left, and then ever fewer steps of each wave. What it ends with depends only on the launch's
// size, and not on the order in which threads report.
#pragma once

#include <map>

#include "steps.hpp"
#include "threads.hpp"

namespace hipsmith::timing {

class Sampler {
 public:
  // `places` is how many workgroups fit in a compute unit.
  Sampler(u32 workgroups, u32 waves, u32 places, u64 budget);

  // How many steps are wanted of each of the workgroup's waves.
  size_t most_steps(u32 workgroup);
  // A wave has recorded `steps` so far, and made patterns of `pattern_bytes` for them.
  void grow(u32 workgroup, u32 wave, size_t steps, u64 pattern_bytes);
  void finish(u32 workgroup, u32 wave, const WaveTrace& trace, u64 pattern_bytes);

  // The waves that were kept, by workgroup, each closed by Step::kEnd.
  std::vector<WaveTrace> take();
  bool is_whole() const { return stride_ == 1 && !has_cut_; }
  u64 bytes() const { return bytes_; }

 private:
  struct Kept {
    WaveTrace trace;  // empty until the wave has ended
    size_t steps = 0;
    u64 bytes = 0;
  };

  bool keeps(u32 workgroup) const;
  Kept* resize(u32 workgroup, u32 wave, size_t steps, u64 pattern_bytes);
  void cut(Kept& kept);
  void thin_out();

  const u32 workgroups_, waves_, places_;
  const u64 budget_;
  Monitor monitor_;
  std::map<u32, std::vector<Kept>> kept_;
  u64 bytes_ = 0;
  u32 stride_ = 1;
  size_t most_steps_ = size_t{1} << 32;
  bool has_cut_ = false;
};

}  // namespace hipsmith::timing
