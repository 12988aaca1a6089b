// MXFP4 weights in aiter's shuffled order, which is the MFMA's own: they go straight to registers,
// 16 bytes a lane, and each load covers whole cache lines. common/mxfp4.h has the order.
#pragma once

#include "../../cdna/memory.h"
#include "../../common/mxfp4.h"
#include "../registers/mma.h"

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
