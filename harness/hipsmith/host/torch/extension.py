"""`load_inline` and `load`: what a call asks for, and building that for the emulator."""

import ctypes
import os
import re
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host.build import cuda_dialect, flags
from hipsmith.host.build.sources import Unit
from hipsmith.target import Target

if TYPE_CHECKING:  # they import numpy, which a build ahead of the worker can do without
    from hipsmith.host.device.invocation import Invocation
    from hipsmith.host.hip.builder import Builder

Text = str | Sequence[str] | None
Flags = Sequence[str] | None

_FOR_HIPCC = (".cu", ".hip")
_TORCH_HEADER = ("torch/extension.h",)
_INCLUDES_TORCH = re.compile(r'#\s*include\s*[<"](?:torch|ATen)/')


class WrongCallError(SubmissionError):
    kind = "exception"


@dataclass(frozen=True)
class Extension:
    """What one call asks for. The two constructors have the signatures of torch's functions."""

    name: str
    sources: dict[str, str]  # texts, by the name of their file
    functions: list[str]  # that torch binds
    cflags: list[str]
    cuda_cflags: list[str]
    include_paths: list[Path]
    has_implicit_headers: bool
    with_cuda: bool
    build_directory: str | None
    is_python_module: bool

    @property
    def reads_torch_headers(self) -> bool:
        return self.has_implicit_headers or any(map(_INCLUDES_TORCH.search, self.sources.values()))

    @classmethod
    def load_inline(
        cls,
        name: str,
        cpp_sources: Text,
        cuda_sources: Text = None,
        sycl_sources: Text = None,
        functions: Text | Mapping[str, str] = None,
        extra_cflags: Flags = None,
        extra_cuda_cflags: Flags = None,
        extra_sycl_cflags: Flags = None,
        extra_ldflags: Flags = None,
        extra_include_paths: Flags = None,
        build_directory: str | None = None,
        verbose: bool = False,
        with_cuda: bool | None = None,
        with_sycl: bool | None = None,
        is_python_module: bool = True,
        with_pytorch_error_handling: bool = True,
        keep_intermediates: bool = True,
        use_pch: bool = False,
        no_implicit_headers: bool = False,
    ) -> "Extension":
        sources = {"main.cpp": "\n".join(_listed(cpp_sources) + _bindings(functions))}
        if cuda_sources:
            sources["source.cu"] = "\n".join(_listed(cuda_sources))
        return cls(
            name,
            {file: text for file, text in sources.items() if text.strip()},
            _listed(functions),
            flags.split(extra_cflags),
            flags.split(extra_cuda_cflags),
            [Path(folder).absolute() for folder in extra_include_paths or ()],
            not no_implicit_headers,
            bool(cuda_sources if with_cuda is None else with_cuda),
            build_directory,
            is_python_module,
        )

    @classmethod
    def load(
        cls,
        name: str,
        sources: Text,
        extra_cflags: Flags = None,
        extra_cuda_cflags: Flags = None,
        *,
        extra_include_paths: Flags = None,
        build_directory: str | None = None,
        with_cuda: bool | None = None,
        is_python_module: bool = True,
        **_: Any,
    ) -> "Extension":
        paths = [Path(each) for each in _listed(sources)]
        folders: list[str | Path] = [*(extra_include_paths or ()), *(path.parent for path in paths)]
        texts: dict[str, str] = {}
        for path in paths:
            file = f"{len(texts)}_{path.name}" if path.name in texts else path.name
            texts[file] = path.read_text(errors="replace")
        return cls(
            name,
            texts,
            [],
            flags.split(extra_cflags),
            flags.split(extra_cuda_cflags),
            list(dict.fromkeys(Path(folder).absolute() for folder in folders)),
            False,
            any(path.suffix in _FOR_HIPCC for path in paths) if with_cuda is None else with_cuda,
            build_directory,
            is_python_module,
        )


