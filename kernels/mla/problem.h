// MLA decode: 16 heads attend to one cache, whose tokens are keys of 576. A token's value is the
// first 512 of its key.
#pragma once

#include "../tiles/memory/global.h"
#include "../tiles/memory/shared.h"

namespace mla {

using namespace tiles;

constexpr int kHeads = 16, kKeyWidth = 576, kValueWidth = 512;
constexpr int kWaves = 4;  // in a workgroup: one for each SIMD
constexpr int kThreads = kWaves * kLanes;
constexpr int kWaveTokens = 16;  // whose scores one wave computes in a step

// What a workgroup leaves if it has only a part of a sequence. glue.py allocates them.
struct alignas(128) Part {
  bf16 mean[kHeads][kValueWidth];
  float log_total[kHeads];
};

// The members follow the arguments of launch() in glue.py.
struct Problem {
  const bf16* q;           // queries x kHeads x kKeyWidth
  const void* bf16_cache;  // cache_tokens x kKeyWidth, as are the other two
  const void *fp8_cache, *fp8_scale;
  const void *mxfp4_cache, *mxfp4_scales;
  long mxfp4_scales_stride, cache_tokens;
  const int* kv_indptr;  // where each sequence starts, and the last ends
  Part* parts;
  bf16* output;            // queries x kHeads x kValueWidth
  int batchsize, qseqlen;  // sequences, and the queries of each
  int kvseqlen;            // only a guess: kv_indptr has the lengths
  float sm_scale;
};

INLINE GlobalTile<bf16> output_of(bf16* output, size_t query) {
  return {output + query * kHeads * kValueWidth, kHeads, kValueWidth};
}

// Neighbouring tokens of the cache. A count below one means none.
struct Tokens {
  int first, count;

  INLINE Tokens from(int skipped) const { return {first + skipped, count - skipped}; }

  // Part `part` of `parts` equal ones, each a whole number of steps.
  INLINE Tokens share(int part, uint32_t parts, uint32_t step) const {
    const int span = (max(count, 0) + parts * step - 1) / (parts * step) * step;
    return {first + part * span, min(span, count - part * span)};
  }

  INLINE Tokens below(int end) const { return {first, min(count, end - first)}; }

  // Their rows of an array that has `width` elements for each token.
  template <class T>
  INLINE GlobalTile<const T> rows(const void* array, int width = kKeyWidth) const {
    return GlobalTile(static_cast<const T*>(array), first + count, width).from(first);
  }

  bool operator==(const Tokens&) const = default;
};

}  // namespace mla
