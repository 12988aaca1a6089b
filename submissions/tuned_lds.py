#!POPCORN leaderboard amd-mxfp4-mm
#!POPCORN gpu MI355X

# A rival to tuned, with loads straight to LDS, and no handoff between workgroups.
# Rendered from submissions/tuned_lds.yaml. Edit that or its templates.
# hipsmith target: gfx950
# hipsmith checksum: a7b29c122eb24129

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


#line 1 "kernels/tiles/memory/global.h"
// A row-major matrix in global memory. Past its edges, loads give zero and stores do nothing.

#line 1 "kernels/cdna/lds.h"
// Loads straight to LDS, and transposed reads from it.

#line 1 "kernels/cdna/memory.h"
// Loads and stores of global memory, and the waits and fences that order them.

#line 1 "kernels/cdna/wave.h"
// Lanes and waves: who they are, how they trade values, and how they wait for one another.

#line 1 "kernels/cdna/types.h"
// The numbers and vectors of AMD's CDNA 3 (gfx942) and CDNA 4 (gfx950), and what tells them apart.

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
#line 6 "kernels/cdna/types.h"
#define INLINE __device__ __forceinline__

namespace cdna {

// The host's pass of the compiler sees gfx950's figures, which are the more generous.
#if defined(__gfx942__)
constexpr bool kGfx950 = false;
#else
#line 14 "kernels/cdna/types.h"
constexpr bool kGfx950 = true;
#endif
#line 17 "kernels/cdna/types.h"
constexpr int kLanes = 64;
constexpr int kDies = 8;        // AMD calls them XCDs
constexpr int kMostWaves = 16;  // in a workgroup
constexpr int kLdsBytes = (kGfx950 ? 160 : 64) * 1024;

using bf16 = __bf16;
using fp16 = _Float16;
enum class fp8 : uint8_t {};  // E4M3: torch's float8_e4m3fn, and float8_e4m3fnuz on gfx942
enum class fp4 : uint8_t {};  // E2M1, two in a byte, the even one in the low nibble

constexpr float kLargestFp8 = kGfx950 ? 448 : 240;

template <class T, class U>
constexpr bool kSame = __is_same(T, U);

template <bool First, class T, class U>
using Either = __type_pack_element<First ? 0 : 1, T, U>;

template <class T>
constexpr int kBits = kSame<const T, const fp4> ? 4 : 8 * sizeof(T);

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using u16x2 = Vector<uint16_t, 2>;
using u32x1 = Vector<uint32_t, 1>;
using u32x2 = Vector<uint32_t, 2>;
using u32x4 = Vector<uint32_t, 4>;
using f32x2 = Vector<float, 2>;
using f32x4 = Vector<float, 4>;
using f32x16 = Vector<float, 16>;

// By value, because __builtin_bit_cast of a vector's element reads element 0 instead.
template <class To, class From>
INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

// Calls visit(0) to visit(Count - 1) with no loop left, so that arrays stay in registers.
template <int Count, class Visit>
INLINE void unroll(Visit visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

template <int Outer, int Inner, class Visit>
INLINE void unroll(Visit visit) {
#pragma unroll
  for (int i = 0; i < Outer * Inner; ++i) visit(i / Inner, i % Inner);
}

}  // namespace cdna
#line 6 "kernels/cdna/wave.h"
namespace cdna {

// Workgroups have one dimension.
INLINE uint32_t lane_id() { return threadIdx.x % kLanes; }

// In an SGPR, so that a branch on it leaves EXEC whole.
template <int Waves>
INLINE uint32_t wave_id() {
  if constexpr (Waves == 1) return 0;
  const uint32_t wave = __builtin_amdgcn_readfirstlane(threadIdx.x / kLanes);
  __builtin_assume(wave < Waves);
  return wave;
}

// The value that lane `lane` has. It passes through LDS's crossbar, but takes no space there.
template <class T>
INLINE T from_lane(T x, uint32_t lane) {
  return bit_cast<T>(__builtin_amdgcn_ds_bpermute(lane * 4, bit_cast<int>(x)));
}

// combine(x, the x of lane this ^ Mask). Both lanes get the same if `combine` commutes.
template <int Mask, class T, class Combine>
INLINE T with_neighbour(T x, Combine combine) {
  const uint32_t bits = bit_cast<uint32_t>(x);
  if constexpr (Mask <= 2 || Mask == 8) {
    constexpr int kQuadPerm = (0 ^ Mask) | (1 ^ Mask) << 2 | (2 ^ Mask) << 4 | (3 ^ Mask) << 6;
    constexpr int kControl = Mask == 8 ? 0x128 : kQuadPerm;  // row_ror:8
    return combine(x, bit_cast<T>(__builtin_amdgcn_update_dpp(0u, bits, kControl, 0xF, 0xF, true)));
  } else if constexpr (Mask == 4) {
    constexpr int kHalfMirror = 0x141, kQuadMirror = 0x1B;  // lane ^ 7, then lane ^ 3
    const uint32_t far = __builtin_amdgcn_update_dpp(0u, bits, kHalfMirror, 0xF, 0xF, true);
    return combine(x, bit_cast<T>(__builtin_amdgcn_update_dpp(0u, far, kQuadMirror, 15, 15, true)));
  } else if constexpr (kGfx950) {
    const u32x2 pair = Mask == 16 ? __builtin_amdgcn_permlane16_swap(bits, bits, false, false)
                                  : __builtin_amdgcn_permlane32_swap(bits, bits, false, false);
    return combine(bit_cast<T>(pair[0]), bit_cast<T>(pair[1]));
  } else {
    return combine(x, from_lane(x, lane_id() ^ Mask));
  }
}

// A barrier that orders LDS alone: loads from global memory stay in flight across it.
INLINE void lds_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// A barrier that waits for no load or store at all.
INLINE void bare_barrier() { asm volatile("s_barrier" : : : "memory"); }

// Between one lane's write to LDS and another's read. A wave's accesses there are served in order,
// so this only binds the compiler.
INLINE void lanes_barrier() { asm volatile("" : : : "memory"); }

// Keeps the scheduler from moving any instruction across this point.
INLINE void schedule_fence() { __builtin_amdgcn_sched_barrier(0); }

// Call this on an MFMA's result before a masked store. Otherwise LLVM sinks the MFMA under the
// mask, where inactive lanes feed it stale operands (LLVM bug 178627).
template <class T>
INLINE void pin(T& value) {
  asm volatile("" : "+v"(value));
}

}  // namespace cdna
#line 6 "kernels/cdna/memory.h"
namespace cdna {

// The cache policy bits of a memory instruction. With sc1 an access is coherent across the dies.
constexpr int kSc0 = 1, kNonTemporal = 2, kSc1 = 16;

// The offset of a lane that is to load zero or store nothing. No buffer reaches it.
constexpr uint32_t kNowhere = -16;

// Up to 4 GiB from a base that the whole wave shares. Hardware checks each lane's offset, so an
// edge needs neither a branch nor 64-bit arithmetic.
struct Buffer {
  const void* base;
  uint32_t bytes = kNowhere;

  template <class T, int Policy = 0>
  INLINE T load(uint32_t offset) const {
    if constexpr (sizeof(T) == 1) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b8(resource(), offset, 0, Policy));
    } else if constexpr (sizeof(T) == 2) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b16(resource(), offset, 0, Policy));
    } else if constexpr (sizeof(T) == 4) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b32(resource(), offset, 0, Policy));
    } else if constexpr (sizeof(T) == 8) {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b64(resource(), offset, 0, Policy));
    } else {
      return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b128(resource(), offset, 0, Policy));
    }
  }

  template <int Policy = 0, class T>
  INLINE void store(uint32_t offset, T x) const {
    if constexpr (sizeof(T) == 1) {
      __builtin_amdgcn_raw_buffer_store_b8(bit_cast<uint8_t>(x), resource(), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 2) {
      __builtin_amdgcn_raw_buffer_store_b16(bit_cast<uint16_t>(x), resource(), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 4) {
      __builtin_amdgcn_raw_buffer_store_b32(bit_cast<uint32_t>(x), resource(), offset, 0, Policy);
    } else if constexpr (sizeof(T) == 8) {
      __builtin_amdgcn_raw_buffer_store_b64(bit_cast<u32x2>(x), resource(), offset, 0, Policy);
    } else {
      __builtin_amdgcn_raw_buffer_store_b128(bit_cast<u32x4>(x), resource(), offset, 0, Policy);
    }
  }

  INLINE __amdgpu_buffer_rsrc_t resource() const {
    return __builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(base), 0, bytes, kDwordFormat);
  }

  // The same for assembly, to which the compiler would as soon hand VGPRs.
  INLINE u32x4 in_sgprs() const {
    const auto scalar = [](uint32_t x) -> uint32_t { return __builtin_amdgcn_readfirstlane(x); };
    const u32x2 address = bit_cast<u32x2>(base);
    return {scalar(address[0]), scalar(address[1] & 0xFFFF), scalar(bytes), kDwordFormat};
  }

  static constexpr uint32_t kDwordFormat = 0x20000;
};

// A load by address, whose lanes may lie any distance apart.
template <class T, int Policy = 0>
INLINE T global_load(const void* address) {
  static_assert((Policy & ~kNonTemporal) == 0, "only a buffer load takes scope bits");
  const auto global = (const __attribute__((address_space(1))) T*)address;  // or it may be flat
  if constexpr (Policy != 0) return __builtin_nontemporal_load(global);
  return *global;
}

// 16 bytes that the whole wave wants and no kernel that is running writes, into scalar registers.
template <class T>
INLINE T scalar_load(const T* address) {
  return bit_cast<T>(*(const __attribute__((address_space(4))) u32x4*)address);
}

template <int Policy = 0, class T>
INLINE void global_store(void* address, T value) {
  static_assert((Policy & ~kNonTemporal) == 0, "only a buffer store takes scope bits");
  if constexpr (Policy != 0) return __builtin_nontemporal_store(value, static_cast<T*>(address));
  *static_cast<T*>(address) = value;
}

// A load of either kind that gives zero in a lane that is not `valid`.
template <class T, bool ByBuffer, int Policy = 0>
INLINE T load_or_zero(const void* base, uint32_t offset, bool valid) {
  if constexpr (ByBuffer) {
    return Buffer{base}.load<T, Policy>(valid ? offset : kNowhere);
  } else {
    return valid ? global_load<T, Policy>(static_cast<const char*>(base) + offset) : T{};
  }
}

// With cold caches, the first access to a page waits for its translation. An early load gets that
// out of the way. Its value means nothing: hand it to `keep`, which is where the wave waits for it.
template <int Policy = 0>
INLINE uint32_t prefetch(const void* address) {
  return Buffer{address}.load<uint32_t, Policy>(0);
}

template <class T>
INLINE void keep(T prefetched) {
  asm volatile("" : : "v"(prefetched));
}

