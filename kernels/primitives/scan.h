// out[i] = in[0] op ... op in[i], in one pass with decoupled look-back (Merrill and Garland, 2016).
//
// A workgroup keeps its tile in registers, and mails the tile's total to the later ones. It then
// combines the earlier ones' until it meets one that knows its whole prefix. What passes between
// tiles has the type Carry, which can be wider than T. `op` need not commute; `out` may be `in`.
#pragma once

/* hipsmith
parameters:
  scan_threads: {default: 256, values: [64, 128, 256, 512]}
  scan_items: {default: 8, values: [1, 2, 4, 6, 8]}  # packs for each thread
  scan_prefetch:  # tiles ahead, on sm_90 and later
    {default: 0, values: [0, 96, 128, 192, 256, 384], modelled: false}
*/

#include "device.h"
#include "fragment.h"
#include "mailbox.h"
#include "operators.h"
#include "workgroup.h"

namespace primitives {

// For one wave. Returns, in lane 0, all tiles before this one combined.
template <class Carry, class Op>
INLINE Carry look_back(Op op, Mail<Carry> mail, Carry total) {
  const uint32_t total_tag = mail.tag, prefix_tag = mail.tag + 1;
  const Carry nothing = Op::template identity<Carry>();
  if (lane_id() == 0) mail.boxes[blockIdx.x].post(total_tag, total);

  Carry before = nothing;
  uint64_t prefixes = 0;
  for (int tile = int(blockIdx.x) - kLanes + lane_id(); !prefixes; tile -= kLanes) {
    typename Mailbox<Carry>::Letter letter{prefix_tag, nothing};
    if (tile >= 0) letter = mail.boxes[tile].wait(mail.tag);
    prefixes = ballot(letter.tag == prefix_tag);
    const bool is_in_later_prefix = prefixes >> lane_id() > 1;
    before = op(wave_reduce(is_in_later_prefix ? nothing : letter.value, op), before);
  }
  if (lane_id() == 0) mail.boxes[blockIdx.x].post(prefix_tag, op(before, total));
  return before;
}

template <class Config, class Carry, class Op, class T>
__global__ __launch_bounds__(Config::scan_threads,
                             kResident<Config::scan_threads>) void scan_kernel(Op op, size_t n,
                                                                               T* out, const T* in,
                                                                               Mail<Carry> mail) {
  using Part = Fragment<T, Config::scan_items>;
  constexpr int kWidth = kPackWidth<T>, kTile = Config::scan_threads * Part::kEach;
  const T nothing = Op::template identity<T>();
  Part part = Part::load(in, n, nothing);

  // Every tile waits for the slowest before it, so none should have to wait for DRAM.
  const size_t ahead = blockIdx.x + Config::scan_prefetch;
  if (Config::scan_prefetch && ahead < n / kTile) {
    bulk_prefetch(in + ahead * kTile, kTile);
    bulk_prefetch(mail.boxes + ahead, 1);
  }

  T of_wave = nothing;
#pragma unroll
  for (auto& [values] : part.rows) {
#pragma unroll
    for (int i = 1; i < kWidth; ++i) values[i] = op(values[i - 1], values[i]);
    const Scanned<T> row = wave_scan(values[kWidth - 1], op);
    const T before = op(of_wave, row.before);
#pragma unroll
    for (T& value : values) value = op(before, value);
    of_wave = op(of_wave, row.total);
  }
  const Scanned<T> waves = scan_waves<Config::scan_threads>(of_wave, op);

  __shared__ Carry before_tile;
  if (wave_id() == 0) {
    const Carry before = look_back(op, mail, Carry(waves.total));
    if (lane_id() == 0) before_tile = before;
  }
  __syncthreads();

  const T before = T(op(before_tile, Carry(waves.before)));
#pragma unroll
  for (int i = 0; i < Part::kEach; ++i) part[i] = op(before, part[i]);
  part.store(out, n);
}

template <class Config, class Carry, class Op, class T>
void scan(Op op, size_t n, T* out, const T* in) {
  const int tiles = tiles_of(n, Config::scan_threads * Config::scan_items * kPackWidth<T>);
  const auto mail = Mail<Carry>::open(tiles);
  const auto kernel = scan_kernel<Config, Carry, Op, T>;
  if (tiles && mail.boxes) kernel<<<tiles, Config::scan_threads>>>(op, n, out, in, mail);
}

}  // namespace primitives
