#include "memory.hpp"

#include <algorithm>

#include "journal.hpp"

namespace hipsmith {
namespace {

// An access this far from every allocation would be a page fault on hardware, so the launch stops.
// A nearer one is reported and the kernel goes on, so that its other faults show too.
constexpr u64 kWildDistance = 2 << 20;
// A read within these distances is an over-read: a fault only if its value is used. torch carves
// tensors out of blocks of 2 MiB and more, so on a GPU it seldom leaves mapped memory.
constexpr u64 kNearBefore = 1 << 12, kNearAfter = 1 << 20;

u64 lanes_within(const Transfer& transfer, u64 lanes, u64 begin, u64 size) {
  if (size < transfer.bytes) return 0;
  const auto& address = *reinterpret_cast<const Vector<u64, kLanes>*>(transfer.address);
  const auto inside = address - begin <= size - transfer.bytes;
  return lanes & bit_cast<u64>(__builtin_convertvector(inside, Vector<bool, kLanes>));
}

template <u32 kBytes>
void copy(const Access access) {
  constexpr u32 kStride = max<u32>(kBytes, 4);
  if (access.direction == Direction::kWrite) {
    for (int lane : LanesOf{access.lanes}) {
      std::memcpy(access.memory(lane), access.data + lane * kStride, kBytes);
    }
  } else if (access.lanes == kAllLanes && !access.lane_stride) {
    const u64 base = reinterpret_cast<u64>(access.base);
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto* from = reinterpret_cast<const u8*>(base + access.address[lane]);
      std::memcpy(access.data + lane * kStride, from, kBytes);
    }
  } else {
    for (int lane : LanesOf{access.lanes}) {
      std::memcpy(access.data + lane * kStride, access.memory(lane), kBytes);
    }
  }
}

void copy(const Access& access) {
  switch (access.bytes) {
    case 1:
      return copy<1>(access);
    case 2:
      return copy<2>(access);
    case 4:
      return copy<4>(access);
    case 8:
      return copy<8>(access);
    case 12:
      return copy<12>(access);
    case 16:
      return copy<16>(access);
    default:
      std::memcpy(access.data, access.memory(0), access.bytes);  // a wide scalar load
  }
}

// Lane after lane. An atomic's operands have the widest stride, as compare-and-swap has two.
bool apply_atomic(const Access& access, AtomicUpdate update) {
  bool changed = false;
  for (int lane : LanesOf{access.lanes}) {
    u8* operands = access.data + lane * kMaxLaneBytes;
    update(access.memory(lane), operands);
    changed |= std::memcmp(access.memory(lane), operands, access.bytes) != 0;
  }
  return changed;
}

void perform(Wave& wave, const Instruction& in, const Access& access, AtomicUpdate update) {
  if (access.direction == Direction::kRead) copy(access);
  if (wave.watcher) wave.watcher->access(wave, in, access);
  if (access.direction == Direction::kRead || wave.rehearses) return;

  bool changed = true;
  if (access.direction == Direction::kWrite) {
    copy(access);
  } else {
    changed = apply_atomic(access, update);
  }
  Workgroup& workgroup = *wave.workgroup;
  if (changed && access.space != Space::kScratch) ++workgroup.changes;
  if (changed && access.space == Space::kGlobal && workgroup.launch.ordered) {
    ++workgroup.launch.global_changes;
  }
}

Access describe(Space space, Transfer& transfer, u64 lanes) {
  return {.space = space,
          .direction = transfer.direction,
          .bytes = transfer.bytes,
          .lanes = lanes,
          .address = transfer.address,
          .data = reinterpret_cast<u8*>(transfer.data)};
}

Fault out_of_bounds(const char* code, const Instruction& in, Transfer& transfer, u64 lanes) {
  if (transfer.direction == Direction::kRead) {
    const Access access = describe(Space::kGlobal, transfer, lanes);
    for (int lane : LanesOf{lanes}) std::memset(access.value(lane), kGarbage, transfer.bytes);
  }
  const int lane = first_lane(lanes);
  return {.code = code,
          .instruction = in.index,
          .lane = lane,
          .details = {transfer.address[lane], transfer.bytes, u64(transfer.direction)}};
}

// The last allocation that begins at or before `address`, else the first.
const Allocation* preceding(const Launch& launch, u64 address) {
  const Allocation* after = std::upper_bound(
      launch.allocations + 1, launch.allocations + launch.allocation_count, address,
      [](u64 value, const Allocation& each) { return value < each.address; });
  return after - 1;
}

bool is_wild(const Launch& launch, u64 address) {
  const Allocation* near = preceding(launch, address + kWildDistance);
  return address + kWildDistance - near->address > near->size + 2 * kWildDistance;
}

bool is_independent(Workgroup& workgroup, const Access& access) {
  Journal& journal = *workgroup.launch.journal;
  if (access.direction == Direction::kRead) return journal.note_read(*access.allocation);
  workgroup.stored_bytes += u64{access.bytes} * __builtin_popcountll(access.lanes);
  return access.direction == Direction::kWrite && journal.note_write(access);
}

// Whether the access may go ahead in this attempt.
bool admit(Wave& wave, const Instruction& in, const Access& access) {
  if (wave.rehearses) return true;
  Workgroup& workgroup = *wave.workgroup;
  Launch& launch = workgroup.launch;
  if (access.direction != Direction::kRead && access.allocation->read_only) {
    const int lane = first_lane(access.lanes);
    wave.report({"input-modified", in.index, .lane = lane, .details = {access.address[lane]}});
  }
  if (access.direction != Direction::kWrite) {
    workgroup.listened |= access.direction == Direction::kAtomic ||
                          in.has(Instruction::kSc1 | Instruction::kGlc | Instruction::kPolls);
  }
  if (!launch.ordered && !is_independent(workgroup, access)) {
    wave.state = Wave::State::kAborted;
    return false;
  }
  if (u8* undefined = access.allocation->undefined;
      undefined && access.direction == Direction::kWrite) {
    for (int lane : LanesOf{access.lanes}) {
      std::memset(undefined + (access.address[lane] - access.allocation->address), 0, access.bytes);
    }
  }
  return true;
}

// `origin` is the host address of the allocation's first byte.
void over_read(const char* code, Wave& wave, const Instruction& in, Transfer& transfer,
               const Access& access, const u8* origin) {
  wave.report(out_of_bounds(code, in, transfer, access.lanes));
  const Allocation& allocation = *access.allocation;
  for (int lane : LanesOf{access.lanes}) {
    const u64 first = access.address[lane] - allocation.address;
    if (first >= allocation.size && -first >= access.bytes) continue;
    for (u32 i = 0; i < access.bytes; ++i) {
      if (first + i < allocation.size) access.value(lane)[i] = origin[first + i];
    }
  }
  if (wave.watcher) wave.watcher->over_read(wave, in, access);
}

// Serves the lanes of a read that fall just outside an allocation, and returns the others.
u64 read_nearby(Wave& wave, const Instruction& in, Transfer& transfer, u64 outside) {
  const Launch& launch = wave.workgroup->launch;
  while (outside) {
    const int lane = first_lane(outside);
    const u64 address = transfer.address[lane];
    const Allocation* near = preceding(launch, address);
    const bool is_after = address + transfer.bytes - near->address <= near->size + kNearAfter;
    if (!is_after) near = preceding(launch, address + kNearBefore);
    Access access = describe(Space::kGlobal, transfer, outside);
    access.allocation = near;
    access.lanes = lanes_within(transfer, outside, near->address - kNearBefore,
                                kNearBefore + near->size + kNearAfter);
    if (!has_lane(access.lanes, lane)) break;
    outside &= ~access.lanes;
    if (!admit(wave, in, access)) return 0;
    over_read("over-read", wave, in, transfer, access, reinterpret_cast<u8*>(near->address));
  }
  return outside;
}

void transfer_within(Space space, u8* base, u32 size, Wave& wave, const Instruction& in,
                     Transfer& transfer) {
  Access access = describe(space, transfer, lanes_within(transfer, transfer.lanes, 0, size));
  access.base = base;
  access.lane_stride = space == Space::kScratch ? size : 0;
  const u64 outside = transfer.lanes & ~access.lanes;
  if (outside && space == Space::kLds && transfer.direction == Direction::kRead) {
    const Allocation all = {0, size};
    Access stray = describe(space, transfer, outside);
    stray.allocation = &all;
    over_read("lds-over-read", wave, in, transfer, stray, base);
  } else if (outside) {
    const char* code = space == Space::kLds ? "outside-lds" : "outside-scratch";
    wave.report(out_of_bounds(code, in, transfer, outside));
  }
  if (access.lanes) perform(wave, in, access, transfer.update);
}

}  // namespace

