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
  using Layout = typename Scores::Layout;
  using PerRow = typename Scores::PerRow;

  // Returns the weights of these scores, and brings the weighted sums so far to the same scale.
  template <class Sums>
  INLINE Scores weigh(const Scores& scores, Sums& sums) {
    const PerRow highest = map(Max(), peak, reduce_rows(scores, Max()));
    const PerRow decay = map(fast_exp2, peak - highest);
    const Scores weights = map(fast_exp2, scores - (highest - Lift));
    peak = highest;
    total *= decay;
    Scores::for_each_run([&](int i, int j) { total.runs[i][0] += weights.runs[i][j]; });
    sums *= decay;
    return weights;
  }

  // The weighted mean, times `factor`. A row with no score gets zeros.
  template <class Sums>
  INLINE Sums normalize(const Sums& sums, float factor = 1) const {
    const auto share = [&](float x) { return x > 0 ? factor * fast_reciprocal(x) : 0; };
    return sums * map(share, reduce_rows(total, Sum()));
  }

  // log2 of the sum of 2^score. As a score of the mean, it merges the parts of a split row.
  INLINE PerRow log_total() const {
    return map(fast_log2, reduce_rows(total, Sum())) + (peak - Lift);
  }

  PerRow peak = full<PerRow>(-1e30f);  // finite, so that masked scores give zeros and no NaN
  // Each lane adds up its own runs, and the lanes meet only at the end.
  RegisterTile<float, Scores::kRows, Layout::kGroups * Layout::kRun, Layout> total = {};
};

// The scores with those from column `count` on masked.
template <InRegisters Scores>
INLINE Scores mask_from(const Scores& scores, int count) {
  const auto columns = generate<typename Scores::template Of<int>>([](int, int c) { return c; });
  return map([&](float x, int column) { return column < count ? x : kMasked; }, scores, columns);
}

}  // namespace tiles
