#include "garbage.hpp"

namespace hipsmith {
namespace {

// Unwritten memory holds 0xFF: NaN, or -1. The twins see 0x00 and 0x7E, a huge positive number,
// so garbage shows whether it is added, tested or put through a maximum.
constexpr u8 kFlips[] = {0xFF, 0x81};

constexpr int kRegisters = kScalarRegisters + kVectorRegisters;

int number(const Operand& operand, int word) {
  return (operand.file == File::kVector) * kScalarRegisters + operand.index + word;
}

const u8* stored(const Access& access, const u8* data, int lane) {
  const bool atomic = access.direction == Direction::kAtomic;
  return data + lane * (atomic ? kMaxLaneBytes : max<u32>(access.bytes, 4));
}

template <u32 kBytes>
bool any_set(const u8* bytes) {
  u64 words[2] = {};
  std::memcpy(words, bytes, kBytes);
  return words[0] | words[1];
}

// Calls `function.operator()<bytes>()`, so that its loop has a fixed width.
template <class Function>
void with_width(u32 bytes, Function function) {
  switch (bytes) {
    case 1:
      return function.template operator()<1>();
    case 2:
      return function.template operator()<2>();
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

}  // namespace

struct Garbage::Twin : Watcher {
  struct Store {
    Space space;
    u64 lanes;
    u64 address[kLanes];
    u8 data[kLanes * kMaxLaneBytes];
  };

  Garbage* garbage;
  u8 flip;
  Wave wave = {};
  std::vector<Lanes> vectors;
  std::vector<Store> stores;  // of the current instruction

  void access(Wave& twin, const Instruction&, const Access& access) override {
    if (access.direction != Direction::kRead) {
      Store& store = stores.emplace_back(Store{access.space, access.lanes});
      std::memcpy(store.address, access.address, sizeof store.address);
      std::memcpy(store.data, access.data, sizeof store.data);
    } else if (const u8* states = garbage->states(access)) {
      for (int lane : LanesOf{access.lanes}) {
        const u8* state = states + garbage->position(twin, access, lane);
        for (u32 i = 0; i < access.bytes; ++i) access.value(lane)[i] ^= state[i] ? flip : 0;
      }
    }
  }

  // What this twin stored where the real lane stores; null if it stored elsewhere or not at all.
  const u8* counterpart(const Access& real, int lane) const {
    for (const Store& store : stores) {
      if (store.space == real.space && has_lane(store.lanes, lane) &&
          store.address[lane] == real.address[lane]) {
        return stored(real, store.data, lane);
      }
    }
    return nullptr;
  }
};

struct Garbage::Twins {
  Twin each[2];
  std::bitset<kRegisters> differs;  // the twins' other registers are out of date, and never read
  u32 origins[kRegisters];

  bool exec_differs() const { return differs[kExec] || differs[kExec + 1]; }
};

Garbage::Garbage(const Workgroup& workgroup) {
  lds_.states.resize(workgroup.lds.size());
  scratch_.states.resize(workgroup.waves.size() * kLanes * workgroup.launch.scratch_bytes);
}

Garbage::~Garbage() = default;

void Garbage::start() {
  std::memset(lds_.states.data(), kNeverWritten, lds_.states.size());
  // The compiler itself copies unset parts of structures through scratch, so it starts as defined.
  std::memset(scratch_.states.data(), kDefined, scratch_.states.size());
  for (int wave : LanesOf{tainted_waves_}) twins_[wave]->differs.reset();
  tainted_waves_ = 0;
}

u64 Garbage::position(const Wave& wave, const Access& access, int lane) const {
  if (access.space == Space::kGlobal) return access.address[lane] - access.allocation->address;
  return access.address[lane] + u64{access.lane_stride} * (wave.id * kLanes + lane);
}

u8* Garbage::states(const Access& access) {
  if (access.space == Space::kGlobal) return access.allocation->undefined;
  Marks& own = marks(access.space);
  return access.space == Space::kScratch && own.origins.empty() ? nullptr : own.states.data();
}

void Garbage::rehearse_if_tainted(const Wave& wave, const Instruction& in) {
  const Twins& twins = *twins_[wave.id];
  u32 origin = kNoInstruction;
  if (in.opcode->unit >= Unit::kVector && twins.exec_differs()) {
    origin = twins.origins[twins.differs[kExec] ? kExec : kExec + 1];
  }
  for (const Operand& operand : in) {
    for (int word = 0; operand.is_register() && word < operand.count; ++word) {
      if (twins.differs[number(operand, word)]) origin = twins.origins[number(operand, word)];
    }
  }
  if (origin != kNoInstruction) rehearse(wave, in, origin);
}

void Garbage::rehearse(const Wave& wave, const Instruction& in, u32 origin) {
  if (!twins_[wave.id]) twins_[wave.id].reset(new Twins);
  Twins& twins = *twins_[wave.id];
  for (Twin& twin : twins.each) {
    twin.garbage = this;
    twin.flip = kFlips[&twin - twins.each];
    twin.vectors.resize(wave.workgroup->launch.vector_registers);
    twin.stores.clear();

    Wave copy = wave;
    copy.vectors = twin.vectors.data();
    copy.watcher = &twin;
    copy.rehearses = true;
    for (int index = 0; index < kScalarRegisters; ++index) {
      if (twins.differs[index]) copy.scalars[index] = twin.wave.scalars[index];
    }
    for (const Operand& operand : in) {
      for (int word = 0; operand.file == File::kVector && word < operand.count; ++word) {
        if (twins.differs[number(operand, word)]) continue;
        copy.registers(operand)[word] = wave.registers(operand)[word];
      }
    }
    twin.wave = copy;
    in.execute(twin.wave, in);
  }
  rehearsed_ = true;
  origin_ = origin;
}

void Garbage::compare(const Wave& wave, const Instruction& in) {
  rehearsed_ = false;
  Twins& twins = *twins_[wave.id];
  // The twins always go the real wave's way. Under EXEC that is no use of the garbage yet: it only
  // picks the lanes, and what they compute is followed as usual.
  const bool diverged =
      twins.each[0].wave.next != wave.next || twins.each[1].wave.next != wave.next;
  if (diverged && !twins.exec_differs()) wave.report({"garbage-branch", in.index, origin_});

  const bool atomic =
      in.opcode->effect == Effect::kAtomic || in.opcode->effect == Effect::kCompareSwap;
  for (const Operand& operand : in) {
    if (!operand.is_register() || !(operand.access & Operand::kWritten)) continue;
    for (int word = 0; word < operand.count; ++word) {
      bool differs = false;
      for (const Twin& twin : twins.each) {
        differs |=
            operand.file == File::kVector
                ? std::memcmp(twin.wave.registers(operand) + word, wave.registers(operand) + word,
                              sizeof(Lanes))
                : twin.wave.scalars[operand.index + word] != wave.scalars[operand.index + word];
      }
      // The twins make no atomic, so they have no result to compare.
      twins.differs[number(operand, word)] = differs && !atomic;
      twins.origins[number(operand, word)] = origin_;
    }
  }
  tainted_waves_ = (tainted_waves_ & ~(1u << wave.id)) | twins.differs.any() << wave.id;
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
      for (int lane : LanesOf{access.lanes})
        std::memset(all + position(wave, access, lane), kDefined, kBytes);
    });
  }
  if (rehearsed_) mark_written(wave, in, access);
}

