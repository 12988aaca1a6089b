#include "recorder.hpp"

#include "memory.hpp"

namespace hipsmith {
namespace {

// The operand that a store or an atomic takes its data from.
int data_slot(const Instruction& in) {
  if (is_named(in, "buffer_") || is_named(in, "addtid")) return 0;
  const bool returns = in.operands[0].access & Operand::kWritten;
  return 1 + returns + is_named(in, "ds_cmpst");
}

// A counter says whose turn it is, and carries no data from one workgroup to the next.
bool is_counter(const Instruction& in) {
  return in.opcode->effect == Effect::kAtomic && in.operands[0].access & Operand::kWritten &&
         !is_named(in, "_f") && !is_named(in, "_bf");
}

class Recording final : public Watcher {
 public:
  Recording(Recorder& recorder, Workgroup& workgroup)
      : recorder_(recorder), history_(recorder.history), workgroup_(workgroup) {}

  void start() override {
    key_ = {recorder_.launch, workgroup_.id};
    last_writer_ = 0;
    is_traced_ = history_.traced.count(key_);
    if (!is_traced_) return;
    const Launch& launch = workgroup_.launch;
    lds_.assign(launch.lds_bytes, {Origin::kUnwritten});
    scratch_.assign(workgroup_.waves.size() * kLanes * launch.scratch_bytes, {});
    for (const Wave& wave : workgroup_.waves) {
      Registers& now = registers_[wave.id] = {};
      for (int index = 0; index < kScalarRegisters; ++index) {
        now.scalars[index] = add_value({Value::kAtEntry}, &wave.scalars[index]);
      }
      now.vectors[0] = add_value({.step = Value::kAtEntry, .is_vector = true}, wave.vectors->value);
    }
  }

  u32 skippable(Wave&, const Instruction& in) override { return is_traced_ ? 0 : in.alu_run; }

  void access(Wave& wave, const Instruction& in, const Access& access) override {
    if (history_.is_full()) return;
    const bool is_global = access.space == Space::kGlobal;
    if (is_global && access.direction != Direction::kWrite) note_producers(in, access);
    if (is_traced_ && access.direction != Direction::kWrite) read(wave, in, access);
    if (is_global && access.direction != Direction::kRead) note_store(wave, in, access);
    if (is_traced_ && access.direction != Direction::kRead) write(wave, in, access);
    ++accesses_;
  }

  void over_read(Wave& wave, const Instruction& in, const Access& access) override {
    if (is_traced_) read(wave, in, access);
  }

  void after(Wave& wave, const Instruction& in) override {
    for (auto [copy, byte] : stored_) *copy = *byte;
    stored_.clear();
    accesses_ = 0;
    if (is_traced_ && !history_.is_full()) add_step(wave, in);
    loaded_.clear();
  }

 private:
  // The value that each register holds.
  struct Registers {
    u32 scalars[kScalarRegisters], vectors[kVectorRegisters];

    u32* of(const Operand& operand) {
      return (operand.file == File::kVector ? vectors : scalars) + operand.index;
    }
  };

  u32 add_value(Value value, const u32* contents) {
    value.contents = history_.contents.size();
    history_.contents.insert(history_.contents.end(), contents,
                             contents + (value.is_vector ? kLanes : 1));
    history_.values.push_back(value);
    return history_.values.size() - 1;
  }

  void add_step(const Wave& wave, const Instruction& in) {
    Registers& now = registers_[wave.id];
    const u32 step = history_.steps.size();
    const Instruction* kept = &in;
    if (kept == &workgroup_.displaced) {
      kept = history_.indexed.emplace_back(new Instruction(in)).get();
    }
    history_.steps.push_back({kept, u32(history_.inputs.size()), u32(history_.origins.size())});
    std::vector<u32>& inputs = history_.inputs;
    inputs.insert(inputs.end(), now.scalars + kExec, now.scalars + kExec + 2);
    for (const Operand& each : in) {
      if (each.is_register()) inputs.insert(inputs.end(), now.of(each), now.of(each) + each.count);
    }
    if (in.opcode->effect != Effect::kNone && in.operands[0].access & Operand::kWritten) {
      loaded_.resize(kLanes * loaded_bytes(in));
      history_.origins.insert(history_.origins.end(), loaded_.begin(), loaded_.end());
    }
    for (u8 slot = 0; slot < in.operand_count; ++slot) {
      const Operand& operand = in.operands[slot];
      if (!operand.is_register() || !(operand.access & Operand::kWritten)) continue;
      const bool is_vector = operand.file == File::kVector;
      for (u8 word = 0; word < operand.count; ++word) {
        now.of(operand)[word] = add_value(
            {step, 0, slot, word, is_vector},
            is_vector ? wave.registers(operand)[word].value : &wave.scalars[operand.index + word]);
      }
    }
  }

  void note_producers(const Instruction& in, const Access& access) {
    if (is_counter(in)) return;
    for (int lane : LanesOf{access.lanes}) {
      const u64 first = access.address[lane];
      if (!history_.shadow.find(first)) continue;
      for (u32 byte = 0; byte < access.bytes; ++byte) {
        const u32 writer = history_.shadow.writer(first + byte, access.memory(lane)[byte]) / kLanes;
        if (!writer || writer == std::exchange(last_writer_, writer)) continue;
        history_.producers[key_].insert(history_.stores[writer].workgroup);
      }
    }
  }

