// A small kernel for each piece of the tile library. test_library.py holds them against torch.

#include "tiles/tiles.h"

using namespace tiles;

#define KERNEL(name) extern "C" __global__ __launch_bounds__(256) void name

// c = a * transpose(b), where m and n are at most 64 and 32.
template <class T, int Edge, int K, int Run = 128 / kBits<T>>
INLINE void product(const T* a, const T* b, float* c, int m, int n, int k) {
  Accumulator<64, 32, Edge> sums{};
  for (int first = 0; first < k; first += K) {
    mma(sums, load<Operand<T, 64, K, Edge, Run>>(GlobalTile{a, m, k}, 0, first),
        load<Operand<T, 32, K, Edge, Run>>(GlobalTile{b, n, k}, 0, first));
  }
  store(GlobalTile{c, m, n}, sums);
}

#define PRODUCT(T, edge, k, ...)                                                              \
  KERNEL(mma_##T##_##edge##_##k)(const T* a, const T* b, float* c, int m, int n, int depth) { \
    product<T, edge, k __VA_OPT__(, ) __VA_ARGS__>(a, b, c, m, n, depth);                     \
  }
PRODUCT(bf16, 16, 32)
PRODUCT(bf16, 16, 16, 4)
PRODUCT(bf16, 32, 16)
PRODUCT(fp16, 16, 32)
PRODUCT(fp16, 32, 16)
PRODUCT(fp16, 32, 8, 4)
PRODUCT(fp8, 16, 64)
PRODUCT(fp8, 16, 192)
PRODUCT(fp8, 32, 32)
PRODUCT(fp8, 32, 64)

// x is 32 x 64. Each output has 32 x 64 elements too, or one row or column.
template <class L>
INLINE void arithmetic(const fp16* x, float* mapped, float* rows, float* columns, fp8* codes,
                       float* scales, bf16* widened) {
  using Tile = RegisterTile<fp16, 32, 64, L>;
  const auto tile = convert<float>(load<Tile>(GlobalTile{x, 32, 64}));
  const auto highest = reduce_rows(tile, Max());
  const auto sums = reduce_columns(tile, Sum());
  store(GlobalTile{mapped, 32, 64}, (tile - highest) * sums / 4 + (1 - -tile));
  store(GlobalTile{rows, 32, 1}, highest);
  store(GlobalTile{columns, 1, 64}, sums);
  const auto quantized = quantize_rows(tile);
  store(GlobalTile{codes, 32, 64}, quantized.codes);
  store(GlobalTile{scales, 32, 1}, quantized.scales);
  store(GlobalTile{widened, 32, 64}, convert<bf16>(quantized.codes));
}

#define ARITHMETIC(name, ...)                                                              \
  KERNEL(arithmetic_##name)(const fp16* x, float* a, float* b, float* c, fp8* d, float* e, \
                            bf16* f) {                                                     \
    arithmetic<__VA_ARGS__>(x, a, b, c, d, e, f);                                          \
  }
ARITHMETIC(mma, MmaLayout<16, 4>)
ARITHMETIC(rows, RowLayout<8, 8>)

KERNEL(wave_sum)(const int* x, int* sums, int* lower) {
  sums[lane_id()] = reduce_lanes(x[lane_id()], Sum());
  lower[lane_id()] = sum_of_lower_lanes(x[lane_id()]);
}

// Four waves add x's tiles of 16 x 32 to the rows of y that `to` names, three tiles ahead.
KERNEL(scatter_add)(const float* x, const int* to, int steps, float* y) {
  using Tile = Accumulator<16, 32>;
  __shared__ SharedSums<16, 32> sums;
  sums.clear<4>(16);
  lds_barrier();
  const auto top = [](int step) { return (4 * step + wave_id<4>()) * 16; };
  const auto fetch = [&](int step) { return load<Tile>(GlobalTile{x, 64 * steps, 32}, top(step)); };
  RegisterPipeline<Tile, 3>(steps, fetch).run(fetch, [&](const Tile& tile, int step) {
    sums.add(to[top(step) + Tile::row(0)], tile);
  });
  lds_barrier();
  if (wave_id<4>() == 0) store(GlobalTile{y, 16, 32}, load<Tile>(sums));
}

// Rows `from` of x go to rows `to` of y, 32 of them: through registers, and through LDS.
KERNEL(move_rows)(const bf16* x, int rows, int stride, const int* from, const int* to, bf16* y) {
  using Tile = RegisterTile<bf16, 32, 64, RowLayout<8, 8>>;
  __shared__ SharedTile<bf16, 32, 64> shared;
  const GlobalTile source{x, rows, 56, stride};
  const auto picked = [&](int row) { return from[row]; };
  const auto target = gather<Tile>(GlobalTile{y, 40, 120}, [&](int row) { return to[row]; });
  store(target, load<Tile>(gather<Tile>(source, picked)));
  shared.copy_async(gather<decltype(shared)>(source, picked));
  wait_for_memory<0>();
  store(target, load<Tile>(shared), 0, 64);
}

