// CUB's answers to four of the pmpp_v2 problems, and kernels that only move the same bytes.
// With `scratch` null, a CUB function returns how many bytes of it are needed.

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

extern "C" size_t vectorsum(void* scratch, size_t bytes, const float* in, float* out, int n) {
  cub::DeviceReduce::Sum(scratch, bytes, in, out, n);
  return bytes;
}

// Its counts have 32 bits, which is faster than the task's 64.
extern "C" size_t histogram(void* scratch, size_t bytes, const uint8_t* in, int* out, int n) {
  cub::DeviceHistogram::HistogramEven(scratch, bytes, in, out, 257, 0, 256, n);
  return bytes;
}

extern "C" size_t prefixsum(void* scratch, size_t bytes, const float* in, float* out, int n) {
  cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n);
  return bytes;
}

extern "C" size_t sort(void* scratch, size_t bytes, const float* in, float* out, int n) {
  cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, n);
  return bytes;
}

// Each thread reads `Reads` times 16 bytes, from an array of `Reads * count` of them.
template <int Reads, bool Writes>
__global__ void move_kernel(const uint4* in, uint4* out, size_t count) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  uint4 sum = {};
#pragma unroll
  for (int read = 0; read < Reads; ++read) {
    const uint4 part = in[read * count + i];
    sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
  }
  if (Writes || (sum.x == sum.y && sum.z == sum.w && sum.x == 1)) out[Writes ? i : 0] = sum;
}

// Reads `reads` times as many bytes as it writes, or with 0 only reads.
extern "C" void move_bytes(const uint4* in, uint4* out, size_t bytes_read, int reads) {
  const auto kernel = reads == 1   ? move_kernel<1, true>
                      : reads == 2 ? move_kernel<2, true>
                      : reads == 3 ? move_kernel<3, true>
                                   : move_kernel<4, false>;
  const size_t count = bytes_read / 16 / (reads ? reads : 4);
  kernel<<<(count + 255) / 256, 256>>>(in, out, count);
}
