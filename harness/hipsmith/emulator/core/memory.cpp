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

constexpr int kHostAddresses = kHostLanes / 2;
using Addresses = Vector<i64, kHostAddresses>;

u64 lanes_within(const Transfer& transfer, u64 lanes, u64 begin, u64 size) {
  if (size < transfer.bytes) return 0;
  const u64 last = size - transfer.bytes;
  if (lanes == 1) return transfer.address[0] - begin <= last;
  const auto negative_outside = [&](int lane) {
    const Addresses offset =
        *reinterpret_cast<const Addresses*>(transfer.address + lane) - i64(begin);
    return offset | (i64(last) - offset);
  };
  if (lanes == kAllLanes) {
    Addresses any = 0;
#pragma unroll
    for (int lane = 0; lane < kLanes; lane += kHostAddresses) any |= negative_outside(lane);
    if (!mask_of(any < 0)) return lanes;
  }
  u64 outside = 0;
#pragma unroll
  for (int lane = 0; lane < kLanes; lane += kHostAddresses) {
    outside |= mask_of(negative_outside(lane) < 0) << lane;
  }
  return lanes & ~outside;
}

template <u32 kBytes, bool kWrites>
void copy(const Access& access) {
  const u64 base = reinterpret_cast<u64>(access.base), stride = access.lane_stride;
  const u64* address = access.address;
  u8* data = access.data;
  const auto move = [=](int lane, u64 origin) {
    u8* memory = reinterpret_cast<u8*>(origin + address[lane]);
    u8* value = data + lane * max<u32>(kBytes, 4);
    std::memcpy(kWrites ? memory : value, kWrites ? value : memory, kBytes);
  };
  if (stride)
    return for_each_lane(access.lanes, [=](int lane) { move(lane, base + lane * stride); });
  for_each_lane(access.lanes, [=](int lane) { move(lane, base); });
}

template <bool kWrites>
void copy(const Access& access) {
  if (access.bytes > kMaxLaneBytes) {
    std::memcpy(access.data, access.memory(0), access.bytes);  // a wide scalar load
  } else {
    with_width(access.bytes, [&]<u32 kBytes>() { copy<kBytes, kWrites>(access); });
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
  if (access.direction == Direction::kRead) copy<false>(access);
  if (wave.watcher) wave.watcher->access(wave, in, access);
  if (access.direction == Direction::kRead || wave.is_twin) return;

  bool changed = true;
  if (access.direction == Direction::kWrite) {
    copy<true>(access);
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

bool is_bet_open(Workgroup& workgroup, const Instruction& in, const Access& access) {
  Journal& journal = *workgroup.launch.journal;
  if (access.direction == Direction::kRead) {
    return in.has(Instruction::kUnused) || journal.note_read(workgroup, access);
  }
  if (access.direction == Direction::kAtomic && !workgroup.launch.ordered) return false;
  return journal.note_write(workgroup, access);
}

// Whether the access may go ahead in this attempt.
bool admit(Wave& wave, const Instruction& in, const Access& access) {
  if (wave.is_twin) return true;
  Workgroup& workgroup = *wave.workgroup;
  Launch& launch = workgroup.launch;
  if (access.direction != Direction::kRead && access.allocation->read_only) {
    const int lane = first_lane(access.lanes);
    wave.report({"input-modified", in.index, .lane = lane, .details = {access.address[lane]}});
  }
  if (access.direction != Direction::kWrite) {
    workgroup.sees_others |= access.direction == Direction::kAtomic ||
                             in.has(Instruction::kSc1 | Instruction::kGlc | Instruction::kPolls);
  }
  if (launch.journal && !is_bet_open(workgroup, in, access)) {
    wave.state = Wave::State::kAborted;
    return false;
  }
  if (u8* undefined = access.allocation->undefined;
      undefined && access.direction == Direction::kWrite) {
    const u64 *address = access.address, origin = access.allocation->address;
    with_width(access.bytes, [&]<u32 kBytes>() {
      for_each_lane(access.lanes, [=](int lane) {
        std::memset(undefined + (address[lane] - origin), 0, kBytes);
      });
    });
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
  u64 bits = 0;
  for (u64 address : transfer.address) bits |= address;
  if (!(bits & (kLdsAperture | kScratchAperture))) return transfer_global(wave, in, transfer);
  const auto within = [&](u64 aperture) {
    return bits & aperture ? lanes_within(transfer, lanes, aperture, kApertureSize) : 0;
  };
  const u64 lds = within(kLdsAperture), scratch = within(kScratchAperture);
  if ((transfer.lanes = lanes & ~(lds | scratch))) transfer_global(wave, in, transfer);
  for (u64& address : transfer.address) address %= kApertureSize;
  if ((transfer.lanes = lds)) transfer_lds(wave, in, transfer);
  if ((transfer.lanes = scratch)) transfer_scratch(wave, in, transfer);
  transfer.lanes = lanes;
}

}  // namespace hipsmith
