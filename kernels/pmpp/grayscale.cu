// grayscale_v2: the brightness of each pixel of an image.

/* hipsmith
glue: grayscale_glue.py
*/

#include "primitives/map.h"

namespace grayscale {

struct Pixel {
  float r, g, b;
};

struct Problem {
  const Pixel* image;
  float* output;
  int size;  // as the task's cases name it
  int64_t count;
};

struct Gray {
  INLINE float operator()(Pixel p) const { return 0.2989f * p.r + 0.5870f * p.g + 0.1140f * p.b; }
};

template <class Config>
void launch(Problem p) {
  primitives::map<Config>(Gray{}, p.count, p.output, p.image);
}

}  // namespace grayscale
