// A wave's part of an array of any length and alignment, in registers.
#pragma once

#include "memory.h"

namespace primitives {

// In each of `Rows` rows a lane has one pack. Consecutive waves of the grid have consecutive parts.
template <class T, int Rows>
struct Fragment {
  using Row = Pack<T>;
  static constexpr int kWidth = kPackWidth<T>, kEach = Rows * kWidth, kSize = kLanes * kEach;
  Row rows[Rows];

  // Elements past the end of the array become `padding`.
  static INLINE Fragment load(const T* array, size_t n, T padding = {}) {
    Fragment part;
    const T* mine = array + start() + lane_id() * kWidth;
    if (start() + kSize <= n && is_aligned(array)) {
#pragma unroll
      for (int row = 0; row < Rows; ++row)
        part.rows[row] = load_pack(reinterpret_cast<const Row*>(mine) + row * kLanes);
    } else {
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        part[i] = padding;
        if (offset(i) < left(n)) part[i] = mine[offset(i)];
      }
    }
    return part;
  }

  INLINE void store(T* array, size_t n) const {
    T* mine = array + start() + lane_id() * kWidth;
    if (start() + kSize <= n && is_aligned(array)) {
#pragma unroll
      for (int row = 0; row < Rows; ++row)
        store_pack(reinterpret_cast<Row*>(mine) + row * kLanes, rows[row]);
    } else {
#pragma unroll
      for (int i = 0; i < kEach; ++i)
        if (offset(i) < left(n)) mine[offset(i)] = (*this)[i];
    }
  }

  // A lane's elements, row after row.
  INLINE T& operator[](int i) { return rows[i / kWidth].values[i % kWidth]; }
  INLINE const T& operator[](int i) const { return rows[i / kWidth].values[i % kWidth]; }

 private:
  static INLINE size_t start() {
    return (size_t{blockIdx.x} * (blockDim.x / kLanes) + wave_id()) * kSize;
  }

  // Both count from the lane's first element.
  static INLINE int offset(int i) { return i / kWidth * kLanes * kWidth + i % kWidth; }
  static INLINE int left(size_t n) {
    const int64_t in_array = n - start();
    return int(in_array < kSize ? in_array : kSize) - lane_id() * kWidth;
  }
};

}  // namespace primitives
