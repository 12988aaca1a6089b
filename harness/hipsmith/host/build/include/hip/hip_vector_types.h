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
  using Native_vec_ = T __attribute__((ext_vector_type(kCount)));

  HIP_vector_type() = default;

  template <class... Values, HIPSMITH_IF(kCount > 1 && sizeof...(Values) == kCount)>
  __host__ __device__ constexpr HIP_vector_type(Values... values)
      : hipsmith::Components<T, kCount>{static_cast<T>(values)...} {}

  // As in HIP 7, one value sets x alone, and the rest is zero.
  template <class Value, HIPSMITH_IF(__is_convertible(Value, T))>
  __host__ __device__ explicit constexpr HIP_vector_type(Value value)
      : hipsmith::Components<T, kCount>{static_cast<T>(value)} {}

  HIPSMITH_ANYWHERE T& operator[](size_t i) { return (&this->x)[i]; }
  HIPSMITH_ANYWHERE const T& operator[](size_t i) const { return (&this->x)[i]; }
};

#define HIPSMITH_VECTOR HIP_vector_type<T, kCount>

template <class T, unsigned kCount>
HIPSMITH_ANYWHERE HIPSMITH_VECTOR make_vector_type(T value) {
  HIPSMITH_VECTOR filled;
  for (unsigned i = 0; i < kCount; ++i) filled[i] = value;
  return filled;
}

template <class T, unsigned kCount>
HIPSMITH_ANYWHERE auto& get_native_vector(HIPSMITH_VECTOR& vector) {
  return reinterpret_cast<typename HIPSMITH_VECTOR::Native_vec_&>(vector);
}
template <class T, unsigned kCount>
HIPSMITH_ANYWHERE auto& get_native_vector(const HIPSMITH_VECTOR& vector) {
  return reinterpret_cast<const typename HIPSMITH_VECTOR::Native_vec_&>(vector);
}

// An operator of two vectors, with a scalar on either side.
#define HIPSMITH_WITH_SCALARS(Result, op, allowed)                           \
  template <class T, unsigned kCount, class Scalar,                          \
            HIPSMITH_IF(__is_convertible(Scalar, T) && allowed)>             \
  HIPSMITH_ANYWHERE Result operator op(const HIPSMITH_VECTOR& a, Scalar b) { \
    return a op make_vector_type<T, kCount>(b);                              \
  }                                                                          \
  template <class T, unsigned kCount, class Scalar,                          \
            HIPSMITH_IF(__is_convertible(Scalar, T) && allowed)>             \
  HIPSMITH_ANYWHERE Result operator op(Scalar a, const HIPSMITH_VECTOR& b) { \
    return make_vector_type<T, kCount>(a) op b;                              \
  }
#define HIPSMITH_VECTOR_OPERATOR(op, allowed)                                                  \
  template <class T, unsigned kCount, HIPSMITH_IF(allowed)>                                    \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR& operator op## =                                           \
      (HIPSMITH_VECTOR & a, const hipsmith::Exactly<HIPSMITH_VECTOR>& b) {                     \
    for (unsigned i = 0; i < kCount; ++i) a[i] op## = b[i];                                    \
    return a;                                                                                  \
  }                                                                                            \
  template <class T, unsigned kCount, HIPSMITH_IF(allowed)>                                    \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR operator op(HIPSMITH_VECTOR a, const HIPSMITH_VECTOR& b) { \
    return a op## = b;                                                                         \
  }                                                                                            \
  HIPSMITH_WITH_SCALARS(HIPSMITH_VECTOR, op, allowed)
// Only the four arithmetic operators can assign from a scalar.
#define HIPSMITH_VECTOR_ARITHMETIC(op)                                                        \
  HIPSMITH_VECTOR_OPERATOR(op, true)                                                          \
  template <class T, unsigned kCount, class Scalar, HIPSMITH_IF(__is_convertible(Scalar, T))> \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR& operator op## = (HIPSMITH_VECTOR & a, Scalar b) {        \
    return a = a op b;                                                                        \
  }
HIPSMITH_VECTOR_ARITHMETIC(+)
HIPSMITH_VECTOR_ARITHMETIC(-)
HIPSMITH_VECTOR_ARITHMETIC(*)
HIPSMITH_VECTOR_ARITHMETIC(/)
HIPSMITH_VECTOR_OPERATOR(%, __is_integral(T))
HIPSMITH_VECTOR_OPERATOR(&, __is_integral(T))
HIPSMITH_VECTOR_OPERATOR(|, __is_integral(T))
HIPSMITH_VECTOR_OPERATOR(^, __is_integral(T))
HIPSMITH_VECTOR_OPERATOR(<<, __is_integral(T))
HIPSMITH_VECTOR_OPERATOR(>>, __is_integral(T))

#define HIPSMITH_VECTOR_STEP(op, by)                                       \
  template <class T, unsigned kCount>                                      \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR& operator op(HIPSMITH_VECTOR& a) {     \
    return a = a + T(by);                                                  \
  }                                                                        \
  template <class T, unsigned kCount>                                      \
  HIPSMITH_ANYWHERE HIPSMITH_VECTOR operator op(HIPSMITH_VECTOR& a, int) { \
    const HIPSMITH_VECTOR before = a;                                      \
    return op a, before;                                                   \
  }
HIPSMITH_VECTOR_STEP(++, 1)
HIPSMITH_VECTOR_STEP(--, -1)

template <class T, unsigned kCount, HIPSMITH_IF(__is_signed(T))>
HIPSMITH_ANYWHERE HIPSMITH_VECTOR operator-(const HIPSMITH_VECTOR& a) {
  return a * T(-1);
}
template <class T, unsigned kCount, HIPSMITH_IF(__is_integral(T))>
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
HIPSMITH_WITH_SCALARS(bool, ==, true)
HIPSMITH_WITH_SCALARS(bool, !=, true)

#define HIPSMITH_VECTORS(name, T)                                               \
  using name##1 = HIP_vector_type<T, 1>;                                        \
  using name##2 = HIP_vector_type<T, 2>;                                        \
  using name##3 = HIP_vector_type<T, 3>;                                        \
  using name##4 = HIP_vector_type<T, 4>;                                        \
  HIPSMITH_ANYWHERE name##1 make_##name##1(T x) { return name##1(x); }          \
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
