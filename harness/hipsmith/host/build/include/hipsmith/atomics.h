// HIP's atomics, for just the types that it has them for. They order nothing but themselves.
#pragma once

#include <hipsmith/attributes.h>

// At system scope HIP allows for the host's memory, where most operations need a loop of swaps.
#define HIPSMITH_MEMORY_AT_AGENT
#define HIPSMITH_MEMORY_AT_SYSTEM [[clang::atomic(fine_grained_memory, remote_memory)]]

#define HIPSMITH_ATOMIC_AT(scope, T, name, operation)                   \
  HIPSMITH_DEVICE T name(T* address, T value) {                         \
    HIPSMITH_MEMORY_AT_##scope {                                        \
      return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, \
                                      __HIP_MEMORY_SCOPE_##scope);      \
    }                                                                   \
  }
#define HIPSMITH_ATOMIC(T, name, operation)     \
  HIPSMITH_ATOMIC_AT(AGENT, T, name, operation) \
  HIPSMITH_ATOMIC_AT(SYSTEM, T, name##_system, operation)

#define HIPSMITH_COMPARE_AND_SWAP_AT(scope, T, name)                                    \
  HIPSMITH_DEVICE T name(T* address, T expected, T value) {                             \
    __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED,   \
                                         __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_##scope); \
    return expected;                                                                    \
  }
#define HIPSMITH_COMPARE_AND_SWAP(T)                \
  HIPSMITH_COMPARE_AND_SWAP_AT(AGENT, T, atomicCAS) \
  HIPSMITH_COMPARE_AND_SWAP_AT(SYSTEM, T, atomicCAS_system)

#define HIPSMITH_EXTREME_ATOMICS(T)        \
  HIPSMITH_ATOMIC(T, atomicMin, fetch_min) \
  HIPSMITH_ATOMIC(T, atomicMax, fetch_max)
#define HIPSMITH_NUMBER_ATOMICS(T)                                                        \
  HIPSMITH_EXTREME_ATOMICS(T)                                                             \
  HIPSMITH_COMPARE_AND_SWAP(T)                                                            \
  HIPSMITH_ATOMIC(T, atomicAdd, fetch_add)                                                \
  HIPSMITH_ATOMIC(T, atomicExch, exchange)                                                \
  HIPSMITH_DEVICE T atomicSub(T* address, T value) { return atomicAdd(address, -value); } \
  HIPSMITH_DEVICE T atomicSub_system(T* address, T value) {                               \
    return atomicAdd_system(address, -value);                                             \
  }
#define HIPSMITH_INTEGER_ATOMICS(T)        \
  HIPSMITH_NUMBER_ATOMICS(T)               \
  HIPSMITH_ATOMIC(T, atomicAnd, fetch_and) \
  HIPSMITH_ATOMIC(T, atomicOr, fetch_or)   \
  HIPSMITH_ATOMIC(T, atomicXor, fetch_xor)
#define HIPSMITH_NAMED_ATOMICS(T, safety)                    \
  HIPSMITH_ATOMIC_AT(AGENT, T, safety##AtomicAdd, fetch_add) \
  HIPSMITH_ATOMIC_AT(AGENT, T, safety##AtomicMin, fetch_min) \
  HIPSMITH_ATOMIC_AT(AGENT, T, safety##AtomicMax, fetch_max)
#define HIPSMITH_FLOAT_ATOMICS(T) \
  HIPSMITH_NUMBER_ATOMICS(T) HIPSMITH_NAMED_ATOMICS(T, safe) HIPSMITH_NAMED_ATOMICS(T, unsafe)

HIPSMITH_INTEGER_ATOMICS(int)
HIPSMITH_INTEGER_ATOMICS(uint)
HIPSMITH_INTEGER_ATOMICS(ulong)
HIPSMITH_INTEGER_ATOMICS(ullong)
HIPSMITH_FLOAT_ATOMICS(float)
HIPSMITH_FLOAT_ATOMICS(double)
HIPSMITH_EXTREME_ATOMICS(long long)
HIPSMITH_COMPARE_AND_SWAP(ushort)

HIPSMITH_DEVICE void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }

HIPSMITH_DEVICE uint atomicInc(uint* address, uint limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
HIPSMITH_DEVICE uint atomicDec(uint* address, uint limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}
