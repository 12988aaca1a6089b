#include "memory.hpp"

#include <algorithm>
#include <utility>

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

const Addresses& addresses_from(const Transfer& transfer, int lane) {
  return *reinterpret_cast<const Addresses*>(transfer.address + lane);
}

[[gnu::always_inline]] u64 lanes_within(const Transfer& transfer, u64 lanes, u64 begin, u64 size) {
  if (size < transfer.bytes) return 0;
  const u64 last = size - transfer.bytes;
  if (lanes == 1) return transfer.address[0] - begin <= last;
  const auto negative_outside = [&](int lane) {
    const Addresses offset = addresses_from(transfer, lane) - i64(begin);
    return offset | (i64(last) - offset);
  };
  Addresses any = 0;
#pragma unroll
  for (int lane = 0; lane < kLanes; lane += kHostAddresses) any |= negative_outside(lane);
  if (!mask_of(any < 0)) return lanes;
  u64 outside = 0;
  for (int lane = 0; lane < kLanes; lane += kHostAddresses) {
    outside |= mask_of(negative_outside(lane) < 0) << lane;
  }
  return lanes & ~outside;
}

[[gnu::always_inline]] bool is_coalesced(const Transfer& transfer, u64 lanes) {
  if (lanes != kAllLanes || transfer.address[1] - transfer.address[0] != transfer.bytes)
    return false;
  using TwoQuads = Vector<i64, 8>;
  const TwoQuads steps = TwoQuads{0, 1, 2, 3, 0, 1, 2, 3} * i64(transfer.bytes);
  TwoQuads strays = 0;
#pragma unroll
  for (int lane = 0; lane < kLanes; lane += 8) {
    const TwoQuads each = *reinterpret_cast<const TwoQuads*>(transfer.address + lane);
    strays |= (each - __builtin_shufflevector(each, each, 0, 0, 0, 0, 4, 4, 4, 4)) ^ steps;
  }
  return !mask_of(strays != 0);
}

template <Direction kDirection>
void copy(const Access& access) {
  if (access.bytes > kMaxLaneBytes) {
    std::memcpy(access.data, access.memory(0), access.bytes);  // a wide scalar load
  } else {
    with_width(access.bytes, [&]<u32 kBytes>() { copy<kBytes, kDirection>(access, access.data); });
  }
}

// An atomic on a dword of which only the first bytes exist. The rest count as zeros, and must stay.
bool apply_atomic_to_part(Wave& wave, const Instruction& in, const Access& access,
                          AtomicUpdate update) {
  bool changed = false;
  for (int lane : LanesOf{access.lanes}) {
    u32 word = 0;
    std::memcpy(&word, access.memory(lane), access.bytes);
    const u64 address = reinterpret_cast<u64>(&word);
    changed |=
        update({.lanes = 1, .address = &address, .data = access.data + lane * kMaxLaneBytes});
    std::memcpy(access.memory(lane), &word, access.bytes);
    if (!(word >> 8 * access.bytes)) continue;
    wave.report({access.space == Space::kLds ? "outside-lds" : "outside-global", in.index,
                 .lane = lane, .details = {access.address[lane], 4, u64(Direction::kAtomic)}});
  }
  return changed;
}

void perform(Wave& wave, const Instruction& in, const Access& access, AtomicUpdate update) {
  if (access.direction == Direction::kRead) copy<Direction::kRead>(access);
  if (wave.watcher) wave.watcher->access(wave, in, access);
  if (access.direction == Direction::kRead || wave.is_replica) return;

  bool changed = true;
  if (access.direction == Direction::kWrite) {
    copy<Direction::kWrite>(access);
  } else if (access.bytes < 4) {
    changed = apply_atomic_to_part(wave, in, access, update);
  } else {
    changed = update(access);
  }
  Workgroup& workgroup = *wave.workgroup;
  if (changed && access.space != Space::kScratch) ++workgroup.changes;
  if (changed && access.space == Space::kGlobal && workgroup.launch.ordered) {
    ++workgroup.launch.global_changes;
  }
}

