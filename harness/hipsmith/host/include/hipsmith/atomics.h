// HIP's atomics. They are relaxed: they order nothing but themselves.
#pragma once

#include <hipsmith/attributes.h>

#define HIPSMITH_ATOMIC_AT(scope, name, builtin)                                  \
  template <class T, HIPSMITH_IF(__is_arithmetic(T) && sizeof(T) >= 4)>           \
  HIPSMITH_DEVICE T name(T* address, hipsmith::Exactly<T> value) {                \
    return builtin(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_##scope); \
  }
#define HIPSMITH_ATOMIC(name, builtin)     \
  HIPSMITH_ATOMIC_AT(AGENT, name, builtin) \
  HIPSMITH_ATOMIC_AT(SYSTEM, name##_system, builtin)

HIPSMITH_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
HIPSMITH_ATOMIC(atomicSub, __hip_atomic_fetch_sub)
HIPSMITH_ATOMIC(atomicMin, __hip_atomic_fetch_min)
HIPSMITH_ATOMIC(atomicMax, __hip_atomic_fetch_max)
HIPSMITH_ATOMIC(atomicAnd, __hip_atomic_fetch_and)
HIPSMITH_ATOMIC(atomicOr, __hip_atomic_fetch_or)
HIPSMITH_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
HIPSMITH_ATOMIC(atomicExch, __hip_atomic_exchange)
HIPSMITH_ATOMIC_AT(AGENT, unsafeAtomicAdd, __hip_atomic_fetch_add)
HIPSMITH_ATOMIC_AT(AGENT, unsafeAtomicMin, __hip_atomic_fetch_min)
HIPSMITH_ATOMIC_AT(AGENT, unsafeAtomicMax, __hip_atomic_fetch_max)
HIPSMITH_ATOMIC_AT(AGENT, safeAtomicAdd, __hip_atomic_fetch_add)

HIPSMITH_DEVICE void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }

template <class T>
HIPSMITH_DEVICE T atomicCAS(T* address, hipsmith::Exactly<T> expected, hipsmith::Exactly<T> value) {
  __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

HIPSMITH_DEVICE unsigned atomicInc(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
HIPSMITH_DEVICE unsigned atomicDec(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}