// Waits until at most Pending of this wave's loads and stores are unfinished.
template <int Pending>
INLINE void wait_for_memory() {
  static_assert(Pending <= 63, "s_waitcnt counts at most 63 loads and stores");
  asm volatile("s_waitcnt vmcnt(%0)" : : "n"(Pending) : "memory");
}

// Each die has an L2 of its own. These write it back, and invalidate it.
INLINE void release_to_device() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); }
INLINE void acquire_from_device() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }

// The wave's number among `count` that come to this counter. The last one resets it to zero.
INLINE uint32_t take_ticket(uint32_t* counter, uint32_t count) {
  uint32_t ticket = 0;
  if (lane_id() == 0)
    ticket = __builtin_amdgcn_atomic_inc32(counter, count - 1, __ATOMIC_RELAXED, "agent");
  asm volatile("" : "+v"(ticket) : : "memory");  // no later load may move above the atomic
  return __builtin_amdgcn_readfirstlane(ticket);
}

INLINE void wait_for_zero(const uint32_t* counter) {
  while (__hip_atomic_load(counter, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) != 0) {
  }
}

}  // namespace cdna
#line 6 "kernels/cdna/lds.h"
namespace cdna {

constexpr int kWidestLdsLoad = kGfx950 ? 16 : 4;  // bytes a lane

// The low half of a flat address in LDS is its offset there.
INLINE uint32_t lds_offset(const void* address) { return reinterpret_cast<uintptr_t>(address); }

// Lane l copies 4 or 16 bytes to the l-th such slot from `slots` on, through no register. Only
// wait_for_memory says when they have landed.
//
// These are assembly, because the compiler waits for every load to LDS that it knows of before any
// other access to LDS, which would leave a pipeline one stage deep. It pads no hazard for assembly:
// the s_nop covers M0, and a descriptor that a vector instruction has just written.
#define CDNA_LOAD_TO_LDS(opcode, operands, suffix, ...)                                           \
  static_assert(Bytes == 4 || Bytes == kWidestLdsLoad, "a lane copies 4 bytes, or 16 on gfx950"); \
  static_assert(Policy == 0 || Policy == kNonTemporal, "a load to LDS takes no scope bits");      \
  const uint32_t m0 = __builtin_amdgcn_readfirstlane(lds_offset(slots));                          \
  if constexpr (Bytes == 4)                                                                       \
    asm volatile(opcode " " operands " " suffix::__VA_ARGS__, "{m0}"(m0) : "memory");             \
  else if constexpr (Policy == 0)                                                                 \
    asm volatile(opcode "x4 " operands " " suffix::__VA_ARGS__, "{m0}"(m0) : "memory");           \
  else                                                                                            \
    asm volatile(opcode "x4 " operands " nt " suffix::__VA_ARGS__, "{m0}"(m0) : "memory")

template <int Bytes, int Policy = 0>
INLINE void load_to_lds(void* slots, Buffer buffer, uint32_t offset) {
  CDNA_LOAD_TO_LDS("s_nop 4\n buffer_load_dword", "%0, %1, 0 offen", "lds", "v"(offset),
                   "s"(buffer.in_sgprs()));
}

template <int Bytes, int Policy = 0>
INLINE void load_to_lds(void* slots, const void* address) {
  CDNA_LOAD_TO_LDS("s_nop 0\n global_load_lds_dword", "%0, off", "", "v"(address));
}
#undef CDNA_LOAD_TO_LDS

// Each lane reads 8 bytes. Then 16 lanes lay their elements of 8 or 16 bits end to end, and lane j
// gets every 16th, from the j-th on. gfx950 only.
template <int Bits>
INLINE u32x2 read_transposed(const void* address) {
  if constexpr (Bits == 8) {
    using Pointer = __attribute__((address_space(3))) Vector<int, 2>*;
    return bit_cast<u32x2>(__builtin_amdgcn_ds_read_tr8_b64_v2i32((Pointer)address));
  } else {
    using Pointer = __attribute__((address_space(3))) Vector<short, 4>*;
    return bit_cast<u32x2>(__builtin_amdgcn_ds_read_tr16_b64_v4i16((Pointer)address));
  }
}

}  // namespace cdna

#line 1 "kernels/tiles/memory/load_store.h"
// Between a register tile and any kind of memory: a GlobalTile, a Gathered or a SharedTile.
//
// Each kind has from(row, column), which gives a view with read and write for one piece.

#line 1 "kernels/tiles/registers/register_tile.h"
// A matrix in one wave's registers. Its type says what it holds, and which lane holds what.
#line 6 "kernels/tiles/registers/register_tile.h"
namespace tiles {

using namespace cdna;

// A lane holds runs: `Run` neighbouring elements of one row. The wave's lanes form a grid of
// `Height` rows, each with kGroups runs side by side, and that grid repeats to cover a tile.
template <int Height, int Run, bool RowsFirst>
struct Layout {
  static_assert(kLanes % Height == 0, "the lanes must form a whole grid");

  static constexpr int kHeight = Height, kGroups = kLanes / Height, kRun = Run;
  static constexpr bool kRowsFirst = RowsFirst;
  // How far a lane's number is from that of the lane below it, and the lane beside it.
  static constexpr int kDown = RowsFirst ? 1 : kGroups, kAcross = RowsFirst ? Height : 1;

  template <int Other>
  using WithRun = Layout<Height, Other, RowsFirst>;

  static INLINE uint32_t row() { return lane_id() / kDown % Height; }
  static INLINE uint32_t group() { return lane_id() / kAcross % kGroups; }
};

// What an MFMA of 16x16 or 32x32 takes and gives: neighbouring lanes hold neighbouring rows.
template <int Edge, int Run>
using MmaLayout = Layout<Edge, Run, true>;

// What memory serves fastest: `Lanes` neighbouring lanes hold neighbouring runs.
template <int Lanes, int Run>
using RowLayout = Layout<kLanes / Lanes, Run, false>;

// N elements in registers. FP8 and FP4 have no arithmetic, and are kept as plain words.
template <class T, int N>
constexpr auto packed() {
  if constexpr (!__is_enum(T)) {
    return Vector<T, N>{};
  } else if constexpr (N * kBits<T> == 16) {
    return Vector<uint16_t, 1>{};
  } else {
    static_assert(N * kBits<T> % 32 == 0, "a run of FP8 or FP4 is 2 bytes or a multiple of 4");
    return Vector<uint32_t, N * kBits<T> / 32>{};
  }
}

// A lane's runs of a tile's row i, end to end, taken as an array of another vector type.
template <class Piece, class Tile>
INLINE Piece* pieces(Tile& tile, int i) {
  return (Piece*)tile.runs[i];
}

// A tile of one row or one column is repeated across the lanes, ready to be broadcast.
template <class T, int Rows, int Columns, class L>
struct RegisterTile {
  static_assert(Rows == 1 || Rows % L::kHeight == 0,
                "a tile's rows must be a multiple of its layout's height");
  static_assert(Columns == 1 || Columns % (L::kGroups * L::kRun) == 0,
                "a tile's columns must give every lane the same number of whole runs");

  using Element = T;
  using Layout = L;
  static constexpr int kRows = Rows, kColumns = Columns;
  static constexpr int kRun = Columns == 1 ? 1 : L::kRun;
  static constexpr int kLaneRows = ceil_div(Rows, L::kHeight);
  static constexpr int kLaneRuns = ceil_div(Columns, L::kGroups* kRun);  // in each of those rows

  using Run = decltype(packed<T, kRun>());
  template <class Other>
  using Of = RegisterTile<Other, Rows, Columns, L>;
  using PerRow = RegisterTile<float, Rows, 1, typename L::template WithRun<1>>;
  using PerColumn = RegisterTile<float, 1, Columns, L>;
  using RowOrder = typename L::template WithRun<1>;  // equal where lanes hold the same rows

  // Where runs[i][j] starts in the tile.
  static INLINE uint32_t row(int i) { return Rows == 1 ? 0 : i * L::kHeight + L::row(); }
  static INLINE uint32_t column(int j) {
    return Columns == 1 ? 0 : (j * L::kGroups + L::group()) * kRun;
  }

  // Calls visit(i, j) for each of a lane's runs.
  template <class Visit>
  static INLINE void for_each_run(Visit visit) {
    unroll<kLaneRows, kLaneRuns>(visit);
  }

  // The tile whose pieces are piece(i, p), of whichever vector type that returns. Tiles are built
  // here because clang 21 miscompiles a lambda that captures the variable its function returns.
  template <class Function>
  static INLINE RegisterTile build(Function piece) {
    using Piece = decltype(piece(0, 0));
    constexpr int kPieces = kLaneRuns * sizeof(Run) / sizeof(Piece);
    RegisterTile tile;
#pragma unroll
    for (int n = 0; n < kLaneRows * kPieces; ++n)
      pieces<Piece>(tile, n / kPieces)[n % kPieces] = piece(n / kPieces, n % kPieces);
    return tile;
  }

  Run runs[kLaneRows][kLaneRuns];
};

template <class T>
concept InRegisters = requires { T::kLaneRuns; };

// The two kinds of tile that `mma` works on. An operand's runs are 16 bytes unless they must match
// another tile's.
template <class T, int Rows, int K, int Edge = 16, int Run = 128 / kBits<T>>
using Operand = RegisterTile<T, Rows, K, MmaLayout<Edge, Run>>;

template <int Rows, int Columns, int Edge = 16>
using Accumulator = RegisterTile<float, Rows, Columns, MmaLayout<Edge, 4>>;

}  // namespace tiles
#line 8 "kernels/tiles/memory/load_store.h"
namespace tiles {

// Traps if a lane's offset could not reach all of the tile. Only a GlobalTile has such a limit.
template <class Tile, class Memory>
INLINE void check_reach(const Memory&) {}

// Calls visit(piece, i, its first column) for a lane's runs, cut into pieces of at most 16 bytes.
template <class Tile, class Memory, class Same, class Visit>
INLINE void for_each_piece(Same& tile, const Memory& memory, Visit visit) {
  using T = typename Tile::Element;
  static_assert(kSame<const T, const typename Memory::Element>,
                "the tile and the memory hold different elements: convert the tile");
  static_assert(Memory::template kServes<Tile>,
                "the tile is larger than this LDS tile, or the rows were gathered for another");
  check_reach<Tile>(memory);
  constexpr int kInRun = ceil_div(sizeof(typename Tile::Run), 16), kWidth = Tile::kRun / kInRun;
  using Piece = decltype(packed<T, kWidth>());
  unroll<Tile::kLaneRows, Tile::kLaneRuns * kInRun>([&](int i, int p) {
    visit(pieces<Piece>(tile, i)[p], i, Tile::column(p / kInRun) + p % kInRun * kWidth);
  });
}

// The tile that starts at (row, column), which all lanes must agree on.
template <InRegisters Tile, int Policy = 0, class Memory>
INLINE Tile load(const Memory& memory, int row = 0, int column = 0) {
  const auto view = memory.from(row, column);
  Tile tile;
  for_each_piece<Tile>(tile, view, [&]<class Piece>(Piece& piece, int i, uint32_t first) {
    piece = view.template read<Piece, Policy>(i, Tile::row(i), first);
  });
  return tile;
}

template <int Policy = 0, class Memory, InRegisters Tile>
INLINE void store(Memory&& memory, const Tile& tile, int row = 0, int column = 0) {
  const auto view = memory.from(row, column);
  for_each_piece<Tile>(tile, view, [&](auto piece, int i, uint32_t first) {
    view.template write<Policy>(i, Tile::row(i), first, piece);
  });
}

// In bytes. FP4 is addressed by even columns.
template <class T, class Count>
INLINE Count bytes_of(Count elements) {
  return kBits<T> == 4 ? elements / 2 : elements * Count{sizeof(T)};
}

}  // namespace tiles
#line 7 "kernels/tiles/memory/global.h"
namespace tiles {

// A piece that a lane moves is wholly inside the matrix, or wholly outside.
template <class T, int Bytes>
INLINE void check_width(int columns) {
  constexpr int kRun = Bytes * 8 / kBits<T>;
  if (columns % kRun != 0) __builtin_trap();  // a matrix's rows must end where a tile's run does
}

// The matrix may have any size: from() moves its base in 64 bits, once for the wave, and lanes add
// 32-bit offsets. So the rows of one tile must lie within 4 GiB.
template <class T>
struct GlobalTile {
  using Element = T;
  template <class Tile>
  static constexpr bool kServes = true;

