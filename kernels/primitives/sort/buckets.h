// The buckets, and the small kernels that choose and place them.
#pragma once

#include "common/scratch.h"
#include "keys.h"
#include "primitives/operators.h"

namespace primitives {

// Bucket b has the keys above splitter b - 1, up to splitter b. Those that equal its splitter are
// ties, which are only counted. So no value, however common, can fill a slot.
template <class Key>
struct Buckets {
  struct alignas(8) Size {
    uint32_t keys, ties;
  };
  uint32_t count, capacity;
  Key* slots;  // room for `capacity` keys of each bucket; null if the device is out of memory
  Size* sizes;
  Key* splitters;    // the last is the highest key that there can be
  uint32_t* starts;  // in the output

  static Buckets in_scratch(uint32_t count, uint32_t capacity) {
    const size_t each = (capacity + 1) * sizeof(Key) + sizeof(Size) + sizeof(uint32_t);
    auto* slots = static_cast<Key*>(scratch<Buckets>(count * each));
    if (!slots) return {};
    auto* sizes = reinterpret_cast<Size*>(slots + size_t{count} * capacity);
    auto* splitters = reinterpret_cast<Key*>(sizes + count);
    return {count, capacity,  slots,
            sizes, splitters, reinterpret_cast<uint32_t*>(splitters + count)};
  }

  INLINE Key* slot(uint32_t b) const { return slots + size_t{b} * capacity; }

  // Makes a bucket larger, and returns how many keys it had.
  INLINE uint32_t reserve(uint32_t b, uint32_t keys, uint32_t ties) const {
    return atomicAdd(reinterpret_cast<unsigned long long*>(sizes + b), uint64_t{ties} << 32 | keys);
  }

  // For one wave: the bucket of a key. Each step asks as many splitters as there are lanes.
  INLINE uint32_t find(Key key) const {
    uint32_t first = 0;
    for (uint32_t step = count; step > 1;) {
      step = ceil_div(step, kLanes);
      const uint32_t probe = first + (lane_id() + 1) * step - 1;
      first += step * __popcll(ballot(probe < count && splitters[probe] < key));
    }
    return first;
  }
};

// One element, picked by a hash, from each of `samples` equal stretches of the input.
template <class T>
__global__ void draw_sample(const T* in, uint32_t n, T* sample, uint32_t samples) {
  const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  uint32_t hash = (i + 1) * 0x9e3779b9;
  hash = (hash ^ hash >> 15) * 0x85ebca6b;
  if (i < samples) sample[i] = in[(uint64_t{i} * n + __umulhi(hash, n)) / samples];
}

template <class Order, class T, class Key>
__global__ void pick_splitters(const T* sorted_sample, uint32_t oversampling,
                               Buckets<Key> buckets) {
  const uint32_t b = blockIdx.x * blockDim.x + threadIdx.x;
  if (b >= buckets.count) return;
  const bool is_last = b == buckets.count - 1;
  buckets.splitters[b] = is_last ? ~Key{0} : Order::key(sorted_sample[(b + 1) * oversampling]);
  buckets.sizes[b] = {0, 0};
}

// For one workgroup.
template <int Threads, class Key>
__global__ __launch_bounds__(Threads) void find_starts(Buckets<Key> buckets) {
  const uint32_t each = ceil_div(buckets.count, Threads);
  const uint32_t first = threadIdx.x * each, end = min(first + each, buckets.count);
  uint32_t sum = 0;
  for (uint32_t b = first; b < end; ++b) sum += buckets.sizes[b].keys + buckets.sizes[b].ties;
  uint32_t start = workgroup_scan<Threads>(sum, Sum{}).before;
  for (uint32_t b = first; b < end; ++b) {
    buckets.starts[b] = start;
    start += buckets.sizes[b].keys + buckets.sizes[b].ties;
  }
}

}  // namespace primitives
