#include "twins.hpp"

namespace hipsmith {

void Twins::start(const Wave& wave) {
  const Launch& launch = wave.workgroup->launch;
  const size_t bytes = (kScalarRegisters + launch.vector_registers) * sizeof(u64);
  std::memset(unset_, 0xFF, bytes);
  std::memset(differing_, 0, bytes);
  tainted_.add_all();
  const int filled = launch.user_scalar_count + __builtin_popcount(launch.workgroup_id_mask);
  for (int number = 0; number < filled; ++number) define(number, kAllLanes);
  constexpr int kWorkItemIds = kScalarRegisters;
  for (int number : {kExec, kExec + 1, kScc, kMode, kWorkItemIds}) define(number, kAllLanes);
}

void Twins::define(int number, u64 lanes) {
  if (!((unset_[number] &= ~lanes) | (differing_[number] &= ~lanes))) tainted_.remove(number);
}

u32 Twins::origin_of_operands(const Wave& wave, const Instruction& in, u64 lanes) {
  if (in.opcode->unit >= Unit::kVector && exec_differs()) {
    return origins_[differing_[kExec] ? kExec : kExec + 1];
  }
  const Operand* unset = nullptr;
  int unset_word = 0;
  for (const Operand& operand : in) {
    // DPP may leave active lanes of its destination as they are.
    if (!operand.is_register() || !(operand.access & Operand::kRead || in.lane_map)) continue;
    const u64 used = operand.file == File::kVector ? lanes : kAllLanes;
    for (int word = 0, first = register_number(operand); word < operand.count; ++word) {
      if (differing_[first + word] & used) return origins_[first + word];
      if (unset_[first + word] & used) unset = &operand, unset_word = word;
    }
  }
  if (unset) {
    wave.report({"unset-register", in.index, .lane = first_lane(lanes),
                 .details = {u64(unset - in.operands), u64(unset_word)}});
    return in.index;
  }
  for (const Operand& operand : in) {
    if (!operand.is_register() || !(operand.access & Operand::kWritten)) continue;
    for (int word = 0, first = register_number(operand); word < operand.count; ++word) {
      define(first + word, operand.file == File::kVector ? lanes : kAllLanes);
    }
  }
  return kNoInstruction;
}

void Twins::update(Twin& twin, u32 flip, const Wave& wave, int number) const {
  if (number < kScalarRegisters) {
    twin.wave.scalars[number] =
        differing_[number] ? twin.scalars[number] : wave.scalars[number] ^ (unset_[number] & flip);
    return;
  }
  const Lanes& real = wave.vectors[number - kScalarRegisters];
  Lanes& own = twin.vectors[number - kScalarRegisters];
  assign(own, real, ~differing_[number]);
  if (!unset_[number]) return;
  Lanes flipped;
  flipped.all() = real.all() ^ flip;
  assign(own, flipped, unset_[number]);
}

void Twins::execute(const Wave& wave, const Instruction& in, Watcher* const watchers[2]) {
  for (int which : {0, 1}) {
    Twin& twin = twins_[which];
    twin.vectors.resize(wave.vector_count);
    twin.wave = wave;
    twin.wave.vectors = twin.vectors.data();
    twin.wave.watcher = watchers[which];
    twin.wave.is_twin = true;
    const u32 flip = kFlips[which] * 0x01010101;
    for (int number : {kExec, kExec + 1}) update(twin, flip, wave, number);
    for (const Operand& operand : in) {
      for (int word = 0; operand.is_register() && word < operand.count; ++word) {
        update(twin, flip, wave, register_number(operand) + word);
      }
    }
    in.execute(twin.wave, in);
  }
}

void Twins::compare(const Wave& wave, const Instruction& in, u64 lanes, u32 origin) {
  // The twins always go the real wave's way. Under EXEC that is no use of the garbage yet: it only
  // picks the lanes, and what they compute is followed as usual.
  if (exec_differs()) {
    lanes = kAllLanes;
  } else if (wave.state != Wave::State::kAborted) {
    const auto &first = twins_[0].wave, &second = twins_[1].wave;
    if (first.state == Wave::State::kAborted || second.state == Wave::State::kAborted) {
      if (in.opcode->effect != Effect::kNone) wave.report({"garbage-address", in.index, origin});
    } else if (first.next != wave.next || second.next != wave.next) {
      wave.report({"garbage-branch", in.index, origin});
    }
  }

  // The twins make no atomic, so they have no result to compare.
  const bool atomic =
      in.opcode->effect == Effect::kAtomic || in.opcode->effect == Effect::kCompareSwap;
  for (const Operand& operand : in) {
    if (!operand.is_register() || !(operand.access & Operand::kWritten)) continue;
    const u64 written = operand.file == File::kVector ? lanes : kAllLanes;
    for (int word = 0; word < operand.count; ++word) {
      const int number = register_number(operand) + word, index = operand.index + word;
      u64 differing = 0;
      for (Twin& twin : twins_) {
        if (operand.file == File::kVector) {
          Lanes difference;
          difference.all() = twin.vectors[index].all() ^ wave.vectors[index].all();
          differing |= nonzero(difference) & written;
        } else if ((twin.scalars[index] = twin.wave.scalars[index]) != wave.scalars[index]) {
          differing = kAllLanes;
        }
      }
      define(number, written);
      if (!differing || atomic) continue;
      differing_[number] |= differing;
      origins_[number] = origin;
      tainted_.add(number);
    }
  }
}

}  // namespace hipsmith