  // The stride is in elements. By default the rows touch.
  constexpr GlobalTile(T* data, int rows, int columns, int stride = 0)
      : data(data), rows(rows), columns(columns), stride(stride ? stride : columns) {}

  T* data;
  int rows, columns, stride;

  // The part of the matrix from (row, column) on. Neither is negative.
  INLINE GlobalTile from(int row, int column = 0) const {
    const int64_t skipped = row * bytes_of<T>(int64_t{stride}) + bytes_of<T>(int64_t{column});
    GlobalTile rest = *this;
    rest.data = (T*)((const char*)data + skipped), rest.rows -= row, rest.columns -= column;
    return rest;
  }

  template <class Piece, int Policy = 0>
  INLINE Piece read(int, uint32_t row, uint32_t column) const {
    return buffer().template load<Piece, Policy>(offset<sizeof(Piece)>(row, column));
  }

  template <int Policy = 0, class Piece>
  INLINE void write(int, uint32_t row, uint32_t column, Piece piece) const {
    static_assert(!kSame<T, const T>, "this matrix is const");
    buffer().template store<Policy>(offset<sizeof(Piece)>(row, column), piece);
  }

  template <int Bytes, int Policy>
  INLINE void read_to_lds(void* slots, int, uint32_t row, uint32_t column, bool wanted) const {
    const uint32_t at = offset<Bytes>(row, column);
    load_to_lds<Bytes, Policy>(slots, buffer(), wanted ? at : kNowhere);
  }

 private:
  // It ends with the last row, so the hardware checks that edge.
  INLINE Buffer buffer() const {
    const uint64_t bytes = bytes_of<T>(uint64_t(rows > 0 ? rows : 0) * uint32_t(stride));
    return {data, min(bytes >> 32 ? kNowhere : uint32_t(bytes), kNowhere)};
  }

  template <int Bytes>
  INLINE uint32_t offset(uint32_t row, uint32_t column) const {
    check_width<T, Bytes>(columns);
    const uint32_t row_bytes = bytes_of<T>(uint32_t(stride));
    return int(column) < columns ? row * row_bytes + bytes_of<T>(column) : kNowhere;
  }
};

// A longer tile's offsets would wrap around into other rows, also from past the last one.
template <class Tile, class T>
INLINE void check_reach(const GlobalTile<T>& matrix) {
  const uint64_t elements = uint64_t{Tile::kRows - 1} * uint32_t(matrix.stride) + Tile::kColumns;
  if (bytes_of<T>(elements) > kNowhere) __builtin_trap();  // a tile must lie within 4 GiB
}

}  // namespace tiles

#line 1 "kernels/tiles/schedule/pipeline.h"
// A ring of stages in LDS. While the waves work on one step, later ones are on their way.

#line 1 "kernels/tiles/memory/shared.h"
// A matrix in LDS, swizzled against bank conflicts, and the copy that fills it from global memory.
#line 7 "kernels/tiles/memory/shared.h"
namespace tiles {

// Says that each wave has started `Count` loads to LDS. A Pipeline counts its waits by these.
template <int Count>
struct Copies {
  static constexpr int kCount = Count;

  template <int More>
  INLINE Copies<Count + More> operator+(Copies<More>) const {
    return {};
  }
};

// `Waves` is how many waves fill it together with copy_async.
template <class T, int Rows, int Columns, int Waves = 1>
class SharedTile {
  static constexpr int kRowBytes = Columns * kBits<T> / 8;
  static_assert(kRowBytes % 4 == 0, "a row in LDS is a multiple of 4 bytes");

  // One copy moves kSlot bytes a lane. Every wave makes equally many, so the last may hit padding.
  static constexpr int kSlot = kRowBytes % 16 == 0 ? kWidestLdsLoad : 4;
  static constexpr int kCopyBytes = Waves * kLanes * kSlot;

 public:
  using Element = T;
  using RowOrder = SharedTile;
  static constexpr int kRows = Rows, kColumns = Columns;
  static constexpr int kLaneRows = ceil_div(Rows * kRowBytes, kCopyBytes);  // one for each copy

  // Rows trade their chunks of 16 bytes, within as large a power of two as divides a row. If that
  // is 2 or more, the lanes that LDS serves together meet in no bank: in reads and writes of an
  // Operand of either edge, and in transposed reads at edge 16. It undoes itself.
  static INLINE uint32_t swizzle(uint32_t row, uint32_t byte) {
    constexpr uint32_t kSpan = kRowBytes % 256 ? kRowBytes & -kRowBytes : 256;
    if constexpr (kSpan <= 16) return byte;
    const uint32_t turn = (row % 8 ^ row % 8 * 2) * kSpan / 256;  // a Gray code
    return byte / kSpan * kSpan + (byte % kSpan ^ (turn ^ row / 16 % 2) * 16);
  }

  struct View {
    using Element = T;
    template <class Tile>
    static constexpr bool kServes = Tile::kRows <= Rows && Tile::kColumns <= Columns;

    INLINE char* address(uint32_t row, uint32_t column) const {
      row += first_row;
      return bytes + row * kRowBytes + swizzle(row, bytes_of<T>(first_column + column));
    }

    template <class Piece, int = 0>
    INLINE Piece read(int, uint32_t row, uint32_t column) const {
      return *reinterpret_cast<const Piece*>(address(row, column));
    }

    template <int = 0, class Piece>
    INLINE void write(int, uint32_t row, uint32_t column, Piece piece) const {
      *reinterpret_cast<Piece*>(address(row, column)) = piece;
    }

    char* bytes;
    uint32_t first_row, first_column;
  };

  // LDS has no edges: what is loaded or stored must lie inside, at a multiple of its run.
  INLINE View from(uint32_t row, uint32_t column) const {
    return {const_cast<char*>(bytes_), row, column};
  }

  // The row that this lane brings in copy i.
  static INLINE uint32_t row(int i) { return position(i) / kRowBytes % Rows; }

  // Starts to fill the tile from a GlobalTile or a Gathered, with zeros past its edges. The data is
  // there once each wave has waited for its own copies and passed a barrier: see Pipeline.
  template <int Policy = 0, class Source>
  INLINE Copies<kLaneRows> copy_async(const Source& source) {
    static_assert(kSame<const T, const typename Source::Element>,
                  "the LDS tile and its source hold different elements");
    static_assert(Source::template kServes<SharedTile>, "the rows were gathered for another tile");
    check_reach<SharedTile>(source);
    unroll<kLaneRows>([&](int i) {
      // A lane's place in LDS is fixed, so the swizzle goes into the address that it reads.
      const uint32_t column = swizzle(row(i), position(i) % kRowBytes) * 8 / kBits<T>;
      const bool wanted =
          (i + 1) * kCopyBytes <= Rows * kRowBytes || position(i) < Rows * kRowBytes;
      source.template read_to_lds<kSlot, Policy>(bytes_ + start(i), i, row(i), column, wanted);
      schedule_fence();  // or the first copy waits for the addresses of all
    });
    return {};
  }

 private:
  // Where the wave's part of copy i starts in LDS, and this lane's.
  static INLINE uint32_t start(int i) {
    return i * kCopyBytes + wave_id<kMostWaves>() % Waves * kLanes * kSlot;
  }
  static INLINE uint32_t position(int i) {
    return i * kCopyBytes + threadIdx.x % (Waves * kLanes) * kSlot;
  }

  alignas(16) char bytes_[kLaneRows * kCopyBytes];
};

// The transpose of the part of an LDS tile that starts at (row, column): the result's rows run
// along its columns. So V of attention becomes an operand whose K is the tokens.
template <InRegisters Tile, class Shared>
INLINE Tile load_transposed(const Shared& shared, int row = 0, int column = 0) {
  using T = typename Tile::Element;
  using L = typename Tile::Layout;
  static_assert(kSame<T, typename Shared::Element>, "the two tiles hold different elements");
  static_assert(L::kRowsFirst && L::kHeight >= 16 && (kBits<T> == 8 || kBits<T> == 16),
                "a transposed load gives an Operand of 8 or 16 bits");
  static_assert(Tile::kRows <= Shared::kColumns && Tile::kColumns <= Shared::kRows,
                "the tile is larger than the transpose of this LDS tile");
  constexpr int kAtOnce = 64 / kBits<T>, kElements = Tile::kLaneRuns * Tile::kRun;
  static_assert(kElements % kAtOnce == 0, "a transposed load gives each lane 8 bytes or more");

  const auto view = shared.from(row, column);
  const auto source_row = [](uint32_t e) { return Tile::column(e / Tile::kRun) + e % Tile::kRun; };
  return Tile::build([&](int i, int p) {
    if constexpr (kGfx950) {
      // 16 lanes read kAtOnce rows of 16 elements between them, and each is handed a column.
      const uint32_t place = lane_id() % 16 * kAtOnce;
      return read_transposed<kBits<T>>(
          view.address(source_row(p * kAtOnce + place / 16), Tile::row(i) / 16 * 16 + place % 16));
    } else {
      using Bits = unsigned _BitInt(kBits<T>);
      uint64_t bits = 0;
      unroll<kAtOnce>([&](int e) {
        const Bits one = view.template read<Bits>(i, source_row(p * kAtOnce + e), Tile::row(i));
        bits |= uint64_t{one} << e * kBits<T>;
      });
      return bit_cast<u32x2>(bits);
    }
  });
}

}  // namespace tiles
#line 6 "kernels/tiles/schedule/pipeline.h"
namespace tiles {

// fill(stage, step) starts a step's copies and returns their sum, whose type tells how many loads a
// wave may leave in flight. Other loads and stores can only make a wait longer than it need be.
template <class Stage, int Stages, class Fill>
class Pipeline {
  static_assert(Stages >= 2, "one stage is filled while another is read");
  static constexpr int kAhead = Stages - 1;

