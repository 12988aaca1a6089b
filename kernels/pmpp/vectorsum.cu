// vectorsum_v2: the sum of a float32 vector, worked out in float64 as the reference does.

/* hipsmith
glue: vectorsum_glue.py
*/

#include "primitives/reduce.h"

namespace vectorsum {

struct Problem {
  const float* x;
  float* output;
  int size;  // as the task's cases name it
  int64_t count;
};

template <class Config>
void launch(Problem p) {
  primitives::reduce<Config, double>(primitives::Sum{}, p.count, p.output, p.x);
}

}  // namespace vectorsum