[[gnu::always_inline]] Access describe(Space space, Transfer& transfer, u64 lanes) {
  return {.space = space,
          .direction = transfer.direction,
          .bytes = transfer.bytes,
          .lanes = lanes,
          .address = transfer.address,
          .data = reinterpret_cast<u8*>(transfer.data)};
}

// There are no atomics on bytes or halves, so they are made on the aligned dword around them.
// Allocators round sizes up, which makes that right on the last element too. Returns the lanes that
// do so, with their bytes that lie before `end`.
Access last_dword(Space space, const Instruction& in, Transfer& transfer, u64 outside, u64 end) {
  Access access = describe(space, transfer, 0);
  access.bytes = end % 4;
  const bool is_atomic =
      transfer.direction == Direction::kAtomic || in.has(Instruction::kPrecedesSwap);
  if (!is_atomic || transfer.bytes != 4 || !access.bytes) return access;
  for (int lane : LanesOf{outside}) {
    if (transfer.address[lane] != end - access.bytes) continue;
    access.lanes |= lane_bit(lane);
    if (transfer.direction == Direction::kRead) transfer.data[lane] = 0;
  }
  return access;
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

bool is_bet_open(const Wave& wave, const Instruction& in, const Access& access) {
  const Launch& launch = wave.workgroup->launch;
  if (access.direction == Direction::kRead) {
    return in.has(Instruction::kUnused) || launch.journal->note_read(wave, access);
  }
  if (access.direction == Direction::kAtomic && !launch.ordered) return false;
  return launch.journal->note_write(wave, access);
}

void mark_defined(Access& access, bool is_ordered) {
  u8* const states = access.allocation->undefined;
  const u64 *address = access.address, origin = access.allocation->address;
  for (int lane : LanesOf{is_ordered ? access.lanes : 0}) {
    access.first_writers |= u64{states[address[lane] - origin] != 0} << lane;
  }
  for_each_piece(access, [=]<u32 kBytes>(int lane) {
    std::memset(states + (address[lane] - origin), 0, kBytes);
  });
}

void mark_read(const Access& access) {
  const Allocation& allocation = *access.allocation;
  const auto mark = [lines = allocation.read_lines, size = allocation.size](u64 offset) {
    if (offset < size && !lines[offset / 64]) lines[offset / 64] = true;  // threads share these
  };
  const u32 bytes = access.bytes * (access.is_coalesced ? 4 : 1);
  for (int lane : LanesOf{access.is_coalesced ? kAllLanes / 0xF : access.lanes}) {
    const u64 offset = access.address[lane] - allocation.address;
    mark(offset);
    if (offset % 64 + bytes > 64) mark(offset + bytes - 1);
  }
}

// Whether the access may go ahead in this attempt.
bool admit(Wave& wave, const Instruction& in, Access& access) {
  if (wave.is_replica) return true;
  Workgroup& workgroup = *wave.workgroup;
  Launch& launch = workgroup.launch;
  if (access.direction != Direction::kRead && access.allocation->read_only) {
    const int lane = first_lane(access.lanes);
    wave.report({"input-modified", in.index, .lane = lane, .details = {access.address[lane]}});
  }
  if (access.direction != Direction::kWrite) {
    if (access.allocation->read_lines) mark_read(access);
    workgroup.sees_others |= access.direction == Direction::kAtomic ||
                             in.has(Instruction::kSc1 | Instruction::kGlc | Instruction::kPolls);
  }
  if (launch.journal && !is_bet_open(wave, in, access)) {
    wave.state = Wave::State::kAborted;
    return false;
  }
  if (access.allocation->undefined && access.direction == Direction::kWrite) {
    mark_defined(access, launch.ordered);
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

// Kernels go through memory in even steps, but in more streams than this CPU can follow.
[[gnu::always_inline]] void prefetch_next(Stream& stream, const Access& access) {
  constexpr u64 kCachedBytes = 1 << 18;
  if (access.lanes != kAllLanes || access.allocation->size < kCachedBytes) return;
  const u64 *address = access.address,
            step = address[0] - std::exchange(stream.address, address[0]);
  // Neighbouring lanes share lines, or else lanes 16 apart do, as in an MFMA's operands.
  const bool is_by_quad = address[3] - address[0] < 64;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    __builtin_prefetch(reinterpret_cast<const void*>(address[i << 2 * is_by_quad] + step), 0, 2);
  }
}

// Serves the lanes that `last_dword` picks, and returns the others.
u64 transfer_last_dwords(Wave& wave, const Instruction& in, Transfer& transfer, u64 outside) {
  for (int lane : LanesOf{outside}) {
    const Allocation* near = preceding(wave.workgroup->launch, transfer.address[lane]);
    if (transfer.address[lane] - near->address >= near->size) continue;
    Access access = last_dword(Space::kGlobal, in, transfer, outside, near->address + near->size);
    if (!access.lanes) continue;
    access.allocation = near;
    outside &= ~access.lanes;
    if (!admit(wave, in, access)) return 0;
    perform(wave, in, access, transfer.update);
  }
  return outside;
}

void transfer_outside_global(Wave& wave, const Instruction& in, Transfer& transfer, u64 outside) {
  outside = transfer_last_dwords(wave, in, transfer, outside);
  if (transfer.direction == Direction::kRead) outside = read_nearby(wave, in, transfer, outside);
  if (!outside) return;
  const Fault fault = out_of_bounds("outside-global", in, transfer, outside);
  if (is_wild(wave.workgroup->launch, fault.details[0])) {
    wave.abort(fault);
  } else {
    wave.report(fault);
  }
}

// The lanes that are not within LDS or scratch.
void transfer_outside(Space space, u8* base, u32 size, Wave& wave, const Instruction& in,
                      Transfer& transfer, u64 outside) {
  if (Access last = last_dword(space, in, transfer, outside, size);
      last.lanes && space == Space::kLds) {
    last.base = base;
    outside &= ~last.lanes;
    perform(wave, in, last, transfer.update);
  }
  if (outside && space == Space::kLds && transfer.direction == Direction::kRead) {
    const Allocation all = {0, size};
    Access stray = describe(space, transfer, outside);
    stray.allocation = &all;
    over_read("lds-over-read", wave, in, transfer, stray, base);
  } else if (outside) {
    const char* code = space == Space::kLds ? "outside-lds" : "outside-scratch";
    wave.report(out_of_bounds(code, in, transfer, outside));
  }
}

[[gnu::always_inline]] void transfer_within(Space space, u8* base, u32 size, Wave& wave,
                                            const Instruction& in, Transfer& transfer) {
  Access access = describe(space, transfer, lanes_within(transfer, transfer.lanes, 0, size));
  access.base = base;
  access.lane_stride = space == Space::kScratch ? size : 0;
  access.is_coalesced = space == Space::kLds && is_coalesced(transfer, access.lanes);
  if (const u64 outside = transfer.lanes & ~access.lanes) [[unlikely]]
    transfer_outside(space, base, size, wave, in, transfer, outside);
  if (access.lanes) perform(wave, in, access, transfer.update);
}

}  // namespace

void transfer_global(Wave& wave, const Instruction& in, Transfer& transfer) {
  Workgroup& workgroup = *wave.workgroup;
  Stream& stream = workgroup.streams[in.index % std::size(workgroup.streams)];
  const Allocation*& recent = stream.allocation;
  u64 outside = 0;
  for (u64 left = transfer.lanes; left;) {
    const int lane = first_lane(left);
    if (!recent || transfer.address[lane] - recent->address >= recent->size) {
      recent = preceding(workgroup.launch, transfer.address[lane]);
    }
    const u64 lanes = lanes_within(transfer, left, recent->address, recent->size);
    if (!has_lane(lanes, lane)) outside |= lane_bit(lane);
    left &= ~(lanes | lane_bit(lane));
    if (!lanes) continue;

    Access access = describe(Space::kGlobal, transfer, lanes);
    access.allocation = recent;
    access.is_coalesced = is_coalesced(transfer, lanes);
    if (!admit(wave, in, access)) return;
    perform(wave, in, access, transfer.update);
    prefetch_next(stream, access);
  }
  if (outside) [[unlikely]]
    transfer_outside_global(wave, in, transfer, outside);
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