 public:
  // Starts the first steps. Every wave must have the same `steps`, one at least.
  INLINE Pipeline(Stage (&stages)[Stages], int steps, Fill fill) : stages_(stages), fill_(fill) {
    start(steps);
  }

  // Starts again, because `fill` would now copy something else. No stage may be in use.
  INLINE void restart(int steps) {
    wait_for_memory<0>();
    start(steps);
  }

  // Makes the copies that were started before the pipeline visible to the whole workgroup.
  INLINE void wait_for_earlier_copies() const {
    leave_in_flight<kAhead>(steps_);
    lds_barrier();
  }

  // The next step's stage, which is the caller's until it calls again. `hand_over` must tell the
  // readers that this step has landed, and learn that they have done with the last.
  template <class HandOver>
  INLINE Stage& next(HandOver hand_over) {
    const uint32_t freed = place_;
    place_ = freed + 1 < Stages ? freed + 1 : 0;
    if (step_ + kAhead < steps_) {
      leave_in_flight<kAhead - 1>(kAhead - 1);
      hand_over();
      fill_(stages_[freed], step_ + kAhead);
    } else {
      leave_in_flight<kAhead - 1>(steps_ - step_ - 1);
      hand_over();
    }
    ++step_;
    return stages_[place_];
  }

  INLINE Stage& next() { return next(lds_barrier); }

 private:
  INLINE void start(int steps) {
    steps_ = steps, step_ = 0, place_ = Stages - 1;
    unroll<kAhead>([&](int step) {
      if (step == 0 || step < steps) fill_(stages_[step], step);
    });
  }

  // Loads land in order, so only those of the `later` steps, Most at most, may still be counted.
  template <int Most>
  INLINE void leave_in_flight(int later) const {
    constexpr int kLoads = Most * decltype(fill_(*stages_, 0))::kCount;
    if constexpr (Most > 0) {
      if (later < Most) return leave_in_flight<Most - 1>(later);
    }
    wait_for_memory<(kLoads < 63 ? kLoads : 63)>();  // the counter holds no more
  }

  Stage* const stages_;
  const Fill fill_;
  int steps_, step_;
  uint32_t place_;  // of the stage that was last handed out
};

}  // namespace tiles

#line 1 "kernels/gfx950/quantize.h"
// A, block by block. The lanes' blocks need not be neighbours, so each is a row of its own.

#line 1 "kernels/tiles/registers/mx.h"
// MXFP4 and MXFP8: each block of 32 elements along a row shares a power of two.

#line 1 "kernels/cdna/mfma.h"
// The matrix instructions. Each gives sum + x * transpose(y), 16x16 or 32x32 by the sum's type.
#line 6 "kernels/cdna/mfma.h"
namespace cdna {

// A lane's operand of a scaled MFMA: 32 codes of FP4 or FP8, and the E8M0 scale of a block.
template <class T>
struct Scaled {
  Vector<uint32_t, kBits<T>> codes;
  uint32_t scale;
};

// 16x16x128 or 32x32x64, on gfx950. XByte and YByte choose a byte of each scale register; stock
// clang 20 silently takes byte 0 whatever they say.
template <int XByte, int YByte, class X, class Y, class Sum>
INLINE Sum mfma(Scaled<X> x, Scaled<Y> y, Sum sum) {
  // Before clang 22 a constant or uniform scale is encoded so that the hardware reads bits 30:23.
  asm("" : "+v"(x.scale));
  asm("" : "+v"(y.scale));
  const auto widen = [](auto codes) {
    if constexpr (sizeof codes == 32) {
      return bit_cast<Vector<int, 8>>(codes);
    } else {
      return bit_cast<Vector<int, 8>>(
          __builtin_shufflevector(codes, codes, 0, 1, 2, 3, -1, -1, -1, -1));
    }
  };
  constexpr int kX = kSame<X, fp4> ? 4 : 0, kY = kSame<Y, fp4> ? 4 : 0;  // the formats' numbers
  if constexpr (kSame<Sum, f32x4>) {
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(widen(x.codes), widen(y.codes), sum, kX,
                                                            kY, XByte, x.scale, YByte, y.scale);
  } else {
    return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(widen(x.codes), widen(y.codes), sum, kX,
                                                           kY, XByte, x.scale, YByte, y.scale);
  }
}

// Operands of 8 bytes a lane work on both GPUs, and those of 16 on gfx950.
#define CDNA_MFMA(T, Bits, Operand, small, large)                   \
  template <class Sum>                                              \
  INLINE Sum mfma(T, Bits x, Bits y, Sum sum) {                     \
    const auto a = bit_cast<Operand>(x), b = bit_cast<Operand>(y);  \
    if constexpr (kSame<Sum, f32x4>)                                \
      return __builtin_amdgcn_mfma_f32_##small(a, b, sum, 0, 0, 0); \
    else                                                            \
      return __builtin_amdgcn_mfma_f32_##large(a, b, sum, 0, 0, 0); \
  }

using i16x4 = Vector<short, 4>;
using fp16x4 = Vector<fp16, 4>;
using fp16x8 = Vector<fp16, 8>;
using bf16x8 = Vector<bf16, 8>;
CDNA_MFMA(fp8, u32x2, long, 16x16x32_fp8_fp8, 32x32x16_fp8_fp8)
CDNA_MFMA(bf16, u32x2, i16x4, 16x16x16bf16_1k, 32x32x8bf16_1k)
CDNA_MFMA(fp16, u32x2, fp16x4, 16x16x16f16, 32x32x8f16)
CDNA_MFMA(bf16, u32x4, bf16x8, 16x16x32_bf16, 32x32x16_bf16)
CDNA_MFMA(fp16, u32x4, fp16x8, 16x16x32_f16, 32x32x16_f16)
#undef CDNA_MFMA

}  // namespace cdna

#line 1 "kernels/cdna/narrow.h"
// Conversions to and from FP8 and FP4. They are builtins, whose hazards the compiler pads.
#line 6 "kernels/cdna/narrow.h"
namespace cdna {

// Rounds to nearest even. What is too large becomes NaN.
INLINE uint32_t to_fp8(f32x4 x) {
  const int low = __builtin_amdgcn_cvt_pk_fp8_f32(x[0], x[1], bit_cast<int>(x[0]), false);
  return __builtin_amdgcn_cvt_pk_fp8_f32(x[2], x[3], low, true);
}

INLINE f32x4 from_fp8(uint32_t codes) {
  const f32x2 low = __builtin_amdgcn_cvt_pk_f32_fp8(codes, false);
  const f32x2 high = __builtin_amdgcn_cvt_pk_f32_fp8(codes, true);
  return {low[0], low[1], high[0], high[1]};
}

// What the conversions below take for an E8M0 scale, 2^(scale - 127). They are gfx950's alone.
INLINE float scale_operand(uint32_t scale) { return bit_cast<float>(scale << 23); }

// Eight bf16 values, divided by the scale, as eight E2M1 codes from the low nibble up.
INLINE uint32_t to_fp4(u32x4 pairs, uint32_t scale) {
  const float divisor = scale_operand(scale);
  const auto pair = [&](int i) { return bit_cast<Vector<bf16, 2>>(uint32_t{pairs[i]}); };
  uint32_t codes = pairs[0];  // every byte is replaced; this spares clearing a register
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(0), divisor, 0);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(1), divisor, 1);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(2), divisor, 2);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, pair(3), divisor, 3);
  return codes;
}

// Four floats likewise, into the low or the high half of `codes`.
template <int Half>
INLINE uint32_t to_fp4(uint32_t codes, f32x4 x, uint32_t scale) {
  const float divisor = scale_operand(scale);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(codes, x[0], x[1], divisor, 2 * Half);
  return __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(codes, x[2], x[3], divisor, 2 * Half + 1);
}

// Eight codes times their scale, as bf16.
INLINE u32x4 from_fp4(uint32_t codes, uint32_t scale) {
  const float factor = scale_operand(scale);
  return {bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 0)),
          bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 1)),
          bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 2)),
          bit_cast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, factor, 3))};
}

}  // namespace cdna

#line 1 "kernels/common/mxfp4.h"
// MXFP4 as the task defines it: the scale rule, and where B's shuffled bytes lie.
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

#line 1 "kernels/tiles/registers/reduce.h"
// Reductions across lanes, and along a tile's rows or columns. Every lane must take part.
#line 6 "kernels/tiles/registers/reduce.h"
namespace tiles {

struct Sum {
  template <class T>
  INLINE T operator()(T x, T y) const {
    return x + y;
  }
};

struct Max {
  template <class T>
  INLINE T operator()(T x, T y) const {
    // This one needs no instruction to quieten a NaN first.
    if constexpr (kGfx950 && kSame<T, float>) return __builtin_elementwise_maximum(x, y);
    return __builtin_elementwise_max(x, y);
  }
};

// Combines the values of `Count` lanes that lie `Step` apart, and gives each of them the result.
// With the defaults, that is the whole wave.
template <int Count = kLanes, int Step = 1, class T, class Combine>
INLINE T reduce_lanes(T x, Combine combine) {
  if constexpr (Count == 1) {
    return x;
  } else {
    return reduce_lanes<Count / 2, Step * 2>(with_neighbour<Step>(x, combine), combine);
  }
}

// The sum of the whole numbers that the lanes before this one have: an exclusive scan.
template <int Step = 1>
INLINE uint32_t sum_of_lower_lanes(uint32_t x) {
  if constexpr (Step == kLanes) {
    return 0;
  } else {
    const uint32_t both = with_neighbour<Step>(x, Sum());
    return (lane_id() & Step ? both - x : 0) + sum_of_lower_lanes<2 * Step>(both);
  }
}

// One value for each row, as in reduce_rows(tile, Max()).
template <InRegisters Tile, class Combine>
INLINE auto reduce_rows(const Tile& tile, Combine combine) {
  static_assert(kSame<typename Tile::Element, float>, "convert a tile to float to reduce it");
  using L = typename Tile::Layout;
  return Tile::PerRow::build([&](int i, int) {
    float own = tile.runs[i][0][0];
    unroll<Tile::kLaneRuns, Tile::kRun>([&](int j, int e) {
      if (j || e) own = combine(own, tile.runs[i][j][e]);
    });
    constexpr int kCount = Tile::kColumns == 1 ? 1 : L::kGroups;
    return Vector<float, 1>(reduce_lanes<kCount, L::kAcross>(own, combine));
  });
}

// One value for each column.
template <InRegisters Tile, class Combine>
INLINE auto reduce_columns(const Tile& tile, Combine combine) {
  static_assert(kSame<typename Tile::Element, float>, "convert a tile to float to reduce it");
  using L = typename Tile::Layout;
  return Tile::PerColumn::build([&](int, int j) {
    auto own = tile.runs[0][j];
    unroll<Tile::kLaneRows - 1>([&](int i) { own = combine(own, tile.runs[i + 1][j]); });
    unroll<Tile::kRun>([&](int e) {
      own[e] = reduce_lanes<Tile::kRows == 1 ? 1 : L::kHeight, L::kDown>(float{own[e]}, combine);
    });
    return own;
  });
}

}  // namespace tiles
#line 10 "kernels/tiles/registers/mx.h"
namespace tiles {

using mxfp4::kBlock;

// Codes of FP4 or FP8, and beside each run the E8M0 scale of the block that it lies in.
template <class Codes>
struct MxTile {
  using Element = typename Codes::Element;
  using Layout = typename Codes::Layout;
  using Scales =
      RegisterTile<uint32_t, Codes::kRows, Codes::kColumns / Codes::kRun, typename Codes::RowOrder>;
  static constexpr int kRows = Codes::kRows, kColumns = Codes::kColumns;
  static_assert(kBlock % Codes::kRun == 0 && kColumns % kBlock == 0,
                "an MX tile has whole blocks of 32, and each run lies in one");

