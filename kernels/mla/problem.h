// MLA decode: 16 heads attend to one cache, whose tokens are keys of 576. A token's value is the
// first 512 of its key.
#pragma once

#include "../tiles/tiles.h"

namespace mla {

using namespace tiles;

constexpr int kHeads = 16, kKeyWidth = 576, kValueWidth = 512;
constexpr int kWaves = 4;  // in a workgroup: one for each SIMD
constexpr int kThreads = kWaves * kLanes;
constexpr int kWaveTokens = 16;  // whose scores one wave computes in a step

// Sequences are split until every compute unit has a part, and no further. So all parts can be
// running at once, and glue.py can set aside room for their results.
constexpr int kMostParts = 256, kPartBytes = kHeads * (kValueWidth * 2 + 8);

// The members follow the arguments of launch() in glue.py.
struct Problem {
  const bf16* q;           // queries x kHeads x kKeyWidth
  const void* bf16_cache;  // cache_tokens x kKeyWidth, as are the other two
  const void *fp8_cache, *fp8_scale;
  const void *mxfp4_cache, *mxfp4_scales;
  long mxfp4_scales_stride, cache_tokens;
  const int* kv_indptr;  // where each sequence starts, and the last ends
  char* parts;
  bf16* output;            // queries x kHeads x kValueWidth
  int batchsize, qseqlen;  // sequences, and the queries of each
  int kvseqlen;            // only a guess: kv_indptr has the lengths
  float sm_scale;
};

}  // namespace mla