class Extensions:
    """Takes the place of torch's two functions. `build` gives what they would return."""

    def __init__(
        self, invocation: Callable[[], "Invocation"], build: Callable[[Extension], Any]
    ) -> None:
        self.with_torch_headers: set[str] = set()  # those that the server builds slowly
        self._invocation, self._build = invocation, build

    def load_inline(self, *arguments: Any, **named: Any) -> Any:
        return self._load(lambda: Extension.load_inline(*arguments, **named))

    def load(self, *arguments: Any, **named: Any) -> Any:
        return self._load(lambda: Extension.load(*arguments, **named))

    def _load(self, read_call: Callable[[], Extension]) -> Any:
        invocation = self._invocation()
        try:
            extension = read_call()
        except TypeError as error:
            invocation.explain(error, WrongCallError(f"TypeError: {error}"))
            raise
        if invocation.failure:
            invocation.abort(invocation.failure)
        if extension.reads_torch_headers:
            self.with_torch_headers.add(extension.name)
        try:
            return self._build(extension)
        except HipsmithError as error:
            invocation.abort(error)


def units_of(extension: Extension, target: Target) -> list[Unit]:
    """Each source with the flags that a ROCm build of torch would give it."""
    if target.stands_for:
        return _cuda_units(extension, target.stands_for)
    common = [*flags.COMMON, *extension.cflags, *(f"-I{each}" for each in extension.include_paths)]
    for_hip = flags.torch_hip_flags(common, extension.cuda_cflags)
    implicit = _TORCH_HEADER if extension.has_implicit_headers else ()
    # A file may choose a compiler that reads its C++ as HIP.
    reads_hip = "hipcc" in os.environ.get("CXX", "") or bool({"hip", "-xhip"} & set(common))
    return [
        Unit(name, text, True, for_hip, implicit, extension.with_cuda)
        if name.endswith(_FOR_HIPCC)
        else Unit(
            name, text, reads_hip and "__global__" in text, common, implicit, extension.with_cuda
        )
        for name, text in extension.sources.items()
    ]


def _cuda_units(extension: Extension, card: Target) -> list[Unit]:
    folders = [f"-I{each}" for each in extension.include_paths]
    implicit = _TORCH_HEADER if extension.has_implicit_headers else ()
    units = []
    for name, text in extension.sources.items():
        is_cuda = name.endswith(".cu")
        given = folders + (extension.cuda_cflags if is_cuda else extension.cflags)
        units.append(Unit(name, text, is_cuda, cuda_dialect.flags(given), implicit, True, card))
    return units


def build_for_emulator(builder: "Builder", extension: Extension) -> types.ModuleType | str:
    path = builder.library(f"{Path(extension.name).name}.so", units_of(extension, builder.target))
    library = _open(path)
    if extension.build_directory:
        link = Path(extension.build_directory, path.name)
        link.unlink(missing_ok=True)
        link.symlink_to(path)
    return _module(extension.name, library, path) if extension.is_python_module else str(path)


def _open(path: Path) -> ctypes.PyDLL:
    """The library's constructors tell the HIP runtime of its kernels."""
    try:
        return ctypes.PyDLL(str(path))
    except OSError as error:
        raise CannotJudgeError(f"the host code cannot be loaded: {error}") from error


def _module(name: str, library: ctypes.PyDLL, path: Path) -> types.ModuleType:
    module = types.ModuleType(name)
    module.__file__ = str(path)
    library.hipsmith_fill_module.restype = ctypes.py_object
    if not library.hipsmith_fill_module(ctypes.py_object(module)):
        raise SubmissionError(
            f"the extension {name} defines no module: pass functions=[...], "
            "write a PYBIND11_MODULE, or pass is_python_module=False"
        )
    return module


def _listed(text: Text | Mapping[str, str]) -> list[str]:
    return [os.fspath(text)] if isinstance(text, str | Path) else list(text or ())


def _bindings(functions: Text | Mapping[str, str]) -> list[str]:
    if functions is None:
        return []
    definitions = "".join(f' m.def("{name}", {name});' for name in _listed(functions))
    return [f'#line 1 "<functions>"\nPYBIND11_MODULE(module, m) {{{definitions} }}']
