// The operations that random functions are made of. Each is defined for every input, and gives the
// same bits wherever IEEE 754 holds, but for the sign and payload of a NaN.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;
using f32 = float;
using f64 = double;

#ifdef __HIP__
#define CALLED __attribute__((device, noinline)) static
#define INLINED __attribute__((device, always_inline)) inline
#define TABLE __attribute__((constant)) static const
using f16 = _Float16;
using bf16 = __bf16;
#else
#define CALLED static
#define INLINED inline
#define TABLE static const

// Not every host has these types, and this way they owe nothing to the compiler under test.
template <int kDigits, int kLowestExponent, int kHighestExponent>
struct Rounded {
  f64 value;

  Rounded() = default;
  [[gnu::noinline]] Rounded(f64 exact) {
    int exponent = 0;
    __builtin_frexp(exact, &exponent);
    const int last = (exponent < kLowestExponent ? kLowestExponent : exponent) - kDigits;
    value = __builtin_ldexp(__builtin_rint(__builtin_ldexp(exact, -last)), last);
    if (__builtin_fabs(value) >= __builtin_ldexp(1, kHighestExponent)) value *= __builtin_inf();
  }
  operator f64() const { return value; }
};
using f16 = Rounded<11, -13, 16>;
using bf16 = Rounded<8, -125, 128>;
#endif

template <class T>
constexpr bool kIsFloat = !__is_integral(T);

template <class T, int kCount>
using Vector = T __attribute__((ext_vector_type(kCount)));

// Integers wrap, and floats that do not fit become 0.
template <class To, class From>
INLINED To convert(From value) {
  if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    constexpr f64 kEnd = (To(-1) < 0 ? 1.0 : 2.0) * (u64{1} << (8 * sizeof(To) - 1));
    return f64(value) > (To(-1) < 0 ? -kEnd : -1) && f64(value) < kEnd ? To(value) : 0;
  } else if constexpr (__is_same(To, bf16) || __is_same(From, bf16)) {
    return To(f32(value));
  } else {
    return To(value);
  }
}

// Floats get a random bit pattern, or a number of moderate size.
template <class T>
INLINED T input(u64 bits) {
  if constexpr (!kIsFloat<T>) return T(bits);
  const f64 wide =
      __is_same(T, f64) ? __builtin_bit_cast(f64, bits) : __builtin_bit_cast(f32, u32(bits));
  const f32 moderate = i16(bits) * 0x1p-7f;
  return convert<T>(wide != wide ? __builtin_nan("") : bits >> 40 & 1 ? moderate : wide);
}

template <class T>
INLINED u64 output(T value) {
  if constexpr (!kIsFloat<T>) return u64(value);
  return value != value ? 1 : __builtin_bit_cast(u64, f64(value));
}

// Unsigned for integers, so that nothing overflows.
template <class T>
INLINED auto wrapping(T value) {
  if constexpr (kIsFloat<T>) {
    return value;
  } else if constexpr (sizeof(T) == 8) {
    return u64(value);
  } else {
    return u32(value);
  }
}

#define OPERATION(name, ...)                    \
  template <class T>                            \
  INLINED T name(T a, T b = T(0), T c = T(0)) { \
    constexpr u32 kBits = 8 * sizeof(T);        \
    using Unsigned = unsigned _BitInt(kBits);   \
    return T(__VA_ARGS__);                      \
  }

OPERATION(add, wrapping(a) + wrapping(b))
OPERATION(subtract, wrapping(a) - wrapping(b))
OPERATION(multiply, wrapping(a) * wrapping(b))
OPERATION(multiply_add, add(multiply(a, b), c))
OPERATION(negate, -wrapping(a))
OPERATION(lesser, a < b ? a : b)
OPERATION(greater, a > b ? a : b)
OPERATION(between, greater(lesser(a, b), lesser(greater(a, b), c)))

OPERATION(both, (a & b))
OPERATION(either, a | b)
OPERATION(differing, a ^ b)
OPERATION(inverse, ~a)
OPERATION(blend, (a & b) | (~a & c))
OPERATION(left, wrapping(a) << (b & (kBits - 1)))
OPERATION(right, a >> (b & (kBits - 1)))
OPERATION(rotate, Unsigned(a) << (b & (kBits - 1)) | Unsigned(a) >> (-wrapping(b) & (kBits - 1)))
OPERATION(field, right(a, b) & subtract(left(T(1), c), T(1)))
OPERATION(quotient, b == 0 || b == T(-1) ? a : a / b)
OPERATION(modulo, b == 0 || b == T(-1) ? a : a % b)
OPERATION(high_product, (__uint128_t(a) * b) >> kBits)
OPERATION(distance, a > b ? subtract(a, b) : subtract(b, a))
OPERATION(absolute, a < 0 ? negate(a) : a)
OPERATION(saturating_add, __builtin_add_overflow(a, b, &c)
                              ? (T(-1) > 0 ? T(-1) : T(u64{1} << (kBits - 1)) ^ -T(b > 0))
                              : c)
