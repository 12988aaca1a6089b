// Lets workgroups run in parallel on the bet that they are independent.
//
// The bet is lost if an allocation is both read and written, or a byte is written twice. Memory is
// then put back and the launch runs again in order, so results never depend on the threads.
#pragma once

#include <atomic>
#include <memory>

#include "observer.hpp"

namespace hipsmith {

class Journal {
 public:
  Journal(const Allocation* allocations, u32 count);
  ~Journal();

  // Each returns false once the bet is lost.
  bool note_read(const Allocation& allocation);
  bool note_write(const Access& access);

  u64 distinct_bytes_written() const;
  void undo() const;

 private:
  struct Entry;
  void save(const Allocation& allocation, Entry& entry, u64 chunk);

  const Allocation* allocations_;
  u32 count_;
  std::unique_ptr<Entry[]> entries_;
  std::atomic_flag saving_;
};

}  // namespace hipsmith
