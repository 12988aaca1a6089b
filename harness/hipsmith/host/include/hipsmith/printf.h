// Device printf and assert. A lane fills one record, and host/printf.py prints it after the launch.
#pragma once

#include <hipsmith/workgroup.h>

namespace hipsmith {

struct PrintedLines {
  static constexpr int kRecords = 4096, kArguments = 29;
  struct Record {
    uint64_t thread;  // in the whole grid, so that the order of printing does not vary
    const char* format;
    uint64_t count;
    uint64_t arguments[kArguments];
  };
  uint64_t count;
  Record records[kRecords];
};

template <class T>
HIPSMITH_DEVICE uint64_t printed_bits(T value) {
  if constexpr (__is_integral(T) || __is_enum(T) || __is_pointer(T)) {
    return (uint64_t)value;
  } else {
    return __builtin_bit_cast(uint64_t, double(value));
  }
}

}  // namespace hipsmith

// A template, so that only a file that prints has one.
template <class Lines>
__device__ Lines hipsmith_printed_lines;

template <class Lines = hipsmith::PrintedLines, class... Values>
HIPSMITH_DEVICE int printf(const char* format, Values... values) {
  Lines& lines = hipsmith_printed_lines<Lines>;
  const auto index =
      __hip_atomic_fetch_add(&lines.count, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  if (index >= Lines::kRecords) return 0;
  auto& record = lines.records[index];
  const uint64_t workgroup =
      blockIdx.x + gridDim.x * (blockIdx.y + uint64_t(gridDim.y) * blockIdx.z);
  record.thread =
      workgroup << 10 | threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  record.format = format;
  int count = 0;
  ((count < Lines::kArguments ? record.arguments[count++] = hipsmith::printed_bits(values) : 0),
   ...);
  record.count = count;
  return 0;
}

template <class Lines = hipsmith::PrintedLines>
HIPSMITH_DEVICE void __assert_fail(const char* condition, const char*, unsigned, const char*) {
  printf<Lines>("assertion failed: %s\n", condition);
  __builtin_trap();
}

static HIPSMITH_DEVICE void abort() { __builtin_trap(); }
