// *out = in[0] op in[1] op ..., worked out in the type Total, for a commutative op.
//
// It is one launch, whose first workgroup only collects the totals of the others. The order of the
// operations depends on the size and the alignment alone, so a sum of floats repeats.
#pragma once

/* hipsmith
parameters:
  reduce_threads: {default: 512, values: [256, 512, 1024]}
  reduce_items: {default: 6, values: [1, 2, 4, 5, 6, 8]}  # loads in flight, for each thread
  reduce_evict_first: {default: true}
*/

#include "mailbox.h"
#include "operators.h"
#include "shares.h"
#include "workgroup.h"

namespace primitives {

template <class Config, class Total, class Op, class Out, class In>
__global__ __launch_bounds__(Config::reduce_threads) void reduce_kernel(Op op, Shares<In> in,
                                                                        Out* out,
                                                                        Mail<Total> mail) {
  constexpr int kThreads = Config::reduce_threads;
  const int share = int(blockIdx.x) - 1;
  Total total = Op::template identity<Total>();
  if (share < 0) {
    for (uint32_t other = threadIdx.x; other < in.count; other += kThreads)
      total = op(total, mail.boxes[other].wait(mail.tag).value);
  } else {
    ShareReader<In, kThreads, Config::reduce_items, Config::reduce_evict_first> reader(in, share);
    reader.for_each([&](In value) { total = op(total, Total(value)); });
  }
  total = workgroup_reduce<kThreads>(total, op);
  if (threadIdx.x == 0 && share < 0) *out = Out(total);
  if (threadIdx.x == 0 && share >= 0) mail.boxes[share].post(mail.tag, total);
}

template <class Config, class Total, class Op, class Out, class In>
void reduce(Op op, size_t n, Out* out, const In* in) {
  constexpr int kBatch = Config::reduce_threads * Config::reduce_items, kMostShares = 8192;
  const Shares<In> shares(in, n, kMostShares, kBatch);
  const auto mail = Mail<Total>::open(kMostShares);
  const auto kernel = reduce_kernel<Config, Total, Op, Out, In>;
  if (mail.boxes) kernel<<<shares.count + 1, Config::reduce_threads>>>(op, shares, out, mail);
}

}  // namespace primitives
