// sums += a * transpose(b), on the matrix cores. Both operands have K along their rows.
#pragma once

#include "../../cdna/mfma.h"
#include "register_tile.h"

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
