// A query's output, and the parts that it is merged from if its sequence is split. Each part is
// attention over its own tokens, so the whole is their mean, weighted by a softmax of their totals.
#pragma once

#include "heads.h"

namespace mla {

__device__ Rendezvous<> meetings[kMostParts];

template <class Config>
class Output {
  static constexpr int kPolicy = Config::one_launch ? Rendezvous<>::kPolicy : 0;
  static constexpr int kElements = kHeads * kValueWidth;

  // A part's mean is halved: with rounded weights, it could pass FP8's largest value.
  using Part = Either<Config::fp8_parts, fp8, bf16>;
  static constexpr float kPartScale = 0.5f;

  // A wave merges a slice: some columns of one head, from every part. It has 64 columns at least,
  // and otherwise four runs a lane.
  static constexpr int kHeadSlices = Config::splits > 32 ? 8 : ceil_div(Config::splits, 4);
  using Slice = RegisterTile<Part, Config::splits, kValueWidth / kHeadSlices,
                             RowLayout<kLanes / kHeadSlices, 8>>;
  using PerPart = typename Slice::PerRow;

 public:
  static constexpr int kSlices = kHeads * kHeadSlices;

  // `scale` is the cache's, which the sums lack.
  INLINE Output(bf16* output, char* parts, size_t query, int splits, float scale)
      : result_(output + query * kElements, kHeads, kValueWidth),
        log_totals_(reinterpret_cast<float*>(parts + query * splits * kPartBytes)),
        means_(reinterpret_cast<Part*>(log_totals_ + splits * 2 * kHeads)),
        meeting_(meetings + query % kMostParts),
        splits_(splits),
        scale_(scale) {}

  // Has the pages translated long before the stores, for `keep`. Of the parts it reads padding.
  INLINE Vector<uint32_t, 3> prefetch_pages() const {
    if (splits_ == 1) return prefetch(result_.data);
    return {prefetch(result_.data), prefetch(log_totals_ + splits_ * kHeads),
            Config::one_launch ? prefetch<kPolicy>(meeting_) : 0};
  }

  // Each wave of a workgroup brings the sums of its own columns.
  template <class Softmax, class Sums>
  INLINE void put(int split, int wave, const Softmax& softmax, const Sums& sums) const {
    if (splits_ == 1) return store_heads(result_.data, softmax.normalize(sums, scale_), wave);
    store_heads<kPolicy>(means_ + split * kElements, softmax.normalize(sums, kPartScale), wave);
    if (wave == 0)
      store<kPolicy>(GlobalTile(log_totals_, kHeads, splits_), softmax.log_total(), 0, split);
    if constexpr (Config::one_launch) {
      meeting_->wait_for_workgroups(splits_);
      for (int slice = wave * splits_ + split; slice < kSlices; slice += kWaves * splits_)
        merge(slice);
    }
  }

  INLINE void merge(uint32_t slice) const {
    const int head = slice / kHeadSlices, column = slice % kHeadSlices * Slice::kColumns;
    const GlobalTile log_totals(log_totals_ + head * splits_, splits_, 1);
    const GlobalTile means(means_ + head * kValueWidth, splits_, kValueWidth, kElements);
    const auto absent = generate<PerPart>([&](int i, int) { return i < splits_ ? 0 : kMasked; });
    const auto scores = load<PerPart, kPolicy>(log_totals) + absent;
    const auto values = convert<float>(load<Slice, kPolicy>(means, 0, column));

    // The two bounds give zeros to a sequence with no token.
    const auto weights = map(fast_exp2, scores - map(Max(), reduce_columns(scores, Max()), -1e30f));
    const auto total = map(Max(), reduce_columns(weights, Sum()), 1.0f);
    const auto share = map(fast_reciprocal, total) * (scale_ / kPartScale);
    store(result_, convert<bf16>(reduce_columns(values * weights, Sum()) * share), head, column);
  }

 private:
  const GlobalTile<bf16> result_;
  float* const log_totals_;  // kHeads x splits, padded to whole cache lines
  Part* const means_;        // splits x kHeads x kValueWidth
  Rendezvous<>* const meeting_;
  const int splits_;
  const float scale_;
};

}  // namespace mla
