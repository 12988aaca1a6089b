// The local data share.
#include "atomics.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

void transfer_at(Wave& wave, const Instruction& in, int slot, u32 offset, Transfer& transfer) {
  add_offsets(0, *wave.registers(in.operands[slot]), offset, transfer);
  transfer_lds(wave, in, transfer);
}

struct Lds {
  static void run(Wave& wave, const Instruction& in, int slot, Transfer& transfer) {
    transfer_at(wave, in, slot, in.offset, transfer);
  }
};

// Lane l's dword is at M0 + offset + 4 * l.
struct ByLane {
  static void run(Wave& wave, const Instruction& in, int, Transfer& transfer) {
    const u32 base = u16(wave.scalars[kM0]) + in.offset;
    for (int lane = 0; lane < kLanes; ++lane) transfer.address[lane] = base + 4 * lane;
    transfer_lds(wave, in, transfer);
  }
};

// The two-address forms count their offsets in elements, or in 64s of them.
template <u32 kBytes, u32 kStep>
void read_two(Wave& wave, const Instruction& in) {
  Transfer first(Direction::kRead, kBytes, wave.exec()),
      second(Direction::kRead, kBytes, wave.exec());
  transfer_at(wave, in, 1, in.offset * kBytes * kStep, first);
  transfer_at(wave, in, 1, in.offset1 * kBytes * kStep, second);
  Lanes* registers = wave.registers(in.operands[0]);
  to_registers<kBytes>(first, registers, wave.exec());
  to_registers<kBytes>(second, registers + kBytes / 4, wave.exec());
}

template <u32 kBytes, u32 kStep>
void write_two(Wave& wave, const Instruction& in) {
  for (int which : {0, 1}) {
    Transfer transfer(Direction::kWrite, kBytes, wave.exec());
    from_registers<kBytes>(wave.registers(in.operands[1 + which]), transfer);
    transfer_at(wave, in, 0, (which ? in.offset1 : in.offset) * kBytes * kStep, transfer);
  }
}

template <u32 kBytes, u32 kStep>
void add_two_address(Table& table, const char* suffix) {
  table.add(Text("ds_read2") + suffix, "=b32 b32", Unit::kLds, read_two<kBytes, kStep>,
            "offset0 offset1", Effect::kLoad);
  table.add(Text("ds_write2") + suffix, "b32 b32 b32", Unit::kLds, write_two<kBytes, kStep>,
            "offset0 offset1", Effect::kStore);
}

// 16 elements that lie end to end.
template <int kBits>
Row unpack_row(const u8* packed) {
  if constexpr (kBits >= 8) {
    using Elements = Vector<std::conditional_t<kBits == 8, u8, u16>, 16>;
    return __builtin_convertvector(*reinterpret_cast<const Elements*>(packed), Row);
  } else {
    Row values;
    for (int i = 0; i < 16; ++i) {
      const u8* bytes = packed + i * kBits / 8;
      values[i] = (bytes[0] | bytes[1] << 8) >> i * kBits % 8 & ((1 << kBits) - 1);
    }
    return values;
  }
}

// With the elements of 16 lanes laid end to end, lane j receives those at j, 16 + j, 32 + j, ...
template <int kBits, u32 kBytes>
void read_transposed(Wave& wave, const Instruction& in) {
  constexpr int kElements = 8 * kBytes / kBits, kWords = kBytes / 4;
  Transfer transfer(Direction::kRead, kBytes, wave.exec());
  if (transfer.lanes != kAllLanes) std::memset(transfer.data, 0, kBytes * kLanes);
  Lds::run(wave, in, 1, transfer);
  const u8* held = reinterpret_cast<const u8*>(transfer.data);
  Lanes received[kWords + 1] = {};
#pragma unroll
  for (int element = 0; element < kElements; ++element) {
    const int word = element * kBits / 32, shift = element * kBits % 32;
    Lanes values;
    for (int row = 0; row < kLanes / 16; ++row) {
      reinterpret_cast<Row*>(&values)[row] =
          unpack_row<kBits>(held + (row * kElements + element) * 2 * kBits);
    }
    received[word].all() |= values.all() << shift;
    if (shift + kBits > 32) received[word + 1].all() |= values.all() >> (32 - shift);
  }
  write_registers(wave, in.operands[0], received);
}

