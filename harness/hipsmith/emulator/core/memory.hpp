// The one way from an instruction to memory: bounds checked, journalled and shown to observers.
#pragma once

#include "launch.hpp"

namespace hipsmith {

// Makes an atomic's changes, lane after lane, and leaves the old values in the operands' place.
// Those have the widest stride, as compare-and-swap has two. Returns whether memory changed.
using AtomicUpdate = bool (*)(const Access& access);

// One instruction's traffic. Lane l's bytes are at `data + l * max(bytes, 4)`.
struct Transfer {
  Transfer(Direction direction, u32 bytes, u64 lanes)
      : direction(direction), bytes(bytes), lanes(lanes) {}

  Direction direction;
  u32 bytes;
  u64 lanes;
  AtomicUpdate update = nullptr;
  alignas(64) u64 address[kLanes];
  alignas(64) u32 data[kLanes * kMaxLaneBytes / 4];
};

// Lanes that are out of bounds are reported; they read garbage and write nothing.
void transfer_global(Wave& wave, const Instruction& in, Transfer& transfer);
void transfer_lds(Wave& wave, const Instruction& in, Transfer& transfer);
void transfer_scratch(Wave& wave, const Instruction& in, Transfer& transfer);
void transfer_flat(Wave& wave, const Instruction& in, Transfer& transfer);

}  // namespace hipsmith
