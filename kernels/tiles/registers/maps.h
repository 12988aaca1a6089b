// Element-wise work on register tiles. Numbers, rows and columns are broadcast, as in torch.
#pragma once

#include "../../cdna/math.h"
#include "../../cdna/narrow.h"
#include "register_tile.h"

namespace tiles {

// What `x` has for Tile's run (i, j).
template <class Tile, class X>
INLINE auto run_of(const X& x, int i, int j) {
  if constexpr (InRegisters<X>) {
    using Ours = typename Tile::Layout;
    using Theirs = typename X::Layout;
    static_assert(!__is_enum(typename X::Element), "FP8 and FP4 have no arithmetic: convert them");
    static_assert((X::kRows == Tile::kRows || X::kRows == 1) &&
                      (X::kColumns == Tile::kColumns || X::kColumns == 1),
                  "a later tile must have the first one's shape, or be one row or column of it");
    static_assert(kSame<typename Theirs::template WithRun<Ours::kRun>, Ours> &&
                      (X::kColumns == 1 || X::kRun == Tile::kRun),
                  "the tiles have different layouts, so a lane holds other elements of each");
    const auto run = x.runs[X::kRows == 1 ? 0 : i][X::kColumns == 1 ? 0 : j];
    if constexpr (X::kColumns == 1)
      return Vector<typename X::Element, Tile::kRun>(run[0]);
    else
      return run;
  } else {
    return typename Tile::Run(x);
  }
}

// function(first[r, c], rest[r, c]...) for every element.
template <class Function, InRegisters Tile, class... Rest>
INLINE Tile map(Function function, const Tile& first, const Rest&... rest) {
  return Tile::build([&](int i, int j) {
    typename Tile::Run run;
    unroll<Tile::kRun>([&](int e) {
      run[e] = function(run_of<Tile>(first, i, j)[e], run_of<Tile>(rest, i, j)[e]...);
    });
    return run;
  });
}

// The tile whose elements are function(row, column).
template <InRegisters Tile, class Function>
INLINE Tile generate(Function function) {
  return Tile::build([&](int i, int j) {
    typename Tile::Run run;
    unroll<Tile::kRun>([&](int e) { run[e] = function(Tile::row(i), Tile::column(j) + e); });
    return run;
  });
}

template <InRegisters Tile>
INLINE Tile full(typename Tile::Element value) {
  return generate<Tile>([&](int, int) { return value; });
}

// These work on whole runs, which gives packed instructions. Left to itself, clang would take the
// bits of a run of another element of the same size.
#define TILES_OPERATOR(op)                                                                    \
  template <InRegisters Tile, class Other>                                                    \
  INLINE Tile operator op(const Tile& tile, const Other& other) {                             \
    if constexpr (InRegisters<Other>)                                                         \
      static_assert(kSame<typename Tile::Element, typename Other::Element>,                   \
                    "arithmetic takes tiles of the same element: convert one");               \
    return Tile::build(                                                                       \
        [&](int i, int j) { return run_of<Tile>(tile, i, j) op run_of<Tile>(other, i, j); }); \
  }                                                                                           \
  template <InRegisters Tile>                                                                 \
  INLINE Tile operator op(typename Tile::Element number, const Tile& tile) {                  \
    return full<Tile>(number) op tile;                                                        \
  }                                                                                           \
  template <InRegisters Tile, class Other>                                                    \
  INLINE void operator op## = (Tile & tile, const Other& other) {                             \
    tile = tile op other;                                                                     \
  }
TILES_OPERATOR(+)
TILES_OPERATOR(-)
TILES_OPERATOR(*)
TILES_OPERATOR(/)
#undef TILES_OPERATOR

template <InRegisters Tile>
INLINE Tile operator-(const Tile& tile) {
  return tile * -1;
}

// Between float, bf16, fp16 and FP8, rounding to nearest even. The layout stays.
template <class To, InRegisters Tile>
INLINE auto convert(const Tile& tile) {
  using From = typename Tile::Element;
  using Result = typename Tile::template Of<To>;
  static_assert(!kSame<From, fp4> && !kSame<To, fp4>, "FP4 needs its scales: see quantize_mx");
  static_assert(Tile::kRun % 4 == 0 || !(kSame<From, fp8> || kSame<To, fp8>),
                "FP8 is converted in runs of 4 elements or more");
  if constexpr (kSame<From, To>) {
    return tile;
  } else if constexpr (!kSame<From, float> && !kSame<To, float>) {
    return convert<To>(convert<float>(tile));
  } else if constexpr (kSame<To, fp8>) {
    return Result::build([&](int i, int p) { return u32x1(to_fp8(pieces<f32x4>(tile, i)[p])); });
  } else if constexpr (kSame<From, fp8>) {
    return Result::build([&](int i, int p) { return from_fp8(pieces<u32x1>(tile, i)[p][0]); });
  } else {
    return Result::build([&](int i, int j) {
      return __builtin_convertvector(tile.runs[i][j], typename Result::Run);
    });
  }
}

}  // namespace tiles
