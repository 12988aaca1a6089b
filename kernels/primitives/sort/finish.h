// The second pass: a workgroup sorts one bucket into its place in the output.
#pragma once

#include "buckets.h"
#include "on_chip.h"
#include "primitives/device.h"

namespace primitives {

// The first of several equal splitters has all their ties. Their workgroups share the writing.
template <class Order, class T, class Key>
INLINE void write_ties(Buckets<Key> buckets, uint32_t b, uint32_t n, T* out) {
  const Key key = buckets.splitters[b];
  uint32_t first = b, end = b + 1;
  if (b > 0 && buckets.splitters[b - 1] == key) first = buckets.find(key);
  if (end < buckets.count && buckets.splitters[end] == key)
    end = key == ~Key{0} ? buckets.count : buckets.find(key + 1);
  const auto [keys, ties] = buckets.sizes[first];
  const uint32_t start = buckets.starts[first] + keys, share = ties / (end - first) + 1;
  const uint32_t from = start + (b - first) * share, to = min(min(from + share, start + ties), n);
#pragma unroll 1
  for (uint32_t i = from + threadIdx.x; i < to; i += blockDim.x) out[i] = Order::value(key);
}

// For a bucket that outgrew its slot: gathers its keys from the input again, and sorts them in
// `out`.
template <int Threads, class Order, class T, class Key>
INLINE void sort_overflow(Buckets<Key> buckets, uint32_t b, const T* in, uint32_t n, T* out) {
  __shared__ uint32_t count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const Key low = b ? buckets.splitters[b - 1] + 1 : 0, splitter = buckets.splitters[b];
  Key* keys = reinterpret_cast<Key*>(out);
  for (uint32_t i = threadIdx.x; i < n; i += Threads)
    if (const Key key = Order::key(in[i]); low <= key && key < splitter)
      keys[atomicAdd(&count, 1)] = key;
  __syncthreads();
  bitonic_sort<Threads>(keys, count);
  for (uint32_t i = threadIdx.x; i < count; i += Threads) out[i] = Order::value(keys[i]);
}

// With no buckets, the one workgroup sorts the input itself.
template <class Config, class Order, class T, class Key>
__global__ __launch_bounds__(
    Config::sort_threads, kResident<Config::sort_threads>) void sort_buckets(const T* in,
                                                                             uint32_t n, T* out,
                                                                             Buckets<Key> buckets) {
  using Shared = OnChip<Config, Key>;
  Shared& shared = shared_memory<Shared>();
  const int b = gridDim.x - 1 - blockIdx.x;  // those that were filled last may still be in L2
  if (!buckets.count) {
    for (uint32_t i = threadIdx.x; i < n; i += Config::sort_threads)
      shared.staged[i] = Order::key(in[i]);
    __syncthreads();
  }
  const uint32_t count = buckets.count ? buckets.sizes[b].keys : n;
  const bool fits = count <= buckets.capacity;
  const typename Shared::Keys keys(buckets.count ? buckets.slot(b) : shared.staged,
                                   fits ? count : 0);
  if (const int ahead = b - Config::sort_prefetch; Config::sort_prefetch && ahead >= 0)
    bulk_prefetch(buckets.slot(ahead), min(buckets.sizes[ahead].keys, buckets.capacity));

  if (buckets.count) {
    write_ties<Order>(buckets, b, n, out);
    out += buckets.starts[b];
  }
  if (!fits) {
    sort_overflow<Config::sort_threads, Order>(buckets, b, in, n, out);
  } else if (count > 0) {
    shared.template sort<Order>(keys, out);
  }
}

}  // namespace primitives
