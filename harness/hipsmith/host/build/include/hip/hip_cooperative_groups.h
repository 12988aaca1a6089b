// Cooperative groups: the grid, a workgroup, tiles of a wave, and the lanes that are active.
#pragma once

#include <hip/hip_runtime.h>

namespace hipsmith {

struct GridBarrier {
  uint is_cooperative;  // host/device/module.py sets it before each launch
  uint arrived, generation;
};

}  // namespace hipsmith

// A template, so that only a file that asks for its grid has one.
template <class Barrier>
__device__ Barrier hipsmith_grid_barrier;

namespace cooperative_groups {

class thread_group {
 public:
  using Sync = void (*)();
  HIPSMITH_DEVICE thread_group(uint rank, uint size, Sync sync)
      : rank_(rank), size_(size), sync_(sync) {}

  HIPSMITH_DEVICE uint thread_rank() const { return rank_; }
  HIPSMITH_DEVICE uint num_threads() const { return size_; }
  HIPSMITH_DEVICE uint size() const { return size_; }
  HIPSMITH_DEVICE bool is_valid() const { return true; }
  HIPSMITH_DEVICE void sync() const { sync_(); }

 protected:
  // The lanes of a wave run together, so only their memory needs ordering.
  static HIPSMITH_DEVICE void sync_lanes() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }
  friend __device__ thread_group tiled_partition(const thread_group&, uint);

 private:
  uint rank_, size_;
  Sync sync_;
};

class thread_block : public thread_group {
 public:
  HIPSMITH_DEVICE thread_block() : thread_group(thread_rank(), size(), sync) {}

  static HIPSMITH_DEVICE uint thread_rank() { return hipsmith::flat_thread(); }
  static HIPSMITH_DEVICE uint num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static HIPSMITH_DEVICE uint size() { return num_threads(); }
  static HIPSMITH_DEVICE void sync() { __syncthreads(); }
  static HIPSMITH_DEVICE dim3 group_index() { return blockIdx; }
  static HIPSMITH_DEVICE dim3 thread_index() { return threadIdx; }
  HIPSMITH_DEVICE dim3 group_dim() { return blockDim; }
};

class grid_group : public thread_group {
 public:
  template <class Barrier = hipsmith::GridBarrier>
  HIPSMITH_DEVICE grid_group()
      : thread_group(
            hipsmith::flat_workgroup() * thread_block::size() + thread_block::thread_rank(),
            workgroups() * thread_block::size(), sync<Barrier>) {}

  HIPSMITH_DEVICE dim3 group_dim() const { return gridDim; }

  template <class Barrier = hipsmith::GridBarrier>
  HIPSMITH_DEVICE bool is_valid() const {
    return hipsmith_grid_barrier<Barrier>.is_cooperative;
  }

  // One thread of each workgroup waits for the others. The last to arrive lets them all go.
  template <class Barrier = hipsmith::GridBarrier>
  static HIPSMITH_DEVICE void sync() {
    constexpr int kScope = __HIP_MEMORY_SCOPE_AGENT;
    Barrier& barrier = hipsmith_grid_barrier<Barrier>;
    if (!barrier.is_cooperative) __builtin_trap();  // module.py explains this trap
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    __syncthreads();
    if (thread_block::thread_rank() == 0) {
      const uint generation = __hip_atomic_load(&barrier.generation, __ATOMIC_RELAXED, kScope);
      const uint before = __hip_atomic_fetch_add(&barrier.arrived, 1, __ATOMIC_ACQ_REL, kScope);
      if (before == workgroups() - 1) {
        __hip_atomic_store(&barrier.arrived, 0, __ATOMIC_RELAXED, kScope);
        __hip_atomic_fetch_add(&barrier.generation, 1, __ATOMIC_RELEASE, kScope);
      }
      while (__hip_atomic_load(&barrier.generation, __ATOMIC_ACQUIRE, kScope) == generation) {
        __builtin_amdgcn_s_sleep(1);
      }
    }
    __syncthreads();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  }

 private:
  static HIPSMITH_DEVICE uint workgroups() { return gridDim.x * gridDim.y * gridDim.z; }
};

// Some lanes of one wave. Masks that it returns have a bit for each rank, not for each lane.
class coalesced_group : public thread_group {
 public:
  HIPSMITH_DEVICE explicit coalesced_group(ullong lanes, uint index = 0, uint groups = 1)
      : thread_group(__popcll(lanes & (__lanemask_eq() - 1)), __popcll(lanes), sync_lanes),
        lanes_(lanes),
        index_(index),
        groups_(groups) {}

