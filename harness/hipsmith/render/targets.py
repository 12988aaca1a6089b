"""What differs between the GPUs that a recipe can name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    header: str
    api: str  # the prefix of the runtime's functions
    variable: tuple[str, str]  # without it torch adds the architectures of the visible GPUs
    flags: tuple[str, ...]


_PRELOAD_ARGUMENTS = ("-mllvm", "-amdgpu-kernarg-preload-count=16")

TARGETS = {
    "gfx950": Target(
        header="hip/hip_runtime.h",
        api="hip",
        variable=("PYTORCH_ROCM_ARCH", "gfx950"),
        # With its arguments preloaded into SGPRs, a kernel's first load need not wait for another.
        flags=("--offload-arch=gfx950", "-O3", "-std=c++20", *_PRELOAD_ARGUMENTS),
    ),
    "sm_90": Target(
        header="cuda_runtime.h",
        api="cuda",
        variable=("TORCH_CUDA_ARCH_LIST", "9.0a"),
        flags=("-gencode=arch=compute_90a,code=sm_90a", "-O3", "-std=c++20"),
    ),
}
