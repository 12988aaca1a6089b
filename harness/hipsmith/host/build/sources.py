"""Sources to device code and host code, side by side."""

import functools
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.host.build import flags as compiler_flags
from hipsmith.host.build.diagnosis import diagnose, diagnose_link
from hipsmith.host.build.headers import INCLUDE_DIR, header_flags, headers_key
from hipsmith.host.build.hipify import hipify, overlay_flags
from hipsmith.host.build.places import Origin, SourceMap
from hipsmith.host.sandbox.redirects import for_compiler
from hipsmith.target import Target
from hipsmith.toolchain import Clang, DeviceCode, ToolError, compile_device
from hipsmith.toolchain.cache import content_key
from hipsmith.toolchain.host import UndefinedSymbolError, compile_host, link_extension
from hipsmith.toolchain.library import Progress, compile_objects, included_contents

RUNTIME = Path(__file__).with_name("runtime")
_FP8_INSTRUCTION = re.compile(r"^\s*(v_\w*(?:fp8|bf8)\w*)", re.MULTILINE)
# Calls to runtime/device_memory.cpp before each load and store.
_WATCH_ACCESSES = [
    word
    for part in ("type=1", "trace-loads", "trace-stores")
    for word in ("-Xclang", f"-fsanitize-coverage-{part}")
]

RTC_FLAG = "-D__HIPCC_RTC__"  # such a source gets no header that it does not include

Result = TypeVar("Result")


@dataclass(frozen=True)
class Unit:
    """One file for the compiler."""

    name: str
    text: str
    is_hip: bool
    flags: Sequence[str]
    implicit: Sequence[str] = ()  # headers that torch puts first
    is_hipified: bool = False  # torch translates it, and the headers of its own that it includes


@dataclass(frozen=True)
class Build:
    objects: list[Path]  # the host's code
    device_code: list[tuple[DeviceCode, SourceMap]]
    foreign_target: str | None  # the GPU that the file asked for, if that was not the target


def runtime_objects(progress: Progress | None = None, sources: Sequence[Path] = ()) -> list[Path]:
    """By default, those that every extension is linked with."""
    flags = ["-std=c++17", "-O1", "-fPIC", "-fno-stack-protector"]
    usual = [each for each in sorted(RUNTIME.rglob("*.cpp")) if each.name != "server.cpp"]
    return compile_objects(sources or usual, [INCLUDE_DIR], flags, progress)


def build(
    units: Sequence[Unit], origin: Origin, clang: Clang, target: Target, *, for_host: bool = True
) -> Build:
    hip_flags = [flag for unit in units if unit.is_hip for flag in unit.flags]
    foreign = compiler_flags.foreign_target(hip_flags, target)
    objects: list[Future[Path]] = []
    kernels: list[tuple[Future[DeviceCode], SourceMap]] = []
    with ThreadPoolExecutor(2 * len(units) or 1) as pool:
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
            if for_host:
                host = functools.partial(
                    compile_host,
                    text,
                    flags=[*flags, *_WATCH_ACCESSES],
                    is_hip=unit.is_hip,
                    **common,
                )
                objects.append(pool.submit(_diagnosed, host, sources))
    _raise_worst([*(job for job, _ in kernels), *objects])
    device_code = [(job.result(), sources) for job, sources in kernels]
    if foreign:
        _require_same_meaning([code for code, _ in device_code], foreign)
    return Build([job.result() for job in objects], device_code, foreign)


def rehearse() -> None:
    """Do what a process does only for its first build, so that its forks need not."""
    _prepare(Unit("source.cu", "std::min", is_hip=True, flags=(), is_hipified=True))


def link(built: Build, origin: Origin) -> Path:
    inputs = [*built.objects, *runtime_objects()]
    return _diagnosed(lambda: link_extension(inputs), SourceMap("", "", origin))


def _prepare(unit: Unit) -> tuple[str, list[str], str]:
    """The text, the flags, and a key for the headers that they reach."""
    text = for_compiler(unit.text)
    text = hipify(text, unit.name) if unit.is_hipified else text
    own = compiler_flags.usable([for_compiler(flag) for flag in unit.flags])
    searched = compiler_flags.include_folders(own)
    folders = [*(folder for _, folder in searched), Path("/")]
    included = included_contents(text.encode(errors="replace"), folders)
    forced = included_contents(compiler_flags.directives(own).encode(), folders)
    visible = "\n".join([text, *(each.decode("latin-1") for each in included.values())])
    flags = [
        "-std=c++17",
        *(f"{flag}{folder}" for flag, folder in searched),
        *(overlay_flags(included) if unit.is_hipified else ()),
        *header_flags("" if RTC_FLAG in own else visible, unit.implicit),
        *own,
    ]
    return text, flags, content_key(headers_key(), *included.values(), *forced.values())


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
