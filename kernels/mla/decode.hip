// MLA decode. A workgroup takes one query and a part of its sequence, which it reads once, straight
// to LDS. Each wave has all heads. In a step it computes the scores of 16 tokens, learns those of
// the other waves, and weighs its own quarter of the values' columns.
//
// It takes 16 heads, keys of 576 and values of 512, any number of sequences and any lengths. Each
// sequence has the same number of queries, which belong to its last tokens.

/* hipsmith
target: gfx950
glue: glue.py
parameters:
  # The cache to read: bf16, FP8 or MXFP4. That trades error for time, which is not for the tuner.
  cache_bits: {default: 8, values: [16, 8, 4], searched: false}
  tokens: {default: 64, values: [32, 64]}  # in a step
  stages: {default: 3, values: [2, 3, 4, 5, 6]}  # steps that LDS holds
  splits: {default: 8, values: [1, 2, 4, 8, 16, 32, 64]}  # parts of a sequence, at most
  one_launch: {default: false}  # the parts wait for one another, instead of for a second launch
  fp8_parts: {default: false}  # their results cross memory in FP8, instead of bf16
derived:
  stage_bytes: ceil_div(tokens * 72 * cache_bits, 4096) * 4096 + (2048 if cache_bits == 4 else 0)
  converted_bytes: 13312 if cache_bits == 8 else tokens * 1152 if cache_bits == 4 else 0
require:
  stages * stage_bytes + converted_bytes <= 136 * 1024: the stages must fit in LDS
  splits > 1 or not one_launch: a whole sequence has nobody to wait for
  cache_bits == 8 or not fp8_parts: only a mean of FP8 is sure to lie in its range
search:
  - splits > 1 or not fp8_parts
  - 64 <= batchsize * qseqlen * splits <= 256 or splits == 1 and batchsize * qseqlen > 128
*/

#include "cache.h"
#include "output.h"

namespace decode {

using namespace mla;

// The arguments come one by one, because only so are they preloaded into SGPRs. A bound of twice
// the threads keeps the sums out of AGPRs, where no vector instruction could scale them.
template <class Config>
__global__ __launch_bounds__(2 * kThreads) void attend(const bf16* q, const void* codes,
                                                       const void* scales, const int* kv_indptr,
                                                       bf16* result, char* parts, int cache_tokens,
                                                       float sm_scale, int scales_stride,
                                                       Sizes sizes) {
  using Kv = Cache<Config::cache_bits, Config::tokens>;
  using Element = typename Kv::Element;
  using Scores = Accumulator<kHeads, Config::tokens>;
  using Values = Operand<Element, kValueWidth / kWaves, Config::tokens, 16, Scores::kRun>;
  __shared__ typename Kv::Stage stages[Config::stages];
  __shared__ SharedTile<float, kHeads, Config::tokens> all_scores;

  const int wave = wave_id<kWaves>();
  const Work<Config> work(sizes, kv_indptr);
  const Kv cache{codes, scales, scales_stride};
  const Output<Config> output(result, parts, work.query, work.splits, cache.scale);

  // The first copies do not wait for kv_indptr. If they guessed wrong, they are made again.
  Tokens tokens = work.guess(cache_tokens);
  const auto steps = [&] { return max(ceil_div(tokens.count, Config::tokens), 1); };
  copy_query_async(q, work.query);
  const auto pages = output.prefetch_pages();
  Pipeline pipeline(stages, steps(), [&](auto& stage, int step) {
    return cache.fill(stage, tokens.from(step * Config::tokens));
  });
  pipeline.wait_for_earlier_copies();
  const auto query = query_operand<typename Kv::Keys>();
  if (tokens != work.tokens()) [[unlikely]] {
    tokens = work.tokens();
    pipeline.restart(steps());
  }

  const auto scale = query.scales * (cache.scale * sm_scale * kLog2e);
  OnlineSoftmax<Scores, kSame<Element, fp8> ? 8 : 0> softmax;
  Accumulator<kHeads, Values::kRows> sums{};
  for (int step = 0; step < steps(); ++step) {
    const auto& stage = pipeline.next();
    if (const int first = wave * kWaveTokens; first < Config::tokens) {
      Accumulator<kHeads, kWaveTokens> scores{};
      mma(scores, query.codes, Kv::keys(stage, first));
      const int left = tokens.count - step * Config::tokens - first;
      store(all_scores, mask_from(scores * scale, left), 0, first);
    }
    lds_barrier();
    const auto scores = load<Scores>(all_scores);
    const auto values = load_transposed<Values>(Kv::values(stage), 0, wave * Values::kRows);
    schedule_fence();  // so that the softmax hides those reads
    const auto weights = softmax.weigh(scores, sums);
    mma(sums, convert<Element>(weights), values);
  }
  keep(pages);
  output.put(work.split, wave, softmax, sums);
}

template <class Config>
__global__ __launch_bounds__(kThreads) void merge(const void* scales, bf16* result, char* parts,
                                                  int splits) {
  const float scale = Cache<Config::cache_bits, Config::tokens>{nullptr, scales, 0}.scale;
  const Output<Config> output(result, parts, blockIdx.x, splits, scale);
  output.merge(blockIdx.y * kWaves + wave_id<kWaves>());
}

template <class Config>
void launch(Problem p) {
  constexpr int kBits = Config::cache_bits;
  const void* codes = kBits == 16 ? p.bf16_cache : kBits == 8 ? p.fp8_cache : p.mxfp4_cache;
  const void* scales = kBits == 8 ? p.fp8_scale : p.mxfp4_scales;
  const Sizes sizes{p.batchsize, p.qseqlen, p.kvseqlen};
  const int queries = sizes.queries(), splits = sizes.splits(Config::splits);
  attend<Config><<<dim3(queries, splits), kThreads>>>(p.q, codes, scales, p.kv_indptr, p.output,
                                                      p.parts, p.cache_tokens, p.sm_scale,
                                                      p.mxfp4_scales_stride, sizes);
  if constexpr (Config::splits > 1 && !Config::one_launch) {
    const dim3 grid(queries, Output<Config>::kSlices / kWaves);
    if (splits > 1) merge<Config><<<grid, kThreads>>>(scales, p.output, p.parts, splits);
  }
}

}  // namespace decode
