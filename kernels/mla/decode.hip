// MLA decode over the bf16 cache. One wave takes all 16 heads of a query and one part of its keys,
// and keeps a running softmax; a second kernel merges the parts. Both products are transposed, so
// that a lane keeps one head, and the scores leave the first MFMA as the second wants them.

/* hipsmith
target: gfx950
glue: glue.py
parameters:
  splits: {default: 8, values: [1, 2, 4, 8, 16, 32, 64]}  # parts of a sequence
search:
  - kvseqlen >= 32 * splits
*/

#include "common/scratch.h"
#include "gfx950/intrinsics.h"

namespace decode {

using namespace gfx950;
using bf16x8 = Vector<__bf16, 8>;

constexpr int kHeads = 16, kKeyWidth = 576, kValueWidth = 512;
constexpr int kStep = 32;                   // keys that a wave takes at a time
constexpr int kKeySlices = kKeyWidth / 32;  // an MFMA sums over 32
constexpr int kPanels = kValueWidth / 128;  // 16 lanes read 8 values each
constexpr float kHidden = -1e30f;           // finite, so that a part may be empty

// The members follow the arguments of launch() in glue.py.
struct Problem {
  const __bf16* q;       // queries x kHeads x kKeyWidth
  const __bf16* cache;   // tokens x kKeyWidth; a token's values are the start of its key
  const int* kv_indptr;  // where each sequence starts
  __bf16* output;        // queries x kHeads x kValueWidth
  int batchsize, qseqlen, kvseqlen;
  float sm_scale;
};

// One head's attention over one part of the keys, before the division by `weight`.
struct alignas(16) Part {
  float values[kValueWidth];
  float peak, weight;
};

INLINE bf16x8 load8(const __bf16* from) { return *reinterpret_cast<const bf16x8*>(from); }

INLINE f32x4 multiply(bf16x8 rows, bf16x8 columns, f32x4 sum) {
  return __builtin_amdgcn_mfma_f32_16x16x32_bf16(rows, columns, sum, 0, 0, 0);
}

template <class Config>
__global__ __launch_bounds__(kLanes) void attend(Problem p, Part* parts) {
  const int query = blockIdx.x, split = blockIdx.y;
  const int index = lane_id() % 16, group = lane_id() / 16;

  // A query does not see the tokens of the queries after it.
  const int sequence = query / p.qseqlen, later = p.qseqlen - 1 - query % p.qseqlen;
  const int length = p.kv_indptr[sequence + 1] - p.kv_indptr[sequence] - later;
  const int span = ceil_div(length, Config::splits * kStep) * kStep;
  const int end = min(length, (split + 1) * span);
  const __bf16* cache = p.cache + size_t(p.kv_indptr[sequence]) * kKeyWidth;
  const auto row = [&](int key) { return cache + min(key, end - 1) * kKeyWidth; };

  bf16x8 q[kKeySlices];
#pragma unroll
  for (int s = 0; s < kKeySlices; ++s) {
    q[s] = load8(p.q + (query * kHeads + index) * kKeyWidth + 32 * s + 8 * group);
  }

  f32x4 sums[kPanels][8] = {};
  float peak = kHidden, weight = 0;
  for (int first = split * span; first < end; first += kStep) {
    const auto own_key = [&](int i) { return first + i / 4 * 16 + 4 * group + i % 4; };

    f32x4 products[2] = {};
#pragma unroll
    for (int s = 0; s < kKeySlices; ++s) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const bf16x8 keys = load8(row(first + 16 * half + index) + 32 * s + 8 * group);
        products[half] = multiply(keys, q[s], products[half]);
      }
    }

    float scores[8], highest = peak;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      scores[i] = own_key(i) < end ? products[i / 4][i % 4] * p.sm_scale : kHidden;
      highest = fmaxf(highest, scores[i]);
    }
    highest = fmaxf(highest, __shfl_xor(highest, 16));
    highest = fmaxf(highest, __shfl_xor(highest, 32));

    const float decay = __expf(peak - highest);
    peak = highest;
    weight *= decay;
    bf16x8 weights;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      weights[i] = __bf16(__expf(scores[i] - peak));
      weight += float(weights[i]);
    }

    // A lane reads 8 columns of its 8 keys. Each column goes to an MFMA of its own.
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      bf16x8 values[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] = load8(row(own_key(i)) + 128 * panel + 8 * index);
#pragma unroll
      for (int c = 0; c < 8; ++c) {
        bf16x8 column;
#pragma unroll
        for (int i = 0; i < 8; ++i) column[i] = values[i][c];
        sums[panel][c] = multiply(column, weights, sums[panel][c] * decay);
      }
    }
  }

  weight += __shfl_xor(weight, 16);
  weight += __shfl_xor(weight, 32);
  Part& part = parts[(query * kHeads + index) * Config::splits + split];
#pragma unroll
  for (int panel = 0; panel < kPanels; ++panel) {
#pragma unroll
    for (int i = 0; i < 32; ++i)
      part.values[128 * panel + 32 * group + i] = sums[panel][i % 8][i / 8];
  }
  if (group == 0) part.peak = peak, part.weight = weight;
}

// A workgroup for each head of each query.
template <class Config>
__global__ __launch_bounds__(kValueWidth) void merge(const Part* parts, __bf16* output) {
  parts += blockIdx.x * Config::splits;
  float peak = kHidden, sum = 0, weight = 0;
  for (int i = 0; i < Config::splits; ++i) peak = fmaxf(peak, parts[i].peak);
  for (int i = 0; i < Config::splits; ++i) {
    const float share = __expf(parts[i].peak - peak);
    sum += share * parts[i].values[threadIdx.x];
    weight += share * parts[i].weight;
  }
  output[blockIdx.x * kValueWidth + threadIdx.x] = __bf16(sum / weight);
}

template <class Config>
void launch(Problem p) {
  const int queries = p.batchsize * p.qseqlen, heads = queries * kHeads;
  Part* parts = static_cast<Part*>(scratch<Config>(sizeof(Part) * heads * Config::splits));
  if (!parts) return;
  attend<Config><<<dim3(queries, Config::splits), kLanes>>>(p, parts);
  merge<Config><<<heads, kValueWidth>>>(parts, p.output);
}

}  // namespace decode
