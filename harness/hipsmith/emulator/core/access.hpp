// What some lanes of a wave do to memory, and the loops that go over those bytes.
#pragma once

#include "lanes.hpp"

namespace hipsmith {

struct Allocation;

constexpr u32 kMaxLaneBytes = 16;

enum class Space : u8 { kGlobal, kLds, kScratch };
enum class Direction : u8 { kRead, kWrite, kAtomic };

// Some lanes touching one allocation, all within bounds. An instruction may make several: a load to
// LDS reads and then writes, ds_read2 reads twice, a flat access may reach all three spaces.
struct Access {
  Space space;
  Direction direction;
  u32 bytes;  // for each lane
  u64 lanes;
  const u64* address;  // by lane. In LDS an offset; in scratch an offset within the lane's own
  u8* data;            // what was read, or is about to be written
  u8* base;            // host address of address 0
  u32 lane_stride;     // between the lanes' scratch; 0 elsewhere
  const Allocation* allocation;  // in global memory
  bool is_coalesced;             // all lanes take part, and each quad's bytes are contiguous
  u64 first_writers;  // of a global store in an ordered launch: the lanes that replace garbage

  u8* value(int lane) const { return data + lane * max(bytes, u32{4}); }
  u8* memory(int lane) const {
    return reinterpret_cast<u8*>(reinterpret_cast<u64>(base) + address[lane] + lane * lane_stride);
  }
};

// Calls `function.operator()<bytes>()`, so that its loop over the lanes has a fixed width.
template <class Function>
[[gnu::always_inline]] inline void with_width(u32 bytes, Function function) {
  switch (bytes) {
    case 1:
      return function.template operator()<1>();
    case 2:
      return function.template operator()<2>();
    case 3:
      return function.template operator()<3>();
    case 4:
      return function.template operator()<4>();
    case 8:
      return function.template operator()<8>();
    case 12:
      return function.template operator()<12>();
    default:
      return function.template operator()<16>();
  }
}

// Calls `body.operator()<bytes>(first lane)` for each quad of a coalesced access, or else for each
// lane.
template <u32 kBytes, class Body>
[[gnu::always_inline]] inline void for_each_piece(const Access& access, Body body) {
  if (access.is_coalesced) {
#pragma clang loop vectorize(disable) unroll_count(4)
    for (int lane = 0; lane < kLanes; lane += 4) body.template operator()<4 * kBytes>(lane);
  } else {
    for_each_lane(access.lanes, [&](int lane) { body.template operator()<kBytes>(lane); });
  }
}

template <class Body>
[[gnu::always_inline]] inline void for_each_piece(const Access& access, Body body) {
  with_width(access.bytes, [&]<u32 kBytes>() { for_each_piece<kBytes>(access, body); });
}

// Copies each lane's bytes from memory to `data`, or the other way. `data` is laid out as in
// Access.
template <u32 kBytes, Direction kDirection>
[[gnu::always_inline]] inline void copy(const Access& access, u8* __restrict data) {
  const u64 base = reinterpret_cast<u64>(access.base), stride = access.lane_stride;
  const u64* address = access.address;
  const auto move = [=]<u32 kCount>(int lane, u64 skew = 0) {
    u8* memory = reinterpret_cast<u8*>(base + skew + address[lane]);
    u8* value = data + lane * max<u32>(kBytes, 4);
    constexpr bool kReads = kDirection == Direction::kRead;
    std::memcpy(kReads ? value : memory, kReads ? memory : value, kCount);
  };
  if (stride) {
    for_each_lane(access.lanes,
                  [=](int lane) { move.template operator()<kBytes>(lane, lane * stride); });
  } else if constexpr (kBytes < 4) {
    for_each_lane(access.lanes, [=](int lane) { move.template operator()<kBytes>(lane); });
  } else {
    for_each_piece<kBytes>(access, move);
  }
}

}  // namespace hipsmith
