// Device printf and assert. A lane fills one record, and host/device/printf.py prints it after the
// launch.
#pragma once

#include <hipsmith/workgroup.h>

namespace hipsmith {

struct PrintedLines {
  static constexpr int kRecords = 4096, kArguments = 29;
  struct Record {
    ullong thread;  // in the whole grid, so that the order of printing does not vary
    const char* format;
    ullong count;
    ullong arguments[kArguments];
  };
  ullong count;
  Record records[kRecords];
};

template <class T>
HIPSMITH_DEVICE ullong printed_bits(T value) {
  if constexpr (__is_integral(T) || __is_enum(T) || __is_pointer(T)) {
    return (ullong)value;
  } else {
    return __builtin_bit_cast(ullong, double(value));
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
  record.thread = ullong(hipsmith::flat_workgroup()) << 10 | hipsmith::flat_thread();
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
