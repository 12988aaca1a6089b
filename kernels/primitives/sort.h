// A sample sort, which moves the data twice where a radix sort moves it four or eight times.
//
// A sorted sample gives splitters that cut the keys into buckets of about equal size, whatever
// their distribution. One pass moves each key to its bucket; a second sorts each bucket on chip.
//
// n must be below 2^31, and `out` must not overlap `in`. It keeps scratch memory for 1.7 n keys.
#pragma once

/* hipsmith
parameters:
  sort_threads: {default: 512, values: [128, 256, 512, 1024]}  # that sort a bucket
  sort_items: {default: 24, values: [4, 8, 16, 24, 28, 32, 40]}  # keys for each, at most
  bins: {default: 2048, values: [256, 1024, 2048, 4096, 8192, 16384]}  # of their counting sort
  tile_threads: {default: 256, values: [128, 256, 512, 1024]}  # that partition a tile
  tile_items: {default: 16, values: [4, 8, 12, 16, 20]}
  window: {default: 2048, values: [64, 1024, 2048, 4096, 5120, 6144]}  # buckets served at once
  oversampling: {default: 0, values: [0, 1, 64, 128]}  # samples for each bucket; 0 works it out
  sort_prefetch:  # workgroups ahead, on sm_90 and later
    {default: 0, values: [0, 32, 64, 128], modelled: false}
require:
  sort_threads <= bins and tile_threads <= 2 * window: every thread needs a counter
  oversampling <= sort_threads * sort_items // 8: the sample must be small
search:
  - oversampling != 1
*/

#include <math.h>

#include "sort/finish.h"
#include "sort/partition.h"

namespace primitives {

// Samples for each bucket, where a slot has `room` times the mean size of a bucket. By Chernoff's
// bound, a bucket then outgrows its slot with a chance below e^-18.
inline uint32_t safe_oversampling(double room) { return 18 / (room - 1 - log(room)) + 8; }

template <class Config, class Order, class T>
void sort(Order order, uint32_t n, T* out, const T* in) {
  using Key = typename Order::Key;
  constexpr uint32_t kCapacity = Config::sort_threads * Config::sort_items;
  static_assert(kCapacity >= 512, "the sample must fit in the output twice");

  Buckets<Key> buckets{0, kCapacity};
  if (n > kCapacity) {
    // Slots are 60% full on average, or less where that would leave compute units idle.
    const int count = max(int(n / (kCapacity * 6 / 10) + 1), min(int(n / 1024), compute_units()));
    const uint32_t oversampling =
        fixed_or(Config::oversampling, safe_oversampling(double(kCapacity) * count / n));
    buckets = Buckets<Key>::in_scratch(count, kCapacity);
    if (!buckets.slots) return;

    // Until the last launch, the output is free to hold the sample.
    const uint32_t samples = count * oversampling;
    T *sample = out, *sorted_sample = out + samples;
    draw_sample<<<ceil_div(samples, 256), 256>>>(in, n, sample, samples);
    sort<Config>(order, samples, sorted_sample, sample);
    pick_splitters<Order><<<ceil_div(count, 256), 256>>>(sorted_sample, oversampling, buckets);

    using Tile = Partition<Config, Key>;
    launch_with<Tile>(partition<Config, Order, T, Key>, tiles_of(n, Tile::kTile), Tile::kThreads,
                      in, n, buckets);
    find_starts<1024><<<1, 1024>>>(buckets);
  }
  launch_with<OnChip<Config, Key>>(sort_buckets<Config, Order, T, Key>, max(int(buckets.count), 1),
                                   Config::sort_threads, in, n, out, buckets);
}

}  // namespace primitives
