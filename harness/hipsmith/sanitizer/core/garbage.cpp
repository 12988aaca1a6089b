#include "garbage.hpp"

#include <algorithm>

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

// Calls `visit.operator()<bytes>(their states)` for each piece of an access.
template <class Visit>
[[gnu::always_inline]] void for_each_state(u8* all, const Wave& wave, const Access& access,
                                           Visit visit) {
  const u64 *address = access.address, stride = access.lane_stride;
  const u64 origin = reinterpret_cast<u64>(all) + position(wave, access, 0) - address[0];
  for_each_piece(access, [&]<u32 kBytes>(int lane) {
    visit.template operator()<kBytes>(
        reinterpret_cast<u8*>(origin + address[lane] + lane * stride));
  });
}

}  // namespace

u8 Garbage::ReplicaMemory::flip_for(u8 state) const {
  if (state == kNeverWritten) return flip;
  return flip & ((state & kLowNibble ? 0x0F : 0) | (state & kHighNibble ? 0xF0 : 0));
}

void Garbage::ReplicaMemory::access(Wave& replica, const Instruction&, const Access& access) {
  if (access.direction != Direction::kRead) {
    Store& store = stores.emplace_back(Store{access.space, access.lanes});
    std::memcpy(store.address, access.address, sizeof store.address);
    std::memcpy(store.data, access.data, sizeof store.data);
  } else if (const u8* states = garbage->states(access)) {
    for (int lane : LanesOf{access.lanes}) {
      const u8* state = states + position(replica, access, lane);
      for (u32 i = 0; i < access.bytes; ++i) access.value(lane)[i] ^= flip_for(state[i]);
    }
  }
}

void Garbage::ReplicaMemory::over_read(Wave&, const Instruction&, const Access& access) {
  const u8* states = garbage->states(access);
  for (int lane : LanesOf{access.lanes}) {
    for (u32 i = 0; i < access.bytes; ++i) {
      const u64 offset = access.address[lane] + i - access.allocation->address;
      const bool inside = offset < access.allocation->size;
      access.value(lane)[i] ^= !inside ? flip : states ? flip_for(states[offset]) : 0;
    }
  }
}

const u8* Garbage::ReplicaMemory::counterpart(const Access& real, int lane) const {
  for (const Store& store : stores) {
    if (store.space == real.space && has_lane(store.lanes, lane) &&
        store.address[lane] == real.address[lane]) {
      return stored(real, store.data, lane);
    }
  }
  return nullptr;
}

Garbage::Garbage(const Workgroup& workgroup)
    : unset_at_entry_(RegisterTaint::unset_at_entry(workgroup.launch)),
      taints_(workgroup.waves.size()) {
  lds_.states.resize(workgroup.lds.size());
  scratch_.states.resize(workgroup.waves.size() * kLanes * workgroup.launch.scratch_bytes);
  for (int which : {0, 1}) {
    replica_memories_[which].garbage = this;
    replica_memories_[which].flip = kFlips[which];
  }
}

void Garbage::start() {
  std::memset(lds_.states.data(), kNeverWritten, lds_.states.size());
  // The compiler itself copies unset parts of structures through scratch, so it starts as defined.
  if (!scratch_.origins.empty())
    std::memset(scratch_.states.data(), kDefined, scratch_.states.size());
  lds_.origins.clear();
  scratch_.origins.clear();
  for (RegisterTaint& taint : taints_) taint.start(unset_at_entry_);
}

u8* Garbage::states(const Access& access) {
  if (access.space == Space::kGlobal) return access.allocation->undefined;
  Marks& own = marks(access.space);
  return access.space == Space::kScratch && own.origins.empty() ? nullptr : own.states.data();
}

void Garbage::before(const Wave& wave, const Instruction& in, bool ignores_exec) {
  const u64 lanes = ignores_exec ? kAllLanes : wave.exec();
  const u32 origin = taints_[wave.id].origin_of_operands(wave, in, lanes);
  if (origin != kNoInstruction) run_replicas(wave, in, lanes, origin);
}

void Garbage::run_replicas(const Wave& wave, const Instruction& in, u64 lanes, u32 origin) {
  origin_ = origin;
  if (replicas_ran_) return;
  for (ReplicaMemory& memory : replica_memories_) memory.stores.clear();
  Watcher* const watchers[] = {&replica_memories_[0], &replica_memories_[1]};
  taints_[wave.id].execute(wave, in, watchers);
  replicas_ran_ = true;
  lanes_ = lanes;
}

// A load has not written its registers yet, so the replicas can still start from them.
void Garbage::over_read(const Wave& wave, const Instruction& in) {
  run_replicas(wave, in, wave.exec(), in.index);
}

bool Garbage::is_defined(const Wave& wave, const Access& access) {
  u8* all = states(access);
  if (!all) return true;
  if (access.bytes > kMaxLaneBytes) return is_defined(wave, access, 0);
  Vector<u64, 2> found = 0;
  for_each_state(all, wave, access, [&]<u32 kBytes>(const u8* states) {
    Vector<u64, 2> parts[(kBytes + 15) / 16] = {};
    std::memcpy(parts, states, kBytes);
    for (const auto& part : parts) found |= part;
  });
  return !__builtin_reduce_or(found);
}

bool Garbage::is_defined(const Wave& wave, const Access& access, int lane) {
  const u8* first = states(access) + position(wave, access, lane);
  return std::all_of(first, first + access.bytes, [](u8 state) { return state == kDefined; });
}

void Garbage::access(const Wave& wave, const Instruction& in, const Access& access,
                     bool is_defined) {
  if (access.direction == Direction::kRead) {
    if (!is_defined) read_garbage(wave, in, access);
    return;
  }
  if (access.direction == Direction::kAtomic) {
    if (!is_defined) check_atomic(wave, in, access);
  } else if (access.space == Space::kGlobal) {
    // An output that stays partly unwritten is blamed on the stores that wrote the rest.
    const int lane = first_lane(access.lanes);
    if (states(access))
      wave.report({"stored", in.index, .lane = lane, .details = {access.address[lane]}});
  } else if (!is_defined) {
    for_each_state(states(access), wave, access,
                   []<u32 kBytes>(u8* states) { std::memset(states, kDefined, kBytes); });
  }
  if (replicas_ran_) mark_written(wave, in, access);
}

void Garbage::read_garbage(const Wave& wave, const Instruction& in, const Access& access) {
  const u8* all = states(access);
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
      // A wait loops under EXEC, so the replicas would never part from it. It is a use in itself.
      if (in.has(Instruction::kPolls) && all[first] == kNeverWritten) {
        wave.report({"garbage-branch", in.index, in.index});
      }
      const u32 origin = inherited ? marks(access.space).origins[byte / 4] : in.index;
      return run_replicas(wave, in, wave.exec(), origin);
    }
  }
}

void Garbage::check_atomic(const Wave& wave, const Instruction& in, const Access& access) {
  u8* all = states(access);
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
    for (const ReplicaMemory& replica : replica_memories_) {
      const u8* other = replica.counterpart(access, lane);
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
