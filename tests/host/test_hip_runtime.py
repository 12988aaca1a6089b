"""The HIP calls of a submission's host code."""

import pytest
from host.texts import ADD, RUN, errors, submission

TABLES = r"""
__constant__ float kWeights[2] = {1, 0};
__constant__ float weights[2];
__device__ int launches;

struct Operands {
  const float *a, *b;
  char unused;
  double one;
};

namespace deep {
template <int kTile>
static __global__ void add(Operands in, float* c) {
  extern __shared__ float staged[];
  const int i = (blockIdx.y * blockDim.y + threadIdx.y) * kTile + threadIdx.x;
  staged[i % 128] = in.a[i] * kWeights[i / 256] + in.b[i] * weights[i / 256 + 1] + c[i];
  __syncthreads();
  c[i] = staged[i % 128];
  if (i == 0) launches += __builtin_bit_cast(long, in.one) >> 52 == 1023;
}
}  // namespace deep

torch::Tensor run(torch::Tensor a, torch::Tensor b) {
  hipDeviceProp_t device;
  int units, count = 0;
  hipGetDeviceProperties(&device, 0);
  hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0);
  TORCH_CHECK(units == 256 && device.warpSize == 64);
  hipOccupancyMaxActiveBlocksPerMultiprocessor(&units, deep::add<64>, 128, 50000);
  TORCH_CHECK(units == 3);

  const float one = 1;
  float* sums;
  hipMalloc(&sums, 1024);
  hipMemsetAsync(sums, 0, 1024, 0);
  hipMemcpyToSymbol(HIP_SYMBOL(weights), &one, 4, 4);
  hipMemcpyToSymbol(launches, &count, 4);
  Operands operands{a.data_ptr<float>(), b.data_ptr<float>(), 0, 1};
  void* arguments[] = {&operands, &sums};
  hipFuncSetAttribute((const void*)deep::add<64>, hipFuncAttributeMaxDynamicSharedMemorySize, 512);
  hipLaunchKernel((const void*)deep::add<64>, dim3(1, 2), dim3(64, 2), arguments, 512, nullptr);
  hipDeviceSynchronize();
  hipMemcpyFromSymbol(&count, launches, 4);
  TORCH_CHECK(count == 1);

  auto c = torch::empty_like(a);
  hipMemcpy(c.data_ptr(), sums, 1024, hipMemcpyDeviceToDevice);
  TORCH_CHECK(hipFree(sums) == hipSuccess && hipFree(sums) != hipSuccess);
  return c;
}
"""


def test_tables_copies_and_a_launch_by_address(judge):
    record = judge.passes(submission(TABLES))
    assert record.findings == []
    assert record.cases[0].kernels == ["deep::add<64>"]
    assert record.cases[0].outside == ["hipMemset", "hipMemcpy"]


@pytest.mark.parametrize(
    "call",
    ["hipMemset(c.data_ptr(), 0, 1025)", "hipMemcpy(0, c.data_ptr(), 4, hipMemcpyDefault)"],
)
def test_a_copy_out_of_bounds_is_refused(judge, call):
    record = judge(submission(ADD + RUN.replace("return c", f"{call}; return c")))
    assert errors(record) == [("out-of-bounds", judge.line_of("module.run"))]


def test_a_refused_launch_is_reported_at_its_own_line(judge):
    record = judge(submission(ADD + RUN.replace("a.size(1)>>>", "2048>>>")))
    assert errors(record) == [("launch", judge.line_of("<<<"))]


def test_printf_prints_in_the_order_of_the_threads(judge):
    line = r"""if (i % 200 == 1)
        printf("%s %+04d %hhx %.2f %lld%%\n", "lane", -i, 0x1AB, 0.5f, 1ll << 40);"""
    record = judge.passes(submission(ADD.replace("  c[i]", f"{line}\n  c[i]") + RUN))
    assert record.findings == []
    assert judge.printed[:2] == [f"lane {i} ab 0.50 1099511627776%" for i in ("-001", "-201")]


def test_a_failed_assert_stops_the_kernel_at_its_line(judge):
    record = judge(submission(ADD.replace("  c[i]", "  assert(i < 255);\n  c[i]") + RUN))
    assert errors(record) == [("crash", judge.line_of("assert(i"))]
    assert "assertion failed: i < 255" in judge.printed
