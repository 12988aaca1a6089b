// Which query a workgroup takes, and which tokens of its sequence.
#pragma once

#include "problem.h"

namespace mla {

// Neighbouring tokens of the cache. A count below one means none.
struct Tokens {
  int first, count;

  INLINE Tokens from(int skipped) const { return {first + skipped, count - skipped}; }

  // Their rows of an array that has `width` elements for each token.
  template <class T>
  INLINE GlobalTile<const T> rows(const void* array, int width = kKeyWidth) const {
    return GlobalTile(static_cast<const T*>(array), first + count, width).from(first);
  }

  bool operator==(const Tokens&) const = default;
};

// What a recipe may fix. A kernel reads these only if it has not.
struct Sizes {
  int batchsize, qseqlen, kvseqlen;

  template <class Config>
  constexpr Sizes under() const {
    return {fixed_or(Config::batchsize, batchsize), fixed_or(Config::qseqlen, qseqlen),
            fixed_or(Config::kvseqlen, kvseqlen)};
  }

  constexpr int queries() const { return batchsize * qseqlen; }

  constexpr int splits(int most) const {
    const int fit = kMostParts / queries();
    return fit < 1 ? 1 : fit < most ? fit : most;
  }
};

// The grid is queries by splits.
template <class Config>
struct Work {
  INLINE Work(Sizes given, const int* kv_indptr)
      : sizes(given.under<Config>()), start(kv_indptr[sequence]), end(kv_indptr[sequence + 1]) {}

  INLINE Tokens tokens() const { return own_part(start, end - start); }

  // The same if all sequences have the usual length. It needs no trip to memory.
  INLINE Tokens guess(int cache_tokens) const {
    const uint32_t first = min(sequence * sizes.kvseqlen, uint32_t(cache_tokens));
    return own_part(first, min(sizes.kvseqlen, int(cache_tokens - first)));
  }

  const Sizes sizes;
  const uint32_t query = blockIdx.x, sequence = query / sizes.qseqlen;
  const int split = blockIdx.y, splits = sizes.splits(Config::splits);
  const int start, end;

 private:
  // Parts are equal, and a whole number of steps. A query does not see those after it.
  INLINE Tokens own_part(int first, int length) const {
    length = max(length - int(sizes.qseqlen - 1 - query % sizes.qseqlen), 0);
    const uint32_t unit = splits * Config::tokens;
    const int span = (length + unit - 1) / unit * Config::tokens;
    return {first + split * span, min(span, length - split * span)};
  }
};

}  // namespace mla
