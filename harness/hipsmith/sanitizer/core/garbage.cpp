#include "garbage.hpp"

namespace hipsmith {
namespace {

// Where a lane's first byte is among the states of its memory.
u64 position(const Wave& wave, const Access& access, int lane) {
  if (access.space == Space::kGlobal) return access.address[lane] - access.allocation->address;
  return access.address[lane] + u64{access.lane_stride} * (wave.id * kLanes + lane);
}

const u8* stored(const Access& access, const u8* data, int lane) {
  const bool atomic = access.direction == Direction::kAtomic;
  return data + lane * (atomic ? kMaxLaneBytes : max<u32>(access.bytes, 4));
}

// Calls `visit(states of a lane's first byte)` for each lane.
template <class Visit>
[[gnu::always_inline]] void for_each_state(const u8* all, const Wave& wave, const Access& access,
                                           Visit visit) {
  const u64 *address = access.address, stride = access.lane_stride;
  const u64 origin = reinterpret_cast<u64>(all) + position(wave, access, 0) - address[0];
  for_each_lane(access.lanes, [&](int lane) {
    visit(reinterpret_cast<u8*>(origin + address[lane] + lane * stride));
  });
}

}  // namespace

u8 Garbage::TwinMemory::flip_for(u8 state) const {
  if (state == kNeverWritten) return flip;
  return flip & ((state & kLowNibble ? 0x0F : 0) | (state & kHighNibble ? 0xF0 : 0));
}

void Garbage::TwinMemory::access(Wave& twin, const Instruction&, const Access& access) {
  if (access.direction != Direction::kRead) {
    Store& store = stores.emplace_back(Store{access.space, access.lanes});
    std::memcpy(store.address, access.address, sizeof store.address);
    std::memcpy(store.data, access.data, sizeof store.data);
  } else if (const u8* states = garbage->states(access)) {
    for (int lane : LanesOf{access.lanes}) {
      const u8* state = states + position(twin, access, lane);
      for (u32 i = 0; i < access.bytes; ++i) access.value(lane)[i] ^= flip_for(state[i]);
    }
  }
}

void Garbage::TwinMemory::over_read(Wave&, const Instruction&, const Access& access) {
  const u8* states = garbage->states(access);
  for (int lane : LanesOf{access.lanes}) {
    for (u32 i = 0; i < access.bytes; ++i) {
      const u64 offset = access.address[lane] + i - access.allocation->address;
      const bool inside = offset < access.allocation->size;
      access.value(lane)[i] ^= !inside ? flip : states ? flip_for(states[offset]) : 0;
    }
  }
}

const u8* Garbage::TwinMemory::counterpart(const Access& real, int lane) const {
  for (const Store& store : stores) {
    if (store.space == real.space && has_lane(store.lanes, lane) &&
        store.address[lane] == real.address[lane]) {
      return stored(real, store.data, lane);
    }
  }
  return nullptr;
}

Garbage::Garbage(const Workgroup& workgroup)
    : workgroup_(workgroup), twins_(workgroup.waves.size()) {
  lds_.states.resize(workgroup.lds.size());
  scratch_.states.resize(workgroup.waves.size() * kLanes * workgroup.launch.scratch_bytes);
  for (int which : {0, 1}) {
    twin_memories_[which].garbage = this;
    twin_memories_[which].flip = kFlips[which];
  }
}

void Garbage::start() {
  std::memset(lds_.states.data(), kNeverWritten, lds_.states.size());
  // The compiler itself copies unset parts of structures through scratch, so it starts as defined.
  std::memset(scratch_.states.data(), kDefined, scratch_.states.size());
  for (const Wave& wave : workgroup_.waves) twins_[wave.id].start(wave);
}

u8* Garbage::states(const Access& access) {
  if (access.space == Space::kGlobal) return access.allocation->undefined;
  Marks& own = marks(access.space);
  return access.space == Space::kScratch && own.origins.empty() ? nullptr : own.states.data();
}

void Garbage::before(const Wave& wave, const Instruction& in, bool ignores_exec) {
  const u64 lanes = ignores_exec ? kAllLanes : wave.exec();
  const u32 origin = twins_[wave.id].origin_of_operands(wave, in, lanes);
  if (origin != kNoInstruction) run_twins(wave, in, lanes, origin);
}

void Garbage::run_twins(const Wave& wave, const Instruction& in, u64 lanes, u32 origin) {
  origin_ = origin;
  if (twins_ran_) return;
  for (TwinMemory& memory : twin_memories_) memory.stores.clear();
  Watcher* const watchers[] = {&twin_memories_[0], &twin_memories_[1]};
  twins_[wave.id].execute(wave, in, watchers);
  twins_ran_ = true;
  lanes_ = lanes;
}

// A load has not written its registers yet, so the twins can still start from them.
void Garbage::over_read(const Wave& wave, const Instruction& in) {
  run_twins(wave, in, wave.exec(), in.index);
}

void Garbage::access(const Wave& wave, const Instruction& in, const Access& access) {
  if (access.direction == Direction::kRead) return check_read(wave, in, access);
  if (access.direction == Direction::kAtomic) {
    check_atomic(wave, in, access);
  } else if (access.space == Space::kGlobal) {
    // An output that stays partly unwritten is blamed on the stores that wrote the rest.
    const int lane = first_lane(access.lanes);
    if (states(access))
      wave.report({"stored", in.index, .lane = lane, .details = {access.address[lane]}});
  } else if (u8* all = states(access)) {
    with_width(access.bytes, [&]<u32 kBytes>() {
      for_each_state(all, wave, access, [](u8* states) { std::memset(states, kDefined, kBytes); });
    });
  }
  if (twins_ran_) mark_written(wave, in, access);
}

void Garbage::check_read(const Wave& wave, const Instruction& in, const Access& access) {
  const u8* all = states(access);
  if (!all) return;
  bool suspect = access.bytes > kMaxLaneBytes;
  with_width(access.bytes, [&]<u32 kBytes>() {
    u64 found[2] = {};
    for_each_state(all, wave, access, [&](const u8* states) {
      u64 words[2] = {};
      std::memcpy(words, states, kBytes);
      found[0] |= words[0], found[1] |= words[1];
    });
    suspect |= found[0] || found[1];
  });
  if (!suspect) return;

  for (int lane : LanesOf{access.lanes}) {
    const u64 first = position(wave, access, lane);
    for (u64 byte = first; byte < first + access.bytes; ++byte) {
      if (!all[byte]) continue;
      const bool inherited = all[byte] != kNeverWritten && access.space != Space::kGlobal;
      if (!inherited) {
        wave.report(
            {"garbage-read", in.index, .lane = lane,
             .details = {access.address[lane] + byte - first, u64(access.space), all[byte]}});
      }
      // A wait loops under EXEC, so the twins would never part from it. It is a use in itself.
      if (in.has(Instruction::kPolls) && all[first] == kNeverWritten) {
        wave.report({"garbage-branch", in.index, in.index});
      }
      const u32 origin = inherited ? marks(access.space).origins[byte / 4] : in.index;
      return run_twins(wave, in, wave.exec(), origin);
    }
  }
}

void Garbage::check_atomic(const Wave& wave, const Instruction& in, const Access& access) {
  u8* all = states(access);
  if (!all) return;
  const bool replaces =
      std::strstr(in.opcode->name, "_swap") || std::strstr(in.opcode->name, "wrxchg");
  for (int lane : LanesOf{access.lanes}) {
    u8* state = all + position(wave, access, lane);
    if (!std::memchr(state, kNeverWritten, access.bytes)) continue;
    std::memset(state, kDefined, access.bytes);
    if (replaces) continue;
    wave.report({"garbage-atomic", in.index, .lane = lane,
                 .details = {access.address[lane], u64(access.space), kNeverWritten}});
  }
}

void Garbage::mark_written(const Wave& wave, const Instruction& in, const Access& access) {
  const bool global = access.space == Space::kGlobal;
  for (int lane : LanesOf{access.lanes}) {
    const u8* real = stored(access, access.data, lane);
    Vector<u8, kMaxLaneBytes> differences = 0;
    for (const TwinMemory& twin : twin_memories_) {
      const u8* other = twin.counterpart(access, lane);
      for (u32 i = 0; i < access.bytes; ++i) differences[i] |= other ? other[i] ^ real[i] : 0xFF;
    }
    if (!__builtin_reduce_or(differences)) continue;

    if (global) {
      wave.report(
          {"garbage-stored", in.index, origin_, .lane = lane, .details = {access.address[lane]}});
    } else {
      marks(access.space).origins.resize(marks(access.space).states.size() / 4 + 1);
    }
    u8* all = states(access);
    for (u32 i = 0; all && i < access.bytes; ++i) {
      if (!differences[i]) continue;
      const u64 byte = position(wave, access, lane) + i;
      all[byte] =
          (differences[i] & 0x0F ? kLowNibble : 0) | (differences[i] >> 4 ? kHighNibble : 0);
      if (!global) marks(access.space).origins[byte / 4] = origin_;
    }
  }
}

}  // namespace hipsmith
