// counts[b] = how many elements have bin_of(element) == b, for each b below Bins.
//
// It is one launch, with a workgroup for each compute unit. A workgroup counts in shared memory,
// where each bin has a counter in every bank, so that the time does not depend on the data. Its
// last wave reads nothing: it waits until the first workgroup has cleared the output.
#pragma once

/* hipsmith
parameters:
  histogram_threads: {default: 1024, values: [256, 512, 768, 896, 1024]}
  histogram_items: {default: 3, values: [1, 2, 3, 4, 6]}  # loads in flight, for each thread
  copies: {default: 32, values: [4, 8, 16, 32]}  # of each counter; all must fit in 48 KB
*/

#include "device.h"
#include "mailbox.h"
#include "shares.h"

namespace primitives {

template <class Config, int Bins, class BinOf, class In>
__global__ __launch_bounds__(Config::histogram_threads) void histogram_kernel(
    BinOf bin_of, Shares<In> in, unsigned long long* counts, Flag cleared) {
  constexpr int kThreads = Config::histogram_threads, kReaders = kThreads - kLanes;
  constexpr int kQuads = Config::copies / 4;
  ShareReader<In, kReaders, Config::histogram_items> reader(in, blockIdx.x);

  __shared__ uint4 counters[Bins * kQuads];
#pragma unroll
  for (int i = 0; i < Bins * kQuads; i += kThreads)
    if (i + threadIdx.x < Bins * kQuads) counters[i + threadIdx.x] = {0, 0, 0, 0};
  if (blockIdx.x == 0) {
#pragma unroll 1
    for (int bin = threadIdx.x; bin < Bins; bin += kThreads) counts[bin] = 0;
  }
  __syncthreads();

  if (threadIdx.x == kReaders) {
    if (blockIdx.x == 0) {
      cleared.raise();
    } else {
      cleared.wait();
    }
  }
  uint32_t* mine = opaque_shared(&counters->x + threadIdx.x % Config::copies);
  reader.for_each([&](In value) {
    const uint32_t bin = bin_of(value);
    if (bin < Bins) atomicAdd(mine + opaque(bin) * Config::copies, 1);
  });
  __syncthreads();

#pragma unroll 1
  for (uint32_t bin = threadIdx.x; bin < Bins; bin += kThreads) {
    uint32_t count = 0;
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const uint4 quad = counters[bin * kQuads + (bin ^ i) % kQuads];  // neighbours in other banks
      count += quad.x + quad.y + quad.z + quad.w;
    }
    if (count) atomicAdd(&counts[bin], count);
  }
}

template <class Config, int Bins, class BinOf, class In>
void histogram(BinOf bin_of, size_t n, int64_t* counts, const In* in) {
  const Shares<In> shares(in, n, compute_units(), Config::histogram_threads);
  const auto cleared = Flag::open();
  const auto kernel = histogram_kernel<Config, Bins, BinOf, In>;
  auto* sums = reinterpret_cast<unsigned long long*>(counts);
  if (cleared.word)
    kernel<<<shares.count, Config::histogram_threads>>>(bin_of, shares, sums, cleared);
}

}  // namespace primitives