  INLINE uint32_t scale(int i, int j) const { return scales.runs[i][j][0]; }

  INLINE Scaled<Element> fragment(int i, int slice) const {
    static_assert(sizeof(typename Codes::Run) == 16, "a scaled mma takes runs of 16 bytes");
    const auto registers = pieces<Vector<uint32_t, kBits<Element>>>(codes, i)[slice];
    if constexpr (kSame<Element, fp4>) {
      return {registers, scale(i, slice)};
    } else {
      // A lane has halves of two blocks, but group g must supply the scale of the slice's block g.
      const uint32_t half = 2 * Layout::group();
      const uint32_t holder = half % Layout::kGroups * Layout::kAcross + Layout::row();
      const uint32_t both = from_lane(scale(i, 2 * slice) | scale(i, 2 * slice + 1) << 8, holder);
      return {registers, both >> half / Layout::kGroups * 8};
    }
  }

  Codes codes;
  Scales scales;
};

template <class T, int Rows, int K, int Edge = 16>
using MxOperand = MxTile<Operand<T, Rows, K, Edge>>;

// The bf16 bits of the largest magnitude in the block of run (i, j). Without their signs, floats
// order as integers do.
template <class Tile>
INLINE uint32_t block_maximum(const Tile& tile, int i, int j) {
  using L = typename Tile::Layout;
  constexpr int kBlockRuns = kBlock / Tile::kRun;
  constexpr int kBlockLanes = kBlockRuns < L::kGroups ? kBlockRuns : L::kGroups;
  constexpr int kWords = kBlockRuns / kBlockLanes * sizeof(typename Tile::Run) / 4;  // in one lane
  const auto words = pieces<Vector<uint32_t, kWords>>(tile, i)[j / (kBlockRuns / kBlockLanes)];
  uint32_t largest = 0;
  if constexpr (kSame<typename Tile::Element, bf16>) {
    u16x2 pair = 0;
    unroll<kWords>([&](int w) { pair = Max()(pair, bit_cast<u16x2>(words[w] & 0x7FFF7FFF)); });
    largest = pair[0] > pair[1] ? pair[0] : pair[1];
  } else {
    unroll<kWords>([&](int w) { largest = Max()(largest, words[w] & 0x7FFFFFFF); });
    largest >>= 16;
  }
  return reduce_lanes<kBlockLanes, L::kAcross>(largest, Max());
}

// bf16 or float to MXFP4, by aiter's scale rule, or to MXFP8. Ties round to even.
template <class To, InRegisters Tile>
INLINE auto quantize_mx(const Tile& tile) {
  using From = typename Tile::Element;
  static_assert(kSame<From, bf16> || kSame<From, float>, "quantize_mx takes bf16 or float");
  static_assert(kSame<To, fp4> || kSame<To, fp8>, "quantize_mx gives fp4 or fp8");
  static_assert(Tile::kRun >= 4, "quantize_mx takes runs of 4 elements or more");
  using Mx = MxTile<typename Tile::template Of<To>>;
  const auto scales = Mx::Scales::build([&](int i, int j) {
    constexpr int kSpare = kSame<To, fp4> ? 2 : 8;  // the exponent of the format's largest value
    return u32x1(mxfp4::block_scale(block_maximum(tile, i, j), kSpare));
  });
  const auto codes = Tile::template Of<To>::build([&](int i, int p) {
    const auto scale = [&](int elements) { return scales.runs[i][p * elements / Tile::kRun][0]; };
    const auto quad = [&](int q) {
      return __builtin_convertvector(pieces<Vector<From, 4>>(tile, i)[q], f32x4);
    };
    if constexpr (kSame<To, fp8>) {
      return u32x1(to_fp8(quad(p) * scale_operand(254 - scale(4))));
    } else if constexpr (Tile::kRun == 4) {
      return Vector<uint16_t, 1>(to_fp4<0>(0, quad(p), scale(4)));
    } else if constexpr (kSame<From, bf16>) {
      return u32x1(to_fp4(pieces<u32x4>(tile, i)[p], scale(8)));
    } else {
      return u32x1(to_fp4<1>(to_fp4<0>(0, quad(2 * p), scale(8)), quad(2 * p + 1), scale(8)));
    }
  });
  return Mx{codes, scales};
}

// MXFP4 to bf16, which is exact.
template <class Codes>
INLINE auto dequantize(const MxTile<Codes>& tile) {
  static_assert(kSame<typename Codes::Element, fp4> && Codes::kRun >= 8,
                "dequantize takes MXFP4 in runs of 8 elements or more");
  return Codes::template Of<bf16>::build([&](int i, int p) {
    return from_fp4(pieces<u32x1>(tile.codes, i)[p][0], tile.scale(i, p * 8 / Codes::kRun));
  });
}

// Codes and scales lie in two places of any kind. The scales are bytes, one column for each block.
template <class Mx, int Policy = 0, class CodesMemory, class ScalesMemory>
INLINE Mx load_mx(const CodesMemory& codes, const ScalesMemory& scales, int row = 0,
                  int column = 0) {
  using Codes = decltype(Mx::codes);
  const auto bytes = scales.from(row, column / kBlock);
  return {load<Codes, Policy>(codes, row, column), Mx::Scales::build([&](int i, int j) {
            return u32x1(bytes.template read<uint8_t>(i, Codes::row(i), Codes::column(j) / kBlock));
          })};
}

// The lanes of a block all write its scale, which spares a branch.
template <int Policy = 0, class Codes, class CodesMemory, class ScalesMemory>
INLINE void store_mx(CodesMemory&& codes, ScalesMemory&& scales, const MxTile<Codes>& tile,
                     int row = 0, int column = 0) {
  store<Policy>(codes, tile.codes, row, column);
  const auto bytes = scales.from(row, column / kBlock);
  Codes::for_each_run([&](int i, int j) {
    const uint8_t scale = tile.scale(i, j);
    bytes.template write<Policy>(i, Codes::row(i), Codes::column(j) / kBlock, scale);
  });
}

}  // namespace tiles
#line 6 "kernels/gfx950/quantize.h"
namespace gfx950 {

using namespace tiles;

// Blocks of bf16 that 1, 2 or 4 neighbouring lanes hold. Fewer lanes need fewer instructions for
// each value; more lanes read memory in longer runs.
template <int Lanes>
using BlockPart = RegisterTile<bf16, kLanes / Lanes, kBlock, RowLayout<Lanes, kBlock / Lanes>>;

// A lane's operand of one MFMA.
using Fragment = Scaled<fp4>;

INLINE Fragment quantize(const BlockPart<1>& block) {
  return quantize_mx<fp4>(block).fragment(0, 0);
}

}  // namespace gfx950

#line 1 "kernels/gfx950/sums.h"
// A wave's accumulators, from the first MFMA to the store.

#line 1 "kernels/tiles/schedule/split.h"
// A sum that is split across the waves of a workgroup, or across workgroups.

