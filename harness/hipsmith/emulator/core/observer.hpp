// The hooks through which the sanitizer and the clock watch an execution.
#pragma once

#include "access.hpp"
#include "instruction.hpp"

namespace hipsmith {

struct Launch;
struct Workgroup;

// Watches one workgroup at a time, on one thread at a time. It is reused: `start` begins another.
struct Watcher {
  virtual ~Watcher() = default;
  virtual void start() {}
  // One turn of a wave. A final class can have its hooks inlined by calling `step` on itself.
  virtual u32 run(Wave& wave, u32 budget);
  // How many instructions of the ALU run that starts here may go without `before` and `after`.
  // Fewer may, and the one that follows them gets both.
  virtual u32 skippable(Wave&, const Instruction&) { return 0; }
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
