// A query's heads pass through LDS on their way in, and the results on their way out: the matrix
// cores want a lane for each head, and memory wants neighbouring lanes on neighbouring bytes.
#pragma once

#include "../tiles/registers/quantize_rows.h"
#include "problem.h"

namespace mla {

class Heads {
 public:
  INLINE void copy_async(const bf16* q, size_t query) {
    tile_.copy_async(GlobalTile(q + query * kHeads * kKeyWidth, kHeads, kKeyWidth));
  }

  // Every wave gets all heads, but quantises only four. The copy must have landed.
  template <class Query>
  INLINE RowScaled<Query> operand() {
    using PerHead = typename Query::PerRow;
    if constexpr (kSame<typename Query::Element, fp8>) {
      __shared__ SharedTile<fp8, kHeads, kKeyWidth> codes;
      __shared__ SharedTile<float, kHeads, 1> scales;
      using Own = RegisterTile<bf16, kHeads / kWaves, kKeyWidth, RowLayout<16, 4>>;
      const int first = wave_id<kWaves>() * Own::kRows;
      const auto quantized = quantize_rows(load<Own>(tile_, first));
      store(codes, quantized.codes, first);
      store(scales, quantized.scales, first);
      lds_barrier();
      return {load<Query>(codes), load<PerHead>(scales)};
    } else {
      return {load<Query>(tile_), full<PerHead>(1)};
    }
  }

  // A wave's result for the columns from `first` on, laid out for a store. A barrier must
  // lie between operand() and this.
  template <class Result>
  INLINE auto in_rows(const Result& result, int first) {
    store(tile_, result, 0, first);
    lanes_barrier();
    return load<RegisterTile<bf16, kHeads, Result::kColumns, RowLayout<16, 8>>>(tile_, 0, first);
  }

 private:
  SharedTile<bf16, kHeads, kKeyWidth, kWaves> tile_;
};

}  // namespace mla