  void note_store(const Wave& wave, const Instruction& in, const Access& access) {
    history_.stores.push_back({key_, u32(wave.id), in.index});
    for (int lane : LanesOf{access.lanes}) {
      for (u32 byte = 0; byte < access.bytes; ++byte) {
        const u64 address = access.address[lane] + byte, offset = address % Shadow::kPageBytes;
        Shadow::Page& page = history_.shadow.page(address);
        page.writer[offset] = (history_.stores.size() - 1) * kLanes + lane;
        if (!page.origins.empty()) page.origins[offset] = {Origin::kUnknown};
        stored_.emplace_back(&page.byte[offset], access.memory(lane) + byte);
      }
    }
  }

  // Of each lane, in `loaded_`.
  static u32 loaded_bytes(const Instruction& in) {
    return in.opcode->effect == Effect::kLoadToLds ? kMaxLaneBytes : 4 * in.operands[0].count;
  }

  void read(const Wave& wave, const Instruction& in, const Access& access) {
    const u32 width = loaded_bytes(in);
    const u32 first = is_named(in, "ds_read2") ? accesses_ * access.bytes : 2 * is_named(in, "_hi");
    loaded_.resize(max<u32>(kLanes * width, kLanes * kMaxLaneBytes));
    if (is_counter(in)) return;
    for (int lane : LanesOf{access.lanes}) {
      for (u32 byte = 0; byte < access.bytes; ++byte) {
        // An atomic that returns nothing has no destination to go by.
        const u32 stride = max(width, access.bytes);
        loaded_[lane * stride + first + byte] = origin(wave, access, lane, byte);
      }
    }
  }

  void write(const Wave& wave, const Instruction& in, const Access& access) {
    const int slot = data_slot(in) + (is_named(in, "ds_write2") ? accesses_ : 0);
    const u32 first = 2 * is_named(in, "_hi"), stride = max(loaded_bytes(in), access.bytes);
    const bool copies = in.opcode->effect == Effect::kLoadToLds, counts = is_counter(in);
    if (copies) loaded_.resize(kLanes * kMaxLaneBytes);
    for (int lane : LanesOf{access.lanes}) {
      for (u32 byte = 0; byte < access.bytes; ++byte) {
        Origin origin;
        if (copies) {
          origin = loaded_[lane * stride + byte];
        } else if (!counts) {
          const u32 value = registers_[wave.id].of(in.operands[slot])[byte / 4];
          origin = Origin::of(value, lane, first + byte % 4);
        }
        Origin& target = cell(wave, access, lane, byte);
        if (access.direction == Direction::kAtomic) {
          // In LDS several lanes often meet at one address, and each finds what the last one left.
          const bool is_global = access.space == Space::kGlobal;
          const Origin old =
              is_global && target.kind != Origin::kAtomic ? loaded_[lane * stride + byte] : target;
          history_.atomics.emplace_back(old, origin);
          origin = {Origin::kAtomic, history_.atomics.size() - 1};
        }
        target = origin;
      }
    }
  }

  Origin& cell(const Wave& wave, const Access& access, int lane, u32 byte) {
    const u64 address = access.address[lane] + byte;
    if (access.space == Space::kLds) return lds_[address];
    if (access.space == Space::kScratch) {
      return scratch_[address + u64{access.lane_stride} * (wave.id * kLanes + lane)];
    }
    std::vector<Origin>& origins = history_.shadow.page(address).origins;
    origins.resize(Shadow::kPageBytes, {Origin::kUnknown});
    return origins[address % Shadow::kPageBytes];
  }

  Origin origin(const Wave& wave, const Access& access, int lane, u32 byte) {
    const u64 address = access.address[lane] + byte;
    const Allocation* within = access.allocation;
    if (within && address - within->address >= within->size) return {Origin::kOutside};
    if (access.space != Space::kGlobal) return cell(wave, access, lane, byte);
    const Origin known = global_origin(address, *reinterpret_cast<const u8*>(address));
    const bool is_unset = within->undefined && within->undefined[address - within->address];
    return known.kind == Origin::kUnknown && is_unset ? Origin{Origin::kUnwritten} : known;
  }

  Origin global_origin(u64 address, u8 byte) {
    if (history_.shadow.writer(address, byte)) {
      const std::vector<Origin>& origins = history_.shadow.page(address).origins;
      return origins.empty() ? Origin{Origin::kUnknown} : origins[address % Shadow::kPageBytes];
    }
    for (const Region& region : recorder_.regions) {
      if (address - region.address >= region.size) continue;
      if (region.holds_input(address)) return {Origin::kInput, address};
      // Zeros from the host are padding, or the start of a sum.
      return {byte ? Origin::kUnknown : Origin::kConstant};
    }
    return {};
  }

  Recorder& recorder_;
  History& history_;
  Workgroup& workgroup_;
  WorkgroupKey key_;
  bool is_traced_ = false;
  u32 last_writer_ = 0;
  Registers registers_[kMaxWaves];
  std::vector<Origin> lds_, scratch_;

  // Of the current instruction.
  u32 accesses_ = 0;
  std::vector<Origin> loaded_;
  std::vector<std::pair<u8*, const u8*>> stored_;  // copied once memory has changed
};

}  // namespace

Watcher* Recorder::watch(Workgroup& workgroup) {
  workgroup.launch.needs_order = true;  // so that one thread writes the history, and only once
  return new Recording(*this, workgroup);
}

}  // namespace hipsmith
