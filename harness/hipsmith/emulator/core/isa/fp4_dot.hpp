// Dot products of FP4 blocks in 8-bit integers. Twice an FP4 value is a whole number up to 12, so
// the sums are exact. This is the emulator's hottest arithmetic, so it has a form for each CPU.
#pragma once

#include "../lanes.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace hipsmith::fp4 {

using Sums = Vector<i32, 16>;

constexpr Vector<i8, 16> kDoubled = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// x86 multiplies unsigned bytes by signed ones, so one side is lifted by this much.
constexpr int kLift = 12;

// A lane's 32 codes as 8 words of 4 bytes. The order of the elements is the same on both sides.
struct Blocks {
  Lanes words[8];

  Blocks(const Lanes* registers, int lift) {
    const Vector<i8, 16> doubled = kDoubled + i8(lift);
#ifdef __AVX2__
    const __m256i table = _mm256_broadcastsi128_si256(bit_cast<__m128i>(doubled));
    for (int word = 0; word < 8; word += 2) {
#pragma unroll
      for (int lane = 0; lane < kLanes; lane += 8) {
        const auto codes =
            *reinterpret_cast<const Vector<u32, 8>*>(&registers[word / 2].value[lane]);
        for (int upper = 0; upper < 2; ++upper) {
          *reinterpret_cast<__m256i*>(&words[word + upper][lane]) =
              _mm256_shuffle_epi8(table, bit_cast<__m256i>(codes >> 4 * upper & 0x0F0F0F0F));
        }
      }
    }
#else
    for (int word = 0; word < 8; ++word) {
      words[word].all() = registers[word / 2].all() >> word % 2 * 4 & 0x0F0F0F0F;
    }
    auto* codes = reinterpret_cast<i8*>(words);
    for (size_t i = 0; i < sizeof words; ++i) codes[i] = doubled[codes[i]];
#endif
  }

  // What lifting the other side adds to each lane's products.
  void excess(Lanes& out) const {
    Vector<i8, 4 * kLanes> bytes = 0;  // at most 8 * 12
    for (const Lanes& word : words) bytes += bit_cast<decltype(bytes)>(word.all());
    const auto packed = bit_cast<Vector<i32, kLanes>>(bytes);
    const auto total =
        (packed << 24 >> 24) + (packed << 16 >> 24) + (packed << 8 >> 24) + (packed >> 24);
    out.all() = bit_cast<Vector<u32, kLanes>>(total * kLift);
  }
};

constexpr int kRows = 4;  // at a time, so that each word of the other side is loaded once for all

// The blocks in `kRows` lanes of `a`, from `row` on, against those in 16 lanes of `lifted`, from
// `column` on.
[[gnu::always_inline]] inline void dot(const Blocks& a, int row, const Blocks& lifted, int column,
                                       Sums (&sums)[kRows]) {
#if defined(__AVX512VNNI__)
  for (int i = 0; i < kRows; ++i) {
    __m512i total = _mm512_setzero_si512();
    for (int word = 0; word < 8; ++word) {
      total = _mm512_dpbusd_epi32(total, _mm512_load_si512(&lifted.words[word].value[column]),
                                  _mm512_set1_epi32(a.words[word][row + i]));
    }
    sums[i] = bit_cast<Sums>(total);
  }
#elif defined(__AVX2__)
  __m256i pairs[kRows][2] = {};
#pragma unroll
  for (int word = 0; word < 8; ++word) {
    const auto* columns = reinterpret_cast<const __m256i*>(&lifted.words[word].value[column]);
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const __m256i left = _mm256_set1_epi32(a.words[word][row + i]);
      for (int half = 0; half < 2; ++half) {
        pairs[i][half] =
            _mm256_add_epi16(pairs[i][half], _mm256_maddubs_epi16(columns[half], left));
        asm("" : "+x"(pairs[i][half]));  // or the sums are regrouped, and no longer fit registers
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    sums[i].lo = bit_cast<Vector<i32, 8>>(_mm256_madd_epi16(pairs[i][0], _mm256_set1_epi16(1)));
    sums[i].hi = bit_cast<Vector<i32, 8>>(_mm256_madd_epi16(pairs[i][1], _mm256_set1_epi16(1)));
  }
#else
  for (int i = 0; i < kRows; ++i) {
    Vector<i16, 32> pairs = 0;
    for (int word = 0; word < 8; ++word) {
      const auto left = bit_cast<Vector<i16, 32>>(Vector<u32, 16>(a.words[word][row + i]));
      const auto right =
          *reinterpret_cast<const Vector<i16, 32>*>(&lifted.words[word].value[column]);
      pairs += (left << 8 >> 8) * (right & 0xFF) + (left >> 8) * (right >> 8);
    }
    sums[i] = __builtin_convertvector(pairs.even + pairs.odd, Sums);
  }
#endif
}

// All of a tile's sums, by run of 16 columns and by row.
template <int kEdge>
using Tile = Sums[kEdge / 16][kEdge];

// One side of a product: each lane's codes, and how far to shift their values to the left.
struct Shifted {
  const Lanes *codes, &shifts;
};

template <int kEdge>
void multiply(Shifted left, Shifted right, Tile<kEdge>& tile) {
  const Blocks a(left.codes, 0), b(right.codes, kLift);
  Lanes excess;
  a.excess(excess);
  for (int row = 0; row < kEdge; row += kRows) {
    for (int column = 0; column < kEdge; column += 16) {
      Sums totals[kRows] = {};
#pragma nounroll
      for (int block = 0; block < kLanes; block += kEdge) {
        Sums sums[kRows];
        dot(a, block + row, b, block + column, sums);
        const auto shifts = *reinterpret_cast<const Sums*>(&right.shifts.value[block + column]);
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          const int lane = block + row + i;
          totals[i] += (sums[i] - i32(excess[lane])) << (shifts + i32(left.shifts[lane]));
        }
      }
      std::memcpy(&tile[column / 16][row], totals, sizeof totals);
    }
  }
}

