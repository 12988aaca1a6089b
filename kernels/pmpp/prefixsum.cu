// prefixsum_v2: the running sums of a float32 vector. From tile to tile they are carried in
// float64.

/* hipsmith
glue: prefixsum_glue.py
*/

#include "primitives/scan.h"

namespace prefixsum {

struct Problem {
  const float* x;
  float* output;
  int size;  // as the task's cases name it
  int64_t count;
};

template <class Config>
void launch(Problem p) {
  primitives::scan<Config, double>(primitives::Sum{}, p.count, p.output, p.x);
}

}  // namespace prefixsum
