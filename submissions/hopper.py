# Not for upload: amd-mxfp4-mm runs on MI355X.
#
# For NVIDIA's H100 and H200. Its times say nothing about an MI355X.
# Rendered from submissions/hopper.yaml. Edit that or its templates.
# hipsmith target: sm_90
# hipsmith checksum: 05eaea2296cc37df

import ctypes
import os

from torch.utils.cpp_extension import load_inline

import torch

from task import input_t, output_t

SOURCE = r"""
#include <cuda_runtime.h>

#line 1 "kernels/sm90/resident.cu"
// For a known k. A thread block's whole share of A and B fits in shared memory, so no buffer is
// used twice, and every wait is for data, never for room. Its warps have two roles:
//
//   producer  for a group of A: copy a step, quantise it in place, open `quantised`
//   consumer  for a tile of B:  wait for `landed`, unpack, wait for `quantised`, multiply
//
// Crews of producers take turns along K, and so do teams of consumers. The thread blocks of a
// cluster take one run of steps each. With more columns A is quantised less often, and with more
// rows B is unpacked less often; splitting K allows both and still fills the GPU.


#line 1 "kernels/sm90/consumer.h"
// A warp of resident.cu that unpacks a tile of B and multiplies it by all of A, one step a round.

#line 1 "kernels/sm90/copier.h"
// Brings a tile of B into the shared memory of resident.cu.

#line 1 "kernels/sm90/plan.h"
// How resident.cu divides a thread block's work and its shared memory.

#line 1 "kernels/sm90/int8.h"
// The operands as int8, which halves the tensor cores' work and what they read of shared memory.
//
// Twice an FP4 value is a whole number up to 12, so int8 has room for a shift of three bits. If a
// matrix's scales stay within a window of four, every product and every sum is therefore exact.
// The window is a guess from the first data. Whoever meets a scale outside it says so, and the
// sums that it touched are worked out again in bf16.

#line 1 "kernels/sm90/operands.h"
// Hopper has no FP4 instructions. A code times its scale is exact in bf16, so both operands
// become bf16 with their scales applied, and the tensor cores need to know nothing of blocks.
//
// A sum may take K in any order that A and B share, so the order is the one that is cheapest to
// unpack. A warp works in steps of four blocks, and lane 4g + t owns all of block t: in row g of a
// group of A, and in rows 2g and 2g + 1 of a tile of B. It thus needs no other lane's help to find
// a maximum, and one scale for every 16 registers. Of a word's eight values, a register holds the
// ith and the (i + 4)th.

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

#line 1 "kernels/sm90/mma.h"
// The tensor cores. They compute C transposed: B takes the instruction's 16 or 64 rows, from
// registers, and A its columns, which come in eights. So a thin m wastes little.

#line 1 "kernels/sm90/async.h"
// Asynchronous copies, and the barriers that wait for them and for other warps.

#line 1 "kernels/sm90/bf16.h"
// Arithmetic on two bf16 values at once. It needs none of cuda_bf16.h, which is slow to compile.
#line 6 "kernels/sm90/bf16.h"
#define INLINE __device__ __forceinline__

namespace sm90 {

using Pair = uint32_t;  // the first value is the low half

__host__ __device__ constexpr Pair twice(uint32_t bits) { return bits * 0x10001; }

// 2^(biased - 127) in both halves, as an E8M0 scale means it. `biased` must be 1 to 254.
__host__ __device__ constexpr Pair power_of_two(uint32_t biased) { return biased * twice(1 << 7); }

// None of these flushes subnormals to zero.
INLINE Pair multiply(Pair a, Pair b) {
  Pair d;
  asm("mul.rn.bf16x2 %0, %1, %2;" : "=r"(d) : "r"(a), "r"(b));
  return d;
}

INLINE Pair multiply_add(Pair a, Pair b, Pair c) {
  Pair d;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c));
  return d;
}

// The larger magnitude, with the product of the two signs.
INLINE Pair max_magnitude(Pair a, Pair b) {
  Pair d;
  asm("max.xorsign.abs.bf16x2 %0, %1, %2;" : "=r"(d) : "r"(a), "r"(b));
  return d;
}

// One instruction. Given C++, the compiler folds the mask into later ones and needs more.
template <uint32_t Mask>
INLINE uint32_t select_bits(uint32_t set, uint32_t clear) {
  uint32_t d;
  asm("lop3.b32 %0, %1, %2, %3, 0xE4;" : "=r"(d) : "r"(set), "r"(clear), "n"(Mask));
  return d;
}

// Four bytes of a table of eight, chosen by the four low nibbles. Unlike with __byte_perm, a nibble
// with its top bit set gives the sign of its byte instead: 0 or 0xFF.
INLINE uint32_t permute(uint2 table, uint32_t nibbles) {
  uint32_t d;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(d) : "r"(table.x), "r"(table.y), "r"(nibbles));
  return d;
}

// x >> 16 and x - y on the multiplier's pipe, for code that keeps the integer pipe full. The
// compiler does not know that blockDim.y is 1, and so leaves the multiplication in.
INLINE uint32_t high_half(uint32_t x) { return __dp2a_lo(x, 0x0100u, 0u); }
INLINE uint32_t subtract(uint32_t x, uint32_t y) {
  uint32_t d;
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(d) : "r"(y), "r"(-blockDim.y), "r"(x));
  return d;
}

INLINE Pair round_to_pair(float first, float second) {
  Pair d;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(d) : "f"(first), "f"(second));
  return d;
}

}  // namespace sm90
#line 6 "kernels/sm90/async.h"
namespace sm90 {

constexpr uint32_t kLanes = 32;
constexpr uint32_t kAllLanes = ~0u;

INLINE uint32_t lane_id() { return threadIdx.x % kLanes; }

// The shuffle shows ptxas that the index is uniform, which keeps addresses in uniform registers.
INLINE uint32_t warp_id() { return __shfl_sync(kAllLanes, threadIdx.x / kLanes, 0); }

// True in one lane of the warp.
INLINE bool elect_one() {
  uint32_t elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected;
}

// As __syncthreads(), for only some warps. A warp that just arrives counts, but does not wait.
template <int Id, int Warps>
struct Barrier {
  static INLINE void sync() {
    __syncwarp();
    asm volatile("bar.sync %0, %1;" ::"n"(Id), "n"(Warps * kLanes) : "memory");
  }
  static INLINE void arrive() {
    __syncwarp();
    asm volatile("bar.arrive %0, %1;" ::"n"(Id), "n"(Warps * kLanes) : "memory");
  }
};

// The two halves of a barrier for the cluster. It orders no memory but the setting up of latches.
INLINE void arrive_in_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
INLINE void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

INLINE uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Hides how a pointer to shared memory came about. The compiler would rather work that out again
// in every round than spend a register, or put the work ahead of the first loads.
template <class T>
INLINE T* opaque(T* pointer) {
  uint32_t address = shared_address(pointer);
  asm volatile("" : "+r"(address));
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

// The same place in the shared memory of another block of the cluster.
INLINE uint32_t cluster_address(const void* pointer, uint32_t rank) {
  uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

// An mbarrier that is used once: it opens when all arrivals and all expected bytes are in.
struct Latch {
  uint64_t state;

  // For one thread to call. Others may use the latch after a barrier.
  INLINE void init(uint32_t arrivals) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1;"
        "fence.mbarrier_init.release.cluster;"
        :
        : "r"(shared_address(this)), "r"(arrivals)
        : "memory");
  }

  INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  INLINE void arrive_and_expect(uint32_t bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  INLINE void wait() {
    asm volatile(
        "{.reg .pred open;"
        "again: mbarrier.try_wait.parity.shared::cta.b64 open, [%0], 0;"
        "@!open bra.uni again;}" ::"r"(shared_address(this))
        : "memory");
  }
};

// One thread has the copy engine fetch a run of bytes. Runs under 1 KB leave it half idle.
INLINE void bulk_copy(void* to, const void* from, uint32_t bytes, Latch& landed) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(&landed))
      : "memory");
}

// Each lane fetches 16 bytes, or writes zeros without touching `from` if it is not `valid`.
INLINE void lane_copy(uint4* to, const void* from, bool valid) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to)), "l"(from), "r"(valid ? 16 : 0)
               : "memory");
}

INLINE void commit_lane_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until only the warp's latest `Pending` commits are still on their way.
template <int Pending>
INLINE void wait_for_lane_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  __syncwarp();
}

// Stores to block `rank` of the cluster, and counts the bytes on that block's latch.
INLINE void send(uint32_t rank, float4* to, float4 value, Latch& landed) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
      " [%0], {%1, %2, %3, %4}, [%5];"
      :
      : "r"(cluster_address(to, rank)), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w),
        "r"(cluster_address(&landed, rank))
      : "memory");
}

}  // namespace sm90
#line 7 "kernels/sm90/mma.h"
namespace sm90 {

constexpr uint32_t kGroupRows = 8;  // a group of A; B comes in tiles of 16 rows

// Lane 4g + t holds, for 16 values of K, slots {2t, 2t + 1} and {2t + 8, 2t + 9} of these rows:
using Slice = Pair[4];    // B: rows g, g + 8 at the first slots, then both at the others
using Fragment = float4;  // C: B's row g times A's rows 2t and 2t + 1, then the same for g + 8

// The lane's slots of A's row g are in `first` and `second`.
INLINE void mma(Fragment& c, const Slice& b, Pair first, Pair second) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(first), "r"(second));
}

// The same in int8, where a slot is two values.
INLINE void mma(int4& c, const Slice& b, uint32_t first, uint32_t second) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c.x), "+r"(c.y), "+r"(c.z), "+r"(c.w)
      : "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(first), "r"(second));
}

// Four registers of a warp as four 8 x 8 matrices, which is also how wgmma reads them. Each lane
// points at one of the 32 rows.
INLINE void store_matrices(uint4* to, const Pair* pairs) {
  asm volatile("stmatrix.sync.aligned.x4.m8n8.shared.b16 [%0], {%1, %2, %3, %4};"
               :
               : "r"(shared_address(to)), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

INLINE uint4 load_matrices(const uint4* from) {
  uint4 pairs;
  asm volatile("ldmatrix.sync.aligned.x4.m8n8.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
               : "r"(shared_address(from))
               : "memory");
  return pairs;
}

// Describes such matrices to wgmma: unswizzled, neighbours along K, with groups this far apart.
// Adding one to a descriptor moves it on by 16 bytes.
INLINE uint64_t describe_matrices(const uint4* first, uint32_t group_bytes) {
  constexpr uint32_t kMatrixBytes = 128;
  const uint32_t start = shared_address(first) / 16 & 0x3FFF;
  return uint64_t{group_bytes / 16} << 32 | (kMatrixBytes / 16 << 16 | start);
}

// A thread's stores to shared memory reach wgmma only after this.
INLINE void publish_to_wgmma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until only the latest `Pending` commits still use their registers.
template <int Pending>
INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The compiler does not know that wgmma runs on after its statement. These keep the instructions
// that write its operands before wgmma_begin(), and those that read its sums after wgmma_wait().
INLINE void pin(Slice& b) {
  asm volatile("" : "+r"(b[0]), "+r"(b[1]), "+r"(b[2]), "+r"(b[3])::"memory");
}
INLINE void pin(Fragment& c) {
  asm volatile("" : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)::"memory");
}
INLINE void pin(int4& c) {
  asm volatile("" : "+r"(c.x), "+r"(c.y), "+r"(c.z), "+r"(c.w)::"memory");
}

// Four warps multiply a slice each by all groups of A. An operand's place in inline assembly is
// text, so each number of groups needs a statement of its own.
#define WGMMA(n, sums, operands, ...)                                                     \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n TYPES " {" sums "}, " operands TAIL \
               : __VA_ARGS__                                                              \
               : "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "l"(a))
#define SUMS(i) KIND(c[i].x), KIND(c[i].y), KIND(c[i].z), KIND(c[i].w)
#define FIRST_4 "%0, %1, %2, %3"
#define FIRST_8 FIRST_4 ", %4, %5, %6, %7"
#define FIRST_16 FIRST_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define FIRST_32 \
  FIRST_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_FOR_GROUPS                                                                          \
  if constexpr (Groups == 1) {                                                                    \
    WGMMA(8, FIRST_4, "{%4, %5, %6, %7}, %8", SUMS(0));                                           \
  } else if constexpr (Groups == 2) {                                                             \
    WGMMA(16, FIRST_8, "{%8, %9, %10, %11}, %12", SUMS(0), SUMS(1));                              \
  } else if constexpr (Groups == 4) {                                                             \
    WGMMA(32, FIRST_16, "{%16, %17, %18, %19}, %20", SUMS(0), SUMS(1), SUMS(2), SUMS(3));         \
  } else {                                                                                        \
    static_assert(Groups == 8);                                                                   \
    WGMMA(64, FIRST_32, "{%32, %33, %34, %35}, %36", SUMS(0), SUMS(1), SUMS(2), SUMS(3), SUMS(4), \
          SUMS(5), SUMS(6), SUMS(7));                                                             \
  }

template <int Groups>
INLINE void wgmma(Fragment (&c)[Groups], const Slice& b, uint64_t a) {
#define TYPES "k16.f32.bf16.bf16"
#define TAIL ", 1, 1, 1, 0;"
#define KIND "+f"
  WGMMA_FOR_GROUPS
#undef TYPES
#undef TAIL
#undef KIND
}

template <int Groups>
INLINE void wgmma(int4 (&c)[Groups], const Slice& b, uint64_t a) {
#define TYPES "k32.s32.s8.s8"
#define TAIL ", 1;"
#define KIND "+r"
  WGMMA_FOR_GROUPS
#undef TYPES
#undef TAIL
#undef KIND
}

#undef WGMMA
#undef SUMS
#undef FIRST_4
#undef FIRST_8
#undef FIRST_16
#undef FIRST_32
#undef WGMMA_FOR_GROUPS

}  // namespace sm90
#line 15 "kernels/sm90/operands.h"
namespace sm90 {

constexpr uint32_t kStepBlocks = 4;
constexpr uint32_t kStep = kStepBlocks * mxfp4::kBlock;
constexpr int kWords = 4;  // in a block; each makes two slices

INLINE uint32_t lane_block() { return lane_id() % kStepBlocks; }
INLINE uint32_t lane_a_row() { return lane_id() / kStepBlocks; }
INLINE uint32_t lane_b_row() { return lane_id() / kStepBlocks * 2; }

INLINE Pair largest_of(uint4 four) {
  return max_magnitude(max_magnitude(four.x, four.y), max_magnitude(four.z, four.w));
}

INLINE uint32_t larger_half(Pair pair) { return max_magnitude(pair, pair >> 16) & 0x7FFF; }

INLINE uint32_t largest_magnitude(const uint4 (&words)[kWords]) {
  return larger_half(largest_of(
      {largest_of(words[0]), largest_of(words[1]), largest_of(words[2]), largest_of(words[3])}));
}

// 1.5 scales, as 0.375 times four of them, because the smallest scale is subnormal.
INLINE Pair rounding_floor(uint32_t scale) {
  return multiply(twice(0x3EC0), power_of_two(scale + 2));
}

// Rounds to two significant bits, and below `floor` in steps of half a scale. bf16 keeps eight
// bits, so x - 64x rounds away all of x but two, ties to even, and adding 64x again is exact.
// Nothing needs clamping: the scale rule keeps |x| under 7 scales.
INLINE Pair round_to_e2m1(Pair x, Pair floor) {
  const Pair bound = max_magnitude(x, floor);
  return multiply_add(bound, twice(0x4280), multiply_add(bound, twice(0xC280), x));
}

// A lane's block of A, quantised and turned back into bf16. No FP4 code is ever formed.
struct ABlock {
  Pair pairs[kWords][4];

  ABlock() = default;

  INLINE explicit ABlock(const uint4 (&words)[kWords]) {
    const uint32_t scale = mxfp4::block_scale(largest_magnitude(words));
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      pairs[i][0] = __byte_perm(words[i].x, words[i].z, 0x5410);
      pairs[i][1] = __byte_perm(words[i].x, words[i].z, 0x7632);
      pairs[i][2] = __byte_perm(words[i].y, words[i].w, 0x5410);
      pairs[i][3] = __byte_perm(words[i].y, words[i].w, 0x7632);
    }
    if (scale <= kLargestSafeScale) [[likely]] {
      const Pair floor = rounding_floor(scale);
      transform([=](Pair x) { return round_to_e2m1(x, floor); });
    } else {
      const Pair down = power_of_two(254 - scale), up = power_of_two(scale);
      transform([=](Pair x) { return multiply(round_to_e2m1(multiply(x, down), kFloor), up); });
    }
  }

 private:
  static constexpr Pair kFloor = twice(0x3FC0);       // 1.5
  static constexpr uint32_t kLargestSafeScale = 246;  // above it, 63 x may overflow

  template <class Function>
  INLINE void transform(Function function) {
#pragma unroll
    for (int i = 0; i < 4 * kWords; ++i) pairs[i / 4][i % 4] = function(pairs[i / 4][i % 4]);
  }
};

// A lane's two blocks of B, as they are stored.
struct BBlocks {
  uint32_t codes[2][kWords];
  uint32_t scales[2];

  // Unpacks words from `first` on. Moved to a bf16's sign and to bits 8 to 6, a code means its
  // value times 2^-126, even the subnormal 0.5. One multiplication undoes that and applies the
  // scale.
  template <int Slices>
  INLINE void unpack(int first, Slice (&slices)[Slices]) const {
    constexpr Pair kCodeBits = twice(0x81C0);
#pragma unroll
    for (int i = 0; i < Slices; ++i) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const uint32_t word = codes[row][first + i / 2];
        const uint32_t spread = i % 2 ? merge(word, word >> 6) : merge(word << 8, word << 2);
        const Pair factor = power_of_two(min(scales[row], kLargestFactor) + 126);
        slices[i][row] = multiply(spread << 4 & kCodeBits, factor);
        slices[i][row + 2] = multiply(spread & kCodeBits, factor);
      }
    }

    // A block that holds 14 or more needs a factor beyond bf16. The vote makes this a real branch.
    if (__any_sync(kAllLanes, max(scales[0], scales[1]) > kLargestFactor)) [[unlikely]] {
#pragma unroll
      for (int i = 0; i < 4 * Slices; ++i) {
        const Pair rest = power_of_two(max(scales[i % 2], kLargestFactor) - kLargestFactor + 127);
        slices[i / 4][i % 4] = multiply(slices[i / 4][i % 4], rest);
      }
    }
  }

 private:
  static constexpr uint32_t kLargestFactor = 128;

  // Takes the signs of four codes from one word and their magnitudes from another.
  static INLINE uint32_t merge(uint32_t signs, uint32_t magnitudes) {
    return select_bits<twice(0x8800)>(signs, magnitudes);
  }
};

}  // namespace sm90
#line 11 "kernels/sm90/int8.h"
namespace sm90 {

using Quad = uint32_t;  // four int8 values
constexpr Quad kSigns = 0x80808080;

// Four scales, from two below the typical one to one above it.
struct Window {
  // Within these, the product of two units is a normal float, and 2^-133 over a unit is a bf16.
  static constexpr uint32_t kLeast = 66, kMost = 128;

  uint32_t lowest;

  static INLINE Window around(uint32_t typical) { return {max(typical, 4u) - 2}; }
  static INLINE bool holds(uint32_t shifts) { return shifts < 4; }  // one, or several ORed

  INLINE bool is_usable() const { return lowest >= kLeast && lowest <= kMost; }
  INLINE uint32_t shift(uint32_t scale) const { return scale - lowest; }
  INLINE float unit() const { return __uint_as_float((lowest - 1) << 23); }  // what 1 stands for
};

// A's window, from the largest of a warp's 256 values.
INLINE Window a_window(uint4 sample) {
  const uint32_t largest = __reduce_max_sync(kAllLanes, larger_half(largest_of(sample)));
  return Window::around(mxfp4::block_scale(largest));
}

// B's window, from the mean of a warp's first scales.
INLINE Window b_window(const BBlocks& first) {
  return Window::around((__reduce_add_sync(kAllLanes, first.scales[0]) + kLanes / 2) / kLanes);
}

// A lane's block of A, quantised, in the order of K.
struct AQuads {
  Quad quads[kWords / 2][4];
  bool is_exact;

  INLINE AQuads(const uint4 (&words)[kWords], Window window) {
    const uint32_t largest = largest_magnitude(words), scale = mxfp4::block_scale(largest);
    is_exact = largest == 0 || (window.is_usable() && Window::holds(window.shift(scale)));

    // bf16's bits count 0 to 255 in steps of 2^-133, so one more multiply-add leaves the number of
    // units, plus 128, in the low byte.
    const uint32_t steps = Window::kMost - window.lowest;
    const Pair factor = twice(steps < 7 ? 1 << steps : (steps - 6) << 7);
    const Pair floor = rounding_floor(scale);
    const auto biased = [=](Pair x) {
      return multiply_add(round_to_e2m1(x, floor), factor, twice(128));
    };
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      quads[i / 2][i % 2 * 2] =
          __byte_perm(biased(words[i].x), biased(words[i].y), 0x6420) ^ kSigns;
      quads[i / 2][i % 2 * 2 + 1] =
          __byte_perm(biased(words[i].z), biased(words[i].w), 0x6420) ^ kSigns;
    }
  }
};

// A lane's two blocks of B, each with a table of its eight magnitudes.
class BQuads {
  const BBlocks b;
  uint2 tables[2];

  // The permute gives 0 for a code whose sign is set. So one look-up finds the positive values, and
  // one with the signs flipped the negative ones, which are subtracted from 128 to spare a borrow.
  static INLINE Quad look_up(uint2 table, uint32_t codes, uint32_t flipped) {
    return permute(table, codes) | (subtract(kSigns, permute(table, flipped)) ^ kSigns);
  }

 public:
  INLINE BQuads(const BBlocks& b, Window window, uint32_t& shifts) : b(b) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const uint32_t shift = window.shift(b.scales[row]);
      tables[row] = {0x03020100u << shift % 32, 0x0C080604u << shift % 32};
      shifts |= shift;
    }
  }

  // A word makes one slice. This unpacks those from `first` on.
  template <int Slices>
  INLINE void unpack(int first, Slice (&slices)[Slices]) const {
#pragma unroll
    for (int i = 0; i < Slices; ++i) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const uint32_t codes = b.codes[row][first + i], flipped = codes ^ 0x88888888;
        slices[i][row] = look_up(tables[row], codes, flipped);
        slices[i][row + 2] = look_up(tables[row], high_half(codes), high_half(flipped));
      }
    }
  }
};

}  // namespace sm90

#line 1 "kernels/sm90/output.h"
// Adds up the partial sums of a split K and stores them. K may be split between teams of warps in
// a thread block, and across a cluster. Nothing passes through global memory, and the order of the
// additions is fixed, so equal inputs give equal bits.

#line 15 "kernels/sm90/output.h"
namespace sm90 {

// The problem, with constants for the dimensions that the recipe fixes.
template <class Config>
INLINE Problem specialise(Problem p) {
  p.m = fixed_or(Config::m, p.m);
  p.n = fixed_or(Config::n, p.n);
  p.k = fixed_or(Config::k, p.k);
  return p;
}

// A thread block's part of C. The edge tests vanish where the part divides the shape; n is always a
// multiple of 64.
template <class Config>
struct Part {
  static constexpr uint32_t kGroups = Config::rows / kGroupRows;
  static constexpr uint32_t kTiles = Config::columns / mxfp4::kTileRows;

  Problem p;
  uint32_t row, column;  // of its first element

  INLINE bool has_row(uint32_t i) const {
    return (Config::m && Config::m % Config::rows == 0) || row + i < p.m;
  }

  INLINE bool has_column(uint32_t j) const {
    return 64 % Config::columns == 0 || (Config::n && Config::n % Config::columns == 0) ||
           column + j < p.n;
  }

  // A lane's block of a group of A, with `swizzle` XORed into the order of its words. Rows past m
  // and blocks past k read as zeros.
  INLINE void load_a(uint32_t group, uint32_t block, uint4 (&words)[kWords],
                     uint32_t swizzle = 0) const {
    const uint32_t i = group * kGroupRows + lane_a_row();
    const bool valid = has_row(i) && block * mxfp4::kBlock < p.k;
    const uint16_t* from = p.a + size_t{row + i} * p.k + block * mxfp4::kBlock;
#pragma unroll
    for (int word = 0; word < kWords; ++word) {
      words[word] =
          valid ? __ldg(reinterpret_cast<const uint4*>(from) + (word ^ swizzle)) : uint4{};
    }
  }

  // The first row of B in one of the part's tiles. Past the edge, any real tile will do.
  INLINE uint32_t b_row(uint32_t tile) const {
    return has_column(tile * mxfp4::kTileRows) ? column + tile * mxfp4::kTileRows : column;
  }
};

// Warps 0 to Warps - 1 bring the sums, team after team. A team's fragments go tile after tile.
template <class Config, uint32_t Warps, uint32_t Teams, uint32_t Split>
class Output {
  static constexpr uint32_t kGroups = Part<Config>::kGroups;
  static constexpr uint32_t kFragments = kGroups * Part<Config>::kTiles;
  static constexpr uint32_t kBrought = kFragments * Teams / Warps;

  // Once the teams have met, the first kHolders warps hold kHeld fragments each, all of one tile.
  static constexpr uint32_t kHeld = [] {
    uint32_t held = 1;
    while (held * Teams < kBrought) held *= 2;
    return held;
  }();
  static constexpr uint32_t kHolders = kFragments / kHeld;
  static constexpr uint32_t kOwners = ceil_div(kHolders, Split);
  static_assert(kGroups % kHeld == 0 && kHolders <= Warps);

  using Sums = Fragment[kLanes];

 public:
  // A split that is not used leaves arrays of one entry.
  struct Shared {
    Sums partial[Teams > 1 ? Teams * kFragments : 1];
    Sums inbox[Split > 1 ? kOwners : 1][Split > 1 ? (Split - 1) * kHeld : 1];
    Latch received[kOwners];
  };

  INLINE Output(Shared& shared, uint32_t warp, uint32_t rank)
      : shared(shared), warp(warp), rank(rank) {}

  // In a cluster, this and then arrive_in_cluster() must come before finish().
  INLINE void start() {
    if (Split > 1 && warp < kOwners) {
      if (elect_one()) shared.received[warp].init(1);
      __syncwarp();
      if (elect_one()) shared.received[warp].arrive_and_expect(sizeof(shared.inbox[0]));
    }
  }

  INLINE void finish(const Part<Config>& part, const Fragment (&sums)[kBrought]) {
    Fragment held[kHeld];
    if constexpr (Split > 1) wait_for_cluster();
    if (add_teams(sums, held) && add_cluster(held)) store(part, held);
  }

 private:
  Shared& shared;
  const uint32_t warp, rank;

  static INLINE void add(Fragment& to, Fragment more) {
    to = {to.x + more.x, to.y + more.y, to.z + more.z, to.w + more.w};
  }

  // Returns whether this warp holds any of the part's sums.
  INLINE bool add_teams(const Fragment (&sums)[kBrought], Fragment (&held)[kHeld]) {
    if constexpr (Teams == 1) {
#pragma unroll
      for (int i = 0; i < kHeld; ++i) held[i] = sums[i];
    } else {
#pragma unroll
      for (int i = 0; i < kBrought; ++i) shared.partial[warp * kBrought + i][lane_id()] = sums[i];
      Barrier<1, Warps>::sync();
      if (kHolders < Warps && warp >= kHolders) return false;
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        const Sums* partial = &shared.partial[warp * kHeld + i];
        held[i] = partial[0][lane_id()];
#pragma unroll
        for (int team = 1; team < Teams; ++team)
          add(held[i], partial[team * kFragments][lane_id()]);
      }
    }
    return true;
  }

  // The ranks take turns to own a warp's sums, and the others send theirs to it. Sending is slow,
  // about 16 bytes a cycle, so the owner's share never leaves its registers. Returns true there.
  INLINE bool add_cluster(Fragment (&held)[kHeld]) {
    if constexpr (Split > 1) {
      const uint32_t owner = warp % Split;
      Sums* inbox = shared.inbox[warp / Split];
      Latch& received = shared.received[warp / Split];
      if (rank != owner) {
        inbox += (rank < owner ? rank : rank - 1) * kHeld;
#pragma unroll
        for (int i = 0; i < kHeld; ++i) send(owner, &inbox[i][lane_id()], held[i], received);
        return false;
      }
      received.wait();
#pragma unroll
      for (int i = 0; i < (Split - 1) * kHeld; ++i) add(held[i % kHeld], inbox[i][lane_id()]);
    }
    return true;
  }

  // A lane's two rows of B are neighbours in C, so eight lanes fill a 32-byte sector.
  INLINE void store(const Part<Config>& part, const Fragment (&held)[kHeld]) {
    const uint32_t row = warp * kHeld % kGroups * kGroupRows + lane_block() * 2;
    const uint32_t column = warp * kHeld / kGroups * mxfp4::kTileRows + lane_b_row();
    if (!part.has_column(column)) return;
    const size_t n = part.p.n;
    uint16_t* c = part.p.c + (part.row + row) * n + (part.column + column);
    const auto put = [&](uint32_t i, float first, float second) {
      if (part.has_row(row + i)) *reinterpret_cast<Pair*>(c + i * n) = round_to_pair(first, second);
    };
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      put(i * kGroupRows, held[i].x, held[i].z);
      put(i * kGroupRows + 1, held[i].y, held[i].w);
    }
  }
};

}  // namespace sm90
#line 7 "kernels/sm90/plan.h"
namespace resident {

using namespace sm90;

constexpr uint32_t kScaleTileBytes = 256;  // B's scales are stored 32 rows by two steps at a time

template <class Config>
struct Plan : Part<Config> {
  using Part<Config>::kGroups, Part<Config>::kTiles;
  static constexpr uint32_t kConsumers = Config::teams * kTiles;
  static constexpr uint32_t kProducers = Config::crews * kGroups, kWarps = kConsumers + kProducers;
  static constexpr bool kWgmma = kTiles % 4 == 0;  // it takes four warps; mma.sync takes any

  // The last thread block of a cluster may have fewer steps than the others.
  static constexpr uint32_t kSteps = ceil_div(Config::k / kStep, Config::split);
  static constexpr uint32_t kLastSteps = Config::k / kStep - (Config::split - 1) * kSteps;
  static constexpr uint32_t kRounds = ceil_div(kSteps, Config::teams);
  static constexpr uint32_t kStepBytes = mxfp4::kTileRows * kStep / 2;  // of a tile of B

  using Out = Output<Config, kConsumers, Config::teams, Config::split>;

  // The first producer sets up the latches, and tells each role.
  using ProducersStart = Barrier<2, kProducers>;
  using ConsumersStart = Barrier<3, kConsumers + 1>;

  struct alignas(128) Tile {
    uint8_t codes[kSteps * kStepBytes];
    uint8_t scales[ceil_div(kSteps, 2) * kScaleTileBytes];
    Latch landed[kRounds];
  };

  struct Shared {
    uint4 a[kSteps][kGroups][kGroupRows * kStepBlocks * kWords];  // int8 takes half of a group
    Tile tiles[kTiles];
    typename Out::Shared output;
    Latch quantised[kSteps];

    // What the producers tell of A as int8.
    alignas(16) Window windows[kGroups];
    bool is_exact[kSteps][kGroups];
  };

  uint32_t rank;  // in the cluster

  INLINE uint32_t first_step() const { return rank * kSteps; }
  INLINE uint32_t steps() const { return rank + 1 < Config::split ? kSteps : kLastSteps; }

  // Whether the `turn`th of `turns` has a step in this round. Most rounds need no test at run time.
  INLINE bool has_step(uint32_t round, uint32_t turn, uint32_t turns) const {
    return round < ceil_div(kSteps, turns) &&
           (round < kLastSteps / turns || round * turns + turn < steps());
  }
};

// Which word of its block a lane takes `i`th. In shuffled B a step's four blocks start in the same
// bank, so odd lanes take their second halves first, which halves the conflicts. A must follow.
INLINE uint32_t lane_word(uint32_t i) { return i ^ lane_id() % 2 * 2; }

}  // namespace resident
#line 6 "kernels/sm90/copier.h"
namespace resident {

// A tile's steps are neighbours in memory, so a round for all teams is one copy.
template <class Config>
class TileCopier {
  using P = Plan<Config>;
  static constexpr uint32_t kRoundBytes = Config::teams * P::kStepBytes;

  const P& plan;
  typename P::Tile& tile;
  const uint32_t row;
  const uint8_t* const from =
      plan.p.b + mxfp4::b_offset(row, plan.first_step() * kStepBlocks, Config::k);

  INLINE void copy(uint32_t round, uint32_t other_bytes) const {
    const bool is_full = Config::k / kStep % (Config::split * Config::teams) == 0;
    const uint32_t left = plan.steps() * P::kStepBytes - round * kRoundBytes;
    const uint32_t bytes = is_full ? kRoundBytes : min(kRoundBytes, left);
    tile.landed[round].arrive_and_expect(bytes + other_bytes);
    bulk_copy(tile.codes + round * kRoundBytes, from + round * kRoundBytes, bytes,
              tile.landed[round]);
  }

 public:
  INLINE TileCopier(const P& plan, typename P::Tile& tile, uint32_t row)
      : plan(plan), tile(tile), row(row) {}

  // All scales come with the first round. Its latch is set up first, so that it leaves sooner.
  INLINE void start() const {
    const uint32_t first = plan.first_step() / 2 * 2;
    const uint32_t bytes = (plan.first_step() - first + plan.steps() + 1) / 2 * kScaleTileBytes;
    const uint32_t offset = mxfp4::b_scale_offset(row / 32 * 32, first * kStepBlocks, Config::k);
    if (elect_one()) tile.landed[0].init(1);
    __syncwarp();
    if (elect_one()) {
      copy(0, bytes);
      bulk_copy(tile.scales, plan.p.b_scales + offset, bytes, tile.landed[0]);
#pragma unroll
      for (int round = 1; round < P::kRounds; ++round) tile.landed[round].init(1);
    }
  }

  INLINE void fetch(uint32_t round) const {
    if (!plan.has_step(round, 0, Config::teams)) return;
    if (elect_one()) copy(round, 0);
  }
};

}  // namespace resident
#line 6 "kernels/sm90/consumer.h"
namespace resident {

template <class Config>
class Consumer {
  using P = Plan<Config>;
  static constexpr uint32_t kTeams = Config::teams;

  // One batch of slices is unpacked while wgmma reads the other, so the two need registers of their
  // own. In int8 a step is a single batch, and the rounds must therefore be unrolled.
  static constexpr int kBatch = 4, kBatchWords = Config::int8 ? kBatch : kBatch / 2;

  const P& plan;
  typename P::Shared& shared;
  const uint32_t warp, team;
  const uint32_t b_row = plan.b_row(warp - team * P::kTiles);
  typename P::Tile& tile = shared.tiles[warp - team * P::kTiles];
  const TileCopier<Config> copier{plan, tile, b_row};

  // This lane's bytes of B in the first step.
  struct Cursor {
    const uint8_t* halves[2];
    const uint8_t* scales;
  };

  INLINE bool has_step(uint32_t round) const { return plan.has_step(round, team, kTeams); }

  INLINE Cursor find_b() const {
    const uint8_t* codes = tile.codes + mxfp4::b_offset(lane_b_row(), lane_block(), Config::k);
    const uint32_t scale = mxfp4::b_scale_offset(lane_b_row(), lane_block(), Config::k) +
                           mxfp4::b_scale_offset(b_row % 32, 0, Config::k);
    return {{opaque(codes + 4 * lane_word(0)), opaque(codes + 4 * lane_word(2))},
            opaque(tile.scales + scale)};
  }

  INLINE BBlocks read_b(const Cursor& cursor, uint32_t step) const {
    const uint32_t block = (plan.first_step() % 2 + step) * kStepBlocks;
    const uint8_t* scales = cursor.scales + mxfp4::b_scale_offset(0, block, Config::k);
    BBlocks b;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      b.scales[row] = scales[mxfp4::b_scale_offset(row, 0, Config::k)];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint8_t* codes = cursor.halves[half] + step * P::kStepBytes;
        const uint2 words = *reinterpret_cast<const uint2*>(codes + row * mxfp4::kBlockBytes);
        b.codes[row][2 * half] = words.x;
        b.codes[row][2 * half + 1] = words.y;
      }
    }
    return b;
  }

  // A slice meets two matrices of each group of A.
  template <class Sums>
  INLINE void multiply(Sums (&sums)[P::kGroups], const Slice (&slices)[kBatch], uint32_t step,
                       int first) const {
    if constexpr (P::kWgmma) {
      const uint64_t a = describe_matrices(shared.a[step][0], sizeof(shared.a[0][0]));
      wgmma_begin();
#pragma unroll
      for (int i = 0; i < kBatch; ++i) wgmma(sums, slices[i], a + (first + i) * 16);
      wgmma_commit();
      wgmma_wait<1>();
    } else {
#pragma unroll
      for (int i = 0; i < kBatch; i += 2) {
#pragma unroll
        for (int group = 0; group < P::kGroups; ++group) {
          const uint4 a = load_matrices(&shared.a[step][group][(first + i) * 16 + lane_id()]);
          mma(sums[group], slices[i], a.x, a.y);
          mma(sums[group], slices[i + 1], a.z, a.w);
        }
      }
    }
  }

  // By recursion, because the compiler sometimes ignores `#pragma unroll` for this loop.
  template <uint32_t Round = 0, class Action>
  INLINE void each_round(Action action) const {
    if constexpr (!Config::int8) {
#pragma unroll 1
      for (uint32_t round = 0; has_step(round); ++round) action(round);
    } else if constexpr (Round < P::kRounds) {
      if (!has_step(Round)) return;
      action(Round);
      each_round<Round + 1>(action);
    }
  }

  // `unpacker` turns a round's BBlocks into something with an unpack().
  template <class Sums, class Unpacker>
  INLINE void accumulate(Sums (&sums)[P::kGroups], const Cursor& cursor, Unpacker unpacker) const {
    each_round([&](uint32_t round) {
      const uint32_t step = round * kTeams + team;
      tile.landed[round].wait();
      const BBlocks blocks = read_b(cursor, step);
      if (team == 0) copier.fetch(round + Config::b_ahead);
      const auto b = unpacker(blocks);
#pragma unroll
      for (int batch = 0; batch < kWords / kBatchWords; ++batch) {
        Slice slices[kBatch];
        b.unpack(batch * kBatchWords, slices);
#pragma unroll
        for (int i = 0; i < kBatch; ++i) pin(slices[i]);
        if (batch == 0) shared.quantised[step].wait();
        multiply(sums, slices, step, batch * kBatch);
      }
    });
    if constexpr (P::kWgmma) wgmma_wait<0>();
#pragma unroll
    for (int group = 0; group < P::kGroups; ++group) pin(sums[group]);
  }

  // Returns whether every scale lay in its window, without which the sums are wrong.
  INLINE bool accumulate_int8(Fragment (&sums)[P::kGroups], const Cursor& cursor) const {
    if (!has_step(0)) return true;
    tile.landed[0].wait();
    const Window window = b_window(read_b(cursor, team));
    int4 units[P::kGroups] = {};
    uint32_t shifts = 0;
    accumulate(units, cursor,
               [&](const BBlocks& blocks) { return BQuads(blocks, window, shifts); });

    bool is_exact = window.is_usable() && Window::holds(shifts);
    for (uint32_t i = lane_id(); has_step(i / P::kGroups); i += kLanes) {
      is_exact &= shared.is_exact[i / P::kGroups * kTeams + team][i % P::kGroups];
    }
#pragma unroll
    for (int i = 0; i < P::kGroups; ++i) {
      const float unit = shared.windows[i].unit() * window.unit();
      sums[i] = {units[i].x * unit, units[i].y * unit, units[i].z * unit, units[i].w * unit};
    }
    return __all_sync(kAllLanes, is_exact);
  }

  // In bf16, and several times slower, since this warp quantises all of A by itself.
  INLINE void accumulate_alone(Fragment (&sums)[P::kGroups], const Cursor& cursor) const {
#pragma unroll 1
    for (uint32_t i = 0; has_step(i / P::kGroups); ++i) {
      const uint32_t step = i / P::kGroups * kTeams + team;
      uint4 words[kWords];
      plan.load_a(i % P::kGroups, (plan.first_step() + step) * kStepBlocks + lane_block(), words,
                  lane_word(0));
      const ABlock a(words);
      const BBlocks b = read_b(cursor, step);
      Fragment sum = sums[0];
#pragma unroll
      for (int word = 0; word < kWords; ++word) {
        Slice slices[2];
        b.unpack(word, slices);
        mma(sum, slices[0], a.pairs[word][0], a.pairs[word][1]);
        mma(sum, slices[1], a.pairs[word][2], a.pairs[word][3]);
      }
      // Registers cannot be indexed, so the groups rotate through the first place.
#pragma unroll
      for (int group = 1; group < P::kGroups; ++group) sums[group - 1] = sums[group];
      sums[P::kGroups - 1] = sum;
    }
  }

 public:
  INLINE Consumer(const P& plan, typename P::Shared& shared, uint32_t warp)
      : plan(plan), shared(shared), warp(warp), team(kTeams > 1 ? warp / P::kTiles : 0) {}

  INLINE void run() const {
    typename P::Out output(shared.output, warp, plan.rank);
    if (team == 0) copier.start();
    output.start();
    if constexpr (Config::split > 1) arrive_in_cluster();
    P::ConsumersStart::sync();

    // Asking for more rounds, or for these before every tile has its first, delays the first.
#pragma unroll
    for (int round = 1; round < Config::b_ahead; ++round) {
      if (team == 0) copier.fetch(round);
    }

    const Cursor cursor = find_b();
    Fragment sums[P::kGroups] = {};
    if constexpr (!Config::int8) {
      accumulate(sums, cursor, [](const BBlocks& blocks) { return blocks; });
    } else if (!accumulate_int8(sums, cursor)) [[unlikely]] {
      // With an ending of its own, this code does not lie in the usual path's way.
      Fragment again[P::kGroups] = {};
      accumulate_alone(again, cursor);
      return output.finish(plan, again);
    }
    output.finish(plan, sums);
  }
};

}  // namespace resident

#line 1 "kernels/sm90/producer.h"
// A warp of resident.cu that fetches a group of A and quantises it, one step a round.
#line 6 "kernels/sm90/producer.h"
namespace resident {

template <class Config>
class Producer {
  using P = Plan<Config>;
  static constexpr uint32_t kCrews = Config::crews;
  static constexpr uint32_t kRowWords = kStepBlocks * kWords;
  static constexpr uint32_t kRoundWords = kCrews * Config::rows * kRowWords;

  const P& plan;
  typename P::Shared& shared;
  const uint32_t index, crew, group;

  // What this lane copies in the first round. Rows are too short for the copy engine, so the lanes
  // fetch them, two rows at a time.
  const uint32_t row = group * kGroupRows + lane_id() / kRowWords;
  const uint16_t* const from = plan.p.a + size_t{plan.row + row} * Config::k +
                               ((plan.first_step() + crew) * kStep + lane_id() % kRowWords * 8);
  uint4* const to = place(lane_id() / kRowWords, lane_id() % kRowWords);

  // Where a word lies until it is quantised: free of bank conflicts for the copy and the reading.
  INLINE uint4* place(uint32_t row, uint32_t word) const {
    return opaque(&shared.a[crew][group][row * kRowWords + (word ^ (word / 8 | row % 2 * 2))]);
  }

  INLINE bool has_step(uint32_t round) const { return plan.has_step(round, crew, kCrews); }

  INLINE void fetch(uint32_t round) const {
    if (has_step(round)) {
#pragma unroll
      for (int i = 0; i < kGroupRows; i += 2) {
        lane_copy(to + round * kRoundWords + i * kRowWords,
                  from + round * kCrews * kStep + i * Config::k, plan.has_row(row + i));
      }
    }
    commit_lane_copies();  // even if empty, since waits count commits
  }

  INLINE void set_up_latches() const {
    if (elect_one()) {
#pragma unroll
      for (int step = 0; step < P::kSteps; ++step) shared.quantised[step].init(P::kGroups * kLanes);
    }
    P::ConsumersStart::arrive();
  }

  // The first crew chooses a group's window, by its first values.
  INLINE Window agree_on_window(const uint4* sample) const {
    if (kCrews == 1) P::ProducersStart::sync();
    if (crew == 0) {
      wait_for_lane_copies<Config::a_ahead - 1>();
      const Window window = a_window(*sample);
      if (elect_one()) shared.windows[group] = window;
      if (kCrews == 1) return window;
    }
    P::ProducersStart::sync();
    return shared.windows[group];
  }

  template <int Stores>
  static INLINE void overwrite(uint4* matrices, const uint32_t (&registers)[Stores][4]) {
    __syncwarp();  // every lane has read what was there
#pragma unroll
    for (int i = 0; i < Stores; ++i) store_matrices(matrices + i * kLanes, registers[i]);
    if constexpr (P::kWgmma) publish_to_wgmma();
  }

 public:
  INLINE Producer(const P& plan, typename P::Shared& shared, uint32_t index)
      : plan(plan),
        shared(shared),
        index(index),
        crew(kCrews > 1 ? index / P::kGroups : 0),
        group(index - crew * P::kGroups) {}

  INLINE void run() const {
#pragma unroll
    for (int round = 0; round < Config::a_ahead; ++round) fetch(round);
    if (index == 0) set_up_latches();
    if constexpr (Config::split > 1) arrive_in_cluster();

    const uint4* raw[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      raw[i] = place(lane_a_row(), lane_block() * kWords + lane_word(i));
    }
    uint4* const matrices = opaque(&shared.a[crew][group][lane_id()]);
    Window window{};
    if constexpr (Config::int8) {
      window = agree_on_window(raw[0]);
    } else {
      P::ProducersStart::sync();
    }

#pragma unroll 1
    for (uint32_t round = 0; has_step(round); ++round) {
      const uint32_t step = round * kCrews + crew;
      wait_for_lane_copies<Config::a_ahead - 1>();
      uint4 words[kWords];
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = raw[i][round * kRoundWords];

      if constexpr (Config::int8) {
        const AQuads block(words, window);
        const bool is_exact = __all_sync(kAllLanes, block.is_exact);
        if (lane_id() == 0) shared.is_exact[step][group] = is_exact;
        overwrite(matrices + round * kRoundWords, block.quads);
      } else {
        overwrite(matrices + round * kRoundWords, ABlock(words).pairs);
      }
      shared.quantised[step].arrive();
      fetch(round + Config::a_ahead);
    }
    if constexpr (Config::split > 1) wait_for_cluster();
  }
};

}  // namespace resident
#line 44 "kernels/sm90/resident.cu"
namespace resident {

template <class Config>
__global__ __cluster_dims__(Config::split, 1, 1)
    __launch_bounds__(Plan<Config>::kWarps* kLanes) void kernel(Problem problem) {
  using P = Plan<Config>;
  extern __shared__ __align__(128) uint8_t memory[];
  auto& shared = *opaque(reinterpret_cast<typename P::Shared*>(memory));
  const P plan{
      {specialise<Config>(problem), blockIdx.z * Config::rows, blockIdx.y * Config::columns},
      Config::split > 1 ? blockIdx.x : 0};

  const uint32_t warp = warp_id();
  if (warp < P::kConsumers) {
    Consumer<Config>(plan, shared, warp).run();
  } else {
    Producer<Config>(plan, shared, warp - P::kConsumers).run();
  }
}

template <class Config>
void launch(Problem p) {
  constexpr int kSharedBytes = sizeof(typename Plan<Config>::Shared);
  static_assert(Config::k && Config::k % kStep == 0 && kSharedBytes <= 227 * 1024);
  const dim3 grid(Config::split, ceil_div(p.n, Config::columns), ceil_div(p.m, Config::rows));
  cudaFuncSetAttribute(kernel<Config>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  kernel<Config><<<grid, Plan<Config>::kWarps * kLanes, kSharedBytes>>>(p);
}

}  // namespace resident

#line 1 "kernels/sm90/warp_split.cu"
// Any shape. The warps of a thread block take turns along K, and each loads its operands straight
// into registers, so the only barrier is the one before the sums are added. A is quantised again
// for every `columns` of C: resident.cu is faster wherever k is known.

#line 21 "kernels/sm90/warp_split.cu"
namespace warp_split {

using namespace sm90;

// Past k the scales are padding, and may be NaN, so they too must read as zeros.
template <class Config>
INLINE BBlocks load_b(const Part<Config>& part, uint32_t tile, uint32_t block) {
  const Problem& p = part.p;
  const uint32_t first = part.b_row(tile);
  const uint8_t* codes = p.b + size_t{first} * (p.k / 2);
  const bool valid = block * mxfp4::kBlock < p.k;
  BBlocks b;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const uint32_t row = lane_b_row() + i;
    const auto* from = reinterpret_cast<const uint4*>(codes + mxfp4::b_offset(row, block, p.k));
    const uint4 words = valid ? __ldg(from) : uint4{};
    memcpy(b.codes[i], &words, sizeof(words));
    b.scales[i] = valid ? __ldg(p.b_scales + mxfp4::b_scale_offset(first + row, block, p.k)) : 0;
  }
  return b;
}

template <class Config>
__global__ __launch_bounds__(Config::warps* kLanes) void kernel(Problem problem) {
  constexpr int kGroups = Part<Config>::kGroups, kTiles = Part<Config>::kTiles;
  using Out = Output<Config, Config::warps, Config::warps, 1>;
  __shared__ typename Out::Shared shared;

  const Problem p = specialise<Config>(problem);
  const uint32_t across = p.n / Config::columns, warp = warp_id();
  const Part<Config> part{p, blockIdx.x / across * Config::rows,
                          blockIdx.x % across * Config::columns};

  Fragment sums[kTiles * kGroups] = {};
  for (uint32_t step = warp; step * kStep < p.k; step += Config::warps) {
    const uint32_t block = step * kStepBlocks + lane_block();
    uint4 words[kGroups][kWords];
    BBlocks b[kTiles];
#pragma unroll
    for (int group = 0; group < kGroups; ++group) part.load_a(group, block, words[group]);
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) b[tile] = load_b(part, tile, block);

    ABlock a[kGroups];
#pragma unroll
    for (int group = 0; group < kGroups; ++group) a[group] = ABlock(words[group]);
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      Slice slices[2 * kWords];
      b[tile].unpack(0, slices);
#pragma unroll
      for (int i = 0; i < 2 * kWords; ++i) {
#pragma unroll
        for (int group = 0; group < kGroups; ++group) {
          const Pair* pairs = &a[group].pairs[i / 2][i % 2 * 2];
          mma(sums[tile * kGroups + group], slices[i], pairs[0], pairs[1]);
        }
      }
    }
  }
  Out(shared, warp, 0).finish(part, sums);
}

template <class Config>
void launch(Problem p) {
  const int blocks = ceil_div(p.m, Config::rows) * (p.n / Config::columns);
  kernel<Config><<<blocks, Config::warps * kLanes>>>(p);
}

}  // namespace warp_split

#line 1 "submissions/hopper.yaml"
// A tensor's address. It converts to whichever pointer type the template declares.
struct Pointer {
  void* address;
  template <class T>
  operator T*() const { return static_cast<T*>(address); }
};

struct m4_n2880_k512 {
  static constexpr int m = 4, n = 2880, k = 512;
  static constexpr int rows = 8;
  static constexpr int columns = 16;
  static constexpr int split = 1;
  static constexpr int teams = 4;
  static constexpr int crews = 4;
  static constexpr int a_ahead = 1;
  static constexpr int b_ahead = 1;
  static constexpr bool int8 = false;
};

struct m16_n2112_k7168 {
  static constexpr int m = 16, n = 2112, k = 7168;
  static constexpr int rows = 16;
  static constexpr int columns = 144;
  static constexpr int split = 8;
  static constexpr int teams = 1;
  static constexpr int crews = 2;
  static constexpr int a_ahead = 4;
  static constexpr int b_ahead = 3;
  static constexpr bool int8 = true;
};

struct m32_n2880_k512 {
  static constexpr int m = 32, n = 2880, k = 512;
  static constexpr int rows = 16;
  static constexpr int columns = 48;
  static constexpr int split = 1;
  static constexpr int teams = 4;
  static constexpr int crews = 4;
  static constexpr int a_ahead = 1;
  static constexpr int b_ahead = 1;
  static constexpr bool int8 = false;
};

struct m32_n4096_k512 {
  static constexpr int m = 32, n = 4096, k = 512;
  static constexpr int rows = 16;
  static constexpr int columns = 64;
  static constexpr int split = 1;
  static constexpr int teams = 4;
  static constexpr int crews = 4;
  static constexpr int a_ahead = 1;
  static constexpr int b_ahead = 1;
  static constexpr bool int8 = false;
};

struct m64_n7168_k2048 {
  static constexpr int m = 64, n = 7168, k = 2048;
  static constexpr int rows = 64;
  static constexpr int columns = 128;
  static constexpr int split = 2;
  static constexpr int teams = 1;
  static constexpr int crews = 1;
  static constexpr int a_ahead = 3;
  static constexpr int b_ahead = 3;
  static constexpr bool int8 = true;
};

struct m256_n3072_k1536 {
  static constexpr int m = 256, n = 3072, k = 1536;
  static constexpr int rows = 64;
  static constexpr int columns = 192;
  static constexpr int split = 2;
  static constexpr int teams = 1;
  static constexpr int crews = 1;
  static constexpr int a_ahead = 2;
  static constexpr int b_ahead = 2;
  static constexpr bool int8 = true;
};

struct any_shape {
  static constexpr int m = 0, n = 0, k = 0;
  static constexpr int rows = 16;
  static constexpr int columns = 32;
  static constexpr int warps = 4;
};

// Returns null, or why the launch failed.
extern "C" const char* dispatch(Pointer a, Pointer b, Pointer b_scales, Pointer c, int m, int n, int k) {
  if (m == 4 && n == 2880 && k == 512)
#line 5 "submissions/hopper.yaml"
    resident::launch<m4_n2880_k512>({a, b, b_scales, c, m, n, k});
  else if (m == 16 && n == 2112 && k == 7168)
#line 8 "submissions/hopper.yaml"
    resident::launch<m16_n2112_k7168>({a, b, b_scales, c, m, n, k});
  else if (m == 32 && n == 2880 && k == 512)
#line 11 "submissions/hopper.yaml"
    resident::launch<m32_n2880_k512>({a, b, b_scales, c, m, n, k});
  else if (m == 32 && n == 4096 && k == 512)
#line 14 "submissions/hopper.yaml"
    resident::launch<m32_n4096_k512>({a, b, b_scales, c, m, n, k});
  else if (m == 64 && n == 7168 && k == 2048)
#line 17 "submissions/hopper.yaml"
    resident::launch<m64_n7168_k2048>({a, b, b_scales, c, m, n, k});
  else if (m == 256 && n == 3072 && k == 1536)
#line 20 "submissions/hopper.yaml"
    resident::launch<m256_n3072_k1536>({a, b, b_scales, c, m, n, k});
  else
#line 23 "submissions/hopper.yaml"
    warp_split::launch<any_shape>({a, b, b_scales, c, m, n, k});
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
"""

# Without torch's headers the build takes seconds instead of a minute.
os.environ["TORCH_CUDA_ARCH_LIST"] = "9.0a"
library_path = load_inline(
    name="hipsmith_5325b1822ce3ebe4",
    cpp_sources="",
    cuda_sources=SOURCE,
    extra_cuda_cflags=[
        "-gencode=arch=compute_90a,code=sm_90a",
        "-O3",
        "-std=c++20",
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