// The same for 8 rows of bytes, with one word in each lane.
KERNEL(move_words)(const fp8* x, const int* to, fp8* y) {
  using Tile = RegisterTile<fp8, 8, 32, RowLayout<8, 4>>;
  const auto target = gather<Tile>(GlobalTile{y, 8, 32}, [&](int row) { return to[row]; });
  store(target, load<Tile>(GlobalTile{x, 8, 32}));
}

// The last 16 rows of x, each of 64 columns, with the wave's tile hanging over the end.
KERNEL(last_rows)(bf16* x, int rows, int stride, bf16* y) {
  const GlobalTile matrix{x, rows, 64, stride};
  const auto tile = load<Operand<bf16, 32, 64>>(matrix, rows - 16);
  store(GlobalTile{y, 32, 64}, tile);
  store(matrix, tile + tile, rows - 16);
}

// The first and the last 256 floats of one long row trade places.
KERNEL(row_ends)(float* x, int columns) {
  using Tile = RegisterTile<float, 1, 256, RowLayout<64, 4>>;
  const GlobalTile row{x, 1, columns};
  const auto first = load<Tile>(row), last = load<Tile>(row, 0, columns - 256);
  store(row, last);
  store(row, first, 0, columns - 256);
}

// Two waves bring x through a ring, 32 rows a step, and write it back: as it is, and transposed.
template <class T, int Columns, int Edge, int Stages>
INLINE void ring(const T* x, T* same, T* turned, int rows) {
  using Stage = SharedTile<T, 32, Columns, 2>;
  __shared__ Stage stages[Stages], written;
  const int steps = ceil_div(rows, 32);
  Pipeline pipeline(stages, steps, [&](Stage& stage, int step) {
    return stage.template copy_async<kNonTemporal>(GlobalTile{x, rows, Columns}.from(32 * step));
  });
  for (int step = 0; step < steps; ++step) {
    const Stage& stage = pipeline.next();
    using Rows = Operand<T, 32, Columns, Edge>;
    if (wave_id<2>() == 0) {
      store(written, load<Rows>(stage));
      lanes_barrier();
      store(GlobalTile{same, rows, Columns}, load<Rows>(written), 32 * step);
    } else {
      const auto tile = load_transposed<Operand<T, 64, 32, Edge, 4>>(stage, 0, Columns - 64);
      store(GlobalTile{turned, 64, 32 * steps}, tile, 0, 32 * step);
    }
  }
}

#define RING(T, columns, edge, stages)                                     \
  KERNEL(ring_##T##_##columns)(const T* x, T* same, T* turned, int rows) { \
    ring<T, columns, edge, stages>(x, same, turned, rows);                 \
  }
RING(fp8, 192, 16, 2)
RING(fp8, 128, 32, 3)
RING(bf16, 64, 16, 4)
RING(bf16, 128, 32, 3)
RING(bf16, 80, 32, 2)

// out = softmax(scores) * values, for 16 rows of `count` scores, with values of 16 x count.
KERNEL(softmax)(const float* scores, const bf16* values, float* out, float* log_total, int count) {
  using Scores = Accumulator<16, 32>;
  OnlineSoftmax<Scores, 3> softmax;
  Accumulator<16, 16> sums{};
  for (int first = 0; first < 96; first += 32) {
    const auto tile = mask_from(load<Scores>(GlobalTile{scores, 16, 96}, 0, first), count - first);
    const auto weights = convert<bf16>(softmax.weigh(tile * kLog2e, sums));
    mma(sums, weights, load<Operand<bf16, 16, 32, 16, 4>>(GlobalTile{values, 16, 96}, 0, first));
  }
  store(GlobalTile{out, 16, 16}, softmax.normalize(sums));
  store(GlobalTile{log_total, 16, 1}, softmax.log_total() / kLog2e);
}

// Five workgroups of three waves add up their tiles of 32 x 32.
template <bool WriteThrough>
INLINE void split(const float* x, Rendezvous<WriteThrough>* places, float* parts, float* total) {
  constexpr int kPolicy = Rendezvous<WriteThrough>::kPolicy;
  const uint32_t wave = wave_id<3>();
  auto sums = load<Accumulator<32, 32, 32>>(GlobalTile{x, 480, 32}, (blockIdx.x * 3 + wave) * 32);
  const WaveTotals<decltype(sums), 3> totals(sums, wave);
  const GlobalTile all{parts, 160, 32};
  totals.for_each([&](int i, uint32_t row, uint32_t column) {
    all.from(blockIdx.x * 32).template write<kPolicy>(0, row, column, totals.runs[i]);
  });
  if (!places[wave].arrive_last(5)) return;
  totals.for_each([&](int, uint32_t row, uint32_t column) {
    f32x4 sum = 0;
    unroll<5>([&](int part) {
      sum += all.from(part * 32).template read<f32x4, kPolicy>(0, row, column);
    });
    GlobalTile{total, 32, 32}.write(0, row, column, sum);
  });
}

