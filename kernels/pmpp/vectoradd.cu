// vectoradd_v2: the sum of two float16 matrices.

/* hipsmith
glue: vectoradd_glue.py
*/

#if defined(__HIP__)
#include <hip/hip_fp16.h>
#else
#include <cuda_fp16.h>
#endif

#include "primitives/map.h"

namespace vectoradd {

struct Problem {
  const __half *a, *b;
  __half* output;
  int size;  // as the task's cases name it
  int64_t count;
};

struct Add {
  INLINE __half operator()(__half a, __half b) const { return __hadd(a, b); }
};

template <class Config>
void launch(Problem p) {
  primitives::map<Config>(Add{}, p.count, p.output, p.a, p.b);
}

}  // namespace vectoradd
