#!POPCORN leaderboard amd-mxfp4-mm
#!POPCORN gpu MI355X

# Producer waves load straight to LDS and consumer waves multiply, for every shape.
# Rendered from submissions/producer_consumer.yaml. Edit that or its templates.
# hipsmith target: gfx950
# hipsmith checksum: 47a654ce5eb8a97f

import ctypes
import os

from torch.utils.cpp_extension import load_inline

import torch

from task import input_t, output_t

SOURCE = r"""
#include <hip/hip_runtime.h>

#line 1 "kernels/gfx950/producer_consumer.hip"
// Producer waves load A, B and the scales straight to LDS; consumer waves quantise and multiply.
// Loads in flight occupy no registers, and A is read in long runs although each consumer gets it in
// the MFMA's order. The pairs split K, and each has a ring of stages that hold one step of it.


#line 1 "kernels/gfx950/quantize.h"
// bf16 to MXFP4, in registers.

#line 1 "kernels/common/mxfp4.h"
// MXFP4 as the task defines it: the scale rule, and where B's shuffled bytes lie.

#line 1 "kernels/common/basics.h"
// The runtime's header and the arithmetic of shapes, for any task and any target.
#line 4 "kernels/common/basics.h"
#include <stddef.h>
#include <stdint.h>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#else
#line 10 "kernels/common/basics.h"
#include <cuda_runtime.h>
#endif
#line 13 "kernels/common/basics.h"
__host__ __device__ constexpr int ceil_div(int x, int y) { return (x + y - 1) / y; }

// A dimension that the recipe fixes is a constant in the template's Config; any other is 0 there.
__host__ __device__ constexpr int fixed_or(int fixed, int given) { return fixed ? fixed : given; }
#line 6 "kernels/common/mxfp4.h"
namespace mxfp4 {

constexpr int kBlock = 32;       // values that share a scale
constexpr int kBlockBytes = 16;  // their codes; the even element of a pair is the low nibble
constexpr int kTileRows = 16;    // a tile of B holds one block from each of 16 rows

// The scale byte of a block whose largest magnitude has these bf16 bits: its exponent less that of
// the format's largest value. Adding 0x20 carries into it when the significand is at least 1.75.
__host__ __device__ constexpr uint32_t block_scale(uint32_t largest, uint32_t spare = 2) {
  const uint32_t exponent = (largest + 0x20) >> 7;
  return (exponent > spare ? exponent : spare) - spare;
}

// Where block `block` of row `row` starts in shuffled B. Tiles advance along K first.
__host__ __device__ constexpr uint32_t b_offset(uint32_t row, uint32_t block, uint32_t k) {
  const uint32_t tile = row / kTileRows * (k / kBlock) + block;
  return (tile * kTileRows + row % kTileRows) * kBlockBytes;
}

// Where that block's scale lies. One aligned dword holds the scales of rows r and r + 16 for blocks
// b and b + 4. Rows are padded to a multiple of 256 and blocks of 8, with any byte, even NaN.
__host__ __device__ constexpr uint32_t b_scale_offset(uint32_t row, uint32_t block, uint32_t k) {
  const uint32_t tile = row / 32 * ceil_div(k / kBlock, 8) + block / 8;
  const uint32_t dword = block % 4 * 16 + row % 16;
  const uint32_t byte = block / 4 % 2 * 2 + row / 16 % 2;
  return tile * 256 + dword * 4 + byte;
}

}  // namespace mxfp4

#line 1 "kernels/gfx950/intrinsics.h"
// One thin wrapper for each gfx950 instruction that the templates need, right on clang 20 to 22.
#line 6 "kernels/gfx950/intrinsics.h"
#define INLINE __device__ __forceinline__

namespace gfx950 {

constexpr int kLanes = 64;
constexpr int kDies = 8;
constexpr int kMostWaves = 16;  // in a workgroup
constexpr int kLdsBytes = 160 * 1024;

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using u16x2 = Vector<uint16_t, 2>;
using u32x4 = Vector<uint32_t, 4>;
using f32x4 = Vector<float, 4>;
using f32x16 = Vector<float, 16>;

template <class To, class From>
INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

INLINE uint32_t lane_id() { return threadIdx.x % kLanes; }

// In an SGPR, so that a branch on it leaves EXEC whole.
template <int Waves>
INLINE uint32_t wave_id() {
  if constexpr (Waves == 1) return 0;
  const uint32_t wave = __builtin_amdgcn_readfirstlane(threadIdx.x / kLanes);
  __builtin_assume(wave < Waves);
  return wave;
}

// The value of lane (this ^ Mask), within a quad.
template <int Mask>
INLINE uint32_t quad_neighbour(uint32_t x) {
  constexpr int kQuadPerm = (0 ^ Mask) | (1 ^ Mask) << 2 | (2 ^ Mask) << 4 | (3 ^ Mask) << 6;
  return __builtin_amdgcn_update_dpp(0u, x, kQuadPerm, 0xF, 0xF, true);
}

// A barrier that orders LDS alone: loads from global memory stay in flight across it.
INLINE void lds_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// A barrier that waits for no load or store at all.
INLINE void bare_barrier() { asm volatile("s_barrier" : : : "memory"); }

// Keeps the scheduler from moving any instruction across this point.
INLINE void schedule_fence() { __builtin_amdgcn_sched_barrier(0); }

// Eight bf16 values, divided by 2^(scale - 127), as eight E2M1 codes from the low nibble up.
INLINE uint32_t to_fp4(u32x4 pairs, uint32_t scale) {
  const float divisor = bit_cast<float>(scale << 23);
  const auto pair = [&](int i) { return bit_cast<Vector<__bf16, 2>>(uint32_t{pairs[i]}); };
  uint32_t codes = pairs[0];  // every byte is replaced; this spares clearing a register
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(0), divisor, 0);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(1), divisor, 1);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(2), divisor, 2);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(3), divisor, 3);
  return codes;
}

// Left to the compiler, which pads the hazard after an MFMA as it would not for inline assembly.
INLINE Vector<uint16_t, 4> to_bf16(f32x4 x) {
  return bit_cast<Vector<uint16_t, 4>>(__builtin_convertvector(x, Vector<__bf16, 4>));
}

// A lane's operand of a scaled MFMA: one block of 32 E2M1 codes, and its scale.
struct Fragment {
  u32x4 codes;
  uint32_t scale;
};

// sum += x * transpose(y), 16x16x128 or 32x32x64 by the type of the sum. XByte and YByte choose a
// byte of each scale register; stock clang 20 silently takes byte 0 whatever they say.
template <int XByte, int YByte, class Sum>
INLINE Sum mfma(Fragment x, Fragment y, Sum sum) {
  // Before clang 22 a constant or uniform scale is encoded so that the hardware reads bits 30:23.
  asm("" : "+v"(x.scale));
  asm("" : "+v"(y.scale));
  const auto widen = [](u32x4 codes) {
    return bit_cast<Vector<int, 8>>(
        __builtin_shufflevector(codes, codes, 0, 1, 2, 3, -1, -1, -1, -1));
  };
  constexpr int kE2M1 = 4;
  if constexpr (sizeof(Sum) == sizeof(f32x4)) {
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
        widen(x.codes), widen(y.codes), sum, kE2M1, kE2M1, XByte, x.scale, YByte, y.scale);
  } else {
    return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(
        widen(x.codes), widen(y.codes), sum, kE2M1, kE2M1, XByte, x.scale, YByte, y.scale);
  }
}

// Call this on an MFMA's result before a masked store. Otherwise LLVM sinks the MFMA under the
// mask, where inactive lanes feed it stale operands (LLVM bug 178627).
template <class Sum>
INLINE void pin(Sum& sum) {
  asm volatile("" : "+v"(sum));
}

// The cache policy bits of a memory instruction. With sc1 an access is coherent across the dies.
constexpr int kSc0 = 1, kNonTemporal = 2, kSc1 = 16;

// A raw buffer. Its range serves only to turn lanes off: one at kRange reads zero.
constexpr uint32_t kRange = 1u << 30;
INLINE __amdgpu_buffer_rsrc_t buffer(const void* base) {
  constexpr uint32_t kDwordFormat = 0x20000;
  return __builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(base), 0, kRange, kDwordFormat);
}

// Loads 1, 4 or 16 bytes, or gives zero in a lane that is not `valid`. A buffer load needs neither
// a branch for that nor 64-bit address arithmetic.
template <class T, bool Buffer, int Policy = 0>
INLINE T load(const void* base, uint32_t offset, bool valid) {
  if constexpr (Buffer) {
    offset = valid ? offset : kRange;
    if constexpr (sizeof(T) == 1) {
      return __builtin_amdgcn_raw_buffer_load_b8(buffer(base), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 4) {
      return __builtin_amdgcn_raw_buffer_load_b32(buffer(base), offset, 0, Policy);
    } else {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b128(buffer(base), offset, 0, Policy));
    }
  } else {
    static_assert((Policy & ~kNonTemporal) == 0, "only a buffer load takes scope bits");
    const T* address = reinterpret_cast<const T*>(static_cast<const char*>(base) + offset);
    if (!valid) return T{};
    if constexpr (Policy != 0) return __builtin_nontemporal_load(address);
    return *address;
  }
}

template <int Policy, class T>
INLINE void store(void* base, uint32_t offset, T value) {
  T* address = reinterpret_cast<T*>(static_cast<char*>(base) + offset);
  if constexpr (Policy == 0) {
    *address = value;
  } else if constexpr (Policy == kNonTemporal) {
    __builtin_nontemporal_store(value, address);
  } else {
    __builtin_amdgcn_raw_buffer_store_b128(bit_cast<u32x4>(value), buffer(base), offset, 0, Policy);
  }
}

// With cold caches, the first access to a page waits for its translation. An early load gets that
// out of the way. Its value means nothing: hand it to `keep`, which is where the wave waits for it.
template <int Policy = 0>
INLINE uint32_t prefetch(const void* address) {
  return load<uint32_t, true, Policy>(address, 0, true);
}

INLINE void keep(uint32_t prefetched) { asm volatile("" : : "v"(prefetched)); }

// Lane l copies one T from its own `source` to slots[l] in LDS, through no register.
template <class T>
INLINE void load_to_lds(T* slots, const void* source) {
#if defined(__HIP_DEVICE_COMPILE__)  // the host's pass does not know that gfx950 can copy 16 bytes
  const auto from = (__attribute__((address_space(1))) void*)source;
  const auto to = (__attribute__((address_space(3))) void*)slots;
  static_assert(sizeof(T) == 4 || sizeof(T) == 16);
  if constexpr (sizeof(T) == 4) __builtin_amdgcn_global_load_lds(from, to, 4, 0, 0);
  if constexpr (sizeof(T) == 16) __builtin_amdgcn_global_load_lds(from, to, 16, 0, 0);
#endif
#line 172 "kernels/gfx950/intrinsics.h"
}

// Waits until at most Pending of this wave's loads and stores are unfinished. No compiler version
// can be trusted to do that for a load to LDS.
template <int Pending>
INLINE void wait_for_memory() {
  static_assert(Pending <= 63, "s_waitcnt counts at most 63 loads and stores");
  asm volatile("s_waitcnt vmcnt(%0)" : : "n"(Pending) : "memory");
}

// The wave's number among `count` that come to this counter. The last one resets it to zero.
INLINE uint32_t take_ticket(uint32_t* counter, uint32_t count) {
  uint32_t ticket = 0;
  if (lane_id() == 0)
    ticket = __builtin_amdgcn_atomic_inc32(counter, count - 1, __ATOMIC_RELAXED, "agent");
  asm volatile("" : "+v"(ticket) : : "memory");  // no later load may move above the atomic
  return __builtin_amdgcn_readfirstlane(ticket);
}

}  // namespace gfx950
#line 7 "kernels/gfx950/quantize.h"
namespace gfx950 {

// One lane's part of a block that 1, 2 or 4 neighbouring lanes hold. Fewer lanes need fewer
// instructions for each value; more lanes read memory in longer runs.
template <int Lanes>
struct BlockPart {
  static_assert(Lanes == 1 || Lanes == 2 || Lanes == 4, "a block's lanes must lie in one quad");

  static constexpr int kPieces = 4 / Lanes;
  u32x4 pieces[kPieces];  // eight bf16 values each

  INLINE uint32_t scale() const {
    // Without their signs, bf16 values order as integers do.
    u16x2 pair = 0;
#pragma unroll
    for (int i = 0; i < 4 * kPieces; ++i) {
      pair = __builtin_elementwise_max(pair, bit_cast<u16x2>(pieces[i / 4][i % 4] & 0x7FFF7FFF));
    }
    uint32_t largest = pair[0] > pair[1] ? pair[0] : pair[1];
    if constexpr (Lanes >= 2)
      largest = __builtin_elementwise_max(largest, quad_neighbour<1>(largest));
    if constexpr (Lanes == 4)
      largest = __builtin_elementwise_max(largest, quad_neighbour<2>(largest));
    return mxfp4::block_scale(largest);
  }

  INLINE Vector<uint32_t, kPieces> codes(uint32_t scale) const {
    Vector<uint32_t, kPieces> codes;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) codes[i] = to_fp4(pieces[i], scale);
    return codes;
  }
};

INLINE Fragment quantize(const BlockPart<1>& block) {
  const uint32_t scale = block.scale();
  return {block.codes(scale), scale};
}

}  // namespace gfx950

#line 1 "kernels/gfx950/sums.h"
// A wave's accumulators, from the first MFMA to the store.

#line 1 "kernels/gfx950/tile.h"
// A workgroup's tile of C: which one it gets, where its operands start, and where they end.

#line 1 "kernels/common/problem.h"
// What every template's launch function receives, on any target.
#line 6 "kernels/common/problem.h"
// C = quantise(A) * transpose(B). The members follow the arguments of launch() in glue.py.
struct Problem {
  const uint16_t* a;        // m x k, bf16
  const uint8_t* b;         // n x k, E2M1, shuffled
  const uint8_t* b_scales;  // n x k/32, E8M0, shuffled and padded
  uint16_t* c;              // m x n, bf16
  int m, n, k;
};
#line 20 "kernels/gfx950/tile.h"
namespace gfx950 {

// K is counted in steps of 128 values, in slices that one MFMA consumes, and in blocks of 32.
constexpr int kStepBlocks = 4;

// Which operand and which results a lane has in an MFMA.
template <class Config>
struct Mfma {
  static_assert(Config::mfma == 16 || Config::mfma == 32, "the MFMA is 16x16x128 or 32x32x64");

  static constexpr int kEdge = Config::mfma;
  static constexpr int kSliceBlocks = kLanes / kEdge;
  static constexpr int kStepSlices = kStepBlocks / kSliceBlocks;
  static constexpr int kTilesM = ceil_div(Config::rows, kEdge);

  static INLINE uint32_t index() { return lane_id() % kEdge; }  // its row of A and column of B
  static INLINE uint32_t group() { return lane_id() / kEdge; }  // its block within the slice
};

// Config::rows by Columns of C. `Blocks` is how much of K one pass over the tile covers.
//
// Workgroups go to the eight dies in turn, and each die has an L2 of its own. With DieRows set, the
// dies form a grid of that many rows and each gets one rectangle of C, so that it fetches only that
// rectangle's part of A and B. With 0, tiles are numbered row by row.
template <class Config, int Columns, int Blocks, int DieRows>
class Tile {
  static_assert(Config::n % 64 == 0 && Config::k % 64 == 0, "n and k are multiples of 64");
  static_assert(DieRows == 0 || kDies % DieRows == 0, "the dies must form a whole grid");

 public:
  static int workgroups(const Problem& p) {
    return kDieRows * rows_per_die(p.m) * kDieColumns * columns_per_die(p.n);
  }

  INLINE Tile(const Problem& p, uint32_t workgroup)
      : m(fixed_or(Config::m, p.m)), n(fixed_or(Config::n, p.n)), k(fixed_or(Config::k, p.k)) {
    const uint32_t die = workgroup % (kDieRows * kDieColumns);
    const uint32_t turn = workgroup / (kDieRows * kDieColumns);
    const uint32_t tall = rows_per_die(m), wide = columns_per_die(n);
    first_row = (die / kDieColumns * tall + (tall == 1 ? 0 : turn / wide)) * Config::rows;
    first_column = (die % kDieColumns * wide + (tall == 1 ? turn : turn % wide)) * Columns;

    // 64-bit arithmetic happens here, once; every lane's offset from these fits 32 bits.
    a = p.a + size_t{first_row} * k;
    b = p.b + size_t{first_column} * (k / 2);
    b_scales = p.b_scales;
    c = p.c + size_t{first_row} * n + first_column;
  }

  // These cost nothing where the recipe fixes a dimension and tiles divide it.
  INLINE bool exists() const {
    return (divides(Config::m, Config::rows * kDieRows) || kDieRows == 1 || first_row < m) &&
           (divides(Config::n, Columns * kDieColumns) || kDieColumns == 1 || first_column < n);
  }
  INLINE bool has_row(uint32_t row) const {
    return (Config::rows % Config::mfma == 0 || row < Config::rows) &&
           (divides(Config::m, Config::rows) || first_row + row < m);
  }
  INLINE bool has_column(uint32_t column) const {
    return divides(fixed_or(Config::n, 64), Columns) || first_column + column < n;
  }
  INLINE bool has_block(uint32_t block) const {
    return divides(Config::k, Blocks * mxfp4::kBlock) || block < blocks();
  }

  INLINE uint32_t blocks() const { return k / mxfp4::kBlock; }

  const uint32_t m, n, k;
  uint32_t first_row, first_column;
  const uint16_t* a;        // from first_row
  const uint8_t* b;         // from first_column
  const uint8_t* b_scales;  // whole, since a tile may start inside a dword
  uint16_t* c;              // from both

 private:
  static constexpr int kDieRows = DieRows ? DieRows : 1;
  static constexpr int kDieColumns = DieRows ? kDies / DieRows : 1;

  static constexpr bool divides(int size, int part) { return size && size % part == 0; }
  static constexpr int rows_per_die(int m) { return ceil_div(m, Config::rows * kDieRows); }
  static constexpr int columns_per_die(int n) { return ceil_div(n, Columns * kDieColumns); }
};

}  // namespace gfx950
#line 16 "kernels/gfx950/sums.h"
namespace gfx950 {

// An MFMA leaves a lane runs of four sums down a column: quads. With wide_stores the operands trade
// places, which transposes the result, so that a quad lies along a row of C and is one store.
template <class Config>
class Sums {
  using M = Mfma<Config>;
  static constexpr int kTileQuads = M::kEdge * M::kEdge / (4 * kLanes);
  using Sum = Vector<float, 4 * kTileQuads>;

 public:
  static constexpr int kQuads = M::kTilesM * Config::tiles_n * kTileQuads;
  static constexpr int kColumns = Config::tiles_n * M::kEdge;

  // `b_byte` is the byte of b.scale to use. It must be a constant once loops are unrolled.
  INLINE void add(int tile_m, int tile_n, Fragment a, Fragment b, int b_byte = 0) {
    Sum& sum = sums_[tile_m * Config::tiles_n + tile_n];
    if (b_byte == 0) sum = multiply<0>(a, b, sum);
    if (b_byte == 1) sum = multiply<1>(a, b, sum);
    if (b_byte == 2) sum = multiply<2>(a, b, sum);
    if (b_byte == 3) sum = multiply<3>(a, b, sum);
  }

  INLINE f32x4 quad(int index) {
    Sum& sum = sums_[index / kTileQuads];
    const int first = index % kTileQuads * 4;
    if (first == 0) pin(sum);
    return {sum[first], sum[first + 1], sum[first + 2], sum[first + 3]};
  }

  // Rounds a finished quad into C, for the waves whose columns start at `first_column` of the tile.
  template <class Tile>
  static INLINE void store_quad(const Tile& tile, uint32_t first_column, uint32_t index,
                                f32x4 quad) {
    const uint32_t run = index % kTileQuads * 8 + M::group() * 4;
    const uint32_t mfma_tile = index / kTileQuads;
    const uint32_t top = mfma_tile / Config::tiles_n * M::kEdge;
    const uint32_t left = first_column + mfma_tile % Config::tiles_n * M::kEdge;
    const auto values = to_bf16(quad);
    const auto put = [&](uint32_t row, uint32_t column, auto value) {
      if (!tile.has_row(row) || !tile.has_column(column)) return;
      const uint32_t offset = (row * tile.n + column) * 2;
#line 59 "kernels/gfx950/sums.h"
      store<0>(tile.c, offset, value);
    };
#line 62 "kernels/gfx950/sums.h"
    put(top + M::index(), left + run, values);
#line 67 "kernels/gfx950/sums.h"
  }

 private:
  template <int BByte>
  static INLINE Sum multiply(Fragment a, Fragment b, Sum sum) {
#line 73 "kernels/gfx950/sums.h"
    return mfma<BByte, 0>(b, a, sum);
#line 77 "kernels/gfx950/sums.h"
  }

  Sum sums_[M::kTilesM * Config::tiles_n] = {};
};

// The totals of `Parts` waves that split K between them. Each ends up with a share of the quads:
// every Parts-th, from its own number on. A workgroup may hold several such teams, side by side.
template <class Config, int Parts, int Teams = 1>
struct Totals {
  static constexpr int kQuads = Sums<Config>::kQuads;
  static constexpr int kShare = ceil_div(kQuads, Parts);

  // Every wave that is still running must come here: there is a barrier.
  INLINE Totals(Sums<Config>& sums, uint32_t part, uint32_t team = 0) : part(part), team(team) {
    if constexpr (Parts == 1) {
#pragma unroll
      for (int i = 0; i < kQuads; ++i) quads[i] = sums.quad(i);
    } else {
      __shared__ f32x4 partials[Teams][kQuads][Parts][kLanes];
      static_assert(sizeof partials <= kLdsBytes, "the partial sums must fit in LDS");
#pragma unroll
      for (int i = 0; i < kQuads; ++i) partials[team][i][part][lane_id()] = sums.quad(i);
      lds_barrier();
      for_each([&](int i, uint32_t index) {
        quads[i] = partials[team][index][0][lane_id()];
#pragma unroll
        for (int other = 1; other < Parts; ++other)
          quads[i] += partials[team][index][other][lane_id()];
      });
    }
  }

  // Calls visit(place in `quads`, index among the team's quads) for this wave's share.
  template <class Visit>
  INLINE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      const uint32_t index = i * Parts + part;
      if ((i + 1) * Parts <= kQuads || index < kQuads) visit(i, index);
    }
  }

  template <class Tile>
  INLINE void store(const Tile& tile) const {
    for_each([&](int i, uint32_t index) {
      Sums<Config>::store_quad(tile, team * Sums<Config>::kColumns, index, quads[i]);
    });
  }

  const uint32_t part, team;
  f32x4 quads[kShare];
};

}  // namespace gfx950
#line 29 "kernels/gfx950/producer_consumer.hip"
namespace producer_consumer {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, Sums<Config>::kColumns, Config::pairs * kStepBlocks, Config::die_rows>;

// One step of K. A load to LDS puts lane l's bytes in slot l, so any order is made by the
// addresses.
template <class Config>
struct Stage {
  using M = Mfma<Config>;
  static constexpr int kRowPieces = 16;  // of 16 bytes
  static constexpr int kALoads = ceil_div(Config::rows * kRowPieces, kLanes);
  static constexpr int kLoads = kALoads + 2 * M::kStepSlices * Config::tiles_n;

  u32x4 a[kALoads * kLanes];
  u32x4 b[M::kStepSlices][Config::tiles_n][kLanes];
  uint32_t b_scales[M::kStepSlices][Config::tiles_n][kLanes];

  // Permutes a row's pieces, so that lanes that LDS serves together read different banks.
  static INLINE uint32_t swizzle(uint32_t row, uint32_t piece) {
    return piece ^ row % 16 ^ (row & 4) << 1;
  }

  // Always kLoads loads, so that they can be counted. Past an edge they read the tile's start.
  INLINE void fill(const TileOf<Config>& tile, uint32_t first_block) {
#pragma unroll
    for (int i = 0; i < kALoads; ++i) {
      const uint32_t row = (i * kLanes + lane_id()) / kRowPieces;
      const uint32_t piece = swizzle(row, lane_id() % kRowPieces);
      const bool valid = tile.has_row(row) && tile.has_block(first_block + piece / 4);
      const uint32_t offset = row * tile.k + first_block * mxfp4::kBlock + piece * 8;
      load_to_lds(&a[i * kLanes], tile.a + (valid ? offset : 0));
    }
    for_each_b(tile, first_block, [&](int slice, int n, uint32_t codes, uint32_t scale) {
      load_to_lds(b[slice][n], tile.b + codes);
      load_to_lds(b_scales[slice][n], tile.b_scales + scale / 4 * 4);
    });
  }

  INLINE void multiply(const TileOf<Config>& tile, uint32_t first_block, Sums<Config>& sums) const {
    Fragment a_fragments[M::kStepSlices][M::kTilesM];
#pragma unroll
    for (int slice = 0; slice < M::kStepSlices; ++slice) {
      const uint32_t block = slice * M::kSliceBlocks + M::group();
#pragma unroll
      for (int i = 0; i < M::kTilesM; ++i) {
        a_fragments[slice][i] =
            quantize(a_block((i * M::kEdge + M::index()) % Config::rows, block));
        if (!tile.has_block(first_block + block)) a_fragments[slice][i] = {};
      }
    }
    for_each_b(tile, first_block, [&](int slice, int n, uint32_t, uint32_t scale) {
      const Fragment fragment{b[slice][n][lane_id()],
                              b_scales[slice][n][lane_id()] >> scale % 4 * 8};
#pragma unroll
      for (int i = 0; i < M::kTilesM; ++i) sums.add(i, n, a_fragments[slice][i], fragment);
    });
  }

 private:
  INLINE BlockPart<1> a_block(uint32_t row, uint32_t block) const {
    BlockPart<1> values;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      values.pieces[i] = a[row * kRowPieces + swizzle(row, block * 4 + i)];
    return values;
  }

  // Calls visit(slice, tile along N, offset of this lane's codes, offset of their scale).
  template <class Visit>
  static INLINE void for_each_b(const TileOf<Config>& tile, uint32_t first_block, Visit visit) {
#pragma unroll
    for (int i = 0; i < M::kStepSlices * Config::tiles_n; ++i) {
      const int slice = i / Config::tiles_n, n = i % Config::tiles_n;
      uint32_t column = n * M::kEdge + M::index();
      uint32_t block = first_block + slice * M::kSliceBlocks + M::group();
      if (!tile.has_column(column)) column = 0;
      if (!tile.has_block(block)) block = 0;
      visit(slice, n, mxfp4::b_offset(column, block, tile.k),
            mxfp4::b_scale_offset(tile.first_column + column, block, tile.k));
    }
  }
};

// A number in LDS that one wave raises and another waits for. LDS serves a wave in order, so the
// flag vouches for that wave's earlier reads and writes there. This is assembly, because before any
// access to LDS that it can see, the compiler waits for all of the wave's loads to LDS.
struct Flag {
  uint32_t value;

  INLINE void raise_to(uint32_t count) {
    asm volatile("ds_write_b32 %0, %1" : : "v"(address()), "v"(count) : "memory");
  }

  INLINE void wait_for(uint32_t count) const {
    uint32_t seen;
    asm volatile(
        "1: ds_read_b32 %0, %1\n"
        "s_waitcnt lgkmcnt(0)\n"
        "v_cmp_lt_u32 vcc, %0, %2\n"
        "s_cbranch_vccnz 1b"
        : "=&v"(seen)
        : "v"(address()), "v"(count)
        : "vcc", "memory");
  }

  // The low half of a flat address in LDS is its offset there.
  INLINE uint32_t address() const { return reinterpret_cast<uintptr_t>(&value); }
};

// A pair's stages, and how its waves hand them over. Pass p uses stage p % Config::stages.
template <class Config>
struct Ring {
  static_assert(Config::stages >= 2, "one stage is filled while another is read");

  Stage<Config> stages[Config::stages];
  Flag landed, read;  // counts of passes

  INLINE void produce(const TileOf<Config>& tile, uint32_t pair) {
    constexpr int kAhead = Config::stages - 1;
    const uint32_t passes = passes_over(tile);
    const auto fill = [&](uint32_t pass) {
      stages[pass % Config::stages].fill(tile, first_block(pair, pass));
    };
    for (uint32_t pass = 0; pass < kAhead && pass < passes; ++pass) fill(pass);
#line 158 "kernels/gfx950/producer_consumer.hip"
    for (uint32_t pass = 0; pass < passes; ++pass) {
      // Loads land in order, so only those of later passes may still be counted.
      if (pass + kAhead <= passes) {
        wait_for_memory<(kAhead - 1) * Stage<Config>::kLoads>();
      } else {
        wait_for_memory<0>();
      }
#line 169 "kernels/gfx950/producer_consumer.hip"
      bare_barrier();  // this pass has landed, and the one before it has been read
#line 171 "kernels/gfx950/producer_consumer.hip"
      if (pass + kAhead < passes) fill(pass + kAhead);
    }
  }

  INLINE void consume(const TileOf<Config>& tile, uint32_t pair, Sums<Config>& sums) {
#line 180 "kernels/gfx950/producer_consumer.hip"
    for (uint32_t pass = 0; pass < passes_over(tile); ++pass) {
#line 184 "kernels/gfx950/producer_consumer.hip"
      lds_barrier();
#line 186 "kernels/gfx950/producer_consumer.hip"
      stages[pass % Config::stages].multiply(tile, first_block(pair, pass), sums);
#line 188 "kernels/gfx950/producer_consumer.hip"
    }
  }

  static INLINE uint32_t passes_over(const TileOf<Config>& tile) {
    return ceil_div(tile.blocks(), Config::pairs * kStepBlocks);
  }
  static INLINE uint32_t first_block(uint32_t pair, uint32_t pass) {
    return (pass * Config::pairs + pair) * kStepBlocks;
  }
};

template <class Config>
constexpr int kThreads = 2 * Config::pairs * kLanes;

template <class Config>
__global__ __launch_bounds__(kThreads<Config>) void kernel(const uint16_t* a, const uint8_t* b,
                                                           const uint8_t* b_scales, uint16_t* c,
                                                           int m, int n, int k) {
  __shared__ Ring<Config> rings[Config::pairs];
  static_assert(2 * Config::pairs <= kMostWaves, "a workgroup has at most 16 waves");
  static_assert(sizeof rings <= kLdsBytes, "the rings must fit in LDS");
  const TileOf<Config> tile({a, b, b_scales, c, m, n, k}, blockIdx.x);
  if (!tile.exists()) return;

  const uint32_t wave = wave_id<2 * Config::pairs>(), pair = wave % Config::pairs;
  // A wave that has ended no longer counts at a barrier.
  if (wave < Config::pairs) return rings[pair].produce(tile, pair);
  Sums<Config> sums;
  rings[pair].consume(tile, pair, sums);
  Totals<Config, Config::pairs>(sums, pair).store(tile);
}

template <class Config>
void launch(Problem p) {
  const int workgroups = TileOf<Config>::workgroups(p), threads = kThreads<Config>;
  kernel<Config><<<workgroups, threads>>>(p.a, p.b, p.b_scales, p.c, p.m, p.n, p.k);
}

}  // namespace producer_consumer

#line 1 "submissions/producer_consumer.yaml"
// A tensor's address. It converts to whichever pointer type the template declares.
struct Pointer {
  void* address;
  template <class T>
  operator T*() const { return static_cast<T*>(address); }
};

struct any_shape {
  static constexpr int m = 0, n = 0, k = 0;
  static constexpr int pairs = 4;
  static constexpr int stages = 3;
  static constexpr int die_rows = 0;
  static constexpr int tiles_n = 4;
  static constexpr int mfma = 16;
  static constexpr int rows = 16;
};

// Returns null, or why the launch failed.
extern "C" const char* dispatch(Pointer a, Pointer b, Pointer b_scales, Pointer c, int m, int n, int k) {
#line 4 "submissions/producer_consumer.yaml"
  producer_consumer::launch<any_shape>({a, b, b_scales, c, m, n, k});
  const hipError_t status = hipGetLastError();
  return status == hipSuccess ? nullptr : hipGetErrorString(status);
}
"""

