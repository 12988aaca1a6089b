"""What can be checked of a real ROCm build without one: torch's hipify, and AMD's own headers."""

from pathlib import Path

import pytest
from hipsmith.target import MI355X
from hipsmith.toolchain import compile_device
from host.real_hip import triton_folder
from support import ROOT
from workspaces import source_of

FILES = [
    path for path in sorted(ROOT.glob("submissions/*.py")) if "target: gfx950" in path.read_text()
]

# What ROCm's clang includes ahead of every HIP file and links after it, as far as we need it.
WRAPPER = """
#define __CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#include <algorithm>
#include <cmath>
#include <cstdlib>
template <class T> __host__ __device__ T min(T x, T y) { return y < x ? y : x; }
template <class T> __host__ __device__ T max(T x, T y) { return x < y ? y : x; }
extern "C" __device__ size_t __ockl_get_local_id(unsigned) {
  return __builtin_amdgcn_workitem_id_x();
}
extern "C" __device__ size_t __ockl_get_group_id(unsigned) {
  return __builtin_amdgcn_workgroup_id_x();
}
"""


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def hipified(request, tmp_path):
    """The source as load_inline hands it to hipcc."""
    from torch.utils.hipify.hipify_python import hipify

    path = tmp_path / "cuda.cu"
    path.write_text(source_of(request.param.read_text()))
    results = hipify(
        str(tmp_path),
        output_directory=str(tmp_path),
        extra_files=[str(path)],
        is_pytorch_extension=True,
        show_progress=False,
    )
    return Path(results[str(path)].hipified_path).read_text()


def test_hipify_keeps_the_source_whole(hipified):
    from hipsmith.host import compile_kernels

    assert "v_mfma_scale_f32" in compile_kernels(hipified, target=MI355X).listing


def test_the_source_compiles_against_amd_s_headers(hipified):
    flags = ["-std=c++20", "-D__HIP_PLATFORM_AMD__", f"-isystem{triton_folder() / 'include'}"]
    assert "v_mfma_scale_f32" in compile_device(WRAPPER + hipified, flags, target=MI355X).listing
