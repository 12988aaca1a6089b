// Loads, stores and atomics, for any way of addressing memory.
//
// An addressing mode is a type with a static `run(wave, in, slot, transfer)` that computes the
// addresses from the operands at `slot` and makes the transfer.
#pragma once

#include "../memory.hpp"
#include "operands.hpp"

namespace hipsmith {

// Where a value narrower than a register goes, or comes from. A half load zeroes the other half on
// this chip, which has ECC on its registers.
enum class Part { kWhole, kSigned, kLowHalf, kHighHalf, kLowHalfSigned, kHighHalfSigned };

// The four words of each of 16 lanes, lane after lane, and one word of each.
using Interleaved = Vector<u32, 64>;
using Row = Vector<u32, 16>;

template <u32 kBytes, Part kPart>
[[gnu::always_inline]] inline void to_words(const u32* __restrict data, Lanes* __restrict words) {
  constexpr u32 kWords = (kBytes + 3) / 4;
  constexpr bool kSigned = kPart == Part::kSigned || kPart >= Part::kLowHalfSigned;
  if constexpr (kWords == 4) {
    for (int row = 0; row < kLanes / 16; ++row) {
      const Interleaved all = reinterpret_cast<const Interleaved*>(data)[row];
      const Row split[] = {all.even.even, all.odd.even, all.even.odd, all.odd.odd};
      for (int word = 0; word < 4; ++word) reinterpret_cast<Row*>(words + word)[row] = split[word];
    }
  } else {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (u32 word = 0; word < kWords; ++word) {
        u32 value = data[lane * kWords + word];
        if constexpr (kBytes == 1) value = kSigned ? u32(i8(value)) : u8(value);
        if constexpr (kBytes == 2) value = kSigned ? u32(i16(value)) : u16(value);
        if (kPart == Part::kLowHalf || kPart == Part::kLowHalfSigned) value &= 0xFFFF;
        if (kPart == Part::kHighHalf || kPart == Part::kHighHalfSigned) value <<= 16;
        words[word][lane] = value;
      }
    }
  }
}

template <u32 kBytes, Part kPart = Part::kWhole>
[[gnu::noinline]] void to_registers(const Transfer& transfer, Lanes* registers, u64 lanes) {
  Lanes spare[(kBytes + 3) / 4];
  to_words<kBytes, kPart>(transfer.data, lanes == kAllLanes ? registers : spare);
  if (lanes == kAllLanes) return;
  for (const Lanes& word : spare) assign(*registers++, word, lanes);
}

template <u32 kBytes, Part kPart = Part::kWhole>
[[gnu::noinline]] void from_registers(const Lanes* __restrict registers,
                                      Transfer& __restrict transfer) {
  constexpr u32 kWords = (kBytes + 3) / 4;
  if constexpr (kWords == 4) {
    for (int row = 0; row < kLanes / 16; ++row) {
      const auto word = [&](int index) {
        return reinterpret_cast<const Row*>(registers + index)[row];
      };
      Vector<u32, 32> even, odd;
      even.even = word(0), even.odd = word(2), odd.even = word(1), odd.odd = word(3);
      Interleaved all;
      all.even = even, all.odd = odd;
      reinterpret_cast<Interleaved*>(transfer.data)[row] = all;
    }
  } else {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (u32 word = 0; word < kWords; ++word) {
        transfer.data[lane * kWords + word] =
            registers[word][lane] >> (kPart == Part::kHighHalf) * 16;
      }
    }
  }
}

// Sets each lane's address to `base` plus its offset, which wraps at 32 bits with `more`.
inline void add_offsets(u64 base, const Lanes& __restrict offsets, u32 more,
                        Transfer& __restrict transfer) {
  using Offsets = Vector<u32, kHostLanes / 2>;
  using Addresses = Vector<u64, kHostLanes / 2>;
#pragma unroll
  for (int lane = 0; lane < kLanes; lane += kHostLanes / 2) {
    const Offsets sums = *reinterpret_cast<const Offsets*>(&offsets.value[lane]) + more;
    *reinterpret_cast<Addresses*>(transfer.address + lane) =
        __builtin_convertvector(sums, Addresses) + base;
  }
}

