// The state of a wave and of its workgroup.
#pragma once

#include <memory>
#include <vector>

#include "faults.hpp"
#include "indexing.hpp"
#include "observer.hpp"

namespace hipsmith {

constexpr int kMaxWaves = 16;

// Hardware leaves registers and memory as it finds them. These bytes are NaN in every float format
// that has one, so a kernel that relies on them fails here too.
constexpr u8 kGarbage = 0xFF;

struct Wave {
  enum class State : u8 { kRunning, kPolling, kAtBarrier, kEnded, kAborted, kHeld };

  u32 scalars[kScalarRegisters];
  Lanes* vectors;
  u32 vector_count;
  u8* scratch;  // lane after lane
  const Instruction* next;
  Workgroup* workgroup;
  Watcher* watcher;  // null when nothing observes
  int id;
  State state;
  u32 held;  // it stops before an instruction with one of these flags
  // A copy on which an observer tries an instruction: its stores are shown to `watcher` but not
  // made, and it reports no fault.
  bool is_replica;
  u64 clock;  // what s_memtime last read

  u64 pair(int index) const { return scalars[index] | u64{scalars[index + 1]} << 32; }
  void set_pair(int index, u64 value) { std::memcpy(&scalars[index], &value, 8); }
  u64 exec() const { return pair(kExec); }
  u32 mode() const { return scalars[kMode]; }

  // A constant's value, or that of one or two scalar registers.
  u64 uniform(const Operand& operand) const {
    if (operand.file != File::kScalar) return operand.value;
    return operand.count == 1 ? scalars[operand.index] : pair(operand.index);
  }

  u32 uniform_word(const Operand& operand, int word = 0) const {
    const u32 held = scalars[operand.index + word];  // any register, for a constant
    return operand.file == File::kScalar ? held : operand.value >> (word & 1) * 32;
  }

  void set_uniform(const Operand& operand, u64 value) {
    if (operand.count == 1) {
      scalars[operand.index] = value;
    } else {
      set_pair(operand.index, value);
    }
  }

  Lanes* registers(const Operand& operand) const { return vectors + operand.index; }

  // Adds this wave's place to a fault and logs it. `abort` also stops the launch.
  void report(Fault fault) const;
  void abort(const Fault& fault) {
    report(fault);
    state = State::kAborted;
  }
  // Stops where the emulator cannot judge. `lack` completes the sentence "the emulator ...".
  void refuse(const Instruction& in, const char* lack) { abort({lack, in.index}); }

  // The next instruction, with the registers that it really uses.
  const Instruction& fetch();
};

// Executes at most `budget` instructions of a wave, and returns how many.
template <class Hooks>
u32 step(Wave& wave, u32 budget, Hooks& hooks) {
  const u32 stops = wave.held | Instruction::kYields;
  u32 done = 0;
  for (; done < budget && wave.state == Wave::State::kRunning; ++done) {
    if (!(wave.mode() & Mode::kIndexing)) [[likely]] {
      const Instruction* in = wave.next;
      const u32 count = min(hooks.skippable(wave, *in), min<u32>(in->alu_run, budget - done - 1));
      wave.next += count;
      for (const Instruction* end = wave.next; in != end; ++in) in->execute(wave, *in);
      done += count;
      if (wave.state != Wave::State::kRunning) [[unlikely]]
        break;
    }
    if (wave.next->has(stops)) [[unlikely]] {
      if (wave.next->has(wave.held)) wave.state = Wave::State::kHeld;
      if (done || wave.state == Wave::State::kHeld) break;
    }
    const Instruction& in = wave.fetch();
    hooks.before(wave, in);
    in.execute(wave, in);
    hooks.after(wave, in);
  }
  return done;
}

inline u32 Watcher::run(Wave& wave, u32 budget) { return step(wave, budget, *this); }

// Some bytes in one line of an allocation that a workgroup has touched, for the journal.
struct Claim {
  u32 allocation : 27, wave : 4, writes : 1;
  u32 line;
  u64 bytes;
};

// Where an instruction last went in global memory.
struct Stream {
  const Allocation* allocation;
  u64 address;  // of its first lane
};

// A slot in which one workgroup after another runs.
struct Workgroup {
  explicit Workgroup(Launch& launch);
  void start(u32 flat_id);
  void note_barrier() {
    if (claims_at_barriers.empty() || claims_at_barriers.back() != claims.size()) {
      claims_at_barriers.push_back(claims.size());
    }
  }
  // Call before each turn of a wave. Its registers are filled only then, to be fresh in the cache.
  void enter(Wave& wave) {
    if (unfilled_ >> wave.id & 1) fill_registers(wave);
  }

  Launch& launch;
  u32 id = 0;  // flat, x fastest
  std::vector<Wave> waves;
  std::vector<u8> lds;
  std::unique_ptr<Watcher> watcher;
  FaultLog faults;
  Instruction displaced;  // the copy that `indexed` last made
  u64 instructions = 0;   // not yet handed over to the launch
  u64 changes = 0;        // stores, barriers and exits: whatever could end another wave's wait
  std::vector<Claim> claims;
  std::vector<u32> claims_at_barriers;  // how many it had made at each
  Stream streams[128] = {};             // by the low bits of its index
  bool is_ahead = false;  // of its turn, and so reading only what no other workgroup writes
  bool sees_others =
      false;  // it read global memory in a way that can see another workgroup's write

 private:
  void start_wave(Wave& wave);
  void fill_registers(Wave& wave);

  u32 unfilled_ = 0;  // waves
  std::vector<Lanes> vectors_, work_item_ids_;
  std::vector<u8> scratch_;
};

inline const Instruction& Wave::fetch() {
  const Instruction& in = *next++;
  if ((in.flags | mode()) & Mode::kIndexing) [[unlikely]]
    return indexed(in, scalars[kM0], vector_count, workgroup->displaced);
  return in;
}

inline void Wave::report(Fault fault) const {
  if (is_replica) return;
  fault.workgroup = workgroup->id;
  fault.wave = id;
  workgroup->faults.add(fault);
}

}  // namespace hipsmith
