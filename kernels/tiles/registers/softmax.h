// A softmax over rows whose columns come a tile at a time.
#pragma once

#include "maps.h"
#include "reduce.h"

namespace tiles {

constexpr float kMasked = -__builtin_inff();  // a score that gets no weight

// Scores are in powers of two: fold kLog2e into their scale. Weights are at most 2^Lift, which
// lets FP8 use its range.
template <class Scores, int Lift = 0>
struct OnlineSoftmax {
  using PerRow = typename Scores::PerRow;

  // Returns the weights of these scores, and brings the weighted sums so far to the same scale.
  template <class Sums>
  INLINE Scores weigh(const Scores& scores, Sums& sums) {
    const PerRow highest = map(Max(), peak, reduce_rows(scores, Max()));
    const PerRow decay = map(fast_exp2, peak - highest);
    const Scores weights = map(fast_exp2, scores - (highest - Lift));
    peak = highest;
    total = total * decay + reduce_rows(weights, Sum());
    sums *= decay;
    return weights;
  }

  // The weighted mean. A row with no score gets zeros.
  template <class Sums>
  INLINE Sums normalize(const Sums& sums) const {
    return sums * map([](float x) { return x > 0 ? fast_reciprocal(x) : 0; }, total);
  }

  // log2 of the sum of 2^score. As a score of the mean, it merges the parts of a split row.
  INLINE PerRow log_total() const { return map(fast_log2, total) + (peak - Lift); }

  PerRow peak = full<PerRow>(-1e30f);  // finite, so that masked scores give zeros and no NaN
  PerRow total = {};
};

// The scores with those from column `count` on masked.
template <InRegisters Scores>
INLINE Scores mask_from(const Scores& scores, int count) {
  const auto columns = generate<typename Scores::template Of<int>>([](int, int c) { return c; });
  return map([&](float x, int column) { return column < count ? x : kMasked; }, scores, columns);
}

}  // namespace tiles