// Calls `add.operator()<bytes, part>(suffix in global memory, suffix in LDS)` for each width.
template <class Add>
void for_each_load(Add add) {
  add.template operator()<1, Part::kWhole>("ubyte", "u8");
  add.template operator()<1, Part::kSigned>("sbyte", "i8");
  add.template operator()<2, Part::kWhole>("ushort", "u16");
  add.template operator()<2, Part::kSigned>("sshort", "i16");
  add.template operator()<1, Part::kLowHalf>("ubyte_d16", "u8_d16");
  add.template operator()<1, Part::kHighHalf>("ubyte_d16_hi", "u8_d16_hi");
  add.template operator()<1, Part::kLowHalfSigned>("sbyte_d16", "i8_d16");
  add.template operator()<1, Part::kHighHalfSigned>("sbyte_d16_hi", "i8_d16_hi");
  add.template operator()<2, Part::kLowHalf>("short_d16", "u16_d16");
  add.template operator()<2, Part::kHighHalf>("short_d16_hi", "u16_d16_hi");
  add.template operator()<4, Part::kWhole>("dword", "b32");
  add.template operator()<8, Part::kWhole>("dwordx2", "b64");
  add.template operator()<12, Part::kWhole>("dwordx3", "b96");
  add.template operator()<16, Part::kWhole>("dwordx4", "b128");
}

template <class Add>
void for_each_store(Add add) {
  add.template operator()<1, Part::kWhole>("byte", "b8");
  add.template operator()<1, Part::kHighHalf>("byte_d16_hi", "b8_d16_hi");
  add.template operator()<2, Part::kWhole>("short", "b16");
  add.template operator()<2, Part::kHighHalf>("short_d16_hi", "b16_d16_hi");
  add.template operator()<4, Part::kWhole>("dword", "b32");
  add.template operator()<8, Part::kWhole>("dwordx2", "b64");
  add.template operator()<12, Part::kWhole>("dwordx3", "b96");
  add.template operator()<16, Part::kWhole>("dwordx4", "b128");
}

// The destination comes first in every load, and the address next.
template <class Mode, u32 kBytes, Part kPart>
void load(Wave& wave, const Instruction& in) {
  Transfer transfer(Direction::kRead, kBytes, wave.exec());
  Mode::run(wave, in, 1, transfer);
  to_registers<kBytes, kPart>(transfer, wave.registers(in.operands[0]), wave.exec());
}

template <class Mode, u32 kBytes, Part kPart, int kAddressSlot, int kDataSlot>
void store(Wave& wave, const Instruction& in) {
  Transfer transfer(Direction::kWrite, kBytes, wave.exec());
  from_registers<kBytes, kPart>(wave.registers(in.operands[kDataSlot]), transfer);
  Mode::run(wave, in, kAddressSlot, transfer);
}

constexpr const char* kScalarWidths[] = {"", "x2", "x4", "x8", "x16"};

// Fills the first `words` registers of a scalar load's destination, and zeroes the rest.
inline void load_scalars_from(Wave& wave, const Instruction& in, u64 address, u32 words) {
  const Operand& target = in.operands[0];
  Transfer transfer(Direction::kRead, 4 * words, words > 0);
  for (u64& each : transfer.address) each = address & ~u64{3};
  std::memset(transfer.data, 0, 64);
  transfer_global(wave, in, transfer);
  std::memcpy(&wave.scalars[target.index], transfer.data, 4 * target.count);
}

// Lane l's value lands at M0 + offset + l * stride. Narrow values are widened to a dword.
template <class Mode, u32 kBytes, Part kPart>
void load_to_lds(Wave& wave, const Instruction& in) {
  Transfer transfer(Direction::kRead, kBytes, wave.exec());
  Mode::run(wave, in, 0, transfer);
  if constexpr (kBytes < 4) {
    Lanes widened;
    to_registers<kBytes, kPart>(transfer, &widened, kAllLanes);
    from_registers<4>(&widened, transfer);
  }
  const u32 base = (wave.scalars[kM0] & 0x3FFFC) + in.offset;
  for (int lane = 0; lane < kLanes; ++lane)
    transfer.address[lane] = base + lane * (kBytes > 4 ? 16 : 4);
  transfer.direction = Direction::kWrite;
  transfer.bytes = max<u32>(kBytes, 4);
  transfer.lanes = wave.exec();
  transfer_lds(wave, in, transfer);
}

template <class Add>
void for_each_load_to_lds(Add add) {
  for_each_load([&]<u32 kBytes, Part kPart>(const char* suffix, const char*) {
    if constexpr (kBytes != 8 && kPart <= Part::kSigned)
      add.template operator()<kBytes, kPart>(suffix);
  });
}

}  // namespace hipsmith
