"""Whether the server's headers have a name that ours lack. Installed packages hold copies."""

import functools
import importlib.machinery
import importlib.util
import re
import sys
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.toolchain.rocm import RocmLlvm

# hipRTC's header has all of HIP 7.1's device side, and Triton's folder has the host's.
_HIP_HEADERS = {"rocm": "amd_comgr/hiprtc_runtime.h", "triton": "backends/amd/include/hip/*.h"}
# Names from headers that neither has: narrow floats, other libraries, and the compiler's macros.
_ELSEWHERE = re.compile(
    r".*(?:bfloat|[fF][pP][468]|bf8|e8m0).*|__(?:amd|hip|HIP|ocml|ockl)_.*|__[A-Z_\d]+"
    r"|hip(?:Ext|Hcc|[a-z_]).*|HIP[A-Z].*|roc.*|thrust|ck.*|caffe2"
)
# These conversions are in neither the hip_bf16.h before HIP 7.1's nor the one after it.
_ONLY_IN_CUDA = re.compile(
    r"__nv_.*|__floats?2bfloat162?_r[nzdu]|__bfloat162u?int_r.|make_bfloat162"
)
_TORCH_HEADERS = (
    *("c10/**/*.h", "ATen/*.h", "ATen/core/*.h", "ATen/cuda/*.h", "pybind11/*.h", "torch/*.h"),
    *("torch/headeronly/**/*.h", "torch/csrc/api/include/torch/**/*.h"),
)


def may_be_in_hip(name: str) -> bool:
    if _ONLY_IN_CUDA.fullmatch(name):
        return False
    needed = _HIP_HEADERS if name.lower().startswith("hip") or name[0] != "_" else ["rocm"]
    words = [_words_of(package) for package in needed]
    return bool(_ELSEWHERE.fullmatch(name)) or not all(words) or any(name in each for each in words)


@functools.cache
def _words_of(package: str) -> frozenset[str]:
    spec = importlib.machinery.PathFinder.find_spec(package)
    folders = (spec and spec.submodule_search_locations) or ()
    files = (file for folder in folders for file in Path(folder).glob(_HIP_HEADERS[package]))
    text = "\n".join(file.read_text(errors="replace") for file in files)
    is_the_version = package == "rocm" or re.search(
        r"MAJOR 7\s+#define HIP_VERSION_MINOR 1\b", text
    )
    return frozenset(re.findall(r"\w+", text) if is_the_version else ())


@functools.cache
def torch_headers() -> Path:
    """The real ones, which are installed with torch."""
    spec = importlib.util.find_spec("torch")
    package = Path(spec.origin).parent if spec and spec.origin else Path(sys.prefix)
    for folder in (package / "include", Path(sys.prefix, "include")):  # pip's, and conda's
        if (folder / "ATen/Dispatch.h").is_file():
            return folder
    raise CannotJudgeError("torch is not installed here with its C++ headers")


def rtc_header() -> Path:
    """What hipRTC puts before every source: all of HIP 7.1's device side."""
    return RocmLlvm.find().library.parents[1] / "amd_comgr" / "hiprtc_runtime.h"


def may_be_in_torch(name: str, scope: str) -> bool:
    """Ask the real headers, so that a typing error stays one."""
    include = torch_headers()
    if name.startswith("Py") or "hip" in name.lower():  # Python's, or made by translating CUDA's
        return True
    is_method = scope.endswith("Tensor")
    patterns = ("ATen/core/TensorB*.h",) if is_method else _TORCH_HEADERS
    word = re.compile(rf"\b{name}\b".encode())
    # The constants of the element types are made by a macro, from their names without the k.
    spelled = re.compile(rf", {name[1:]}\)".encode()) if re.match("k[A-Z]", name) else word
    texts = (file.read_bytes() for pattern in patterns for file in include.glob(pattern))
    return any(
        name[1:].encode() in text and (word.search(text) or spelled.search(text)) for text in texts
    )