# Without torch's headers the build takes seconds instead of a minute.
os.environ["PYTORCH_ROCM_ARCH"] = "gfx950"
library_path = load_inline(
    name="hipsmith_d3648e1d50e81426",
    cpp_sources="",
    cuda_sources=SOURCE,
    extra_cuda_cflags=[
        "--offload-arch=gfx950",
        "-O3",
        "-std=c++20",
        "-mllvm",
        "-amdgpu-kernarg-preload-count=16",
    ],
    no_implicit_headers=True,
    is_python_module=False,
)
dispatch = ctypes.CDLL(library_path).dispatch
dispatch.restype = ctypes.c_char_p
dispatch.argtypes = [
    ctypes.c_void_p,  # a
    ctypes.c_void_p,  # b
    ctypes.c_void_p,  # b_scales
    ctypes.c_void_p,  # c
    ctypes.c_int,  # m
    ctypes.c_int,  # n
    ctypes.c_int,  # k
]


def launch(
    a: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    c: torch.Tensor,
    m: int,
    n: int,
    k: int,
) -> None:
    failure = dispatch(a.data_ptr(), b.data_ptr(), b_scales.data_ptr(), c.data_ptr(), m, n, k)
    if failure:
        raise RuntimeError(failure.decode())


def custom_kernel(data: input_t) -> output_t:
    a, _, _, b_shuffle, b_scale_sh = data
    m, k = a.shape
    n = b_shuffle.shape[0]
    if n % 64 or k % 64:
        raise ValueError("n and k must be multiples of 64")
    c = torch.empty((m, n), dtype=torch.bfloat16, device=a.device)
    launch(a, b_shuffle, b_scale_sh, c, m, n, k)
    return c
