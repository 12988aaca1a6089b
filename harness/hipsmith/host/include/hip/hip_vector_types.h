// float4, uint2 and their kin, with HIP's sizes and alignments.
#pragma once

#include <hipsmith/attributes.h>

namespace hipsmith {

template <class T, unsigned kCount>
struct Components;
template <class T>
struct Components<T, 1> {
  T x;
};
template <class T>
struct alignas(2 * sizeof(T)) Components<T, 2> {
  T x, y;
};
template <class T>
struct Components<T, 3> {
  T x, y, z;
};
template <class T>
struct alignas(4 * sizeof(T)) Components<T, 4> {
  T x, y, z, w;
};

}  // namespace hipsmith

template <class T, unsigned kCount>
struct HIP_vector_type : hipsmith::Components<T, kCount> {
  using value_type = T;

  HIP_vector_type() = default;

  template <class... Values, HIPSMITH_IF(sizeof...(Values) == kCount)>
  __host__ __device__ constexpr HIP_vector_type(Values... values)
      : hipsmith::Components<T, kCount>{static_cast<T>(values)...} {}

  template <class Value, HIPSMITH_IF(kCount > 1 && __is_convertible(Value, T))>
  __host__ __device__ explicit HIP_vector_type(Value value) {
    for (unsigned i = 0; i < kCount; ++i) (*this)[i] = value;
  }

  HIPSMITH_ANYWHERE T& operator[](unsigned i) { return (&this->x)[i]; }
  HIPSMITH_ANYWHERE const T& operator[](unsigned i) const { return (&this->x)[i]; }
};

#define HIPSMITH_VECTOR HIP_vector_type<T, kCount>
#define HIPSMITH_VECTOR_OPERATOR(op)                                                             \
  template <class T, unsigned kCount, class Other>                                               \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR& operator op## = (HIPSMITH_VECTOR & a, const Other& other) { \
    const HIPSMITH_VECTOR b(other);                                                              \
    for (unsigned i = 0; i < kCount; ++i) a[i] op## = b[i];                                      \
    return a;                                                                                    \
  }                                                                                              \
  template <class T, unsigned kCount, class Other>                                               \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR operator op(HIPSMITH_VECTOR a, const Other& b) {             \
    return a op## = b;                                                                           \
  }                                                                                              \
  template <class T, unsigned kCount, class Scalar, HIPSMITH_IF(__is_arithmetic(Scalar))>        \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR operator op(Scalar a, const HIPSMITH_VECTOR& b) {            \
    return HIPSMITH_VECTOR(a) op b;                                                              \
  }
HIPSMITH_VECTOR_OPERATOR(+)
HIPSMITH_VECTOR_OPERATOR(-)
HIPSMITH_VECTOR_OPERATOR(*)
HIPSMITH_VECTOR_OPERATOR(/)
HIPSMITH_VECTOR_OPERATOR(%)
HIPSMITH_VECTOR_OPERATOR(&)
HIPSMITH_VECTOR_OPERATOR(|)
HIPSMITH_VECTOR_OPERATOR(^)
HIPSMITH_VECTOR_OPERATOR(<<)
HIPSMITH_VECTOR_OPERATOR(>>)

template <class T, unsigned kCount>
HIPSMITH_ANYWHERE HIPSMITH_VECTOR operator-(const HIPSMITH_VECTOR& a) {
  return a * T(-1);
}
template <class T, unsigned kCount>
HIPSMITH_ANYWHERE HIPSMITH_VECTOR operator~(const HIPSMITH_VECTOR& a) {
  return a ^ T(-1);
}
template <class T, unsigned kCount>
HIPSMITH_ANYWHERE bool operator==(const HIPSMITH_VECTOR& a, const HIPSMITH_VECTOR& b) {
  bool equal = true;
  for (unsigned i = 0; i < kCount; ++i) equal &= a[i] == b[i];
  return equal;
}
template <class T, unsigned kCount>
HIPSMITH_ANYWHERE bool operator!=(const HIPSMITH_VECTOR& a, const HIPSMITH_VECTOR& b) {
  return !(a == b);
}

using uchar = unsigned char;
using ullong = unsigned long long;

#define HIPSMITH_VECTORS(name, T)                                               \
  using name##1 = HIP_vector_type<T, 1>;                                        \
  using name##2 = HIP_vector_type<T, 2>;                                        \
  using name##3 = HIP_vector_type<T, 3>;                                        \
  using name##4 = HIP_vector_type<T, 4>;                                        \
  HIPSMITH_ANYWHERE name##1 make_##name##1(T x) { return {x}; }                 \
  HIPSMITH_ANYWHERE name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  HIPSMITH_ANYWHERE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  HIPSMITH_ANYWHERE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HIPSMITH_VECTORS(char, char)
HIPSMITH_VECTORS(uchar, unsigned char)
HIPSMITH_VECTORS(short, short)
HIPSMITH_VECTORS(ushort, unsigned short)
HIPSMITH_VECTORS(int, int)
HIPSMITH_VECTORS(uint, unsigned)
HIPSMITH_VECTORS(long, long)
HIPSMITH_VECTORS(ulong, unsigned long)
HIPSMITH_VECTORS(longlong, long long)
HIPSMITH_VECTORS(ulonglong, unsigned long long)
HIPSMITH_VECTORS(float, float)
HIPSMITH_VECTORS(double, double)
