// Finds global accesses by two waves that nothing orders, by LLVM's memory model for gfx942.
//
// Each die has its own L2, so handing data to another workgroup takes three steps:
//   release  a plain store is written back (buffer_wbl2 sc1), and any store is waited for;
//   signal   an atomic or a store with sc1, which the other side sees by an atomic or a poll;
//   acquire  that side invalidates its caches (buffer_inv sc1), or loads the data with sc1.
// The waves of one workgroup share an L1 that serves them in order, so a barrier or a flag will do.
//
// A launch in which either may be needed runs in order on one thread, so nothing here locks.
#pragma once

#include <map>
#include <set>

#include "counters.hpp"
#include "launch.hpp"
#include "notes.hpp"
#include "shadow.hpp"

namespace hipsmith {

// For each wave of a workgroup, the time up to which its accesses are ...
struct Progress {
  u32 issued[kMaxWaves];    // ... known to have been issued, which is enough for a load,
  u32 complete[kMaxWaves];  // ... waited for, which is enough for an atomic or a store with sc1,
  u32 flushing[kMaxWaves];  // ... in a write-back whose wait the compiler left out,
  u32 flushed[kMaxWaves];   // ... written back from L2.

  void join(const Progress& other);
};

// What all the workgroups of a launch have done.
struct GlobalHistory {
  struct Event {
    u32 workgroup, time, instruction;
    u32 progress;     // in `progresses`: what a signal vouches for
    u32 heard_count;  // how many signals its workgroup had heard
    u32 previous;     // the event that an atomic modified
    u8 wave;
    Direction direction;
    bool coherent;  // it bypasses the caches
    bool is_flag;   // for the waves of its own workgroup
  };

  std::vector<Event> events{1};
  std::vector<Progress> progresses{1};
  std::map<u32, std::vector<u32>> heard;  // by workgroup: the signals that it saw, in order
  std::map<const Allocation*, Shadow> shadows;
};

class GlobalRaces {
 public:
  GlobalRaces(const Workgroup& workgroup, const Counters& counters, const Note* notes,
              GlobalHistory& history)
      : workgroup_(workgroup), counters_(counters), notes_(notes), history_(history) {}

  void start();
  // Call before the instruction is given its time.
  void control_cache(const Wave& wave, const Instruction& in);
  // For an access to LDS or global memory, before `access`.
  void note_flag(const Wave& wave, const Instruction& in, const Access& access);
  void access(const Wave& wave, const Instruction& in, const Access& access);
  void barrier();

 private:
  using Event = GlobalHistory::Event;
  struct Judge;

  // What the first `count` signals that this workgroup heard vouch for. Worked out on demand.
  struct Knowledge {
    u32 count = 0;
    std::set<u32> signals;
    std::map<u32, Progress> workgroups;
  };

  // A write-back covers its wave's earlier stores, and other waves' from before a barrier.
  struct WriteBack {
    u32 time, last_barrier;
    bool wait_omitted;
  };

  const Knowledge& expand(Knowledge& knowledge, u32 count) const;
  const Progress& progress_of(int wave);
  u32 record(const Event& event);

  const Workgroup& workgroup_;
  const Counters& counters_;
  const Note* notes_;
  GlobalHistory& history_;
  Knowledge heard_, acquired_;
  u32 heard_count_, acquired_count_;
  Progress known_[kMaxWaves];  // what each wave could vouch for
  WriteBack write_backs_[kMaxWaves];
  // Any write may be a flag, so a wave that reads one comes after all that preceded the others'
  // latest writes to that memory. These are their times, and those up to which each wave follows
  // each.
  using Times = Vector<u32, kMaxWaves>;
  Times latest_writes_[2], follows_[kMaxWaves];
};

}  // namespace hipsmith
