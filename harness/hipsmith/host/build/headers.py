"""Our stand-ins for the HIP and torch headers, and the standard headers that those imply."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from hipsmith.host.build import rocm_libraries
from hipsmith.host.build.places import bare_code
from hipsmith.host.build.real_names import rtc_header, torch_headers
from hipsmith.target import Target
from hipsmith.toolchain import Clang, DeviceCode, compile_device
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.front_end import INSTALLED

INCLUDE_DIR = Path(__file__).with_name("include")

# Each of our headers, and the other names by which files include the same things.
_ALIASES = {
    "hip/hip_runtime.h": """
        hip/hip_common.h hip/device_functions.h hip/math_functions.h hip/driver_types.h
        hip/library_types.h device_functions.h driver_types.h library_types.h
        hip/amd_detail/amd_hip_runtime.h hip/amd_detail/amd_device_functions.h
        hip/amd_detail/amd_hip_atomic.h hip/amd_detail/amd_hip_unsafe_atomics.h
        hip/amd_detail/amd_hip_vector_types.h hip/amd_detail/amd_math_functions.h
        hip/amd_detail/amd_warp_functions.h hip/amd_detail/amd_warp_sync_functions.h
    """,
    "hip/hip_bf16.h": "hip/amd_detail/amd_hip_bf16.h",
    "hip/hip_bfloat16.h": "hip/amd_detail/amd_hip_bfloat16.h",
    "hip/hip_cooperative_groups.h": "hip/amd_detail/amd_hip_cooperative_groups.h",
    "hip/hip_fp16.h": "hip/amd_detail/amd_hip_fp16.h",
    "hip/hip_math_constants.h": "hip/amd_detail/amd_hip_math_constants.h",
    "hip/hip_fp4.h": "hip/amd_detail/amd_hip_fp4.h",
    "hip/hip_fp8.h": "hip/amd_detail/amd_hip_fp8.h",
    "pybind11/pybind11.h": "pybind11/stl.h",
    "torch/extension.h": """
        ATen/cuda/CUDAContext.h ATen/cuda/Exceptions.h ATen/hip/HIPContext.h ATen/hip/Exceptions.h
        ATen/hip/impl/HIPGuardImplMasqueradingAsCUDA.h ATen/hip/impl/HIPStreamMasqueradingAsCUDA.h
        c10/cuda/CUDAException.h c10/cuda/CUDAGuard.h c10/cuda/CUDAStream.h c10/hip/HIPException.h
        c10/hip/HIPGuard.h c10/hip/HIPStream.h torch/csrc/utils/pybind.h
        torch/all.h torch/python.h torch/torch.h torch/types.h
    """,
}
# It also stands in for these, which put all their names in torch's namespaces.
_TORCH_HEADER = re.compile(r"\b(?:ATen(?:/core|/ops)?|c10/(?:core|macros|util)|torch)/\w+\.h\b")
_DISPATCH_HEADERS = ("ATen/Dispatch", "ATen/Dispatch_v2", "torch/headeronly/core/Dispatch_v2")
_DISPATCH_MACRO = re.compile(
    r"^#define (?!AT_PRIVATE|AT_DISPATCH_(?:CASE|SWITCH)\()(?:AT|THO)_(?:.*\\\n)*.*\n", re.MULTILINE
)

# Files lean on the real headers to include these. Each takes up to a second, so a file gets only
# those whose names it uses. A name in `std` that no pattern here covers brings in all of them.
_STANDARD_NAMES = {
    "cstdint": r"u?int\w+_t|size_t|ptrdiff_t|byte|nullptr_t",
    "cstddef": r"size_t|ptrdiff_t|byte|nullptr_t",
    "cstdio": r"f?printf|snprintf|fflush|puts",
    "cstdlib": r"abs|abort|atoi|getenv|exit|malloc|free",
    "cstring": r"mem(?:cpy|set|cmp|move)|str(?:len|cmp)",
    "cmath": r"f?abs|ceil|floor|round|rint|sqrt|pow|exp2?|log2?|fm(?:a|in|ax)|is(?:nan|inf|finite)",
    "type_traits": r"is_\w+|\w+_t|conditional|enable_if|\w+_constant|true_type|false_type",
    "utility": r"move|forward|swap|(?:make_)?pair|\w+_sequence|declval|exception",
    "limits": r"numeric_limits",
    "algorithm": r"min|max|clamp|sort|fill|copy|find|(?:min|max)_element",
    "array": r"array",
    "string": r"string|to_string|stoi",
    "stdexcept": r"\w+_error|invalid_argument|out_of_range",
    "vector": r"vector",
    "optional": r"optional|nullopt",
    "tuple": r"tuple|make_tuple|tie|get|(?:make_)?pair",
    "map": r"map",
    "unordered_map": r"unordered_map|hash",
    "memory": r"(?:unique|shared)_ptr|make_(?:unique|shared)",
    "functional": r"function",
    "chrono": r"chrono|micro|milli|nano",
    "mutex": r"mutex|lock_guard|once_flag|call_once",
    "atomic": r"atomic",
    "numeric": r"accumulate|iota|gcd|lcm",
    "bit": r"bit_cast",
    **{name: name for name in ("bitset", "deque", "list", "set", "string_view", "unordered_set")},
}
_UNQUALIFIED_USES = {
    "math.h": r"\b(?:INFINITY|NAN|HUGE_VALF?|M_[A-Z0-9_]+)\b|\b(?:ceil|floor|l?l?round|l?rint|trunc"
    r"|sqrt|cbrt|pow|exp2?|log(?:2|10|1p)?|ldexp|frexp|fabs|fm(?:a|in|ax|od)|sin|cos|tanh?|erf"
    r"|copysign|nearbyint|is(?:nan|inf|finite))f?\s*\(",
    "vector": r"\.vec\(\)",
    "optional": r"\b(?:c10|at|torch)::(?:optional|nullopt)\b",
    "iostream": r"\bstd::(?:cout|cerr|endl)\b",
}


@functools.cache
def headers_key() -> str:
    files = sorted(INCLUDE_DIR.rglob("*.h"))
    return content_key(*(file.read_bytes() for file in files))


def header_flags(source: str, implicit: Sequence[str]) -> list[str]:
    """Flags that find our headers, and include what `source` may take for granted."""
    libraries = rocm_libraries.flags(source)  # which lean on all that HIP's headers include
    standard = [*_STANDARD_NAMES, "ostream"] if libraries else standard_headers(source)
    # HIP's header declares the device overloads that the standard headers then put into `std`.
    names = dict.fromkeys(["hip/hip_runtime.h", *standard, *implicit])
    return [
        *libraries,
        f"-isystem{INCLUDE_DIR}",
        f"-isystem{_real_macros()}",
        f"-isystem{_aliases(source)}",
        "-Wno-invalid-specialization",  # the server's libstdc++ lets a file specialise a trait
        *(flag for name in names for flag in ("-include", name)),
    ]


def standard_headers(source: str) -> list[str]:
    code = bare_code(source)
    wanted = {header for header, use in _UNQUALIFIED_USES.items() if re.search(use, code)}
    if re.search(r"\busing\s+namespace\s+std\b", code):
        wanted.update(_STANDARD_NAMES)
    for name in set(re.findall(r"\bstd::(\w+)", code)):
        homes = [header for header, names in _STANDARD_NAMES.items() if re.fullmatch(names, name)]
        wanted.update(homes or _STANDARD_NAMES)
    return sorted(wanted)


def compile_kernels(
    source: str, flags: Sequence[str] = (), *, clang: Clang | None = None, target: Target
) -> DeviceCode:
    """Compile HIP text as C++20, with `hip/hip_runtime.h` already included."""
    all_flags = ["-std=c++20", *header_flags(source, []), *flags]
    return compile_device(
        source, all_flags, clang=clang, installed_key=headers_key(), target=target
    )


def _aliases(source: str) -> Path:
    torchs = (name for name in _TORCH_HEADER.findall(source) if (torch_headers() / name).is_file())
    ours = dict.fromkeys(sorted({*torchs} - {"torch/extension.h"}), "torch/extension.h")
    ours |= {alias: header for header, aliases in _ALIASES.items() for alias in aliases.split()}

    def write(folder: Path) -> None:
        for alias, header in ours.items():
            _write(folder / alias, f"#include <{header}>\n")

    return cached(INSTALLED, content_key(repr(sorted(ours.items()))), write)


def _real_macros() -> Path:
    """Headers that hold only macros, which are taken from the installed torch's and HIP's."""
    torch = torch_headers()
    files = [torch / f"{name}.h" for name in _DISPATCH_HEADERS]

    def write(folder: Path) -> None:
        macros = (each for file in files for each in _DISPATCH_MACRO.findall(file.read_text()))
        _write(folder / "hipsmith/dispatch.h", "".join(macros))
        constants = rtc_header().read_text().partition("#define AMD_HIP_MATH_CONSTANTS_H")[2]
        _write(folder / "hip/hip_math_constants.h", constants.partition("#endif")[0])

    dates = (f"{file} {file.stat().st_mtime_ns}" for file in (*files, rtc_header()))
    return cached(INSTALLED, content_key(_DISPATCH_MACRO.pattern, *dates), write)


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
