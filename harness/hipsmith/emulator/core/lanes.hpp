// A wave's 64 lanes: one register's worth of values, and masks over them.
//
// Loops over `kLanes` are written plainly and left to the compiler's vectoriser, so the same source
// runs on AVX-512, AVX2 or neither.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace hipsmith {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using f32 = float;
using f64 = double;

constexpr int kLanes = 64;
constexpr u64 kAllLanes = ~u64{0};
// How many fit one of this CPU's vector registers.
#ifdef __AVX512F__
constexpr int kHostLanes = 16;
#else
constexpr int kHostLanes = 8;
#endif

template <class To, class From>
constexpr To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

// A vector at any address. Clang would drop the alignment from an alias template.
template <class T, int kCount>
struct Unaligned {
  typedef T Aligned __attribute__((ext_vector_type(kCount)));
  typedef Aligned Vector __attribute__((aligned(1)));
};

template <class T, int kCount>
using Vector = typename Unaligned<T, kCount>::Vector;
static_assert(alignof(Vector<u32, kLanes>) == 1);

struct alignas(64) Lanes {
  u32 value[kLanes];

  u32& operator[](int lane) { return value[lane]; }
  u32 operator[](int lane) const { return value[lane]; }
  Vector<u32, kLanes>& all() { return *reinterpret_cast<Vector<u32, kLanes>*>(value); }
  const Vector<u32, kLanes>& all() const { return const_cast<Lanes*>(this)->all(); }
};

// 1 in each lane of the mask, 0 in the others.
inline void spread(u64 mask, Lanes& out) {
  out.all() =
      __builtin_convertvector(bit_cast<Vector<bool, kLanes>>(mask), Vector<u32, kLanes>) & 1;
}

// The mask of the lanes that are not 0.
inline u64 nonzero(const Lanes& lanes) {
  return bit_cast<u64>(__builtin_convertvector(lanes.all() != 0, Vector<bool, kLanes>));
}

// The same for a comparison of host vectors.
template <class Holds>
u64 mask_of(Holds holds) {
  constexpr int kCount = sizeof holds / sizeof holds[0];
  using Bits = std::conditional_t<kCount <= 8, u8, std::conditional_t<kCount == 16, u16, u32>>;
  const u64 bits = bit_cast<Bits>(__builtin_convertvector(holds, Vector<bool, kCount>));
  return bits & ~(kAllLanes << kCount);
}

inline void assign(Lanes& to, const Lanes& from, u64 mask) {
  if (mask == kAllLanes) {
    to.all() = from.all();
  } else {
    Lanes chosen;
    spread(mask, chosen);
    to.all() = chosen.all() != 0 ? from.all() : to.all();
  }
}

// Each lane takes the value of the lane that the low six bits of its source name.
inline void permute(const Lanes& values, const Lanes& sources, Lanes& __restrict out) {
#ifdef __AVX512F__
  using Row = Vector<i32, 16>;
  const Row* rows = reinterpret_cast<const Row*>(values.value);
  for (int row = 0; row < 4; ++row) {
    const Row picks = reinterpret_cast<const Row*>(sources.value)[row];
    const Row low = __builtin_ia32_vpermi2vard512(rows[0], picks, rows[1]);
    const Row high = __builtin_ia32_vpermi2vard512(rows[2], picks, rows[3]);
    reinterpret_cast<Row*>(out.value)[row] = (picks & 32) != 0 ? high : low;
  }
#else
#pragma clang loop vectorize(disable) unroll_count(8)
  for (int lane = 0; lane < kLanes; ++lane) out[lane] = values[sources[lane] % kLanes];
#endif
}

constexpr u64 lane_bit(int lane) { return u64{1} << lane; }
constexpr bool has_lane(u64 mask, int lane) { return mask >> lane & 1; }
constexpr int first_lane(u64 mask) { return mask ? __builtin_ctzll(mask) : 0; }

// `for (int lane : LanesOf{mask})` visits the lanes of a mask in order.
struct LanesOf {
  u64 mask;

  LanesOf begin() const { return *this; }
  LanesOf end() const { return {0}; }
  int operator*() const { return __builtin_ctzll(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const LanesOf&) const = default;
};

// The same, but faster for a short body where all lanes are likely to be active.
template <class Body>
[[gnu::always_inline]] inline void for_each_lane(u64 mask, Body body) {
  if (mask == kAllLanes) {
#pragma clang loop vectorize(disable) unroll_count(8)
    for (int lane = 0; lane < kLanes; ++lane) body(lane);
  } else {
    for (int lane : LanesOf{mask}) body(lane);
  }
}

}  // namespace hipsmith
