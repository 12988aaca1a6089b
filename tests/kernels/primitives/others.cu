// The primitives with other types and operators than the pmpp_v2 problems give them. The tiles are
// tiny, so that small inputs take the paths of large ones.

/* hipsmith
glue: others_glue.py
*/

#include "primitives/histogram.h"
#include "primitives/map.h"
#include "primitives/reduce.h"
#include "primitives/scan.h"
#include "primitives/sort.h"

namespace others {

using namespace primitives;

// x -> a x + b, modulo 2^32. The order of two such steps matters.
struct Step {
  uint32_t a, b;
};

struct Then {
  template <class T>
  static INLINE T identity() {
    return {1, 0};
  }
  INLINE Step operator()(Step first, Step second) const {
    return {second.a * first.a, second.a * first.b + second.b};
  }
};

struct Halve {
  INLINE double operator()(int8_t x) const { return x / 2.0; }
};

struct Percent {
  INLINE uint32_t operator()(float x) const { return x >= 0 && x < 1 ? uint32_t(x * 100) : ~0u; }
};

// With one sample for each bucket, a fifth of them outgrow their slots.
template <class Config>
struct Unlucky : Config {
  static constexpr int oversampling = 1;
};

struct Problem {
  const void* in;
  void* out;
  int64_t job, n;
};

template <class Config>
void launch(Problem p) {
  const size_t n = p.n;
  if (p.job == 0) map<Config>(Halve{}, n, (double*)p.out, (const int8_t*)p.in);
  if (p.job == 1) reduce<Config, float>(Max{}, n, (float*)p.out, (const float*)p.in);
  if (p.job == 2) reduce<Config, int64_t>(Sum{}, n, (int64_t*)p.out, (const int16_t*)p.in);
  if (p.job == 3) histogram<Config, 100>(Percent{}, n, (int64_t*)p.out, (const float*)p.in);
  if (p.job == 4) scan<Config, Step>(Then{}, n, (Step*)p.out, (const Step*)p.in);
  if (p.job == 5) sort<Config>(Ascending<int>{}, n, (int*)p.out, (const int*)p.in);
  if (p.job == 6)
    sort<Unlucky<Config>>(Descending<double>{}, n, (double*)p.out, (const double*)p.in);
}

}  // namespace others