#line 1 "kernels/tiles/registers/mma.h"
// sums += a * transpose(b), on the matrix cores. Both operands have K along their rows.
#line 7 "kernels/tiles/registers/mma.h"
namespace tiles {

// An operand with block scales hands out one MFMA's worth at a time: fragment(row tile, K slice).
template <class T>
concept BlockScaled = requires(T operand) { operand.fragment(0, 0); };

// A fragment whose scale is in any byte of its register. Unrolling makes `byte` a constant.
template <class T>
struct ByteScaled : Scaled<T> {
  int byte;
};

// The registers of one MFMA's tile of sums.
template <class Sums>
INLINE auto& mfma_tile(Sums& sums, int i, int j) {
  constexpr int kEdge = Sums::Layout::kHeight;
  return pieces<Vector<float, kEdge * kEdge / kLanes>>(sums, i)[j];
}

// One scaled MFMA. The hardware leaves a lane runs down a column; here and below the operands trade
// places, so that the runs lie along a row like those of every other tile.
template <int AByte = 0, int BByte = 0, class Sum, class A, class B>
INLINE void mma_fragments(Sum& sum, A a, B b) {
  if constexpr (AByte < 3 && requires { a.byte; }) {
    if (a.byte > AByte) return mma_fragments<AByte + 1, BByte>(sum, a, b);
  }
  if constexpr (BByte < 3 && requires { b.byte; }) {
    if (b.byte > BByte) return mma_fragments<AByte, BByte + 1>(sum, a, b);
  }
  sum = mfma<BByte, AByte>(b, a, sum);
}

// One MFMA without scales: piece p of a's row i times that of b's row j. Any order of K does that
// both share. A product keeps to one instruction, since ROCm 7.1 does not pad between two kinds.
template <int Bytes, class Sum, class A, class B>
INLINE void mma_pieces(Sum& sum, const A& a, int i, const B& b, int j, int p) {
  if constexpr (Bytes == 32) {
    const auto fragment = [p](const u32x4* row) {
      const u32x4 high = (p + 1) * Bytes <= sizeof a.runs[0] ? row[2 * p + 1] : u32x4{};
      return Scaled<fp8>{__builtin_shufflevector(row[2 * p], high, 0, 1, 2, 3, 4, 5, 6, 7), 127};
    };
    mma_fragments(sum, fragment(pieces<u32x4>(a, i)), fragment(pieces<u32x4>(b, j)));
  } else {
    using Piece = Vector<uint32_t, Bytes / 4>;
    sum = mfma(typename A::Element{}, pieces<Piece>(b, j)[p], pieces<Piece>(a, i)[p], sum);
  }
}

template <class Sums, class A, class B>
INLINE void mma(Sums& sums, const A& a, const B& b) {
  using T = typename A::Element;
  constexpr int kEdge = Sums::Layout::kHeight;
  static_assert(
      (kEdge == 16 || kEdge == 32) && kSame<Sums, Accumulator<Sums::kRows, Sums::kColumns, kEdge>>,
      "mma adds to an Accumulator of edge 16 or 32");
  static_assert(A::kRows == Sums::kRows && B::kRows == Sums::kColumns && A::kColumns == B::kColumns,
                "mma takes sums of M x N, a of M x K and b of N x K");
  static_assert(kSame<typename A::Layout, MmaLayout<kEdge, A::Layout::kRun>> &&
                    kSame<typename B::Layout, MmaLayout<kEdge, B::Layout::kRun>>,
                "mma takes Operands with the edge of its Accumulator");
  static_assert(BlockScaled<A> == BlockScaled<B>, "either both operands have block scales or none");
  constexpr int kTilesM = Sums::kRows / kEdge, kTilesN = Sums::kColumns / kEdge;

  if constexpr (BlockScaled<A> && BlockScaled<B>) {
    constexpr int kSlice = 32 * kLanes / kEdge;
    static_assert(kGfx950 || !sizeof(T), "only gfx950 has an MFMA with block scales");
    static_assert(A::kColumns % kSlice == 0, "a scaled mma takes K by 128, or by 64 at edge 32");
    unroll<A::kColumns / kSlice, kTilesM>([&](int slice, int i) {
      const auto left = a.fragment(i, slice);
      unroll<kTilesN>(
          [&](int j) { mma_fragments(mfma_tile(sums, i, j), left, b.fragment(j, slice)); });
    });
  } else if constexpr (!BlockScaled<A> && !BlockScaled<B>) {
    constexpr int kRowBytes = sizeof a.runs[0];
    static_assert(kSame<T, bf16> || kSame<T, fp16> || kSame<T, fp8>,
                  "mma multiplies bf16, fp16 or FP8, or FP4 with block scales");
    static_assert(kSame<T, typename B::Element>, "the operands hold different elements");
    static_assert(A::kRun == B::kRun, "the operands' runs differ, so their lanes hold different K");
    static_assert(kRowBytes % 8 == 0, "K is too short: an MFMA takes 8 bytes from each lane");
    constexpr bool kWide = kGfx950 && kRowBytes % 16 == 0 && (!kSame<T, fp8> || kRowBytes >= 32);
    constexpr int kBytes = !kWide ? 8 : kSame<T, fp8> ? 32 : 16;
    unroll<ceil_div(kRowBytes, kBytes)>([&](int p) {
      unroll<kTilesM, kTilesN>(
          [&](int i, int j) { mma_pieces<kBytes>(mfma_tile(sums, i, j), a, i, b, j, p); });
    });
  }
}

}  // namespace tiles
#line 7 "kernels/tiles/schedule/split.h"
namespace tiles {

// The sum of the Accumulators of `Parts` waves. Each wave ends up with a share of a lane's runs:
// every Parts-th, from its own number on. A workgroup may hold several such teams, side by side.
template <class Sums, int Parts, int Teams = 1>
struct WaveTotals {
  static constexpr int kRuns = Sums::kLaneRows * Sums::kLaneRuns;
  static constexpr int kShare = ceil_div(kRuns, Parts);

  // Every wave that is still running must come here: there is a barrier. A second use needs another
  // barrier before it.
  INLINE WaveTotals(Sums& sums, uint32_t part, uint32_t team = 0) : part(part), team(team) {
    const auto own = [&](int index) {
      constexpr int kTileRuns = sizeof mfma_tile(sums, 0, 0) / sizeof(f32x4);
      const int i = index / Sums::kLaneRuns, j = index % Sums::kLaneRuns;
      if (j % kTileRuns == 0) pin(mfma_tile(sums, i, j / kTileRuns));
      return sums.runs[i][j];
    };
    if constexpr (Parts == 1) {
      unroll<kRuns>([&](int index) { runs[index] = own(index); });
    } else {
      __shared__ f32x4 partials[Teams][kRuns][Parts][kLanes];
      static_assert(sizeof partials <= kLdsBytes, "the partial sums must fit in LDS");
      unroll<kRuns>([&](int index) { partials[team][index][part][lane_id()] = own(index); });
      lds_barrier();
      for_each_index([&](int i, uint32_t index) {
        runs[i] = partials[team][index][0][lane_id()];
        unroll<Parts - 1>(
            [&](int other) { runs[i] += partials[team][index][other + 1][lane_id()]; });
      });
    }
  }

  // Calls visit(place in `runs`, row, first column) for this wave's share.
  template <class Visit>
  INLINE void for_each(Visit visit) const {
    for_each_index([&](int i, uint32_t index) {
      visit(i, Sums::row(index / Sums::kLaneRuns), Sums::column(index % Sums::kLaneRuns));
    });
  }

  const uint32_t part, team;
  f32x4 runs[kShare];

 private:
  template <class Visit>
  INLINE void for_each_index(Visit visit) const {
    unroll<kShare>([&](int i) {
      const uint32_t index = i * Parts + part;
      if ((i + 1) * Parts <= kRuns || index < kRuns) visit(i, index);
    });
  }
};

// Where waves of different workgroups meet, in scratch memory. Each stores its part with kPolicy
// and arrives. The last to come loads all parts with kPolicy and combines them. Nobody waits for
// anybody, so the order of dispatch does not matter.
//
// Each die has its own L2. Either the parts go past it, and only have to be complete before the
// ticket is taken, or fences write it back here and invalidate it there.
template <bool WriteThrough = true>
struct alignas(128) Rendezvous {
  static constexpr int kPolicy = WriteThrough ? kSc1 : 0;

  INLINE bool arrive_last(uint32_t waves) {
    if constexpr (!WriteThrough) release_to_device();
    wait_for_memory<0>();
    if (take_ticket(&tickets, waves) != waves - 1) return false;
    if constexpr (!WriteThrough) acquire_from_device();
    return true;
  }

  // Instead, whole workgroups may wait for one another, and then share the work of combining. All
  // must be running at once, which they are if the grid has no more than the GPU has compute units.
  INLINE void wait_for_workgroups(uint32_t workgroups) {
    static_assert(WriteThrough, "workgroups that wait hand their parts over past L2");
    wait_for_memory<0>();
    bare_barrier();
    if (wave_id<kMostWaves>() == 0 && take_ticket(&tickets, workgroups) != workgroups - 1)
      wait_for_zero(&tickets);
    bare_barrier();
  }

  uint32_t tickets;  // the last wraps it to zero, which is all that the next launch needs
};

}  // namespace tiles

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

using namespace tiles;

// K is counted in steps of 128 values, in slices that one MFMA consumes, and in blocks of 32.
constexpr int kStepBlocks = 4;

// Which operand and which results a lane has in an MFMA.
template <class Config>
struct Mfma {
  static_assert(Config::mfma == 16 || Config::mfma == 32, "the MFMA is 16x16x128 or 32x32x64");

  using Layout = MmaLayout<Config::mfma, mxfp4::kBlock>;
  static constexpr int kEdge = Config::mfma;
  static constexpr int kSliceBlocks = Layout::kGroups;
  static constexpr int kStepSlices = kStepBlocks / kSliceBlocks;
  static constexpr int kTilesM = ceil_div(Config::rows, kEdge);

  static INLINE uint32_t index() { return Layout::row(); }    // its row of A and column of B
  static INLINE uint32_t group() { return Layout::group(); }  // its block within the slice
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
  static constexpr bool divides(int size, int part) { return size && size % part == 0; }

 public:
  static constexpr bool kRaggedN = !divides(fixed_or(Config::n, 64), Columns);
  static constexpr bool kRaggedK = !divides(Config::k, Blocks* mxfp4::kBlock);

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
  INLINE bool has_column(uint32_t column) const { return !kRaggedN || first_column + column < n; }
  INLINE bool has_block(uint32_t block) const { return !kRaggedK || block < blocks(); }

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

  static constexpr int rows_per_die(int m) { return ceil_div(m, Config::rows * kDieRows); }
  static constexpr int columns_per_die(int n) { return ceil_div(n, Columns * kDieColumns); }
};

}  // namespace gfx950
#line 17 "kernels/gfx950/sums.h"
namespace gfx950 {

// A lane holds runs of four sums. With wide_stores they lie along a row of C, and each is one
// store. Without, the accumulator holds the transpose of C.
template <class Config>
struct Sums {
  static constexpr int kRows = Mfma<Config>::kTilesM * Config::mfma;
  static constexpr int kColumns = Config::tiles_n * Config::mfma;
  using Registers = Accumulator<Config::wide_stores ? kRows : kColumns,
                                Config::wide_stores ? kColumns : kRows, Config::mfma>;

  template <class A, class B>
  INLINE void add(int tile_m, int tile_n, A a, B b) {
#line 31 "kernels/gfx950/sums.h"
    mma_fragments(mfma_tile(registers, tile_m, tile_n), a, b);
#line 35 "kernels/gfx950/sums.h"
  }

  Registers registers = {};
};

// The totals of `Parts` waves that split K between them, on their way into C. Teams of such waves
// lie side by side along N.
template <class Config, int Parts, int Teams = 1>
struct Totals : WaveTotals<typename Sums<Config>::Registers, Parts, Teams> {
  INLINE Totals(Sums<Config>& sums, uint32_t part, uint32_t team = 0)
      : Totals::WaveTotals(sums.registers, part, team) {}

  template <class Tile>
  INLINE void store(const Tile& tile) const {
    const auto put = [&](uint32_t row, uint32_t column, auto value) {
      column += this->team * Sums<Config>::kColumns;
      if (!tile.has_row(row) || !tile.has_column(column)) return;
      char* address = reinterpret_cast<char*>(tile.c) + (row * tile.n + column) * 2;
      global_store<Config::nontemporal_c ? kNonTemporal : 0>(address, value);
    };
    this->for_each([&](int i, uint32_t across, uint32_t along) {
      const auto run = __builtin_convertvector(this->runs[i], Vector<bf16, 4>);
#line 58 "kernels/gfx950/sums.h"
      put(across, along, run);
#line 62 "kernels/gfx950/sums.h"
    });
  }
};

}  // namespace gfx950
#line 31 "kernels/gfx950/producer_consumer.hip"
namespace producer_consumer {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, Sums<Config>::kColumns, Config::pairs * kStepBlocks, Config::die_rows>;

// One step of K. B is in the MFMA's order already, so each lane copies what it will read.
template <class Config>
struct Stage {
  using M = Mfma<Config>;