// ds_cmpst takes the expected value first, the reverse of global memory's order.
template <size_t kIndex, bool kReturns>
void lds_atomic(Wave& wave, const Instruction& in) {
  constexpr bool kCompares = kAtomics[kIndex].effect == Effect::kCompareSwap;
  const bool flushes = kIndex == kAddF32 && !(wave.mode() & Mode::kDenormalInputs);
  run_atomic<Lds>(wave, in, kAtomics[flushes ? kFlushingAddF32 : kIndex],
                  {.value = wave.registers(in.operands[kReturns + 1 + kCompares]),
                   .expected = kCompares ? wave.registers(in.operands[kReturns + 1]) : nullptr,
                   .result = kReturns ? wave.registers(in.operands[0]) : nullptr,
                   .address_slot = kReturns});
}

// One lane adds the number of active lanes to a counter, or takes it away. All get its old value.
template <int kSign>
void count_lanes(Wave& wave, const Instruction& in) {
  const int lane = first_lane(wave.exec());
  Transfer transfer(Direction::kAtomic, 4, wave.exec() & lane_bit(lane));
  transfer.update = kAtomics[kAddU32].update;
  for (u64& address : transfer.address) address = u16(wave.scalars[kM0]) + in.offset;
  u32& operand = transfer.data[lane * kMaxLaneBytes / 4];
  operand = kSign * __builtin_popcountll(wave.exec());
  transfer_lds(wave, in, transfer);
  Lanes old;
  old.all() = operand;
  write_registers(wave, in.operands[0], &old);
}

}  // namespace

void add_lds(Table& table) {
  const auto add = [&](const Text& name, const Text& signature, Handler execute, Effect effect) {
    table.add(name, signature, Unit::kLds, execute, "offset", effect);
  };
  for_each_load([&]<u32 kBytes, Part kPart>(const char*, const char* suffix) {
    add(Text("ds_read_") + suffix, "=b32 b32", load<Lds, kBytes, kPart>, Effect::kLoad);
  });
  for_each_store([&]<u32 kBytes, Part kPart>(const char*, const char* suffix) {
    add(Text("ds_write_") + suffix, "b32 b32", store<Lds, kBytes, kPart, 0, 1>, Effect::kStore);
  });
  for_each_atomic([&]<size_t kIndex>() {
    const Atomic& atomic = kAtomics[kIndex];
    if (!atomic.lds_name) return;
    const Text stem = Text("ds_") + atomic.lds_name + "_";
    const Text sources = atomic.effect == Effect::kCompareSwap ? "b32 b32 b32" : "b32 b32";
    if (std::strcmp(atomic.lds_name, "wrxchg")) {  // an exchange that returns nothing is a write
      add(stem + atomic.lds_type, sources, lds_atomic<kIndex, false>, atomic.effect);
    }
    add(stem + "rtn_" + atomic.lds_type, Text("=b32 ") + sources, lds_atomic<kIndex, true>,
        atomic.effect);
  });

  add("ds_append", "=b32 m0", count_lanes<1>, Effect::kAtomic);
  add("ds_consume", "=b32 m0", count_lanes<-1>, Effect::kAtomic);
  add("ds_read_addtid_b32", "=b32 m0", load<ByLane, 4, Part::kWhole>, Effect::kLoad);
  add("ds_write_addtid_b32", "b32 m0", store<ByLane, 4, Part::kWhole, 0, 0>, Effect::kStore);
  add("ds_read_b64_tr_b4", "=b32 b32", read_transposed<4, 8>, Effect::kLoad);
  add("ds_read_b64_tr_b8", "=b32 b32", read_transposed<8, 8>, Effect::kLoad);
  add("ds_read_b64_tr_b16", "=b32 b32", read_transposed<16, 8>, Effect::kLoad);
  add("ds_read_b96_tr_b6", "=b32 b32", read_transposed<6, 12>, Effect::kLoad);
  add_two_address<4, 1>(table, "_b32");
  add_two_address<8, 1>(table, "_b64");
  add_two_address<4, 64>(table, "st64_b32");
  add_two_address<8, 64>(table, "st64_b64");
}

}  // namespace hipsmith
