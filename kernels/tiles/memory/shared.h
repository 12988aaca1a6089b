// A matrix in LDS, swizzled against bank conflicts, and the copy that fills it from global memory.
#pragma once

#include "../../cdna/lds.h"
#include "load_store.h"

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
