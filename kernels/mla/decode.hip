// MLA decode. A workgroup takes one query and a part of its sequence, which it reads once, straight
// to LDS. In each step the waves divide the tokens to get the scores, and then the values' columns.
//
// It takes 16 heads, keys of 576 and values of 512, any number of sequences and any lengths. Each
// sequence has the same number of queries, which belong to its last tokens.

/* hipsmith
target: gfx950
glue: glue.py
parameters:
  cache_bits: {default: 8, values: [16, 8, 4]}  # the cache to read: bf16, FP8 or MXFP4
  tokens: {default: 64, values: [32, 64]}  # in a step
  stages: {default: 3, values: [2, 3, 4, 5, 6]}  # steps that LDS holds
  splits: {default: 8, values: [1, 2, 4, 8, 16, 32, 64]}  # parts of a sequence, at most
  one_launch: {default: false}  # the parts wait for one another, instead of for a second launch
derived:
  stage_bytes: ceil_div(tokens * 72 * cache_bits, 4096) * 4096 + (2048 if cache_bits == 4 else 0)
  converted_bytes: 13312 if cache_bits == 8 else tokens * 1152 if cache_bits == 4 else 0
require:
  stages * stage_bytes + converted_bytes <= 136 * 1024: the stages must fit in LDS
  splits > 1 or not one_launch: a whole sequence has nobody to wait for
search:
  - cache_bits == 8  # the others trade error for time, which is not the tuner's to decide
  - 64 <= batchsize * qseqlen * splits <= 256 or splits == 1 and batchsize * qseqlen > 128
*/

#include "../tiles/schedule/pipeline.h"
#include "../tiles/schedule/split.h"
#include "cache.h"
#include "heads.h"
#include "merge.h"

