// histogram_v2: how often each of a byte's 256 values occurs.

/* hipsmith
glue: histogram_glue.py
*/

#include "primitives/histogram.h"

namespace histogram {

struct Problem {
  const uint8_t* x;
  int64_t* output;
  int size;  // as the task's cases name it
  int64_t count;
};

struct ByValue {
  INLINE uint32_t operator()(uint8_t x) const { return x; }
};

template <class Config>
void launch(Problem p) {
  primitives::histogram<Config, 256>(ByValue{}, p.count, p.output, p.x);
}

}  // namespace histogram
