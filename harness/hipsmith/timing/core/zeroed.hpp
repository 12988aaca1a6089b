// An array with an element for each line of memory, of which a launch may touch very few.
#pragma once

#include <cstdlib>
#include <memory>

namespace hipsmith::timing {

// Unlike a vector, it takes no room and no time for the pages that stay zero.
template <class T>
class Zeroed {
 public:
  explicit Zeroed(size_t size = 0) : elements_(static_cast<T*>(std::calloc(size, sizeof(T)))) {}

  T& operator[](size_t index) const { return elements_.get()[index]; }

 private:
  struct Free {
    void operator()(T* elements) const { std::free(elements); }
  };
  std::unique_ptr<T, Free> elements_;
};

}  // namespace hipsmith::timing
