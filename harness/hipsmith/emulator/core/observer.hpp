// The hooks through which the sanitizer and the clock watch an execution.
#pragma once

#include "instruction.hpp"

namespace hipsmith {

struct Allocation;
struct Launch;
struct Workgroup;

enum class Space : u8 { kGlobal, kLds, kScratch };
enum class Direction : u8 { kRead, kWrite, kAtomic };

// Some lanes touching one allocation, all within bounds. An instruction may make several: a load to
// LDS reads and then writes, ds_read2 reads twice, a flat access may reach all three spaces.
struct Access {
  Space space;
  Direction direction;
  u32 bytes;  // for each lane
  u64 lanes;
  const u64* address;  // by lane. In LDS an offset; in scratch an offset within the lane's own
  u8* data;            // what was read, or is about to be written
  u8* base;            // host address of address 0
  u32 lane_stride;     // between the lanes' scratch; 0 elsewhere
  const Allocation* allocation;  // in global memory

  u8* value(int lane) const { return data + lane * max(bytes, u32{4}); }
  u8* memory(int lane) const {
    return reinterpret_cast<u8*>(reinterpret_cast<u64>(base) + address[lane] + lane * lane_stride);
  }
};

// Watches one workgroup at a time, on one thread at a time. It is reused: `start` begins another.
struct Watcher {
  virtual ~Watcher() = default;
  virtual void start() {}
  // One turn of a wave. A final class can have its hooks inlined by calling `step` on itself.
  virtual u32 run(Wave& wave, u32 budget);
  virtual void before(Wave&, const Instruction&) {}
  // After a read has filled `data`; before a write or an atomic changes memory.
  virtual void access(Wave&, const Instruction&, const Access&) {}
  // Lanes that read outside `allocation`, wholly or in part. The bytes from outside are garbage.
  virtual void over_read(Wave&, const Instruction&, const Access&) {}
  virtual void after(Wave&, const Instruction&) {}
  virtual void barrier() {}  // every live wave has arrived
  virtual void finish() {}
};

struct Observer {
  virtual ~Observer() = default;
  // Called again if an attempt is undone: start afresh.
  virtual void begin(const Launch&) {}
  // The launch owns the watcher and deletes it before `end`. May be called from any thread.
  virtual Watcher* watch(Workgroup&) = 0;
  virtual void end(const Launch&) {}
};

}  // namespace hipsmith