  SharedTile<bf16, Config::rows, kStepBlocks * kBlock> a;
  u32x4 b[M::kStepSlices][Config::tiles_n][kLanes];
  uint32_t b_scales[M::kStepSlices][Config::tiles_n][kLanes];

  // Past an edge A is zero, and B repeats the tile's start.
  INLINE auto fill(const TileOf<Config>& tile, uint32_t first_block) {
    const GlobalTile all_a(reinterpret_cast<const bf16*>(tile.a), tile.m - tile.first_row, tile.k);
    const auto copies_of_a = a.copy_async(all_a.from(0, first_block * kBlock));
    for_each_b(tile, first_block, [&](int slice, int n, uint32_t codes, uint32_t scale) {
      load_to_lds<16>(b[slice][n], tile.b + codes);
      load_to_lds<4>(b_scales[slice][n], tile.b_scales + scale / 4 * 4);
    });
    return copies_of_a + Copies<2 * M::kStepSlices * Config::tiles_n>();
  }

  INLINE void multiply(const TileOf<Config>& tile, uint32_t first_block, Sums<Config>& sums) const {
    Fragment a_fragments[M::kStepSlices][M::kTilesM];
    unroll<M::kStepSlices, M::kTilesM>([&](int slice, int i) {
      const uint32_t row = (i * M::kEdge + M::index()) % Config::rows;
      a_fragments[slice][i] = quantize(a_block(row, slice * M::kSliceBlocks + M::group()));
    });
    for_each_b(tile, first_block, [&](int slice, int n, uint32_t, uint32_t scale) {
      const Fragment fragment{b[slice][n][lane_id()],
                              b_scales[slice][n][lane_id()] >> scale % 4 * 8};
      unroll<M::kTilesM>([&](int i) { sums.add(i, n, a_fragments[slice][i], fragment); });
    });
  }

 private:
  INLINE BlockPart<1> a_block(uint32_t row, uint32_t block) const {
    return BlockPart<1>::build([&](int, int piece) {
      return *reinterpret_cast<const u32x4*>(a.from(0, 0).address(row, block * kBlock + piece * 8));
    });
  }

  // Calls visit(slice, tile along N, offset of this lane's codes, offset of their scale).
  template <class Visit>
  static INLINE void for_each_b(const TileOf<Config>& tile, uint32_t first_block, Visit visit) {
    unroll<M::kStepSlices, Config::tiles_n>([&](int slice, int n) {
      uint32_t column = n * M::kEdge + M::index();
      uint32_t block = first_block + slice * M::kSliceBlocks + M::group();
      if (!tile.has_column(column)) column = 0;
      if (!tile.has_block(block)) block = 0;
      visit(slice, n, mxfp4::b_offset(column, block, tile.k),
            mxfp4::b_scale_offset(tile.first_column + column, block, tile.k));
    });
  }
};

// A number in LDS that one wave raises and another waits for. LDS serves a wave in order, so the
// flag vouches for that wave's earlier reads and writes there. It is assembly, so that the compiler
// keeps them in that order and adds no wait of its own.
struct Flag {
  uint32_t value;

  INLINE void raise_to(uint32_t count) {
    asm volatile("ds_write_b32 %0, %1" : : "v"(lds_offset(this)), "v"(count) : "memory");
  }

  INLINE void wait_for(uint32_t count) const {
    uint32_t seen;
    asm volatile(
        "1: ds_read_b32 %0, %1\n"
        "s_waitcnt lgkmcnt(0)\n"
        "v_cmp_lt_u32 vcc, %0, %2\n"
        "s_cbranch_vccnz 1b"
        : "=&v"(seen)
        : "v"(lds_offset(this)), "v"(count)
        : "vcc", "memory");
  }
};

// A pair's stages, and how its waves hand them over. Pass p uses stage p % Config::stages.
template <class Config>
struct Ring {
  Stage<Config> stages[Config::stages];
  Flag landed, read;  // counts of passes

  INLINE void produce(const TileOf<Config>& tile, uint32_t pair) {
    const uint32_t passes = passes_over(tile);
    Pipeline pipeline(stages, passes, [&](Stage<Config>& stage, uint32_t pass) {
      return stage.fill(tile, first_block(pair, pass));
    });
#line 128 "kernels/gfx950/producer_consumer.hip"
    for (uint32_t pass = 0; pass < passes; ++pass) {
      pipeline.next([&] {
#line 134 "kernels/gfx950/producer_consumer.hip"
        bare_barrier();  // this pass has landed, and the one before it has been read
#line 136 "kernels/gfx950/producer_consumer.hip"
      });
    }
  }