void transfer_global(Wave& wave, const Instruction& in, Transfer& transfer) {
  const Launch& launch = wave.workgroup->launch;
  u64 outside = 0;
  for (u64 left = transfer.lanes; left;) {
    const int lane = first_lane(left);
    if (!wave.recent || transfer.address[lane] - wave.recent->address >= wave.recent->size) {
      wave.recent = preceding(launch, transfer.address[lane]);
    }
    const u64 lanes = lanes_within(transfer, left, wave.recent->address, wave.recent->size);
    if (!has_lane(lanes, lane)) outside |= lane_bit(lane);
    left &= ~(lanes | lane_bit(lane));
    if (!lanes) continue;

    Access access = describe(Space::kGlobal, transfer, lanes);
    access.allocation = wave.recent;
    if (!admit(wave, in, access)) return;
    perform(wave, in, access, transfer.update);
  }
  if (outside && transfer.direction == Direction::kRead)
    outside = read_nearby(wave, in, transfer, outside);
  if (!outside) return;
  const Fault fault = out_of_bounds("outside-global", in, transfer, outside);
  if (is_wild(launch, fault.details[0])) {
    wave.abort(fault);
  } else {
    wave.report(fault);
  }
}

void transfer_lds(Wave& wave, const Instruction& in, Transfer& transfer) {
  std::vector<u8>& lds = wave.workgroup->lds;
  transfer_within(Space::kLds, lds.data(), lds.size(), wave, in, transfer);
}

void transfer_scratch(Wave& wave, const Instruction& in, Transfer& transfer) {
  const u32 size = wave.workgroup->launch.scratch_bytes;
  transfer_within(Space::kScratch, wave.scratch, size, wave, in, transfer);
}

void transfer_flat(Wave& wave, const Instruction& in, Transfer& transfer) {
  constexpr u64 kApertureSize = u64{1} << 32;
  const u64 lanes = transfer.lanes;
  const u64 lds = lanes_within(transfer, lanes, kLdsAperture, kApertureSize);
  const u64 scratch = lanes_within(transfer, lanes, kScratchAperture, kApertureSize);
  if ((transfer.lanes = lanes & ~(lds | scratch))) transfer_global(wave, in, transfer);
  for (u64& address : transfer.address) address %= kApertureSize;
  if ((transfer.lanes = lds)) transfer_lds(wave, in, transfer);
  if ((transfer.lanes = scratch)) transfer_scratch(wave, in, transfer);
  transfer.lanes = lanes;
}

}  // namespace hipsmith
