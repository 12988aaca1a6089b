"""Right files that lean on the wider parts of the server's headers."""

import os

import pytest
from hipsmith.host.build import rocm_libraries
from host.texts import ADD, RUN, submission

WIDER = """
#include <ATen/AccumulateType.h>
#include <ATen/Dispatch_v2.h>
#include <ATen/ceil_div.h>
#include <ATen/ops/empty_like.h>
#include <hip/hip_math_constants.h>
#include <new>

struct Tiny { char bits; };
template <> struct std::is_floating_point<Tiny> : std::true_type {};
template <> struct std::is_integral<Tiny> : std::true_type {};
template <> struct std::is_signed<Tiny> : std::true_type {};
static_assert(std::is_integral_v<Tiny> && std::is_signed_v<Tiny> && !std::is_unsigned_v<Tiny>);
static_assert(std::is_floating_point_v<Tiny> && HIP_PI_F > 3.14f);
static_assert(std::is_same_v<at::acc_type<at::Half, true>, float>);
static_assert(std::is_same_v<at::acc_type<int8_t, true>, int64_t>);
static_assert(std::numeric_limits<at::Half>::lowest().x == 0xFBFF);
static_assert(std::numeric_limits<at::Half>::epsilon().x == 0x1400);
static_assert(std::numeric_limits<at::BFloat16>::infinity().x == 0x7F80);

template <class T>
__global__ void add(const T* a, const T* b, T* c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  new (c + i) T(a[i] + b[i]);
}
torch::Tensor run(torch::Tensor a, torch::Tensor b) {
  auto c = at::empty_like(a);
  int bytes = 0;
  AT_DISPATCH_INDEX_TYPES(at::kLong, "run", [&] { bytes += sizeof(index_t); });
  AT_DISPATCH_V2(at::kShort, "run", AT_WRAP([&] { bytes += sizeof(scalar_t); }),
                 AT_EXPAND(AT_ALL_TYPES), at::kBool);
  TORCH_CHECK(bytes == 10);
  const int blocks = at::ceil_div(250, 64);
  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, a.scalar_type(), "run", [&] {
    add<scalar_t><<<blocks, 64>>>(a.data_ptr<scalar_t>(), b.data_ptr<scalar_t>(),
                                  c.data_ptr<scalar_t>());
  });
  return c;
}
"""

BLOCK_SUM = """
#include <hipcub/hipcub.hpp>
__global__ void add(const float* a, const float* b, float* c) {
  using Reduce = hipcub::BlockReduce<int, 64>;
  __shared__ Reduce::TempStorage storage;
  const int i = blockIdx.x * 64 + threadIdx.x, sum = Reduce(storage).Sum(threadIdx.x);
  c[i] = a[i] + b[i] + (threadIdx.x == 0 && sum != 2016);
}
"""


def test_dispatch_macros_placement_new_traits_and_ordinary_headers(judge):
    judge.passes(submission(WIDER))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("c[i] =", "*(float* volatile*)c = new float; c[i] =", "no heap on the device"),
        ("__global__", "#include <rocwmma/absent.hpp>\n__global__", "rocwmma"),
    ],
)
def test_what_is_missing_here_is_not_the_files_fault(judge, old, new, words):
    assert words in judge(submission(ADD.replace(old, new) + RUN)).cannot_judge


@pytest.mark.skipif(
    not (rocm_libraries.find("hipcub") or os.environ.get("CI")),
    reason="`make install` brings hipCUB only on Debian",
)
def test_the_real_hipcub_runs(judge):
    (warning,) = judge.passes(submission(BLOCK_SUM + RUN)).findings
    assert warning.kind == "environment" and "hipcub" in warning.message


def test_a_checkout_gets_the_version_header_that_cmake_would_write(tmp_path, monkeypatch):
    (project := tmp_path / "projects/rocprim").mkdir(parents=True)
    (project / "CMakeLists.txt").write_text('set(VERSION_STRING "4.1.2")')
    (headers := project / "rocprim/include/rocprim").mkdir(parents=True)
    for name in ("rocprim.hpp", "config.hpp"):
        (headers / name).touch()
    (headers / "rocprim_version.hpp.in").write_text("@rocprim_VERSION_MINOR@")
    monkeypatch.setenv(rocm_libraries.VARIABLE, str(tmp_path))
    (flag,) = rocm_libraries.flags("#include <rocprim/rocprim.hpp>")
    copy = tmp_path / flag.removeprefix("-isystem")
    assert (copy / "rocprim/rocprim_version.hpp").read_text() == "1"
