/* hipsmith
target: gfx950
parameters:
  threads: {default: 256, values: [64, 128, 256, 512, 1024]}
  items: {default: 1, values: [1, 2, 4, 8]}  # for each thread
*/

#include <hip/hip_runtime.h>

namespace add {

// The members follow the arguments of launch() in glue.py.
struct Problem {
  const float* x;
  const float* y;
  float* total;
  int size;
};

template <class Config>
__global__ __launch_bounds__(Config::threads) void kernel(Problem p) {
#pragma unroll
  for (int item = 0; item < Config::items; ++item) {
    const int i = (blockIdx.x * Config::items + item) * Config::threads + threadIdx.x;
    if (i < p.size) p.total[i] = p.x[i] + p.y[i];
  }
}

template <class Config>
void launch(Problem p) {
  constexpr int kSpan = Config::threads * Config::items;
  kernel<Config><<<(p.size + kSpan - 1) / kSpan, Config::threads>>>(p);
}

}  // namespace add
