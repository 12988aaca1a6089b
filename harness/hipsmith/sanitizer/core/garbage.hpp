// Follows values that came from memory which nothing wrote.
//
// Loading garbage is harmless if it is masked away, and no table of rules could say which of a
// thousand instructions mask. So a wave that has loaded some gets two twins that loaded different
// garbage. Each instruction that touches a register in which they differ is executed on the twins
// too. What still differs afterwards truly depends on the garbage; what agrees is clean again.
#pragma once

#include <bitset>

#include "memory.hpp"

namespace hipsmith {

class Garbage {
 public:
  explicit Garbage(const Workgroup& workgroup);
  ~Garbage();

  void start();
  void before(const Wave& wave, const Instruction& in) {
    if (tainted_waves_ >> wave.id & 1) [[unlikely]]
      rehearse_if_tainted(wave, in);
  }
  void access(const Wave& wave, const Instruction& in, const Access& access);
  void after(const Wave& wave, const Instruction& in) {
    if (rehearsed_) [[unlikely]]
      compare(wave, in);
  }

 private:
  // The state of a byte of memory. `garbage.py` reads these too.
  enum : u8 { kDefined = 0, kNeverWritten = 1, kComputedFromGarbage = 2 };

  // LDS or scratch. Global memory has its states in its allocations.
  struct Marks {
    std::vector<u8> states;
    std::vector<u32> origins;  // for each dword of computed garbage, the load that it came from
  };

  struct Twin;
  struct Twins;

  Marks& marks(Space space) { return space == Space::kLds ? lds_ : scratch_; }
  u64 position(const Wave& wave, const Access& access, int lane) const;
  u8* states(const Access& access);

  void rehearse_if_tainted(const Wave& wave, const Instruction& in);
  void rehearse(const Wave& wave, const Instruction& in, u32 origin);
  void compare(const Wave& wave, const Instruction& in);
  void check_read(const Wave& wave, const Instruction& in, const Access& access);
  void check_atomic(const Wave& wave, const Instruction& in, const Access& access);
  void mark_written(const Wave& wave, const Instruction& in, const Access& access);

  Marks lds_, scratch_;
  std::unique_ptr<Twins> twins_[kMaxWaves];
  u32 tainted_waves_ = 0;
  bool rehearsed_ = false;  // the current instruction
  u32 origin_ = 0;          // the load from which its garbage came
};

}  // namespace hipsmith
