// A mixture of experts in plain steps, a kernel each: group the tokens by expert, quantise them,
// multiply by the gate and up weights, quantise again, multiply by the down weights, and add up.
// A slot is one token's choice of one expert; a wave multiplies 16 slots by 16 columns at a time.

/* hipsmith
target: gfx950
glue: glue.py
parameters:
  waves: {default: 4, values: [1, 2, 4, 8]}  # in a workgroup of a GEMM
  down_tiles: {default: 2, values: [1, 2, 4]}  # of 16 columns, for each wave
require:
  waves * down_tiles <= 16: a workgroup's columns must divide 256
*/

#include "common/scratch.h"
#include "gfx950/quantize.h"

namespace experts {

using namespace gfx950;
using mxfp4::kBlock;

constexpr int kEdge = 16;      // of an MFMA's tile
constexpr int kThreads = 256;  // in the kernels that are no GEMM

// A matrix in MXFP4, by blocks of 32 along its rows.
struct Matrix {
  u32x4* codes;
  uint8_t* scales;

  INLINE Fragment operator[](uint32_t block) const { return {codes[block], scales[block]}; }
};

// The members follow the arguments of launch() in glue.py.
struct Problem {
  const uint16_t* hidden;  // bs x dhidden, bf16
  u32x4* gate_up;          // experts x 2 dexpert x dhidden
  uint8_t* gate_up_scales;
  u32x4* down;  // experts x dhidden x dexpert
  uint8_t* down_scales;
  const float* topk_weights;  // for each slot
  const int* topk_ids;
  __bf16* output;  // bs x dhidden
  int bs, dhidden, dexpert, nroutedexperts, nsharedexperts, nexpertspertoken;

  __host__ __device__ int choices() const { return nexpertspertoken + nsharedexperts; }
};

// What one kernel leaves for the next.
struct Stages {
  int* counts;  // of each expert's slots
  int* slots;   // experts x bs
  Matrix hidden;
  __bf16* inner;  // slots x dexpert
  Matrix quantized_inner;
  float* results;  // slots x dhidden
};

// A wave for each expert.
__global__ __launch_bounds__(kLanes) void group_slots(Problem p, Stages s) {
  const int expert = blockIdx.x, slots = p.bs * p.choices();
  int count = 0;
  for (int first = 0; first < slots; first += kLanes) {
    const int slot = first + lane_id();
    const bool is_own = slot < slots && p.topk_ids[slot] == expert;
    const uint64_t own = __ballot(is_own), before = (uint64_t{1} << lane_id()) - 1;
    if (is_own) s.slots[expert * p.bs + count + __popcll(own & before)] = slot;
    count += __popcll(own);
  }
  if (lane_id() == 0) s.counts[expert] = count;
}

// aiter's MoE rounds a tie away from zero, and the hardware to even. Adding half a step of bf16
// moves a tie outward and no other value across a boundary.
template <int Byte>
INLINE uint32_t put_codes(uint32_t codes, uint32_t pair, uint32_t scale) {
  const float low = bit_cast<float>(pair << 16 | 0x8000);
  const float high = bit_cast<float>((pair & 0xFFFF0000) | 0x8000);
  const float divisor = bit_cast<float>(scale << 23);
  return __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(codes, low, high, divisor, Byte);
}

// A thread for each block.
__global__ __launch_bounds__(kThreads) void quantize_blocks(const void* from, Matrix to,
                                                            int blocks) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= blocks) return;
  const BlockPart<1> block = static_cast<const BlockPart<1>*>(from)[index];
  const uint32_t scale = block.scale();
  u32x4 codes;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const u32x4 pairs = block.pieces[i];
    const uint32_t low = put_codes<1>(put_codes<0>(0, pairs[0], scale), pairs[1], scale);
    codes[i] = put_codes<3>(put_codes<2>(low, pairs[2], scale), pairs[3], scale);
  }
  to.codes[index] = codes;
  to.scales[index] = scale;
}

// For each slot of the workgroup's expert, the row of x at slot / slots_per_row times Tiles tiles
// of w, `spacing` rows apart. A lane hands `store` a slot and four neighbouring sums of each tile.
template <int Tiles, class Store>
INLINE void multiply(Problem p, Stages s, Matrix x, int slots_per_row, Matrix w, int first_row,
                     int spacing, int k, Store store) {
  const int expert = blockIdx.y, count = s.counts[expert];
  const uint32_t index = lane_id() % kEdge, blocks = k / kBlock;
  for (int first = 0; first < count; first += kEdge) {
    const int place = first + index, slot = s.slots[expert * p.bs + min(place, count - 1)];
    f32x4 sums[Tiles] = {};
    for (uint32_t step = 0; step < blocks; step += kLanes / kEdge) {
      const uint32_t block = step + lane_id() / kEdge;
      const Fragment values = x[slot / slots_per_row * blocks + block];
#pragma unroll
      for (int t = 0; t < Tiles; ++t) {
        sums[t] =
            mfma<0, 0>(w[(first_row + t * spacing + index) * blocks + block], values, sums[t]);
      }
    }
#pragma unroll
    for (int t = 0; t < Tiles; ++t) pin(sums[t]);
    if (place < count) store(slot, sums);
  }
}

