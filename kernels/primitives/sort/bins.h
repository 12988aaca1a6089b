// The counters of a counting sort within a workgroup.
#pragma once

#include "primitives/memory.h"
#include "primitives/operators.h"
#include "primitives/workgroup.h"

namespace primitives {

// A wave's atomics on one address take turns. So where there are few bins, each gets up to 32
// counters side by side, and a lane keeps to one of them.
template <int Threads>
class Bins {
 public:
  // Clears the counters, of which there must be more than `bins` and more than Threads.
  INLINE Bins(uint32_t* counters, uint32_t bins) : counters_(counters) {
    while (copies_ < 32 && 2 * copies_ * bins <= Threads) copies_ *= 2;
    used_ = bins * copies_;
    mine_ = counters + (threadIdx.x & (copies_ - 1));
    pitch_ = opaque(copies_ * 4);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < used_; i += Threads) counters[i] = 0;
    __syncthreads();
  }

  INLINE uint32_t& mine(uint32_t bin) const { return at_byte(mine_, bin * pitch_); }

  // Replaces each counter by the sum of those before it.
  INLINE void scan() const {
    const uint32_t each = ceil_div(used_, Threads) | 1;  // an odd stride meets every bank
    const uint32_t first = threadIdx.x * each, end = min(first + each, used_);
    __syncthreads();
    uint32_t sum = 0;
#pragma unroll 1
    for (uint32_t i = first; i < end; ++i) sum += counters_[i];
    auto [before, total] = workgroup_scan<Threads>(sum, Sum{});
#pragma unroll 1
    for (uint32_t i = first; i < end; ++i) {
      const uint32_t count = counters_[i];
      counters_[i] = before;
      before += count;
    }
    if (threadIdx.x == 0) counters_[used_] = total;
    __syncthreads();
  }

  // After scan(): where a bin starts. `bin` may be one past the last.
  INLINE uint32_t start(uint32_t bin) const { return counters_[bin * copies_]; }

  // Once each key has taken its place by raising its counter again: where a bin ends.
  INLINE uint32_t end(int bin) const { return bin < 0 ? 0 : counters_[(bin + 1) * copies_ - 1]; }

 private:
  uint32_t *counters_, *mine_;
  uint32_t copies_ = 1, used_, pitch_;
};

}  // namespace primitives
