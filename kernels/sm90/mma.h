// The tensor cores. They compute C transposed: B takes the instruction's 16 or 64 rows, from
// registers, and A its columns, which come in eights. So a thin m wastes little.
#pragma once

#include "async.h"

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
