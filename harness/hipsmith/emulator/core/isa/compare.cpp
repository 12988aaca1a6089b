// Vector comparisons: v_cmp writes a mask, and v_cmpx writes it to EXEC as well.
#include "lanewise.hpp"

namespace hipsmith {
namespace {

// A predicate is the set of orderings for which it holds.
enum : u32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

constexpr const char* kFloatPredicates[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                            "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
constexpr const char* kIntegerPredicates[] = {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};

template <class T, u32 kOrderings, bool kIsPlain>
[[gnu::noinline]] u64 lanes_ordered(const Wave& wave, const Instruction& in) {
  const Source<T> left(wave, in, 1, kIsPlain), right(wave, in, 2, kIsPlain);
  const auto a = left.reader(), b = right.reader();
  Lanes holds;
#pragma clang loop vectorize(assume_safety) vectorize_width(kHostLanes) \
    interleave_count(kIsPlain ? kLanes / kHostLanes : 1)
  for (int lane = 0; lane < kLanes; ++lane) {
    const T x = a(lane), y = b(lane);
    holds[lane] = -u32((kOrderings & kLess && x < y) | (kOrderings & kEqual && x == y) |
                       (kOrderings & kGreater && x > y));
  }
  return bit_cast<u64>(__builtin_convertvector(bit_cast<Vector<i32, kLanes>>(holds.all()) < 0,
                                               Vector<bool, kLanes>));
}

// Half of the predicates are the opposites of the others, and share their loops.
template <class T, u32 kPredicate>
u64 compare(const Wave& wave, const Instruction& in) {
  constexpr u32 kAny = kIsFloat<T> ? 2 * kUnordered - 1 : kUnordered - 1;
  if constexpr (kPredicate > kAny / 2) {
    return ~compare<T, kPredicate ^ kAny>(wave, in);
  } else {
    constexpr bool kIsFrequent = sizeof(T) == 4;
    if (kIsFrequent && is_plain<kIsFloat<T>>(wave, in))
      return lanes_ordered<T, kPredicate, kIsFrequent>(wave, in);
    return lanes_ordered<T, kPredicate, false>(wave, in);
  }
}

// Which of v_cmp_class's ten classes a value is in: signalling and quiet NaN, then -inf up to +inf.
template <class T>
u32 class_of(T value) {
  if (is_nan(value)) return !is_signalling(value);
  const auto size = magnitude(value);
  const u32 rank = (size > 0) + (size >= Ieee<T>::kSmallestNormal) + (size == Ieee<T>::kInfinity);
  return sign_of(value) ? 5 - rank : 6 + rank;
}

template <class T>
[[gnu::noinline]] u64 classify(const Wave& wave, const Instruction& in) {
  const Source<Kept<T>> value(wave, in, 1);
  const Source<u32> classes(wave, in, 2);
  Lanes holds;
  for (int lane = 0; lane < kLanes; ++lane)
    holds[lane] = classes[lane] >> class_of(value[lane].value) & 1;
  return nonzero(holds);
}

template <auto kTest, bool kSetsExec>
void execute(Wave& wave, const Instruction& in) {
  const u64 mask = kTest(wave, in) & enabled(wave, in);
  wave.set_uniform(in.operands[0], mask);
  if (kSetsExec) wave.set_pair(kExec, mask);
}

template <auto kTest>
void add_both(Table& table, const Text& suffix, const Text& sources) {
  const Text signature = Text("=b64 ") + sources;
  const char* modifiers = "neg abs sdwa dpp";
  table.add(Text("v_cmp_") + suffix, signature, Unit::kVector, execute<kTest, false>, modifiers);
  table.add(Text("v_cmpx_") + suffix, signature + " +exec", Unit::kVector, execute<kTest, true>,
            modifiers);
}

template <class T>
void add_type(Table& table, const char* type) {
  const char* const* names = kIsFloat<T> ? kFloatPredicates : kIntegerPredicates;
  const Text operand = kTypeName<T>;
  [&]<u32... kPredicate>(std::integer_sequence<u32, kPredicate...>) {
    (add_both<compare<T, kPredicate>>(table, Text(names[kPredicate]) + "_" + type,
                                      operand + " " + operand),
     ...);
  }(std::make_integer_sequence<u32, kIsFloat<T> ? 16 : 8>{});
  if constexpr (kIsFloat<T>) add_both<classify<T>>(table, Text("class_") + type, operand + " b32");
}

}  // namespace

void add_compare(Table& table) {
  add_type<u16>(table, "u16");
  add_type<i16>(table, "i16");
  add_type<u32>(table, "u32");
  add_type<i32>(table, "i32");
  add_type<u64>(table, "u64");
  add_type<i64>(table, "i64");
  add_type<f16>(table, "f16");
  add_type<f32>(table, "f32");
  add_type<f64>(table, "f64");
}

}  // namespace hipsmith