  HIPSMITH_DEVICE uint meta_group_rank() const { return index_; }
  HIPSMITH_DEVICE uint meta_group_size() const { return groups_; }

  template <class T>
  HIPSMITH_DEVICE T shfl(T value, int rank) const {
    return __shfl(value, __fns64(lanes_, 0, rank % size() + 1));
  }
  template <class T>
  HIPSMITH_DEVICE T shfl_up(T value, uint by) const {
    return shfl(value, by <= thread_rank() ? thread_rank() - by : thread_rank());
  }
  template <class T>
  HIPSMITH_DEVICE T shfl_down(T value, uint by) const {
    return shfl(value, thread_rank() + by < size() ? thread_rank() + by : thread_rank());
  }

  HIPSMITH_DEVICE int any(int vote) const { return __any_sync(lanes_, vote); }
  HIPSMITH_DEVICE int all(int vote) const { return __all_sync(lanes_, vote); }
  HIPSMITH_DEVICE ullong ballot(int vote) const { return by_rank(__ballot_sync(lanes_, vote)); }
  template <class T>
  HIPSMITH_DEVICE ullong match_any(T value) const {
    return by_rank(__match_any_sync(lanes_, value));
  }
  template <class T>
  HIPSMITH_DEVICE ullong match_all(T value, int& all_equal) const {
    return by_rank(__match_all_sync(lanes_, value, &all_equal));
  }

 private:
  friend __device__ coalesced_group binary_partition(const coalesced_group&, bool);

  HIPSMITH_DEVICE ullong by_rank(ullong by_lane) const {
    ullong ranks = 0, bit = 1;
    for (ullong rest = lanes_; rest; rest &= rest - 1, bit <<= 1) {
      if (by_lane & rest & -rest) ranks |= bit;
    }
    return ranks;
  }

  ullong lanes_;
  uint index_, groups_;
};

template <uint kSize, class Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(kSize <= 64 && (kSize & (kSize - 1)) == 0,
                "a tile's size must be a power of two that fits in a wave");

 public:
  HIPSMITH_DEVICE thread_block_tile(uint index, uint groups)
      : coalesced_group(~0ull >> (64 - kSize) << (__lane_id() & -kSize), index, groups) {}
  template <class Other>
  HIPSMITH_DEVICE thread_block_tile(const thread_block_tile<kSize, Other>& tile)
      : coalesced_group(tile) {}

  static HIPSMITH_DEVICE uint thread_rank() { return thread_block::thread_rank() % kSize; }
  static HIPSMITH_DEVICE uint num_threads() { return kSize; }
  static HIPSMITH_DEVICE uint size() { return kSize; }
  static HIPSMITH_DEVICE void sync() { sync_lanes(); }

#define HIPSMITH_TILE_SHUFFLE(name, Operand)               \
  template <class T>                                       \
  HIPSMITH_DEVICE T name(T value, Operand operand) const { \
    return __##name(value, operand, kSize);                \
  }
  HIPSMITH_TILE_SHUFFLE(shfl, int)
  HIPSMITH_TILE_SHUFFLE(shfl_up, uint)
  HIPSMITH_TILE_SHUFFLE(shfl_down, uint)
  HIPSMITH_TILE_SHUFFLE(shfl_xor, uint)
};

HIPSMITH_DEVICE thread_block this_thread_block() { return {}; }
template <class Barrier = hipsmith::GridBarrier,
          class Grid = hipsmith::If<sizeof(Barrier) != 0, grid_group>>
HIPSMITH_DEVICE Grid this_grid() {
  return Grid();
}
HIPSMITH_DEVICE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <uint kSize, class Parent>
HIPSMITH_DEVICE thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent) {
  return {parent.thread_rank() / kSize, (parent.size() + kSize - 1) / kSize};
}
HIPSMITH_DEVICE thread_group tiled_partition(const thread_group& parent, uint size) {
  const uint rank = parent.thread_rank();
  return {rank % size, min(size, parent.size() - rank / size * size), thread_group::sync_lanes};
}
HIPSMITH_DEVICE coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  const ullong chosen = __ballot_sync(parent.lanes_, side);
  return coalesced_group(side ? chosen : parent.lanes_ ^ chosen);
}

#define HIPSMITH_OF_GROUP(name, method)           \
  template <class Group>                          \
  HIPSMITH_DEVICE auto name(const Group& group) { \
    return group.method();                        \
  }
HIPSMITH_OF_GROUP(sync, sync)
HIPSMITH_OF_GROUP(thread_rank, thread_rank)
HIPSMITH_OF_GROUP(group_size, size)
HIPSMITH_OF_GROUP(is_valid, is_valid)

}  // namespace cooperative_groups
