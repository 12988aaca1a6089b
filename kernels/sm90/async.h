// Asynchronous copies, and the barriers that wait for them and for other warps.
#pragma once

#include "bf16.h"

namespace sm90 {

constexpr uint32_t kLanes = 32;
constexpr uint32_t kAllLanes = ~0u;

INLINE uint32_t lane_id() { return threadIdx.x % kLanes; }

// The shuffle shows ptxas that the index is uniform, which keeps addresses in uniform registers.
INLINE uint32_t warp_id() { return __shfl_sync(kAllLanes, threadIdx.x / kLanes, 0); }

// True in one lane of the warp.
INLINE bool elect_one() {
  uint32_t elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected;
}

// As __syncthreads(), for only some warps. A warp that just arrives counts, but does not wait.
template <int Id, int Warps>
struct Barrier {
  static INLINE void sync() {
    __syncwarp();
    asm volatile("bar.sync %0, %1;" ::"n"(Id), "n"(Warps * kLanes) : "memory");
  }
  static INLINE void arrive() {
    __syncwarp();
    asm volatile("bar.arrive %0, %1;" ::"n"(Id), "n"(Warps * kLanes) : "memory");
  }
};

// The two halves of a barrier for the cluster. It orders no memory but the setting up of latches.
INLINE void arrive_in_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
INLINE void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

INLINE uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Hides how a pointer to shared memory came about. The compiler would rather work that out again
// in every round than spend a register, or put the work ahead of the first loads.
template <class T>
INLINE T* opaque(T* pointer) {
  uint32_t address = shared_address(pointer);
  asm volatile("" : "+r"(address));
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

// The same place in the shared memory of another block of the cluster.
INLINE uint32_t cluster_address(const void* pointer, uint32_t rank) {
  uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

// An mbarrier that is used once: it opens when all arrivals and all expected bytes are in.
struct Latch {
  uint64_t state;

  // For one thread to call. Others may use the latch after a barrier.
  INLINE void init(uint32_t arrivals) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1;"
        "fence.mbarrier_init.release.cluster;"
        :
        : "r"(shared_address(this)), "r"(arrivals)
        : "memory");
  }

  INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  INLINE void arrive_and_expect(uint32_t bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  INLINE void wait() {
    asm volatile(
        "{.reg .pred open;"
        "again: mbarrier.try_wait.parity.shared::cta.b64 open, [%0], 0;"
        "@!open bra.uni again;}" ::"r"(shared_address(this))
        : "memory");
  }
};

// One thread has the copy engine fetch a run of bytes. Runs under 1 KB leave it half idle.
INLINE void bulk_copy(void* to, const void* from, uint32_t bytes, Latch& landed) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(&landed))
      : "memory");
}

// Each lane fetches 16 bytes, or writes zeros without touching `from` if it is not `valid`.
INLINE void lane_copy(uint4* to, const void* from, bool valid) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to)), "l"(from), "r"(valid ? 16 : 0)
               : "memory");
}

INLINE void commit_lane_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until only the warp's latest `Pending` commits are still on their way.
template <int Pending>
INLINE void wait_for_lane_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  __syncwarp();
}

// Stores to block `rank` of the cluster, and counts the bytes on that block's latch.
INLINE void send(uint32_t rank, float4* to, float4 value, Latch& landed) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
      " [%0], {%1, %2, %3, %4}, [%5];"
      :
      : "r"(cluster_address(to, rank)), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w),
        "r"(cluster_address(&landed, rank))
      : "memory");
}

}  // namespace sm90