namespace decode {

using namespace mla;

// Sequences are split until every compute unit has work, and no further: so there is room for all
// the parts, and all can be running at once.
constexpr int kMostParts = 256;

template <class Config>
constexpr int splits_for(int queries) {
  const int fit = kMostParts / fixed_or(Config::batchsize * Config::qseqlen, queries);
  return fit < 1 ? 1 : fit < Config::splits ? fit : Config::splits;
}

template <class Config>
using PartsOf = Parts<Config::splits, Config::one_launch ? kSc1 : 0>;

__device__ Rendezvous<> meetings[kMostParts];

// Each wave has all heads, and in a step the scores of 16 tokens and a quarter of the values.
//
// The arguments come one by one, because only so are they preloaded into SGPRs. A bound of twice
// the threads keeps the sums out of AGPRs, where no vector instruction could scale them.
template <class Config>
__global__ __launch_bounds__(2 * kThreads) void attend(const bf16* q, const void* codes,
                                                       const void* scales, const int* kv_indptr,
                                                       bf16* output, Part* all_parts,
                                                       int cache_tokens, float sm_scale,
                                                       int queries, int qseqlen, int kvseqlen,
                                                       int scales_stride) {
  using Kv = Cache<Config::cache_bits, Config::tokens>;
  using Element = typename Kv::Element;
  using Scores = Accumulator<kHeads, Config::tokens>;
  using Values = Operand<Element, kValueWidth / kWaves, Config::tokens, 16, Scores::kRun>;
  __shared__ typename Kv::Stage stages[Config::stages];
  __shared__ SharedTile<float, kHeads, Config::tokens> all_scores;
  __shared__ Heads heads;

  const int query = blockIdx.x, split = blockIdx.y, splits = splits_for<Config>(queries);
  const int wave = wave_id<kWaves>(), own_tokens = wave * kWaveTokens,
            own_columns = wave * Values::kRows;
  qseqlen = fixed_or(Config::qseqlen, qseqlen), kvseqlen = fixed_or(Config::kvseqlen, kvseqlen);
  const uint32_t sequence = query / qseqlen;
  const auto own_part = [&](int first, int length) {
    const int unseen = qseqlen - 1 - query % qseqlen;  // the tokens of later queries
    return Tokens{first, length - unseen}.share(split, splits, Config::tokens);
  };
  const int start = kv_indptr[sequence], end = kv_indptr[sequence + 1];
  const Kv cache(codes, scales, scales_stride);
  const PartsOf<Config> parts(all_parts, query, splits);
  const auto result = output_of(output, query);

  // kv_indptr is a trip to memory away, so the first copies guess that the lengths are equal.
  Tokens tokens = own_part(sequence * kvseqlen & INT32_MAX, kvseqlen).below(cache_tokens);
  const auto steps = [&] { return max(ceil_div(tokens.count, Config::tokens), 1); };
  heads.copy_async(q, query);
  const Vector<uint32_t, 3> pages{
      prefetch(result.data), splits > 1 ? parts.prefetch(split) : 0,
      Config::one_launch && splits > 1 ? prefetch<kSc1>(&meetings[query]) : 0};
  Pipeline pipeline(stages, steps(), [&](auto& stage, int step) {
    return cache.fill(stage, tokens.from(step * Config::tokens));
  });
  pipeline.wait_for_earlier_copies();
  const auto [q_codes, q_scales] = heads.operand<typename Kv::Keys>();
  if (const Tokens real = own_part(start, end - start); real != tokens) [[unlikely]] {
    tokens = real;
    pipeline.restart(steps());
  }

  const auto scale = q_scales * (cache.scale * sm_scale * kLog2e);
  OnlineSoftmax<Scores, kSame<Element, fp8> ? 8 : 0> softmax;
  Accumulator<kHeads, Values::kRows> sums{};
  for (int step = 0; step < steps(); ++step) {
    const auto& stage = pipeline.next();
    if (own_tokens < Config::tokens) {
      Accumulator<kHeads, kWaveTokens> scores{};
      mma(scores, q_codes, Kv::keys(stage, own_tokens));
      const int left = tokens.count - step * Config::tokens - own_tokens;
      store(all_scores, mask_from(scores * scale, left), 0, own_tokens);
    }
    lds_barrier();
    const auto scores = load<Scores>(all_scores);
    const auto values = load_transposed<Values>(Kv::values(stage), 0, own_columns);
    schedule_fence();  // so that the softmax hides those reads
    const auto weights = softmax.weigh(scores, sums);
    mma(sums, convert<Element>(weights), values);
  }
  keep(pages);

  const auto mean = heads.in_rows(convert<bf16>(softmax.normalize(sums, cache.scale)), own_columns);
  if (splits == 1) return store(result, mean, 0, own_columns);
  parts.put(split, own_columns, mean, softmax.log_total());
  if constexpr (Config::one_launch) {
    meetings[query].wait_for_workgroups(splits);
    for (int slice = split * kWaves + wave; slice < parts.kSlices; slice += splits * kWaves)
      parts.merge(slice, result);
  }
}

template <class Config>
__global__ __launch_bounds__(kThreads) void merge(Part* all_parts, bf16* output, int queries) {
  const PartsOf<Config> parts(all_parts, blockIdx.x, splits_for<Config>(queries));
  parts.merge(blockIdx.y * kWaves + wave_id<kWaves>(), output_of(output, blockIdx.x));
}

template <class Config>
void launch(Problem p) {
  constexpr int kBits = Config::cache_bits;
  const void* codes = kBits == 16 ? p.bf16_cache : kBits == 8 ? p.fp8_cache : p.mxfp4_cache;
  const void* scales = kBits == 8 ? p.fp8_scale : p.mxfp4_scales;
  const int queries = p.batchsize * p.qseqlen, splits = splits_for<Config>(queries);
  attend<Config><<<dim3(queries, splits), kThreads>>>(p.q, codes, scales, p.kv_indptr, p.output,
                                                      p.parts, p.cache_tokens, p.sm_scale, queries,
                                                      p.qseqlen, p.kvseqlen, p.mxfp4_scales_stride);
  if constexpr (Config::splits > 1 && !Config::one_launch) {
    const dim3 grid(queries, PartsOf<Config>::kSlices / kWaves);
    if (splits > 1) merge<Config><<<grid, kThreads>>>(p.parts, p.output, queries);
  }
}

}  // namespace decode
