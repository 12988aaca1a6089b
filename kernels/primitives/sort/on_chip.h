// One workgroup sorts keys that fit in its registers and shared memory.
//
// A counting sort spreads them over bins of equal width, from the lowest key to the highest. If a
// bin is wider than one value, each key then finds its rank among the few in its bin.
#pragma once

#include "bins.h"
#include "bitonic.h"
#include "keys.h"

namespace primitives {

// Up to `Threads * Items` keys from an aligned array, dealt out to the threads' registers.
template <class Key, int Threads, int Items>
struct KeysInRegisters {
  static constexpr int kWidth = kPackWidth<Key>;
  uint32_t count;
  Pack<Key> packs[Items / kWidth];
  Key loose;  // one of those after the last whole pack

  INLINE KeysInRegisters(const Key* keys, uint32_t count) : count(count) {
#pragma unroll
    for (int i = 0; i < Items / kWidth; ++i)
      if (has_pack(i))
        packs[i] = load_pack(reinterpret_cast<const Pack<Key>*>(keys) + threadIdx.x + i * Threads);
    if (threadIdx.x < count % kWidth) loose = keys[count - 1 - threadIdx.x];
  }

  INLINE bool has_pack(int i) const { return i * Threads + threadIdx.x < count / kWidth; }

  template <class Visit>
  INLINE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Items / kWidth; ++i) {
      if (!has_pack(i)) break;
#pragma unroll
      for (const Key key : packs[i].values) visit(key);
    }
    if (threadIdx.x < count % kWidth) visit(loose);
  }
};

template <class Config, class Key>
struct OnChip {
  static constexpr int kThreads = Config::sort_threads;
  static constexpr uint32_t kCrowded = 256;  // keys in a bin, from which the bitonic sort is faster
  static_assert(kThreads <= Config::bins);
  using Keys = KeysInRegisters<Key, kThreads, Config::sort_items>;

  alignas(16) Key staged[kThreads * Config::sort_items];
  uint32_t counters[Config::bins + 1];

  template <class Order, class T>
  INLINE void sort(const Keys& keys, T* out) {
    auto range = Hull::identity<Range<Key>>();
    keys.for_each([&](Key key) { range = Hull{}(range, {key, key}); });
    range = workgroup_reduce<kThreads>(range, Hull{});
    const int shift = 64 - __clzll((range.high - range.low) / Config::bins);
    const auto bin_of = [&](Key key) { return int((key - range.low) >> shift); };

    const Bins<kThreads> bins(counters, bin_of(range.high) + 1);
    keys.for_each([&](Key key) { atomicAdd(&bins.mine(bin_of(key)), 1); });
    bins.scan();
    keys.for_each([&](Key key) { staged[atomicAdd(&bins.mine(bin_of(key)), 1)] = key; });
    __syncthreads();

    if (shift == 0 || all_below(keys.count - 1, [&](int i) { return staged[i] <= staged[i + 1]; }))
      return write<Order>(keys.count, out);
    if (!all_below(bin_of(range.high) + 1,
                   [&](int bin) { return bins.end(bin) - bins.end(bin - 1) <= kCrowded; })) {
      bitonic_sort<kThreads>(staged, keys.count);
      return write<Order>(keys.count, out);
    }
    for (uint32_t i = threadIdx.x; i < keys.count; i += kThreads) {
      const Key key = staged[i];
      const uint32_t first = bins.end(bin_of(key) - 1), end = bins.end(bin_of(key));
      uint32_t place = first;
#pragma unroll 1
      for (uint32_t j = first; j < end; ++j)
        place += staged[j] < key || (staged[j] == key && j < i);
      out[place] = Order::value(key);
    }
  }

 private:
  template <class Test>
  static INLINE bool all_below(int count, Test test) {
    bool holds = true;
    for (int i = threadIdx.x; i < count; i += kThreads) holds &= test(i);
    return __syncthreads_and(holds);
  }

  template <class Order, class T>
  INLINE void write(uint32_t count, T* out) const {
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < count; i += kThreads) out[i] = Order::value(staged[i]);
  }
};

}  // namespace primitives