template <class Config>
INLINE int first_column(int tiles) {
  return (blockIdx.x * Config::waves + wave_id<Config::waves>()) * tiles * kEdge;
}

INLINE int lane_column() { return lane_id() / kEdge * 4; }

template <class Config>
__global__ __launch_bounds__(Config::waves* kLanes) void gate_and_up(Problem p, Stages s) {
  const int column = first_column<Config>(1), row = blockIdx.y * 2 * p.dexpert + column;
  const auto store = [&](int slot, const f32x4* sums) {
    __bf16* inner = s.inner + slot * p.dexpert + column + lane_column();
    for (int i = 0; i < 4; ++i)
      inner[i] = __bf16(sums[0][i] / (1 + expf(-sums[0][i])) * sums[1][i]);
  };
  const Matrix weights{p.gate_up, p.gate_up_scales};
  multiply<2>(p, s, s.hidden, p.choices(), weights, row, p.dexpert, p.dhidden, store);
}

template <class Config>
__global__ __launch_bounds__(Config::waves* kLanes) void down(Problem p, Stages s) {
  const int column = first_column<Config>(Config::down_tiles);
  const auto store = [&](int slot, const f32x4* sums) {
    float* results = s.results + size_t(slot) * p.dhidden + column + lane_column();
    for (int t = 0; t < Config::down_tiles; ++t) {
      *reinterpret_cast<f32x4*>(results + t * kEdge) = sums[t] * p.topk_weights[slot];
    }
  };
  multiply<Config::down_tiles>(p, s, s.quantized_inner, 1, {p.down, p.down_scales},
                               blockIdx.y * p.dhidden + column, kEdge, p.dexpert, store);
}

__global__ __launch_bounds__(kThreads) void add_choices(Problem p, Stages s) {
  const size_t token = blockIdx.y, column = blockIdx.x * kThreads + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < p.choices(); ++i) {
    sum += s.results[(token * p.choices() + i) * p.dhidden + column];
  }
  p.output[token * p.dhidden + column] = __bf16(sum);
}

// Each Id has memory of its own, which lasts from call to call.
template <int Id>
struct Buffer {
  template <class T>
  static bool reserve(T*& pointer, size_t count) {
    return (pointer = static_cast<T*>(scratch<Buffer>(count * sizeof(T))));
  }
};

template <class Config>
void launch(Problem p) {
  const int experts = p.nroutedexperts + p.nsharedexperts;
  const size_t slots = p.bs * p.choices();
  const int hidden_blocks = p.bs * p.dhidden / kBlock, inner_blocks = slots * p.dexpert / kBlock;
  Stages s;
  if (!(Buffer<0>::reserve(s.counts, experts) && Buffer<1>::reserve(s.slots, experts * p.bs) &&
        Buffer<2>::reserve(s.hidden.codes, hidden_blocks) &&
        Buffer<3>::reserve(s.hidden.scales, hidden_blocks) &&
        Buffer<4>::reserve(s.inner, slots * p.dexpert) &&
        Buffer<5>::reserve(s.quantized_inner.codes, inner_blocks) &&
        Buffer<6>::reserve(s.quantized_inner.scales, inner_blocks) &&
        Buffer<7>::reserve(s.results, slots * p.dhidden))) {
    return;
  }

  constexpr int kGemmThreads = Config::waves * kLanes, kColumns = Config::waves * kEdge;
  const dim3 up_grid(p.dexpert / kColumns, experts);
  const dim3 down_grid(p.dhidden / (kColumns * Config::down_tiles), experts);
  group_slots<<<experts, kLanes>>>(p, s);
  quantize_blocks<<<ceil_div(hidden_blocks, kThreads), kThreads>>>(p.hidden, s.hidden,
                                                                   hidden_blocks);
  gate_and_up<Config><<<up_grid, kGemmThreads>>>(p, s);
  quantize_blocks<<<ceil_div(inner_blocks, kThreads), kThreads>>>(s.inner, s.quantized_inner,
                                                                  inner_blocks);
  down<Config><<<down_grid, kGemmThreads>>>(p, s);
  add_choices<<<dim3(p.dhidden / kThreads, p.bs), kThreads>>>(p, s);
}

}  // namespace experts