void Garbage::check_read(const Wave& wave, const Instruction& in, const Access& access) {
  const u8* all = states(access);
  if (!all) return;
  bool suspect = access.bytes > kMaxLaneBytes;
  with_width(access.bytes, [&]<u32 kBytes>() {
    for (int lane : LanesOf{access.lanes})
      suspect |= any_set<kBytes>(all + position(wave, access, lane));
  });
  if (!suspect) return;

  for (int lane : LanesOf{access.lanes}) {
    const u64 first = position(wave, access, lane);
    for (u64 byte = first; byte < first + access.bytes; ++byte) {
      if (!all[byte]) continue;
      const bool inherited = all[byte] == kComputedFromGarbage && access.space != Space::kGlobal;
      if (!inherited) {
        wave.report(
            {"garbage-read", in.index, .lane = lane,
             .details = {access.address[lane] + byte - first, u64(access.space), all[byte]}});
      }
      // A wait loops under EXEC, so the twins would never part from it. It is a use in itself.
      if (in.has(Instruction::kPolls) && all[first] == kNeverWritten) {
        wave.report({"garbage-branch", in.index, in.index});
      }
      origin_ = inherited ? marks(access.space).origins[byte / 4] : in.index;
      // The load has not written its registers yet, so the twins can still start from them.
      if (!rehearsed_) rehearse(wave, in, origin_);
      return;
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
    u32 differing_bytes = 0;
    for (const Twin& twin : twins_[wave.id]->each) {
      const u8* other = twin.counterpart(access, lane);
      for (u32 i = 0; i < access.bytes; ++i)
        differing_bytes |= (!other || other[i] != real[i]) << i;
    }
    if (!differing_bytes) continue;

    if (global) {
      wave.report(
          {"garbage-stored", in.index, origin_, .lane = lane, .details = {access.address[lane]}});
    } else {
      marks(access.space).origins.resize(marks(access.space).states.size() / 4 + 1);
    }
    u8* all = states(access);
    for (int i : LanesOf{all ? differing_bytes : 0}) {
      const u64 byte = position(wave, access, lane) + i;
      all[byte] = kComputedFromGarbage;
      if (!global) marks(access.space).origins[byte / 4] = origin_;
    }
  }
}

}  // namespace hipsmith
