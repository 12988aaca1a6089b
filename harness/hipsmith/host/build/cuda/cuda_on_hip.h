// What CUDA has and HIP lacks or means otherwise. It comes before all other headers.
#pragma once

#include "warps.h"

#ifdef __HIP_DEVICE_COMPILE__
#define __CUDA_ARCH__ HIPSMITH_CUDA_ARCH
#endif
#define __grid_constant__

// The further arguments only steer the allocation of registers.
#undef __launch_bounds__
#define __launch_bounds__(threads, ...) HIPSMITH_THREADS(threads)

using nv_bfloat16 = __hip_bfloat16;
using nv_bfloat162 = __hip_bfloat162;
#define __float2bfloat16_rn __float2bfloat16
#define __floats2bfloat162_rn(x, y) __float22bfloat162_rn(float2{x, y})
#define __half2int_rn(x) __float2int_rn(__half2float(x))  // HIP's truncates

template <class... Parameters>
hipError_t hipFuncSetAttribute(void (*kernel)(Parameters...), hipFuncAttribute name, int value) {
  return hipFuncSetAttribute((const void*)kernel, name, value);
}

// HIP's give a double for two kinds of integer, and on the host take only int.
#define HIPSMITH_EITHER_SIGN(name, T)                                                   \
  HIPSMITH_DEVICE unsigned T name(unsigned T a, T b) { return name<unsigned T>(a, b); } \
  HIPSMITH_DEVICE unsigned T name(T a, unsigned T b) { return name<unsigned T>(a, b); }
#define HIPSMITH_CUDA_EXTREME(name, comparison)                    \
  HIPSMITH_EITHER_SIGN(name, int)                                  \
  HIPSMITH_EITHER_SIGN(name, long)                                 \
  template <class A, class B, HIPSMITH_IF(hipsmith::kIsNumber<A>)> \
  auto name(A a, B b) -> decltype(a + b) {                         \
    return a comparison b ? a : b;                                 \
  }
HIPSMITH_CUDA_EXTREME(min, <)
HIPSMITH_CUDA_EXTREME(max, >)

// Hints to the caches change no value.
#define HIPSMITH_HINTED_LOAD(name)           \
  template <class T>                         \
  HIPSMITH_DEVICE T name(const T* address) { \
    return *address;                         \
  }
#define HIPSMITH_HINTED_STORE(name)                                   \
  template <class T>                                                  \
  HIPSMITH_DEVICE void name(T* address, hipsmith::Exactly<T> value) { \
    *address = value;                                                 \
  }
HIPSMITH_HINTED_LOAD(__ldg)
HIPSMITH_HINTED_LOAD(__ldca)
HIPSMITH_HINTED_LOAD(__ldcs)
HIPSMITH_HINTED_LOAD(__ldlu)
HIPSMITH_HINTED_STORE(__stcg)
HIPSMITH_HINTED_STORE(__stcs)
HIPSMITH_HINTED_STORE(__stwb)
HIPSMITH_HINTED_STORE(__stwt)

// These two pass by L1, and so see what another block has stored.
template <class T>
HIPSMITH_DEVICE T __ldcg(const T* address) {
  using Part = unsigned _BitInt(sizeof(T) < 4 ? 8 * sizeof(T) : 32);
  Part parts[sizeof(T) / sizeof(Part)];
  for (uint i = 0; i < sizeof(T) / sizeof(Part); ++i) parts[i] = ((const volatile Part*)address)[i];
  return hipsmith::bits_as<T>(parts);
}
#define __ldcv __ldcg

#define HIPSMITH_ATOMIC_ADD(T) \
  HIPSMITH_DEVICE T atomicAdd(T* address, T value) { return unsafeAtomicAdd(address, value); }
HIPSMITH_ATOMIC_ADD(__half)
HIPSMITH_ATOMIC_ADD(__half2)
HIPSMITH_ATOMIC_ADD(__hip_bfloat16)
HIPSMITH_ATOMIC_ADD(__hip_bfloat162)
#define atomicAdd_block atomicAdd
#define atomicMax_block atomicMax
#define atomicMin_block atomicMin

HIPSMITH_DEVICE void __nanosleep(uint) { __builtin_amdgcn_s_sleep(1); }
HIPSMITH_DEVICE void __trap() { __builtin_trap(); }
