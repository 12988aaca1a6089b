// Reading an array of any length and alignment, for work that can take its elements in any order.
#pragma once

#include "memory.h"

namespace primitives {

// The array's aligned packs, cut into equal shares. The few elements around them go to share 0.
template <class T>
struct Shares {
  static_assert(16 % sizeof(T) == 0 && alignof(T) == sizeof(T));
  const uint4* body;
  size_t packs;
  uint32_t packs_each, count;
  int head, tail;  // elements before and after the packs

  // At most `most` shares, each a multiple of `granule` packs.
  Shares(const T* array, size_t n, size_t most, size_t granule) {
    const size_t to_boundary = -uintptr_t(array) % 16 / sizeof(T);
    head = to_boundary < n ? to_boundary : n;
    tail = (n - head) % kPackWidth<T>;
    body = reinterpret_cast<const uint4*>(array + head);
    packs = (n - head) / kPackWidth<T>;
    packs_each = tiles_of(packs ? packs : 1, most * granule) * granule;
    count = packs ? tiles_of(packs, packs_each) : 1;
  }
};

// The first `Threads` threads of a workgroup read one share. Each has `Items` loads in flight, from
// the moment that the reader is made.
template <class T, int Threads, int Items, bool EvictFirst = false>
class ShareReader {
 public:
  INLINE ShareReader(Shares<T> shares, uint32_t index) : shares_(shares), is_first_(index == 0) {
    const size_t start = size_t{index} * shares.packs_each;
    packs_ = shares.body + start;
    count_ = index + 1 < shares.count ? shares.packs_each : shares.packs - start;
    if (threadIdx.x >= Threads) count_ = 0;
    load(threadIdx.x);
  }

  template <class Visit>
  INLINE void for_each(Visit visit) {
    for (uint32_t first = threadIdx.x; first < count_; first += Items * Threads) {
      uint4 batch[Items];
#pragma unroll
      for (int i = 0; i < Items; ++i) batch[i] = loaded_[i];
      load(first + Items * Threads);
#pragma unroll
      for (int i = 0; i < Items; ++i) {
        if (first + i * Threads >= count_) break;
        const auto pack = __builtin_bit_cast(Pack<T>, batch[i]);
#pragma unroll
        for (const T& value : pack.values) visit(value);
      }
    }
    const int loose = int(threadIdx.x) - shares_.head;
    const uint4* edge = loose < 0 ? shares_.body : shares_.body + shares_.packs;
    if (is_first_ && loose < shares_.tail) visit(reinterpret_cast<const T*>(edge)[loose]);
  }

 private:
  INLINE void load(uint32_t first) {
#pragma unroll
    for (int i = 0; i < Items; ++i)
      if (first + i * Threads < count_)
        loaded_[i] = load_16<EvictFirst>(packs_ + first + i * Threads);
  }

  Shares<T> shares_;
  bool is_first_;
  const uint4* packs_;
  uint32_t count_;
  uint4 loaded_[Items];
};

}  // namespace primitives
