// What the waves of a workgroup do together. All of its threads must make each call.
#pragma once

#include "wave.h"

namespace primitives {

// Lane i of every wave gets the value of wave i's lane 0. The other lanes get the identity.
template <int Threads, class T, class Op>
INLINE T gather_waves(T value, Op) {
  static_assert(Threads % kLanes == 0 && Threads <= kLanes * kLanes);
  __shared__ T of_wave[Threads / kLanes];
  if (lane_id() == 0) of_wave[wave_id()] = value;
  __syncthreads();
  value = lane_id() < Threads / kLanes ? of_wave[lane_id()] : Op::template identity<T>();
  __syncthreads();
  return value;
}

// Scans one value for each wave.
template <int Threads, class T, class Op>
INLINE Scanned<T> scan_waves(T value, Op op) {
  const Scanned<T> waves = wave_scan(gather_waves<Threads>(value, op), op);
  return {shuffle(waves.before, wave_id()), waves.total};
}

template <int Threads, class T, class Op>
INLINE Scanned<T> workgroup_scan(T value, Op op) {
  const Scanned<T> lanes = wave_scan(value, op);
  const Scanned<T> waves = scan_waves<Threads>(lanes.total, op);
  return {op(waves.before, lanes.before), waves.total};
}

template <int Threads, class T, class Op>
INLINE T workgroup_reduce(T value, Op op) {
  return shuffle(wave_reduce(gather_waves<Threads>(wave_reduce(value, op), op), op), 0);
}

}  // namespace primitives
