// out[i] = f(in[i]...), for any number of inputs and any types. `out` may be one of the inputs.
#pragma once

/* hipsmith
parameters:
  map_threads: {default: 128, values: [64, 128, 256, 512, 1024]}
  map_items: {default: 1, values: [1, 2, 4]}  # packs for each thread
  map_evict_first: {default: false}
*/

#include "memory.h"

namespace primitives {

template <class Config, class Out, class... In>
struct MapTile {
  static constexpr int kWidth = kPackWidth<Out, In...>,
                       kPacks = Config::map_threads * Config::map_items;
  static constexpr int kSize = kPacks * kWidth;

  // A thread's packs of one array.
  template <class T>
  struct Part {
    Pack<T, kWidth> packs[Config::map_items];
  };

  template <class T>
  static INLINE Part<T> load(const T* tile) {
    Part<T> part;
    const auto* mine = reinterpret_cast<const Pack<T, kWidth>*>(tile) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < Config::map_items; ++i)
      part.packs[i] = load_pack<Config::map_evict_first>(mine + i * Config::map_threads);
    return part;
  }

  template <class F>
  static INLINE void store(F f, Out* tile, const Part<In>&... operands) {
    auto* mine = reinterpret_cast<Pack<Out, kWidth>*>(tile) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < Config::map_items; ++i) {
      Pack<Out, kWidth> result;
#pragma unroll
      for (int j = 0; j < kWidth; ++j) result.values[j] = f(operands.packs[i].values[j]...);
      store_pack(mine + i * Config::map_threads, result);
    }
  }
};

// The first `whole` tiles go by packs, and any others element by element.
template <class Config, class F, class Out, class... In>
__global__ __launch_bounds__(Config::map_threads) void map_kernel(F f, uint32_t whole, size_t n,
                                                                  Out* out, const In*... in) {
  using Tile = MapTile<Config, Out, In...>;
  const size_t start = size_t{blockIdx.x} * Tile::kSize;
  if (blockIdx.x < whole) return Tile::store(f, out + start, Tile::load(in + start)...);
#pragma unroll 1
  for (size_t i = start + threadIdx.x; i < start + Tile::kSize && i < n; i += Config::map_threads)
    out[i] = f(in[i]...);
}

template <class Config, class F, class Out, class... In>
void map(F f, size_t n, Out* out, const In*... in) {
  constexpr int kTile = MapTile<Config, Out, In...>::kSize;
  const uint32_t tiles = tiles_of(n, kTile);
  const uint32_t whole = (is_aligned(out) && ... && is_aligned(in)) ? n / kTile : 0;
  const auto kernel = map_kernel<Config, F, Out, In...>;
  if (tiles) kernel<<<tiles, Config::map_threads>>>(f, whole, n, out, in...);
}

}  // namespace primitives
