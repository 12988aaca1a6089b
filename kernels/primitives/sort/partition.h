// The first pass: every key goes to the slot of its bucket.
//
// A workgroup orders its tile by bucket in shared memory, so that it writes runs. It searches only
// the buckets between the tile's lowest and highest key, which are few if the input has some order.
#pragma once

#include "bins.h"
#include "buckets.h"
#include "primitives/device.h"
#include "primitives/fragment.h"

namespace primitives {

template <class Config, class Key>
struct Partition {
  static constexpr int kThreads = Config::tile_threads, kItems = Config::tile_items;
  static constexpr int kTile = kThreads * kItems;
  static constexpr int kBins = 2 * Config::window;  // a bucket's keys, and then its ties
  static_assert(kTile <= 1 << 16 && 2 * kLanes <= kThreads && kThreads <= kBins);

  union {
    Key splitters[Config::window];
    Key staged[kTile];  // in the order of their bins
  };
  uint16_t bin_of[kTile];
  uint32_t counters[kBins + 1];
  int32_t
      to_slot[kBins];  // takes a place in `staged` to one in the slots, or below 0 if it has none
  uint32_t reach[2];   // the tile's first and last bucket

  // A binary search, for all of a thread's keys side by side.
  INLINE void find_bins(const Key (&keys)[kItems], uint32_t count, uint32_t (&bins)[kItems]) {
    uint32_t offsets[kItems] = {};
#pragma unroll 1
    for (uint32_t left = count; left > 1; left -= left / 2) {
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        if (at_byte(splitters + left / 2 - 1, offsets[i]) < keys[i])
          offsets[i] += left / 2 * sizeof(Key);
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      bins[i] = offsets[i] / (sizeof(Key) / 2) + (at_byte(splitters, offsets[i]) == keys[i]);
  }

  // Serves the buckets from `first` to `last`. Unless it also ends the tile's reach, a bucket at
  // either end stands for all beyond it, and is left to the next window.
  INLINE void serve(const Key (&keys)[kItems], Buckets<Key> buckets, uint32_t first,
                    uint32_t last) {
    const uint32_t count = last - first + 1;
#pragma unroll 1
    for (uint32_t b = threadIdx.x; b < count; b += kThreads)
      splitters[b] = buckets.splitters[first + b];
    const Bins<kThreads> bins(counters, 2 * count);

    uint32_t tickets[kItems];  // a key's bin, and above it the key's rank in its counter
    find_bins(keys, count, tickets);
#pragma unroll
    for (uint32_t& bin : tickets) bin = opaque(bin + (atomicAdd(&bins.mine(bin), 1) << 16));
    bins.scan();

#pragma unroll 1
    for (uint32_t b = threadIdx.x; b < count; b += kThreads) {
      const uint32_t start = bins.start(2 * b), ties = bins.start(2 * b + 1),
                     end = bins.start(2 * b + 2);
      const bool is_left = (b == 0 && first > reach[0]) || (b == count - 1 && last < reach[1]);
      to_slot[2 * b] = to_slot[2 * b + 1] = INT32_MIN;
      if (start == end || is_left) continue;
      const uint32_t filled = buckets.reserve(first + b, ties - start, end - ties);
      if (filled + ties - start <= buckets.capacity)
        to_slot[2 * b] = b * buckets.capacity + filled - start;
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t bin = tickets[i] & 0xffff, place = bins.mine(bin) + (tickets[i] >> 16);
      staged[place] = keys[i];
      bin_of[place] = bin;
    }
    __syncthreads();

    Key* slots = opaque(buckets.slot(first));
#pragma unroll 4
    for (int item = 0; item < kItems; ++item) {
      const int i = item * kThreads + threadIdx.x, place = to_slot[bin_of[i]] + i;
      if (const Key key = staged[i]; place >= 0) slots[uint32_t(place)] = key;
    }
  }
};

template <class Config, class Order, class T, class Key>
__global__ __launch_bounds__(Config::tile_threads,
                             kResident<Config::tile_threads>) void partition(const T* in,
                                                                             uint32_t n,
                                                                             Buckets<Key> buckets) {
  using Shared = Partition<Config, Key>;
  Shared& shared = shared_memory<Shared>();

  // The last tile's padding ties with the last splitter, and falls off the end of the output.
  const auto values =
      Fragment<T, Shared::kItems / kPackWidth<T>>::load(in, n, Order::value(~Key{0}));
  if (const size_t ahead = blockIdx.x + Config::sort_prefetch;
      Config::sort_prefetch && ahead < n / Shared::kTile)
    bulk_prefetch(in + ahead * Shared::kTile, Shared::kTile);

  Key keys[Shared::kItems];
  auto range = Hull::identity<Range<Key>>();
#pragma unroll
  for (int i = 0; i < Shared::kItems; ++i) {
    keys[i] = opaque(Order::key(values[i]));
    range = Hull{}(range, {keys[i], keys[i]});
  }
  range = workgroup_reduce<Shared::kThreads>(range, Hull{});
  if (wave_id() < 2) {
    const uint32_t bucket = buckets.find(wave_id() ? range.high : range.low);
    if (lane_id() == 0) shared.reach[wave_id()] = bucket;
  }
  __syncthreads();

  for (uint32_t first = shared.reach[0];; first += Config::window - 2) {
    const uint32_t last = min(first + Config::window - 1, shared.reach[1]);
    shared.serve(keys, buckets, first, last);
    if (last == shared.reach[1]) break;
    __syncthreads();
  }
}

}  // namespace primitives
