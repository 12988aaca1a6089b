"""The real headers of hipCUB, rocPRIM and rocWMMA, from a package or from a checkout."""

import importlib.machinery
import os
import re
import shutil
import sys
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.results.record import Finding
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.front_end import INSTALLED

VARIABLE = "HIPSMITH_ROCM_LIBRARIES"
NAMES = re.compile(r"\b(hipcub|rocprim|rocwmma)\b")
HOW_TO_GET = (
    "install ROCm's package of them, or set "
    f"{VARIABLE} to a checkout of ROCm/rocm-libraries at the server's ROCm"
)

# Where a library's folder lies in an `include` folder, its own repository and ROCm's joint one.
_LAYOUTS = ("{0}", "{0}/include/{0}", "library/include/{0}", "projects/{0}/*/include/{0}")
_VERSION = re.compile(r'VERSION_STRING\s+"(\d+)\.(\d+)\.(\d+)')
_PARTS = ("MAJOR", "MINOR", "PATCH")


def flags(source: str) -> list[str]:
    """Flags that find the libraries which `source` names, and none of the headers beside them."""
    names = set(NAMES.findall(source))
    names |= {"rocprim"} if "hipcub" in names else set()
    return [f"-isystem{_copy_of(folder)}" for folder in map(find, sorted(names)) if folder]


def caveats(source: str) -> list[Finding]:
    return [
        Finding("environment", "warning", f"the {name} in {folder} may differ from the server's")
        for name in sorted(set(NAMES.findall(source)))
        if (folder := find(name))
    ]


def find(name: str) -> Path | None:
    named = filter(None, os.environ.get(VARIABLE, "").split(os.pathsep))
    roots = (*named, f"{sys.prefix}/include", "/opt/rocm/include", "/usr/include")
    found = (
        header.parent
        for root in roots
        for layout in _LAYOUTS
        for header in Path(root).expanduser().absolute().glob(f"{layout.format(name)}/{name}.hpp")
    )
    return next(found, None)


def _copy_of(library: Path) -> Path:
    def copy(folder: Path) -> None:
        shutil.copytree(library, folder / library.name)
        for template in list(folder.rglob("*version.hpp.in")):  # a checkout leaves these to CMake
            header = folder / library.name / template.stem
            header.write_text(_with_version(template.read_text(), library))
        if library.name == "rocprim":
            config = folder / "rocprim" / "config.hpp"
            config.write_text(_for_gfx950(config.read_text()))
        if library.name == "rocwmma":
            _add_real_vector_types(folder / "hip")

    dates = (f"{file} {file.stat().st_ctime_ns}" for file in sorted(library.rglob("*")))
    return cached(INSTALLED, content_key(Path(__file__).read_bytes(), *dates), copy)


def _with_version(template: str, library: Path) -> str:
    project = library.parents[2] / "CMakeLists.txt"
    version = _VERSION.search(project.read_text() if project.exists() else "")
    numbers = dict(zip(_PARTS, version.groups() if version else (), strict=False))
    return re.sub(r"@\w+_(\w+)@", lambda name: numbers.get(name[1], "0"), template)


def _for_gfx950(config: str) -> str:
    """A release from before gfx950 takes it for gfx942, whose instructions it has."""
    both = "(defined(__gfx942__) || defined(__gfx950__))"
    return config if "__gfx950__" in config else config.replace("defined(__gfx942__)", both)


def _add_real_vector_types(hip: Path) -> None:
    """rocWMMA specialises their inner parts, which ours lack. Triton ships HIP 7.1's."""
    triton = importlib.machinery.PathFinder.find_spec("triton")
    if triton is None or triton.origin is None:
        raise CannotJudgeError("rocWMMA needs headers of HIP that come with Triton: install that")
    real = Path(triton.origin).parent / "backends/amd/include/hip/amd_detail"
    (hip / "amd_detail").mkdir(parents=True)
    for name in ("amd_hip_vector_types.h", "host_defines.h"):
        shutil.copy(real / name, hip / "amd_detail")
    lines = ("hipsmith/attributes.h", "hip/amd_detail/amd_hip_vector_types.h")
    (hip / "hip_vector_types.h").write_text("".join(f"#include <{each}>\n" for each in lines))
