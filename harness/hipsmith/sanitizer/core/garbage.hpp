// Follows values that nothing wrote: registers as a wave finds them, fresh memory, and whatever
// lies beyond an allocation. `taint.hpp` has them while they are in registers.
#pragma once

#include "taint.hpp"

namespace hipsmith {

class Garbage {
 public:
  explicit Garbage(const Workgroup& workgroup);

  void start();
  RegisterTaint& registers(const Wave& wave) { return taints_[wave.id]; }
  void before(const Wave& wave, const Instruction& in, bool ignores_exec);
  // Whether all the bytes of an access are free of garbage before it.
  bool is_defined(const Wave& wave, const Access& access);
  bool is_defined(const Wave& wave, const Access& access, int lane);
  // Until it does, which bytes of LDS are defined follows from the addresses of the stores alone.
  bool has_stored_in_lds() const { return !lds_.origins.empty(); }
  void access(const Wave& wave, const Instruction& in, const Access& access, bool is_defined);
  void over_read(const Wave& wave, const Instruction& in);
  void after(const Wave& wave, const Instruction& in) {
    if (!replicas_ran_) [[likely]]
      return;
    replicas_ran_ = false;
    taints_[wave.id].compare(wave, in, lanes_, origin_);
  }

 private:
  // The state of a byte of memory. The last two mark what was computed from garbage, and may both
  // be set. `memory.py` names these too.
  enum : u8 { kDefined = 0, kNeverWritten = 1, kLowNibble = 2, kHighNibble = 4 };

  // LDS or scratch. Global memory has its states in its allocations.
  struct Marks {
    std::vector<u8> states;
    std::vector<u32> origins;  // for each dword of computed garbage, where it came in
  };

  // Memory as one replica sees it: with its own garbage, and with its stores kept aside.
  struct ReplicaMemory : Watcher {
    struct Store {
      Space space;
      u64 lanes;
      u64 address[kLanes];
      u8 data[kLanes * kMaxLaneBytes];
    };

    void access(Wave& replica, const Instruction&, const Access& access) override;
    void over_read(Wave& replica, const Instruction&, const Access& access) override;
    // What the replica stored where the real lane stores; null if it stored elsewhere or not at
    // all.
    const u8* counterpart(const Access& real, int lane) const;
    u8 flip_for(u8 state) const;

    Garbage* garbage;
    u8 flip;
    std::vector<Store> stores;  // of the current instruction
  };

  Marks& marks(Space space) { return space == Space::kLds ? lds_ : scratch_; }
  u8* states(const Access& access);

  void run_replicas(const Wave& wave, const Instruction& in, u64 lanes, u32 origin);
  void read_garbage(const Wave& wave, const Instruction& in, const Access& access);
  void check_atomic(const Wave& wave, const Instruction& in, const Access& access);
  void mark_written(const Wave& wave, const Instruction& in, const Access& access);

  const RegisterSet unset_at_entry_;
  Marks lds_, scratch_;
  std::vector<RegisterTaint> taints_;
  ReplicaMemory replica_memories_[2];
  // Of the current instruction:
  bool replicas_ran_ = false;
  u64 lanes_ = 0;
  u32 origin_ = 0;  // the instruction that brought its garbage in
};

}  // namespace hipsmith
