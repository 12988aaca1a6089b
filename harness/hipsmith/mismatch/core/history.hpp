// What the traced workgroups computed, in single-assignment form, and who stored what in memory.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "launch.hpp"

namespace hipsmith {

// Where a byte came from.
struct Origin {
  enum Kind : u8 {
    kConstant,
    kRegister,  // `place` is a value's number, a lane and a byte
    kInput,     // `place` is an address
    kAtomic,    // `place` indexes History::atomics
    // `trace.py` mirrors these three.
    kUnknown,    // the host wrote it
    kUnwritten,  // nothing did
    kOutside,    // it lies past the end of a tensor or of LDS, or before the start
  };

  u64 kind : 3 = kConstant;
  u64 place : 61 = 0;

  static Origin of(u32 value, int lane, int byte = 0) {
    return {kRegister, u64{value} << 8 | lane << 2 | byte};
  }
  bool is_computed() const { return kind == kRegister || kind == kAtomic; }
  u32 value() const { return place >> 8; }
  int lane() const { return place >> 2 & 63; }
  int byte() const { return place & 3; }
};

// One register, as one instruction left it. A scalar has only lane 0.
struct Value {
  static constexpr u32 kAtEntry = ~u32{0};

  u32 step;
  u32 contents;  // indexes History::contents
  u8 slot, word;
  bool is_vector;
};

// One execution of an instruction that writes registers.
struct Step {
  const Instruction* in;
  u32 inputs;   // indexes History::inputs: EXEC's halves, then each register of each operand
  u32 origins;  // of a load's bytes, lane after lane; indexes History::origins
};

// A launch's number within the call, and a flat workgroup id.
using WorkgroupKey = std::pair<u32, u32>;

struct Store {
  WorkgroupKey workgroup;
  u32 wave, instruction;
};

// The last store to each byte of global memory.
class Shadow {
 public:
  static constexpr u64 kPageBytes = 4096;

  struct Page {
    u32 writer[kPageBytes];       // a store's number times 64, plus the lane; 0 for none
    u8 byte[kPageBytes];          // if memory no longer holds this, the host has overwritten it
    std::vector<Origin> origins;  // empty until a traced workgroup stores here
  };

  Page& page(u64 address) {
    if (Page* known = find(address)) return *known;
    return *(recent_ = (pages_[address / kPageBytes] = std::make_unique<Page>()).get());
  }

  Page* find(u64 address) {
    if (address / kPageBytes != recent_number_) {
      const auto found = pages_.find(recent_number_ = address / kPageBytes);
      recent_ = found == pages_.end() ? nullptr : found->second.get();
    }
    return recent_;
  }

  u32 writer(u64 address, u8 byte) {
    const Page* held = find(address);
    const u64 offset = address % kPageBytes;
    return held && held->byte[offset] == byte ? held->writer[offset] : 0;
  }

 private:
  std::map<u64, std::unique_ptr<Page>> pages_;
  u64 recent_number_ = 0;
  Page* recent_ = nullptr;
};

struct History {
  static constexpr u64 kMostBytes = 512 << 20;

  // Of every workgroup.
  Shadow shadow;
  std::vector<Store> stores{1};
  std::map<WorkgroupKey, std::set<WorkgroupKey>> producers;  // whose stores it read

  // Of the traced ones. Value 0 is a vector of zeros.
  std::set<WorkgroupKey> traced;
  std::vector<Step> steps;
  std::vector<Value> values{{Value::kAtEntry, 0, 0, 0, true}};
  std::vector<u32> contents = std::vector<u32>(kLanes), inputs;
  std::vector<Origin> origins;
  std::vector<std::pair<Origin, Origin>> atomics;     // the old byte and the operand's
  std::vector<std::unique_ptr<Instruction>> indexed;  // copies with the registers really used

  bool is_full() const {
    const u64 records = 16 * (steps.size() + values.size() + atomics.size());
    return records + 4 * (contents.size() + inputs.size()) + 8 * origins.size() > kMostBytes ||
           stores.size() >> 26;
  }

  u32 content(u32 value, int lane) const {
    return contents[values[value].contents + (values[value].is_vector ? lane : 0)];
  }

  // The value that a register operand held before the step.
  u32 input(const Step& step, int slot, int word = 0) const {
    u32 index = step.inputs + 2 + word;
    for (int earlier = 0; earlier < slot; ++earlier) {
      if (step.in->operands[earlier].is_register()) index += step.in->operands[earlier].count;
    }
    return inputs[index];
  }

  u64 exec(const Step& step) const {
    return content(inputs[step.inputs], 0) | u64{content(inputs[step.inputs + 1], 0)} << 32;
  }
};

inline bool is_named(const Instruction& in, const char* part) {
  return std::strstr(in.opcode->name, part);
}

}  // namespace hipsmith
