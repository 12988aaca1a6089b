// One kernel launch: what Python asks for, and the state that its workgroups share.
#pragma once

#include <atomic>

#include "wave.hpp"

namespace hipsmith {

class Journal;

// Flat addresses with these upper halves reach LDS and scratch. No host pointer has either.
constexpr u64 kLdsAperture = u64{1} << 60;
constexpr u64 kScratchAperture = u64{2} << 60;

// Device addresses are host addresses, so a kernel works on the tensors themselves.
struct Allocation {
  u64 address;
  u64 size;
  u8* undefined;  // a byte for each byte, not 0 where nothing has written; null if all is defined
  bool* read_lines;  // one for each 64 bytes, set by a read; null if nobody asks
  u32 read_only;
};

// `abi.py` mirrors this layout.
struct Request {
  const Instruction* program;
  const Allocation* allocations;  // sorted by address
  Observer* const* observers;
  const u32* user_scalars;
  u32 program_size, allocation_count, observer_count, user_scalar_count;
  u32 entry, mode;
  u32 grid[3], block[3];
  u32 workgroup_id_mask;  // which of x, y and z follow the user scalars
  u32 work_item_dimensions;
  u32 vector_registers, lds_bytes, scratch_bytes;
  u32 dies;                 // workgroups go to them in turn
  u32 resident_workgroups;  // how many the device holds at once
  u32 threads;
  u32 shuffled;  // vary the order of waves and workgroups by `seed`
  u64 seed;
  f64 time_limit;  // in seconds
};

struct Launch : Request {
  // Workgroups that affect each other take turns, in a fixed order.
  bool ordered = false;
  bool completed = false;
  Journal* journal = nullptr;       // while any two may run at the same time
  std::atomic<bool> needs_order{};  // an observer sets it in `watch`, to have one thread only
  u64 global_changes = 0;           // counted only when ordered
  u64 instructions = 0;
  f64 deadline = 0;
  FaultLog faults;

  u32 workgroup_count() const { return grid[0] * grid[1] * grid[2]; }
  u32 work_items() const { return block[0] * block[1] * block[2]; }
  u32 wave_count() const { return (work_items() + kLanes - 1) / kLanes; }
};

void run(Launch& launch);

}  // namespace hipsmith
