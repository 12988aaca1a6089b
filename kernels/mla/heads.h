// A query's heads pass through LDS on their way in, and the results on their way out: the matrix
// cores want a lane for each head, and memory wants neighbouring lanes on neighbouring bytes.
#pragma once

#include "problem.h"

namespace mla {

template <class T>
INLINE auto& shared_heads() {
  __shared__ SharedTile<T, kHeads, kKeyWidth, kWaves> tile;
  return tile;
}

INLINE void copy_query_async(const bf16* q, size_t query) {
  shared_heads<bf16>().copy_async(GlobalTile(q + query * kHeads * kKeyWidth, kHeads, kKeyWidth));
}

// Once that copy has landed. Every wave gets all heads, but quantises only four.
template <class Query>
INLINE RowScaled<Query> query_operand() {
  using PerHead = typename Query::PerRow;
  if constexpr (kSame<typename Query::Element, fp8>) {
    __shared__ SharedTile<float, kHeads, 1> scales;
    using Own = RegisterTile<bf16, kHeads / kWaves, kKeyWidth, RowLayout<16, 4>>;
    const int first = wave_id<kWaves>() * Own::kRows;
    const auto quantized = quantize_rows(load<Own>(shared_heads<bf16>(), first));
    store(shared_heads<fp8>(), quantized.codes, first);
    store(scales, quantized.scales, first);
    lds_barrier();
    return {load<Query>(shared_heads<fp8>()), load<PerHead>(scales)};
  } else {
    return {load<Query>(shared_heads<bf16>()), full<PerHead>(1)};
  }
}

// Stores a wave's columns of all heads. A barrier must lie between query_operand and this.
template <int Policy = 0, class T, class Sums>
INLINE void store_heads(T* heads, const Sums& sums, int wave) {
  constexpr int kRun = 16 / sizeof(T), kColumns = Sums::kColumns;
  using InRows = RegisterTile<T, kHeads, kColumns, RowLayout<kColumns / kRun, kRun>>;
  store(shared_heads<T>(), convert<T>(sums), 0, wave * kColumns);
  lanes_barrier();
  const auto rows = load<InRows>(shared_heads<T>(), 0, wave * kColumns);
  store<Policy>(GlobalTile(heads, kHeads, kValueWidth), rows, 0, wave * kColumns);
}

}  // namespace mla
