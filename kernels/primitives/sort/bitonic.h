// The last resort: slow, but good for any number of keys, in shared or global memory.
#pragma once

#include "primitives/wave.h"

namespace primitives {

// For one workgroup. Every exchange puts the lower key first, so absent keys count as the highest.
template <int Threads, class Key>
INLINE void bitonic_sort(Key* keys, uint32_t count) {
  for (uint32_t half = 1; half < count; half *= 2) {
    for (uint32_t stride = half; stride > 0; stride /= 2) {
      for (uint32_t pair = threadIdx.x;; pair += Threads) {
        const uint32_t low = 2 * pair - (pair & (stride - 1));
        const uint32_t high = low ^ (stride == half ? 2 * half - 1 : stride);
        if (low >= count) break;
        if (high >= count) continue;
        const Key a = keys[low], b = keys[high];
        if (b < a) keys[low] = b, keys[high] = a;
      }
      __syncthreads();
    }
  }
}

}  // namespace primitives