// The same if no shift is over 3. Shifted values then still fit a byte, and one look-up gives them,
// so all of K is one chain of dot products.
constexpr u32 kMostFoldedShift = 3;

template <int kEdge>
void multiply_folded(Shifted left, Shifted right, Tile<kEdge>& tile) {
#if defined(__AVX512VNNI__) && defined(__AVX512VBMI__)
  Vector<i8, 64> values;  // by shift and code
  values.lo.lo = kDoubled, values.lo.hi = kDoubled << 1;
  values.hi.lo = kDoubled << 2, values.hi.hi = kDoubled << 3;
  const auto word_of = [](Shifted side, Vector<i8, 64> table, int word, int lane) {
    const auto codes = *reinterpret_cast<const Sums*>(&side.codes[word / 2].value[lane]);
    const auto shifts = *reinterpret_cast<const Sums*>(&side.shifts.value[lane]) * 0x10101010;
    const auto places = (codes >> word % 2 * 4 & 0x0F0F0F0F) | shifts;
    return _mm512_permutexvar_epi8(bit_cast<__m512i>(places), bit_cast<__m512i>(table));
  };

  // The right side is lifted by 128, so each row's sums start from minus what that adds.
  Lanes a[8], start = {};
#pragma unroll
  for (int lane = 0; lane < kLanes; lane += 16) {
    __m512i excess = _mm512_setzero_si512();
#pragma unroll
    for (int word = 0; word < 8; ++word) {
      const __m512i bytes = word_of(left, values, word, lane);
      _mm512_store_si512(&a[word][lane], bytes);
      excess = _mm512_dpbusd_epi32(excess, _mm512_set1_epi8(-128), bytes);
    }
    *reinterpret_cast<Sums*>(&start[lane % kEdge]) -= bit_cast<Sums>(excess);
  }
  asm("" : "+m"(a), "+m"(start));  // broadcasts are free from memory, and dear from registers

  for (int column = 0; column < kEdge; column += 16) {
    for (int row = 0; row < kEdge; row += 16) {
      __m512i totals[16];
#pragma unroll
      for (int i = 0; i < 16; ++i) totals[i] = _mm512_set1_epi32(start[row + i]);
#pragma nounroll
      for (int block = 0; block < kLanes; block += kEdge) {
#pragma unroll
        for (int word = 0; word < 8; ++word) {
          const __m512i b = word_of(right, values ^ i8(-128), word, block + column);
#pragma unroll
          for (int i = 0; i < 16; ++i) {
            totals[i] =
                _mm512_dpbusd_epi32(totals[i], b, _mm512_set1_epi32(a[word][block + row + i]));
          }
        }
      }
#pragma unroll
      for (int i = 0; i < 16; ++i) tile[column / 16][row + i] = bit_cast<Sums>(totals[i]);
    }
  }
#else
  multiply<kEdge>(left, right, tile);
#endif
}

}  // namespace hipsmith::fp4
