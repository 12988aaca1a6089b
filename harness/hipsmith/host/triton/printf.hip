// The calls that Triton makes for `device_print` and `device_assert`. ROCm's own versions talk to
// a thread on the host; these fill the records that host/device/printf.py prints after the launch.
#include <hip/hip_runtime.h>

using Lines = hipsmith::PrintedLines;

static __device__ void append(uint64_t index, uint64_t value) {
  if (index >= Lines::kRecords) return;
  Lines::Record& record = hipsmith_printed_lines<Lines>.records[index];
  if (!record.format) {
    record.format = reinterpret_cast<const char*>(value);
  } else if (record.count < Lines::kArguments) {
    record.arguments[record.count++] = value;
  }
}

extern "C" {

__device__ uint64_t __ockl_printf_begin(uint64_t) {
  Lines& lines = hipsmith_printed_lines<Lines>;
  const uint64_t index =
      __hip_atomic_fetch_add(&lines.count, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  if (index >= Lines::kRecords) return index;
  Lines::Record& record = lines.records[index];
  const uint64_t program = uint64_t(blockIdx.z) << 43 | uint64_t(blockIdx.y) << 31 | blockIdx.x;
  record.thread = program << 10 | threadIdx.x;
  record.format = nullptr;
  record.count = 0;
  return index;
}

__device__ uint64_t __ockl_fprintf_stderr_begin() { return __ockl_printf_begin(0); }

__device__ uint64_t __ockl_printf_append_string_n(uint64_t index, const char* text, uint64_t,
                                                  uint32_t) {
  append(index, reinterpret_cast<uint64_t>(text));
  return index;
}

__device__ uint64_t __ockl_printf_append_args(uint64_t index, uint32_t count, uint64_t a,
                                              uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                                              uint64_t f, uint64_t g, uint32_t) {
  const uint64_t values[] = {a, b, c, d, e, f, g};
#pragma unroll
  for (uint32_t at = 0; at < 7; ++at) {
    if (at < count) append(index, values[at]);
  }
  return index;
}

}  // extern "C"
