// What workgroups tell each other within a launch.
//
// Each launch gets tags that no earlier one had, so nothing needs clearing in between.
#pragma once

#include "common/scratch.h"
#include "wave.h"

namespace primitives {

// Two tags, this one and the next, for the scratch memory of `Owner`.
template <class Owner>
uint32_t new_tags() {
  static uint32_t last = 0;
  return last = last + 2 ? last + 2 : 2;  // never 0, which fresh memory holds
}

// Whoever has waited for it sees all that the raising workgroup wrote before its last barrier.
struct Flag {
  uint32_t* word;  // null if the device is out of memory
  uint32_t tag;

  static Flag open() { return {static_cast<uint32_t*>(scratch<Flag>(4)), new_tags<Flag>()}; }

#if defined(__HIP__)
  INLINE void raise() const {
    __threadfence();
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");  // which ROCm 7.1 may drop from the fence
    __hip_atomic_store(word, tag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
  INLINE void wait() const {
    while (__hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) != tag);
    __threadfence();
  }
#else
  INLINE void raise() const {
    asm volatile("st.release.gpu.u32 [%0], %1;" ::"l"(word), "r"(tag) : "memory");
  }
  INLINE void wait() const {
    for (uint32_t seen = 0; seen != tag;)
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(word) : "memory");
  }
#endif
};

// Holds a value of up to 8 bytes. Each half travels in one word with the tag, so neither side needs
// a fence. It has a cache line to itself, so that a post does not queue behind others' polls.
template <class T>
struct alignas(128) Mailbox {
  static_assert(sizeof(T) <= 8);
  volatile uint64_t words[2];

  struct Letter {
    uint32_t tag;
    T value;
  };

  INLINE void post(uint32_t tag, T value) {
    uint32_t halves[2] = {};
    memcpy(halves, &value, sizeof(T));
    const uint64_t low = uint64_t{tag} << 32 | halves[0], high = uint64_t{tag} << 32 | halves[1];
#if defined(__HIP__)
    words[0] = low, words[1] = high;
#else
    asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" ::"l"(words), "l"(low), "l"(high));
#endif
  }

  // Waits for a value that was posted with `tag` or `tag + 1`.
  INLINE Letter wait(uint32_t tag) const {
    uint64_t low, high;
    do {
#if defined(__HIP__)
      low = words[0], high = words[1];
#else
      asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(words));
#endif
    } while (low >> 32 != high >> 32 || uint32_t(low >> 32) - tag > 1);
    const uint32_t halves[2] = {uint32_t(low), uint32_t(high)};
    Letter letter{uint32_t(low >> 32)};
    memcpy(&letter.value, halves, sizeof(T));
    return letter;
  }
};

template <class T>
struct Mail {
  Mailbox<T>* boxes;  // null if the device is out of memory
  uint32_t tag;

  static Mail open(size_t count) {
    return {static_cast<Mailbox<T>*>(scratch<Mail>(count * sizeof(Mailbox<T>))), new_tags<Mail>()};
  }
};

}  // namespace primitives
