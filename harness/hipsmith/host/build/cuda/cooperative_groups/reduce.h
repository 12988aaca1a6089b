// Reduction over a tile of a warp.
#pragma once

namespace cooperative_groups {

#define HIPSMITH_COMBINER(name, combined)                             \
  template <class T>                                                  \
  struct name {                                                       \
    HIPSMITH_DEVICE T operator()(T a, T b) const { return combined; } \
  };
HIPSMITH_COMBINER(plus, a + b)
HIPSMITH_COMBINER(less, b < a ? b : a)
HIPSMITH_COMBINER(greater, a < b ? b : a)

template <uint kSize, class Parent, class T, class Combine>
HIPSMITH_DEVICE T reduce(const thread_block_tile<kSize, Parent>&, T value, Combine combine) {
  for (uint distance = kSize / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

}  // namespace cooperative_groups
