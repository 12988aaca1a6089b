#include "taint.hpp"

namespace hipsmith {

namespace {

constexpr int kExecNumbers[] = {scalar_number(kExec), scalar_number(kExec + 1)};

}  // namespace

RegisterSet RegisterTaint::unset_at_entry(const Launch& launch) {
  RegisterSet unset = RegisterSet::all();
  const int filled = launch.user_scalar_count + __builtin_popcount(launch.workgroup_id_mask);
  for (int index = 0; index < filled; ++index) unset.remove(scalar_number(index));
  for (int index : {kExec, kExec + 1, kScc, kMode}) unset.remove(scalar_number(index));
  unset.remove(0);  // the work-item's id
  return unset;
}

void RegisterTaint::set_taint(int number, Taint taint) {
  if (!(taint.unset | taint.differing)) return tainted_.remove(number);
  tainted_.add(number);
  written_.add(number);
  taints_[number] = taint;
}

void RegisterTaint::define(int number, u64 lanes) {
  if (!tainted_.has(number)) return;
  const auto [unset, differing] = taint(number);
  set_taint(number, {unset & ~lanes, differing & ~lanes});
}

bool RegisterTaint::clears_lanes(const RegisterUse& use, u64 exec) {
  const RegisterSet doubtful = tainted_ & use.reads;
  if (doubtful.has_scalars()) return false;
  u64 lanes = 0;
  doubtful.for_each_vector([&](int number) {
    lanes |= written_.has(number) ? taints_[number].unset | taints_[number].differing : kAllLanes;
  });
  if (lanes & exec) return false;

  RegisterSet cleaned = use.writes;
  const RegisterSet changed = tainted_ & use.writes;
  changed.for_each_vector([&](int number) {
    Taint& taint = taints_[number];
    if (!written_.has(number)) taint = {kAllLanes, 0};
    if ((taint.unset &= ~exec) | (taint.differing &= ~exec)) cleaned.remove(number);
  });
  written_ = written_ | changed;
  tainted_ = tainted_ - cleaned;
  return true;
}

int RegisterTaint::differing_exec() const {
  for (int number : kExecNumbers) {
    if (taint(number).differing) return number;
  }
  return 0;
}

u32 RegisterTaint::origin_of_operands(const Wave& wave, const Instruction& in, u64 lanes) {
  if (const int exec = differing_exec(); exec && in.opcode->unit >= Unit::kVector) {
    return origins_[exec];
  }
  const Operand* unset = nullptr;
  int unset_word = 0;
  for (const Operand& operand : in) {
    if (!operand.is_register() || !is_read(in, operand)) continue;
    const u64 used = operand.file == File::kVector ? lanes : kAllLanes;
    for (int word = 0, first = register_number(operand); word < operand.count; ++word) {
      const Taint found = taint(first + word);
      if (found.differing & used) return origins_[first + word];
      if (found.unset & used) unset = &operand, unset_word = word;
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

void RegisterTaint::update(Replica& replica, u32 flip, const Wave& wave, int number) const {
  const auto [unset, differing] = taint(number);
  if (is_scalar(number)) {
    const int index = number - scalar_number(0);
    replica.wave.scalars[index] =
        differing ? replica.scalars[index] : wave.scalars[index] ^ (unset & flip);
    return;
  }
  const Lanes& real = wave.vectors[number];
  Lanes& own = replica.vectors[number];
  assign(own, real, ~differing);
  if (!unset) return;
  Lanes flipped;
  flipped.all() = real.all() ^ flip;
  assign(own, flipped, unset);
}

void RegisterTaint::execute(const Wave& wave, const Instruction& in, Watcher* const watchers[2]) {
  for (int which : {0, 1}) {
    Replica& replica = replicas_[which];
    replica.vectors.resize(wave.vector_count);
    replica.wave = wave;
    replica.wave.vectors = replica.vectors.data();
    replica.wave.watcher = watchers[which];
    replica.wave.is_replica = true;
    const u32 flip = kFlips[which] * 0x01010101;
    for (int number : kExecNumbers) update(replica, flip, wave, number);
    for (const Operand& operand : in) {
      for (int word = 0; operand.is_register() && word < operand.count; ++word) {
        update(replica, flip, wave, register_number(operand) + word);
      }
    }
    in.execute(replica.wave, in);
  }
}

void RegisterTaint::compare(const Wave& wave, const Instruction& in, u64 lanes, u32 origin) {
  // The replicas always go the real wave's way. Under EXEC that is no use of the garbage yet: it
  // only picks the lanes, and what they compute is followed as usual.
  if (differing_exec()) {
    lanes = kAllLanes;
  } else if (wave.state != Wave::State::kAborted) {
    const auto &first = replicas_[0].wave, &second = replicas_[1].wave;
    if (first.state == Wave::State::kAborted || second.state == Wave::State::kAborted) {
      if (in.opcode->effect != Effect::kNone) wave.report({"garbage-address", in.index, origin});
    } else if (first.next != wave.next || second.next != wave.next) {
      wave.report({"garbage-branch", in.index, origin});
    }
  }

  // The replicas make no atomic, so they have no result to compare.
  const bool atomic =
      in.opcode->effect == Effect::kAtomic || in.opcode->effect == Effect::kCompareSwap;
  for (const Operand& operand : in) {
    if (!operand.is_register() || !(operand.access & Operand::kWritten)) continue;
    const u64 written = operand.file == File::kVector ? lanes : kAllLanes;
    for (int word = 0; word < operand.count; ++word) {
      const int number = register_number(operand) + word, index = operand.index + word;
      u64 differing = 0;
      for (Replica& replica : replicas_) {
        if (operand.file == File::kVector) {
          Lanes difference;
          difference.all() = replica.vectors[index].all() ^ wave.vectors[index].all();
          differing |= nonzero(difference) & written;
        } else if ((replica.scalars[index] = replica.wave.scalars[index]) != wave.scalars[index]) {
          differing = kAllLanes;
        }
      }
      define(number, written);
      if (!differing || atomic) continue;
      set_taint(number, {taint(number).unset, taint(number).differing | differing});
      origins_[number] = origin;
    }
  }
}

}  // namespace hipsmith
