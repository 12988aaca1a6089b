"""One extension's sources to device code and a host library, side by side."""

import functools
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.host import flags as compiler_flags
from hipsmith.host.diagnosis import diagnose, diagnose_link
from hipsmith.host.headers import INCLUDE_DIR, header_flags, headers_key
from hipsmith.host.places import Origin, SourceMap
from hipsmith.host.redirects import for_compiler
from hipsmith.target import Target
from hipsmith.toolchain import Clang, DeviceCode, ToolError, compile_device
from hipsmith.toolchain.cache import content_key
from hipsmith.toolchain.host import UndefinedSymbolError, compile_host, link_extension
from hipsmith.toolchain.library import Progress, compile_objects, included_contents

_RUNTIME = Path(__file__).with_name("runtime")
_FP8_INSTRUCTION = re.compile(r"^\s*(v_\w*(?:fp8|bf8)\w*)", re.MULTILINE)

# Torch translates CUDA's names for ROCm. Most differ only in their prefix.
_CUDA_NAMES = {
    r"\bcudaDeviceProp\b": "hipDeviceProp_t",
    r"\bcudaDevAttrMultiProcessorCount\b": "hipDeviceAttributeMultiprocessorCount",
    r"\bcudaDevAttr": "hipDeviceAttribute",
    r"\bcudaMallocHost\b|\bcudaHostAlloc\b": "hipHostMalloc",
    r"\bcudaFreeHost\b": "hipHostFree",
    r"\bcuda(?=[A-Z])": "hip",
    r"\b(?:__)?nv_(?=bfloat16|fp8)": "__hip_",
}

Result = TypeVar("Result")


@dataclass(frozen=True)
class Unit:
    """One file for the compiler."""

    name: str
    text: str
    is_hip: bool
    flags: Sequence[str]
    implicit: Sequence[str] = ()  # headers that torch puts first


@dataclass(frozen=True)
class Build:
    library: Path
    device_code: list[tuple[DeviceCode, SourceMap]]
    foreign_target: str | None  # the GPU that the file asked for, if that was not the target


def runtime_objects(progress: Progress | None = None) -> list[Path]:
    flags = ["-std=c++17", "-O1", "-fPIC", "-fno-stack-protector"]
    return compile_objects(sorted(_RUNTIME.glob("*.cpp")), [INCLUDE_DIR], flags, progress)


def build(units: Sequence[Unit], origin: Origin, clang: Clang, target: Target) -> Build:
    hip_flags = [flag for unit in units if unit.is_hip for flag in unit.flags]
    foreign = compiler_flags.foreign_target(hip_flags, target)
    objects: list[Future[Path]] = []
    kernels: list[tuple[Future[DeviceCode], SourceMap]] = []
    with ThreadPoolExecutor(2 * len(units) + 1) as pool:
        runtime = pool.submit(runtime_objects)
        for unit in units:
            sources = SourceMap(unit.name, unit.text, origin)
            text, flags, key = _prepare(unit)
            common: dict[str, Any] = {
                "name": unit.name,
                "clang": clang,
                "headers_key": key,
                "target": target,
            }
            if unit.is_hip:
                # Guards such as `#ifdef __gfx942__` must still pick the code that the author meant.
                pretence = [f"-U__{target.architecture}__", f"-D__{foreign}__"] if foreign else []
                job = functools.partial(compile_device, text, [*flags, *pretence], **common)
                kernels.append((pool.submit(_diagnosed, job, sources), sources))
            host = functools.partial(compile_host, text, flags=flags, is_hip=unit.is_hip, **common)
            objects.append(pool.submit(_diagnosed, host, sources))
    _raise_worst([*(job for job, _ in kernels), *objects])
    device_code = [(job.result(), sources) for job, sources in kernels]
    if foreign:
        _require_same_meaning([code for code, _ in device_code], foreign)
    inputs = [*(job.result() for job in objects), *runtime.result()]
    library = _diagnosed(lambda: link_extension(inputs), SourceMap("", "", origin))
    return Build(library, device_code, foreign)


def _prepare(unit: Unit) -> tuple[str, list[str], str]:
    """The text, the flags, and a key for the headers that they reach."""
    text = for_compiler(unit.text)
    for cuda, hip in _CUDA_NAMES.items():
        text = re.sub(cuda, hip, text)
    own = compiler_flags.usable([for_compiler(flag) for flag in unit.flags])
    folders = [Path(folder).absolute() for folder in compiler_flags.include_folders(own)]
    included = included_contents(text.encode(errors="replace"), [*folders, Path("/")])
    visible = "\n".join([text, *(each.decode("latin-1") for each in included)])
    flags = [
        *compiler_flags.COMMON,
        *(compiler_flags.FOR_HIP if unit.is_hip else ()),
        *(f"-I{folder}" for folder in folders),
        *header_flags(visible, unit.implicit),
        *own,
    ]
    return text, flags, content_key(headers_key(), *included)


def _diagnosed(job: Callable[[], Result], sources: SourceMap) -> Result:
    try:
        return job()
    except ToolError as error:
        raise diagnose(error.output, sources) from None
    except UndefinedSymbolError as error:
        raise diagnose_link(error.symbol, sources) from None


def _raise_worst(jobs: Sequence[Future[Any]]) -> None:
    """A real error in one file would fail the build whatever we lack for another."""
    errors = [error for job in jobs if (error := job.exception())]
    if errors:
        raise min(errors, key=lambda each: each.exit_code if isinstance(each, HipsmithError) else 0)


def _require_same_meaning(device_code: list[DeviceCode], foreign: str) -> None:
    for code in device_code:
        if code.target.fp8 == "ocp" and (found := _FP8_INSTRUCTION.search(code.listing)):
            raise CannotJudgeError(
                f"this build is for {foreign}, where {found[1]} works on FNUZ FP8. "
                f"The emulator runs {code.target.architecture}, where it works on OCP FP8"
            )
