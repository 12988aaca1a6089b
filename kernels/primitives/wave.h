// What the lanes of a wave do together. A wave has 64 lanes under HIP, and is a warp under CUDA.
#pragma once

#include "common/basics.h"

#define INLINE __device__ __forceinline__

namespace primitives {

#if defined(__HIP__)
constexpr int kLanes = 64;
INLINE uint64_t ballot(bool vote) { return __ballot(vote); }
INLINE uint32_t shuffle_word(uint32_t word, int lane) { return __shfl(word, lane); }
#else
constexpr int kLanes = 32;
INLINE uint64_t ballot(bool vote) { return __ballot_sync(~0u, vote); }
INLINE uint32_t shuffle_word(uint32_t word, int lane) { return __shfl_sync(~0u, word, lane); }
#endif

// Hides how a value came about, where nvcc would keep its parts or work it out again at each use.
template <class T>
INLINE T opaque(T value) {
#if !defined(__HIP__)
  if constexpr (sizeof(T) == 4) asm("" : "+r"(value));
  if constexpr (sizeof(T) == 8) asm("" : "+l"(value));
#endif
  return value;
}

INLINE int lane_id() { return threadIdx.x % kLanes; }
INLINE int wave_id() { return threadIdx.x / kLanes; }

// The value that another lane holds. `lane` is taken modulo the wave's size.
template <class T>
INLINE T shuffle(T value, int lane) {
  uint32_t words[ceil_div(sizeof(T), 4)] = {};
  memcpy(words, &value, sizeof(T));
  for (uint32_t& word : words) word = shuffle_word(word, lane);
  memcpy(&value, words, sizeof(T));
  return value;
}

template <class T>
struct Scanned {
  T before;  // of all earlier lanes, waves or threads
  T total;
};

template <class T, class Op>
INLINE Scanned<T> wave_scan(T value, Op op) {
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const T earlier = shuffle(value, lane_id() - distance);
    if (lane_id() >= distance) value = op(earlier, value);
  }
  const T before = shuffle(value, lane_id() - 1);
  return {lane_id() ? before : Op::template identity<T>(), shuffle(value, kLanes - 1)};
}

// Combines the lanes' values in their order. Only lane 0 gets the result.
template <class T, class Op>
INLINE T wave_reduce(T value, Op op) {
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2)
    value = op(value, shuffle(value, lane_id() + distance));
  return value;
}

}  // namespace primitives
