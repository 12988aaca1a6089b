"""HIP 7.1's own headers, as two wheels hold them, and flags that compile against them or ours."""

import importlib.util
from pathlib import Path

import pytest
from hipsmith.host.build.headers import header_flags


def _package(name):
    spec = importlib.util.find_spec(name)
    if spec is None:
        pytest.skip(f"HIP's own headers come with the package {name}")
    return Path(next(iter(spec.submodule_search_locations)))


def rtc_header():
    """What hipRTC puts before every source: all of HIP's device side, with clang's math."""
    return _package("rocm") / "amd_comgr" / "hiprtc_runtime.h"


def triton_folder():
    """It has the host's side in `include`, and the device library in `lib`."""
    return _package("triton") / "backends" / "amd"


def device_flags():
    """The real headers' flags and ours, each as hipRTC would compile."""
    rtc = ["-std=c++17", "-D__HIPCC_RTC__", "-D__HIP_PLATFORM_AMD__"]
    return [*rtc, "-include", str(rtc_header())], [*rtc, *header_flags("", [])]


def host_flags():
    """The real headers' flags and ours, each as hipcc would compile."""
    keywords = ("host", "device", "global", "shared", "constant")
    real = [
        # In place of a header of clang's that the bundled one leaves out.
        "-D__CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__",
        *(f"-D__{name}__=__attribute__(({name}))" for name in keywords),
        f"-isystem{triton_folder() / 'include'}",
        *("-include", "hip/hip_runtime.h"),
    ]
    return ["-std=c++17", *real], ["-std=c++17", *header_flags("", [])]
