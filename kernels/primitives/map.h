// out[i] = f(in[i]...), for any number of inputs and any types. `out` may be one of the inputs.
#pragma once

/* hipsmith
parameters:
  map_threads: {default: 128, values: [64, 128, 256, 512, 1024]}
  map_items: {default: 1, values: [1, 2, 4]}  # packs for each thread
  map_evict_first: {default: false}
  map_in_turn: {default: false}  # load an input only once the one before it has arrived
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

  // Inputs take turns by `zero`: it is part of each address, and seems to depend on the last load.
  // That halves the requests in flight for two inputs, which an H200's memory serves 0.8% faster.
  template <class T>
  static INLINE Part<T> load(const T* tile, uint32_t& zero) {
    Part<T> part;
    const auto* mine = reinterpret_cast<const Pack<T, kWidth>*>(tile) + threadIdx.x + zero;
#pragma unroll
    for (int i = 0; i < Config::map_items; ++i)
      part.packs[i] = load_pack<Config::map_evict_first>(mine + i * Config::map_threads);
    if (Config::map_in_turn) {
      uint32_t word;
      memcpy(&word, &part, sizeof(word));
      zero &= word;
    }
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
  uint32_t zero = Config::map_in_turn ? n >> 63 : 0;  // which the compiler cannot know
  if (blockIdx.x < whole) return Tile::store(f, out + start, Tile::load(in + start, zero)...);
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