KERNEL(split_through)(const float* x, Rendezvous<true>* a, float* b, float* c) {
  split(x, a, b, c);
}
KERNEL(split_fenced)(const float* x, Rendezvous<false>* a, float* b, float* c) {
  split(x, a, b, c);
}

// Each of five workgroups leaves a tile of 64 x 16, waits, and takes that of the next.
KERNEL(pass_on)(const float* x, Rendezvous<>* place, float* parts, float* y) {
  using Tile = Accumulator<16, 16>;
  const int own = blockIdx.x * 64 + wave_id<4>() * 16;
  store<kSc1>(GlobalTile{parts, 320, 16}, load<Tile>(GlobalTile{x, 320, 16}, own), own);
  place->wait_for_workgroups(5);
  store(GlobalTile{y, 320, 16}, load<Tile, kSc1>(GlobalTile{parts, 320, 16}, (own + 64) % 320),
        own);
}

#if defined(__gfx950__)

// x is 32 x 64.
template <class From, class To, class L>
INLINE void quantize(const bf16* x, To* codes, uint8_t* scales) {
  const auto tile = convert<From>(load<RegisterTile<bf16, 32, 64, L>>(GlobalTile{x, 32, 64}));
  store_mx(GlobalTile{codes, 32, 64}, GlobalTile{scales, 32, 2}, quantize_mx<To>(tile));
}

#define QUANTIZE(name, From, To, ...)                                  \
  KERNEL(quantize_##name)(const bf16* x, To* codes, uint8_t* scales) { \
    quantize<From, To, __VA_ARGS__>(x, codes, scales);                 \
  }
QUANTIZE(operand, bf16, fp4, MmaLayout<32, 32>)
QUANTIZE(rows, bf16, fp4, RowLayout<8, 8>)
QUANTIZE(float_rows, float, fp4, RowLayout<4, 16>)
QUANTIZE(sums_16, float, fp4, MmaLayout<16, 4>)
QUANTIZE(sums_32, float, fp4, MmaLayout<32, 4>)
QUANTIZE(fp8, bf16, fp8, MmaLayout<16, 16>)

KERNEL(dequantize_fp4)(const fp4* codes, const uint8_t* scales, bf16* x) {
  using Mx = MxTile<RegisterTile<fp4, 32, 64, RowLayout<4, 16>>>;
  const auto tile = load_mx<Mx>(GlobalTile{codes, 32, 64}, GlobalTile{scales, 32, 2});
  store(GlobalTile{x, 32, 64}, dequantize(tile));
}

// Both operands are 32 x 256.
template <class A, class B, int Edge>
INLINE void scaled(const A* a, const uint8_t* sa, const B* b, const uint8_t* sb, float* c) {
  Accumulator<32, 32, Edge> sums{};
  mma(sums, load_mx<MxOperand<A, 32, 256, Edge>>(GlobalTile{a, 32, 256}, GlobalTile{sa, 32, 8}),
      load_mx<MxOperand<B, 32, 256, Edge>>(GlobalTile{b, 32, 256}, GlobalTile{sb, 32, 8}));
  store(GlobalTile{c, 32, 32}, sums);
}

#define SCALED(A, B, edge)                                                                        \
  KERNEL(scaled_##A##_##B##_##edge)(const A* a, const uint8_t* sa, const B* b, const uint8_t* sb, \
                                    float* c) {                                                   \
    scaled<A, B, edge>(a, sa, b, sb, c);                                                          \
  }
SCALED(fp4, fp4, 16)
SCALED(fp4, fp4, 32)
SCALED(fp8, fp8, 16)
SCALED(fp8, fp8, 32)
SCALED(fp8, fp4, 16)
SCALED(fp4, fp8, 32)

// a is 16 x k. It meets rows 32 to 64 of the weights, and zeros past their end.
KERNEL(shuffled)(const bf16* a, const uint8_t* b, const uint8_t* scales, float* c, uint32_t k) {
  using Weights = ShuffledOperand<64, 256, 16, ShuffledOptions{.byte_select = true}>;
  const auto weights = ShuffledMatrix{b, scales, 64, k}.from(32);
  Accumulator<16, 64> sums{};
  for (int first = 0; first < k; first += 256) {
    const auto x = load<Operand<bf16, 16, 256, 16, 32>>(GlobalTile{a, 16, int(k)}, 0, first);
    mma(sums, quantize_mx<fp4>(x), load<Weights>(weights, 0, first));
  }
  store(GlobalTile{c, 16, 64}, sums);
}

#endif
