// The read-modify-write operations, which global memory and LDS share under different names.
#pragma once

#include "transfers.hpp"

namespace hipsmith {

struct Atomic {
  const char* global_name;  // either name is null where there is no such instruction
  const char* lds_name;
  const char* lds_type;
  u32 bytes;
  Effect effect;
  AtomicUpdate update;
};

// `Function` takes the old value, the operand and, for compare-and-swap, the expected value.
template <class T, class Function>
constexpr Atomic atomic(const char* global_name, const char* lds_name, const char* lds_type,
                        Function) {
  constexpr bool kCompares = std::is_invocable_v<Function, T, T, T>;
  const AtomicUpdate update = [](const Access& given) {
    const Access access = given;  // a copy, which no store can change
    bool changed = false;
    for (int lane : LanesOf{access.lanes}) {
      u8 *memory = access.memory(lane), *data = access.data + lane * kMaxLaneBytes;
      T old, operands[2], result;
      std::memcpy(&old, memory, sizeof old);
      std::memcpy(operands, data, sizeof operands);
      if constexpr (kCompares) {
        result = Function{}(old, operands[0], operands[1]);
      } else {
        result = Function{}(old, operands[0]);
      }
      std::memcpy(memory, &result, sizeof result);
      std::memcpy(data, &old, sizeof old);
      changed |= to_bits(result) != to_bits(old);
    }
    return changed;
  };
  return {global_name,
          lds_name,
          lds_type,
          sizeof(T),
          kCompares ? Effect::kCompareSwap : Effect::kAtomic,
          update};
}

namespace update {
constexpr auto kSwap = [](auto, auto value) { return value; };
constexpr auto kCompareSwap = [](auto old, auto value, auto expected) {
  return old == expected ? value : old;
};
constexpr auto kAdd = [](auto old, auto value) { return old + value; };
constexpr auto kAddFlushed = [](f32 old, f32 value) { return flushed(old) + flushed(value); };
constexpr auto kSub = [](auto old, auto value) { return old - value; };
constexpr auto kMin = [](auto old, auto value) { return min(old, value); };
constexpr auto kMax = [](auto old, auto value) { return max(old, value); };
constexpr auto kMinNumber = [](auto old, auto value) { return min_number(old, value); };
constexpr auto kMaxNumber = [](auto old, auto value) { return max_number(old, value); };
constexpr auto kAnd = [](auto old, auto value) { return old & value; };
constexpr auto kOr = [](auto old, auto value) { return old | value; };
constexpr auto kXor = [](auto old, auto value) { return old ^ value; };
constexpr auto kInc = [](auto old, auto top) { return old >= top ? 0 : old + 1; };
constexpr auto kDec = [](auto old, auto top) { return old == 0 || old > top ? top : old - 1; };
constexpr auto kAddPairs = []<class T>(Pair<T> old, Pair<T> value) {
  return Pair<T>{old.low + value.low, old.high + value.high};
};
}  // namespace update

// The f32 sum flushes denormals in global memory, and in LDS if the mode says so.
constexpr size_t kAddF32 = 0, kFlushingAddF32 = 1, kAddU32 = 2;

inline constexpr Atomic kAtomics[] = {
    atomic<f32>(nullptr, "add", "f32", update::kAdd),
    atomic<f32>("add_f32", nullptr, nullptr, update::kAddFlushed),
    atomic<u32>("add", "add", "u32", update::kAdd),
    atomic<u32>("swap", "wrxchg", "b32", update::kSwap),
    atomic<u64>("swap_x2", "wrxchg", "b64", update::kSwap),
    atomic<u32>("cmpswap", "cmpst", "b32", update::kCompareSwap),
    atomic<u64>("cmpswap_x2", "cmpst", "b64", update::kCompareSwap),
    atomic<u64>("add_x2", "add", "u64", update::kAdd),
    atomic<u32>("sub", "sub", "u32", update::kSub),
    atomic<u64>("sub_x2", "sub", "u64", update::kSub),
    atomic<i32>("smin", "min", "i32", update::kMin),
    atomic<i64>("smin_x2", "min", "i64", update::kMin),
    atomic<u32>("umin", "min", "u32", update::kMin),
    atomic<u64>("umin_x2", "min", "u64", update::kMin),
    atomic<i32>("smax", "max", "i32", update::kMax),
    atomic<i64>("smax_x2", "max", "i64", update::kMax),
    atomic<u32>("umax", "max", "u32", update::kMax),
    atomic<u64>("umax_x2", "max", "u64", update::kMax),
    atomic<u32>("and", "and", "b32", update::kAnd),
    atomic<u64>("and_x2", "and", "b64", update::kAnd),
    atomic<u32>("or", "or", "b32", update::kOr),
    atomic<u64>("or_x2", "or", "b64", update::kOr),
    atomic<u32>("xor", "xor", "b32", update::kXor),
    atomic<u64>("xor_x2", "xor", "b64", update::kXor),
    atomic<u32>("inc", "inc", "u32", update::kInc),
    atomic<u64>("inc_x2", "inc", "u64", update::kInc),
    atomic<u32>("dec", "dec", "u32", update::kDec),
    atomic<u64>("dec_x2", "dec", "u64", update::kDec),
    atomic<f64>("add_f64", "add", "f64", update::kAdd),
    atomic<f32>(nullptr, "min", "f32", update::kMinNumber),
    atomic<f32>(nullptr, "max", "f32", update::kMaxNumber),
    atomic<f64>("min_f64", "min", "f64", update::kMinNumber),
    atomic<f64>("max_f64", "max", "f64", update::kMaxNumber),
    atomic<Pair<f16>>("pk_add_f16", "pk_add", "f16", update::kAddPairs),
    atomic<Pair<bf16>>("pk_add_bf16", "pk_add", "bf16", update::kAddPairs),
};

// Where an atomic's registers are. `expected` and `result` may be null.
struct AtomicOperands {
  const Lanes* value;
  const Lanes* expected;
  Lanes* result;
  int address_slot;
};

template <class Mode>
[[gnu::noinline]] void run_atomic(Wave& wave, const Instruction& in, const Atomic& atomic,
                                  const AtomicOperands& operands) {
  const u32 words = atomic.bytes / 4;
  const u64 lanes = wave.exec();
  Transfer transfer(Direction::kAtomic, atomic.bytes, lanes);
  transfer.update = atomic.update;
  Lanes staged[kMaxLaneBytes / 4];
  for (u32 word = 0; word < words; ++word) {
    staged[word] = operands.value[word];
    if (operands.expected) staged[words + word] = operands.expected[word];
  }
  from_registers<kMaxLaneBytes>(staged, transfer);
  Mode::run(wave, in, operands.address_slot, transfer);
  if (!operands.result) return;
  to_registers<kMaxLaneBytes>(transfer, staged, kAllLanes);
  for (u32 word = 0; word < words; ++word) assign(operands.result[word], staged[word], lanes);
}

// Calls `add.operator()<index>()` for each of kAtomics.
template <class Add>
void for_each_atomic(Add add) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (add.template operator()<kIndex>(), ...);
  }(std::make_index_sequence<sizeof kAtomics / sizeof(Atomic)>{});
}

}  // namespace hipsmith
