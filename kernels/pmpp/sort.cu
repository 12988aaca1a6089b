// sort_v2: a float32 vector in ascending order.

/* hipsmith
glue: sort_glue.py
require:
  4 * (sort_threads * sort_items + bins) + 512 <= lds_bytes: a bucket must fit in shared memory
  6 * tile_threads * tile_items + 16 * window + 512 <= lds_bytes: a tile must fit in shared memory
*/

#include "primitives/sort.h"

namespace sort {

struct Problem {
  const float* x;
  float* output;
  int size;  // as the task's cases name it
  int64_t count;
};

template <class Config>
void launch(Problem p) {
  primitives::sort<Config>(primitives::Ascending<float>{}, p.count, p.output, p.x);
}

}  // namespace sort