  INLINE void consume(const TileOf<Config>& tile, uint32_t pair, Sums<Config>& sums) {
#line 145 "kernels/gfx950/producer_consumer.hip"
    for (uint32_t pass = 0; pass < passes_over(tile); ++pass) {
#line 149 "kernels/gfx950/producer_consumer.hip"
      lds_barrier();
#line 151 "kernels/gfx950/producer_consumer.hip"
      stages[pass % Config::stages].multiply(tile, first_block(pair, pass), sums);
#line 153 "kernels/gfx950/producer_consumer.hip"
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

#line 1 "kernels/gfx950/wave_split.hip"
// K split across the waves of a workgroup. Each wave quantises its own part of A in registers, in
// the layout that the MFMA wants, so the only barrier is the one before the sums are added in LDS.
// It is the simplest family, and does fairly on any shape.


#line 1 "kernels/gfx950/operands.h"
// A and B, from global memory into registers. Whatever lies past an edge reads as zero.

#line 1 "kernels/tiles/memory/shuffled.h"
// MXFP4 weights in aiter's shuffled order, which is the MFMA's own: they go straight to registers,
// 16 bytes a lane, and each load covers whole cache lines. common/mxfp4.h has the order.
#line 9 "kernels/tiles/memory/shuffled.h"
namespace tiles {

// A stack of matrices, such as the experts of a layer, is one matrix of all their rows.
struct ShuffledMatrix {
  const uint8_t* codes;   // from first_row on
  const uint8_t* scales;  // whole, since a row may lie inside a dword
  uint32_t rows, k;       // of the whole; multiples of 32
  uint32_t first_row = 0;

  // The rows from `row` on, which is a multiple of 16. This is the only arithmetic in 64 bits.
  INLINE ShuffledMatrix from(uint32_t row) const {
    return {codes + size_t{row} * (k / 2), scales, rows, k, first_row + row};
  }
};

struct ShuffledOptions {
  bool ragged_rows = true, ragged_k = true;  // a tile may cross that edge, and reads zeros past it
  int policy = 0, scale_policy = 0;          // the cache bits for codes, and for scales
  bool buffer_loads = true;
  bool dword_scales = true;  // fetch up to four scales with one load
  bool byte_select = false;  // let the MFMA pick one, which stock clang 20 gets wrong
};

// An operand for `mma`. K is counted in steps of 128 values, and in slices that one MFMA takes.
template <int Rows, int K, int Edge = 16, ShuffledOptions Options = ShuffledOptions{}>
class ShuffledOperand {
 public:
  using Element = fp4;
  using Layout = MmaLayout<Edge, mxfp4::kBlock>;
  static constexpr int kRows = Rows, kColumns = K;
  static constexpr int kSteps = K / 128, kStepSlices = Edge / 16, kTiles = Rows / Edge;
  static_assert(Rows % Edge == 0 && K % 128 == 0, "shuffled weights come in whole MFMAs by 128");

  ShuffledOperand() = default;

  // Nothing is loaded yet. Scales come in pairs, so where 32 divides Rows it must divide the first
  // row too, and likewise 256, K and `column`.
  INLINE ShuffledOperand(const ShuffledMatrix& matrix, uint32_t row, uint32_t column)
      : matrix_(matrix),
        row_(row + Layout::row()),
        block_(column / mxfp4::kBlock + Layout::group()) {}

  // Issues the loads of steps `first` up to `end`, which must be constants once loops are unrolled.
  INLINE void fetch(int first = 0, int end = kSteps) {
    const uint32_t start = mxfp4::b_offset(row_, block_, matrix_.k);
    unroll<kSteps * kStepSlices, kTiles>([&](int slice, int n) {
      if (slice < first * kStepSlices || slice >= end * kStepSlices) return;
      const bool valid = has_row(n) && has_block(slice);
      if (byte_in_word(n, slice) == 0) {
        words_[slice][n] = load_or_zero<Word, Options.buffer_loads, Options.scale_policy>(
            matrix_.scales, scale_offset(n, slice) & -sizeof(Word), valid);
      }
      const uint32_t offset = start + mxfp4::b_offset(n * Edge, slice * Layout::kGroups, matrix_.k);
      codes_[slice][n] =
          load_or_zero<u32x4, Options.buffer_loads, Options.policy>(matrix_.codes, offset, valid);
    });
  }

  INLINE auto fragment(int n, int slice) const {
    const int byte = byte_in_word(n, slice);
    const int loaded_slice = slice - byte / 2 * kStepSlices, loaded_n = n - byte % 2;
    uint32_t scale = words_[loaded_slice][loaded_n];
    if constexpr (!kOwnsWords) scale >>= scale_offset(loaded_n, loaded_slice) % sizeof(Word) * 8;
    if constexpr (!Options.byte_select) scale >>= byte * 8;
    // A dword at the end of K holds padding too, and zero times NaN would be NaN.
    if (byte >= 2 && !has_block(slice)) scale = 0;
    if constexpr (Options.byte_select) {
      return ByteScaled<fp4>{{codes_[slice][n], scale}, byte};
    } else {
      return Scaled<fp4>{codes_[slice][n], scale};
    }
  }

 private:
  using Word = unsigned _BitInt(Options.dword_scales ? 32 : 8);
  static constexpr bool kOwnsWords = Edge == 16 && kTiles % 2 == 0 && kSteps % 2 == 0;

  // A dword serves two neighbouring tiles of 16 and two steps, if the wave has them in pairs. This
  // is how far a scale lies past that of the pair's first, which did the loading.
  static constexpr int byte_in_word(int n, int slice) {
    if (!Options.dword_scales) return 0;
    const bool tile_pairs = Edge == 16 && kTiles % 2 == 0, step_pairs = kSteps % 2 == 0;
    return (step_pairs ? slice / kStepSlices % 2 * 2 : 0) + (tile_pairs ? n % 2 : 0);
  }

  INLINE uint32_t row(int n) const { return matrix_.first_row + (row_ + n * Edge); }
  INLINE uint32_t block(int slice) const { return block_ + slice * Layout::kGroups; }
  INLINE bool has_row(int n) const { return !Options.ragged_rows || row(n) < matrix_.rows; }
  INLINE bool has_block(int slice) const {
    return !Options.ragged_k || block(slice) < matrix_.k / mxfp4::kBlock;
  }
  INLINE uint32_t scale_offset(int n, int slice) const {
    return mxfp4::b_scale_offset(row(n), block(slice), matrix_.k);
  }

  ShuffledMatrix matrix_;
  uint32_t row_, block_;  // this lane's first
  u32x4 codes_[kSteps * kStepSlices][kTiles];
  Word words_[kSteps * kStepSlices][kTiles];
};

template <class Shuffled>
INLINE Shuffled load(const ShuffledMatrix& matrix, uint32_t row, uint32_t column) {
  Shuffled operand(matrix.from(row), 0, column);
  operand.fetch();
  return operand;
}

}  // namespace tiles
#line 24 "kernels/gfx950/operands.h"
namespace gfx950 {

// Part `part` of a block of A. A lane that is not `wanted` loads nothing.
template <class Config, int Lanes, class Tile>
INLINE BlockPart<Lanes> load_a(const Tile& tile, uint32_t row, uint32_t block, uint32_t part = 0,
                               bool wanted = true) {
  const bool valid = wanted && tile.has_row(row) && tile.has_block(block);
  const uint32_t offset = (row * tile.k + block * kBlock) * 2 + part * sizeof(BlockPart<Lanes>);
  return BlockPart<Lanes>::build([&](int, int piece) {
    return load_or_zero<u32x4, Config::buffer_loads>(tile.a, offset + piece * sizeof(u32x4), valid);
  });
}

// A wave's B for Config::steps steps and Config::tiles_n tiles.
template <class Config, class Tile>
class BFragments {
 public:
  static constexpr int kSlices = Config::steps * Mfma<Config>::kStepSlices;
  static constexpr int kBlocks = Config::steps * kStepBlocks;

  // first_column must be a multiple of the wave's width, and first_block of kBlocks.
  INLINE BFragments(const Tile& tile, uint32_t first_column, uint32_t first_block)
      : b_({tile.b, tile.b_scales, tile.n, tile.k, tile.first_column}, first_column,
           first_block * kBlock) {}

  // Issues the loads of steps `first` up to `end`, which must be constants once loops are unrolled.
  INLINE void fetch(int first = 0, int end = Config::steps) {
    schedule_fence();
    b_.fetch(first, end);
    schedule_fence();
  }

  // Adds one slice of one tile of A's rows, times the same slice of every tile of B.
  INLINE void multiply(Sums<Config>& sums, int slice, int tile_m, Fragment a) const {
    unroll<Config::tiles_n>([&](int n) { sums.add(tile_m, n, a, b_.fragment(n, slice)); });
  }

 private:
  static constexpr ShuffledOptions kOptions{
      .ragged_rows = Tile::kRaggedN,
      .ragged_k = Tile::kRaggedK,
      .policy = Config::b_policy,
      .buffer_loads = Config::buffer_loads,
      .dword_scales = Config::dword_scales,
      .byte_select = Config::byte_select,
  };

  ShuffledOperand<Sums<Config>::kColumns, kBlocks * kBlock, Config::mfma, kOptions> b_;
};

}  // namespace gfx950
#line 24 "kernels/gfx950/wave_split.hip"
namespace wave_split {

using namespace gfx950;

template <class Config>
using TileOf = Tile<Config, Sums<Config>::kColumns, Config::waves * Config::steps * kStepBlocks,
                    Config::die_rows>;

template <class Config>
constexpr int kThreads = Config::waves * kLanes;

// The arguments come one by one, because a struct would not be preloaded into SGPRs.
template <class Config>
__global__ __launch_bounds__(kThreads<Config>) void kernel(const uint16_t* a, const uint8_t* b,
                                                           const uint8_t* b_scales, uint16_t* c,
                                                           int m, int n, int k) {
  static_assert(Config::waves <= kMostWaves, "a workgroup has at most 16 waves");
  using M = Mfma<Config>;
  using B = BFragments<Config, TileOf<Config>>;
  const TileOf<Config> tile({a, b, b_scales, c, m, n, k}, blockIdx.x);
  if (!tile.exists()) return;
  const uint32_t wave = wave_id<Config::waves>();

  Sums<Config> sums;
  for (uint32_t pass = 0; pass < tile.blocks(); pass += Config::waves * B::kBlocks) {
    const uint32_t first_block = pass + wave * B::kBlocks;

    // A goes first: it has to be quantised while B is still on its way.
    BlockPart<1> a_blocks[B::kSlices][M::kTilesM];
#pragma unroll
    for (int slice = 0; slice < B::kSlices; ++slice) {
#pragma unroll
      for (int i = 0; i < M::kTilesM; ++i) {
        const uint32_t block = first_block + slice * M::kSliceBlocks + M::group();
        a_blocks[slice][i] = load_a<Config, 1>(tile, i * M::kEdge + M::index(), block);
      }
    }
    B b_fragments(tile, 0, first_block);
    b_fragments.fetch();

#pragma unroll
    for (int slice = 0; slice < B::kSlices; ++slice) {
#pragma unroll
      for (int i = 0; i < M::kTilesM; ++i) {
        b_fragments.multiply(sums, slice, i, quantize(a_blocks[slice][i]));
      }
    }
  }
  Totals<Config, Config::waves>(sums, wave).store(tile);
}

template <class Config>
void launch(Problem p) {
  const int workgroups = TileOf<Config>::workgroups(p), threads = kThreads<Config>;
  kernel<Config><<<workgroups, threads>>>(p.a, p.b, p.b_scales, p.c, p.m, p.n, p.k);
}

}  // namespace wave_split

#line 1 "submissions/tuned_lds.yaml"
// A tensor's address. It converts to whichever pointer type the template declares.
struct Pointer {
  void* address;
  template <class T>
  operator T*() const { return static_cast<T*>(address); }
};

struct m4_n2880_k512 {
  static constexpr int m = 4, n = 2880, k = 512;
  static constexpr int pairs = 4;
  static constexpr int stages = 2;
  static constexpr int die_rows = 1;
  static constexpr int tiles_n = 1;
  static constexpr bool wide_stores = true;
  static constexpr bool nontemporal_c = false;
  static constexpr int mfma = 16;
  static constexpr int rows = 4;
};

struct m16_n2112_k7168 {
  static constexpr int m = 16, n = 2112, k = 7168;
  static constexpr int pairs = 7;
  static constexpr int stages = 3;
  static constexpr int die_rows = 1;
  static constexpr int tiles_n = 2;
  static constexpr bool wide_stores = true;
  static constexpr bool nontemporal_c = false;
  static constexpr int mfma = 16;
  static constexpr int rows = 6;
};

struct m32_n2880_k512 {
  static constexpr int m = 32, n = 2880, k = 512;
  static constexpr int pairs = 4;
  static constexpr int stages = 2;
  static constexpr int die_rows = 1;
  static constexpr int tiles_n = 2;
  static constexpr bool wide_stores = true;
  static constexpr bool nontemporal_c = false;
  static constexpr int mfma = 16;
  static constexpr int rows = 16;
};

struct m32_n4096_k512 {
  static constexpr int m = 32, n = 4096, k = 512;
  static constexpr int pairs = 4;
  static constexpr int stages = 2;
  static constexpr int die_rows = 1;
  static constexpr int tiles_n = 2;
  static constexpr bool wide_stores = true;
  static constexpr bool nontemporal_c = false;
  static constexpr int mfma = 16;
  static constexpr int rows = 16;
};

struct m64_n7168_k2048 {
  static constexpr int m = 64, n = 7168, k = 2048;
  static constexpr int pairs = 3;
  static constexpr int stages = 3;
  static constexpr int die_rows = 1;
  static constexpr int tiles_n = 7;
  static constexpr bool wide_stores = true;
  static constexpr bool nontemporal_c = false;
  static constexpr int mfma = 16;
  static constexpr int rows = 16;
};

struct m256_n3072_k1536 {
  static constexpr int m = 256, n = 3072, k = 1536;
  static constexpr int pairs = 2;
  static constexpr int stages = 3;
  static constexpr int die_rows = 2;
  static constexpr int tiles_n = 6;
  static constexpr bool wide_stores = true;
  static constexpr bool nontemporal_c = false;
  static constexpr int mfma = 16;
  static constexpr int rows = 32;
};

struct any_shape {
  static constexpr int m = 0, n = 0, k = 0;
  static constexpr int waves = 4;
  static constexpr int die_rows = 0;
  static constexpr int steps = 1;
  static constexpr bool buffer_loads = true;
  static constexpr int b_policy = 0;
  static constexpr bool dword_scales = true;
  static constexpr bool byte_select = false;
  static constexpr int tiles_n = 1;
  static constexpr bool wide_stores = true;
  static constexpr bool nontemporal_c = false;
  static constexpr int mfma = 16;
  static constexpr int rows = 16;
};

// Returns null, or why the launch failed.
extern "C" const char* dispatch(Pointer a, Pointer b, Pointer b_scales, Pointer c, int m, int n, int k) {
  if (m == 4 && n == 2880 && k == 512)
#line 5 "submissions/tuned_lds.yaml"
    producer_consumer::launch<m4_n2880_k512>({a, b, b_scales, c, m, n, k});
  else if (m == 16 && n == 2112 && k == 7168)
#line 8 "submissions/tuned_lds.yaml"
    producer_consumer::launch<m16_n2112_k7168>({a, b, b_scales, c, m, n, k});
  else if (m == 32 && n == 2880 && k == 512)
#line 11 "submissions/tuned_lds.yaml"
    producer_consumer::launch<m32_n2880_k512>({a, b, b_scales, c, m, n, k});
  else if (m == 32 && n == 4096 && k == 512)
#line 14 "submissions/tuned_lds.yaml"
    producer_consumer::launch<m32_n4096_k512>({a, b, b_scales, c, m, n, k});
  else if (m == 64 && n == 7168 && k == 2048)
#line 17 "submissions/tuned_lds.yaml"
    producer_consumer::launch<m64_n7168_k2048>({a, b, b_scales, c, m, n, k});
  else if (m == 256 && n == 3072 && k == 1536)
#line 20 "submissions/tuned_lds.yaml"
    producer_consumer::launch<m256_n3072_k1536>({a, b, b_scales, c, m, n, k});
  else
#line 23 "submissions/tuned_lds.yaml"
    wave_split::launch<any_shape>({a, b, b_scales, c, m, n, k});
  const hipError_t status = hipGetLastError();
  return status == hipSuccess ? nullptr : hipGetErrorString(status);
}
"""

# Without torch's headers the build takes seconds instead of a minute.
os.environ["PYTORCH_ROCM_ARCH"] = "gfx950"
library_path = load_inline(
    name="hipsmith_68e0a0e9546e5d9f",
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
