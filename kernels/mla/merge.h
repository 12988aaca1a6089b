// The parts of a split sequence, and their merge. Each part is attention over its own tokens, so
// the whole is their mean, weighted by a softmax of their log-totals.
#pragma once

#include "../tiles/registers/softmax.h"
#include "problem.h"

namespace mla {

// A query's `splits` parts, which are Most at most. Policy is that of the loads and stores.
template <int Most, int Policy>
class Parts {
  // A wave merges a slice: some columns of one head, from every part. A lane gets up to four runs.
  static constexpr int kHeight = ceil_div(Most, 4), kColumns = kValueWidth / kHeight;
  using Slice = RegisterTile<bf16, Most, kColumns, RowLayout<kLanes / kHeight, 8>>;
  using PerPart = typename Slice::PerRow;

 public:
  static constexpr int kSlices = kHeads * kHeight;

  INLINE Parts(Part* all, int query, int splits) : parts_(all + query * splits), splits_(splits) {}

  INLINE uint32_t prefetch(int split) const { return cdna::prefetch(parts_ + split); }

  // A wave's columns of the mean, from `first` on.
  template <class Mean, class PerHead>
  INLINE void put(int split, int first, const Mean& mean, const PerHead& log_total) const {
    Part& part = parts_[split];
    store<Policy>(GlobalTile(*part.mean, kHeads, kValueWidth), mean, 0, first);
    if (first == 0) store<Policy>(GlobalTile(part.log_total, kHeads, 1), log_total);
  }

  INLINE void merge(uint32_t slice, const GlobalTile<bf16>& output) const {
    const int head = slice / kHeight, column = slice % kHeight * kColumns;
    const GlobalTile log_totals(&parts_->log_total[head], splits_, 1, sizeof(Part) / sizeof(float));
    const GlobalTile means(parts_->mean[head], splits_, kValueWidth, sizeof(Part) / sizeof(bf16));
    const auto absent = generate<PerPart>([&](int i, int) { return i < splits_ ? 0 : kMasked; });
    const auto scores = load<PerPart, Policy>(log_totals) + absent;
    const auto values = convert<float>(load<Slice, Policy>(means, 0, column));

    // The two bounds give zeros to a sequence with no token.
    const auto weights = map(fast_exp2, scores - map(Max(), reduce_columns(scores, Max()), -1e30f));
    const auto share = map(fast_reciprocal, map(Max(), reduce_columns(weights, Sum()), 1.0f));
    store(output, convert<bf16>(reduce_columns(values * weights, Sum()) * share), head, column);
  }

 private:
  Part* const parts_;
  const int splits_;
};

}  // namespace mla