OPERATION(overflows, __builtin_mul_overflow(a, b, &c))
OPERATION(ones, __builtin_popcountg(Unsigned(a)))
// Given -1 for zero, clang 21 counts in 32 bits however narrow the type is.
OPERATION(leading, __builtin_clzg(Unsigned(a), kBits < 32 ? int(kBits) : -1))
OPERATION(trailing, __builtin_ctzg(Unsigned(a), -1))
OPERATION(reversed, __builtin_bitreverse64(a) >> (64 - kBits))
OPERATION(swapped, __builtin_bswap64(a) >> (64 - kBits))

// The type on which the compiler's own functions work: f16 has some only on the device.
template <class T>
INLINED auto native(T value) {
  if constexpr (__is_class(T)) {
    return f64(value);
  } else {
    return value;
  }
}

OPERATION(divide, a / b)
OPERATION(fused, __builtin_elementwise_fma(native(a), native(b), native(c)))
OPERATION(root, __builtin_elementwise_sqrt(native(a)))
OPERATION(size, __builtin_elementwise_abs(native(a)))
OPERATION(down, __builtin_elementwise_floor(native(a)))
OPERATION(up, __builtin_elementwise_ceil(native(a)))
OPERATION(whole, __builtin_elementwise_trunc(native(a)))
OPERATION(nearest, __builtin_elementwise_rint(native(a)))
OPERATION(nearest_away, __builtin_elementwise_round(native(a)))
OPERATION(with_sign, b != b ? native(a) : __builtin_elementwise_copysign(native(a), native(b)))
// Either zero may be the least of the two. Adding 0 makes both positive.
OPERATION(least, __builtin_elementwise_min(native(a), native(b)) + native(T(0)))
OPERATION(most, __builtin_elementwise_max(native(a), native(b)) + native(T(0)))
OPERATION(unit_range, least(most(a, T(0)), T(1)))
OPERATION(minimum, __builtin_elementwise_minimum(native(a), native(b)))
OPERATION(maximum, __builtin_elementwise_maximum(native(a), native(b)))
OPERATION(power, sizeof(T) == 4 ? __builtin_ldexpf(a, convert<i16>(b))
                                : __builtin_ldexp(a, convert<i16>(b)))
OPERATION(finite_or, __builtin_isfinite(native(a)) ? a : b)

template <class T>
INLINED T mantissa_plus_exponent(T a) {
  int exponent;
  const T mantissa =
      sizeof(T) == 4 ? __builtin_frexpf(a, &exponent) : __builtin_frexp(a, &exponent);
  return __builtin_isfinite(f64(a)) ? T(mantissa + T(exponent)) : a;
}

// One operation on two pairs, which the device does in a packed instruction.
#ifdef __HIP__
#define PACKED(T, x, y, operation, a, b, c, d)                                 \
  {                                                                            \
    const Vector<T, 2> pair = Vector<T, 2>{a, b} operation Vector<T, 2>{c, d}; \
    x = pair[0], y = pair[1];                                                  \
  }
#else
#define PACKED(T, x, y, operation, a, b, c, d)         \
  {                                                    \
    const T first = wrapping(a) operation wrapping(c); \
    y = wrapping(b) operation wrapping(d), x = first;  \
  }
#endif

TABLE i16 kPrimes[8] = {2, -3, 5, -7, 1009, -2003, 30011, -32003};

// A kernel whose lanes each run the function, or a loop that does the same.
#ifdef __HIP__
#define ENTRY(name)                                                                             \
  extern "C" __attribute__((global)) void run_##name(const u64* __restrict common,              \
                                                     const u64* __restrict own, u64* results) { \
    const u32 wave = __builtin_amdgcn_workgroup_id_x();                                         \
    const u32 lane = 64 * wave + __builtin_amdgcn_workitem_id_x();                              \
    name(common + wave * VARIABLES, own + lane * VARIABLES, results + lane * VARIABLES);        \
  }
#else
#define ENTRY(name)                                                                             \
  extern "C" void run_##name(const u64* common, const u64* own, u64* results) {                 \
    for (u32 lane = 0; lane < 64 * WAVES; ++lane) {                                             \
      name(common + lane / 64 * VARIABLES, own + lane * VARIABLES, results + lane * VARIABLES); \
    }                                                                                           \
  }
#endif
