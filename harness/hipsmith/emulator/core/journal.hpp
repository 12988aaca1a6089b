// Lets workgroups run side by side, on the bet that none reads or writes what another writes,
// and that the waves of each do so only across a barrier.
//
// If the bet is lost, memory is put back and the launch runs again more cautiously, so results
// never depend on the threads. Reads are noted by allocation, which costs nothing. Only if one
// turns out to be written too are they noted by the byte, in the next attempt.
#pragma once

#include <atomic>
#include <memory>

#include "launch.hpp"
#include "threads.hpp"

namespace hipsmith {

class Journal {
 public:
  explicit Journal(const Launch& launch);
  ~Journal();

  // These three return false once the bet is lost. In an ordered launch writes cannot clash, and
  // only the reads of a workgroup that runs ahead can come too early.
  bool note_read(const Wave& wave, const Access& access);
  bool note_write(const Wave& wave, const Access& access);
  // Holds what a workgroup has touched against those that were settled before it.
  bool settle(Workgroup& workgroup);

  void give_up() { lost_ = true; }
  // For an observer that wants another attempt of the same kind.
  void start_over() { starts_over_ = true, give_up(); }
  bool is_lost() const { return lost_; }
  // Puts memory back. Returns whether another attempt is asked for, or would note more reads by
  // the byte.
  bool undo();

 private:
  struct Chunk;
  struct Usage;

  bool holds(bool condition);
  bool claim(const Wave& wave, const Access& access);
  u64 clashes(const Claim& claim) const;
  bool waves_clash(const Workgroup& workgroup) const;
  void save(const Allocation& allocation, Usage& usage, u64 chunk);

  const Launch& launch_;
  std::unique_ptr<Usage[]> usages_;
  std::atomic<bool> lost_{}, starts_over_{};
  Monitor monitor_;
};

}  // namespace hipsmith
