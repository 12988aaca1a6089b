"""`load_inline` and `load` that compile for the board's GPU. Their functions do nothing."""

import ctypes
import re
import types
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from hipsmith.errors import CannotJudgeError
from hipsmith.host.build.literals import Literals
from hipsmith.host.build.places import Origin
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.torch.extension import Extension, Extensions, WrongCallError
from hipsmith.nvidia.build import check_cpp, compile_cuda
from hipsmith.nvidia.tools import Nvcc
from hipsmith.results.record import KernelUsage
from hipsmith.target import Target

_LIBRARY = "/not-built/"  # what the path of each library starts with
_HEARTBEAT_SECONDS = 10
_OPERATORS = re.compile(r"\bTORCH_LIBRARY(?:_FRAGMENT)?\s*\(\s*(\w+)")
_IMPLICIT_CPP = ["#include <torch/extension.h>"]
_IMPLICIT_CUDA = ["#include <torch/types.h>", "#include <cuda.h>", "#include <cuda_runtime.h>"]


Report = Callable[[list[KernelUsage]], None]


def install(
    patches: Patches,
    invocation: Invocation,
    root: Path,
    target: Target,
    report: Report,
    *,
    sass: bool,
) -> Extensions:
    builder = _Builder(invocation, root, target, report, sass)
    extensions = Extensions(lambda: invocation, builder.build)
    try:
        home = str(Nvcc.find().toolkit)
    except CannotJudgeError:  # a file that builds nothing needs none
        home = None
    patches.set(
        cpp_extension, load_inline=extensions.load_inline, load=extensions.load, CUDA_HOME=home
    )
    patches.set(ctypes, CDLL=_opener(ctypes.CDLL), PyDLL=_opener(ctypes.PyDLL))
    patches.set(ctypes.cdll, _dlltype=ctypes.CDLL)
    return extensions


class _Builder:
    def __init__(
        self, invocation: Invocation, root: Path, target: Target, report: Report, sass: bool
    ) -> None:
        self._invocation, self._root, self._target, self._report = invocation, root, target, report
        self._sass = sass
        self._literals = Literals(invocation.submission.read_bytes())

    def build(self, extension: Extension) -> Any:
        self._compile(extension)
        for namespace in _OPERATORS.findall("\n".join(extension.sources.values())):
            setattr(
                torch.ops, namespace.replace("TORCH_EXTENSION_NAME", extension.name), _Unbuilt()
            )
        if not extension.is_python_module:
            return f"{_LIBRARY}{extension.name}.so"
        return self._module(extension.name, extension.functions)

    def _compile(self, extension: Extension) -> None:
        invocation, sources = self._invocation, dict(extension.sources)
        for name in sources if extension.has_implicit_headers else ():
            implicit = _IMPLICIT_CUDA if name.endswith(".cu") else _IMPLICIT_CPP
            sources[name] = "\n".join([*implicit, sources[name]])
        origin = Origin(invocation.submission, self._literals, self._root, invocation.line())
        folders = [f"-I{folder}" for folder in extension.include_paths]
        cuda, cpp = folders + extension.cuda_cflags, folders + extension.cflags
        with ThreadPoolExecutor() as pool:
            builds = [
                pool.submit(compile_cuda, name, text, cuda, origin, self._target, sass=self._sass)
                for name, text in sources.items()
                if name.endswith(".cu")
            ]
            checks = [
                pool.submit(check_cpp, name, text, cpp, origin)
                for name, text in sources.items()
                if not name.endswith(".cu")
            ]
            jobs: list[Future[Any]] = [*builds, *checks]
            while wait(jobs, _HEARTBEAT_SECONDS).not_done:
                self._report([])  # a slow machine's build is not a hang
        for build in builds:
            self._report(build.result())
        for check in checks:
            check.result()

    def _module(self, name: str, functions: list[str]) -> types.ModuleType:
        def attribute(wanted: str) -> Callable[..., None]:
            if wanted.startswith("__"):
                raise AttributeError(wanted)
            if functions and wanted not in functions:
                error = AttributeError(f"module {name!r} has no attribute {wanted!r}")
                message = f"AttributeError: {error}; its functions are {', '.join(functions)}"
                self._invocation.explain(error, WrongCallError(message))
                raise error
            return _Unbuilt()

        module = types.ModuleType(name)
        vars(module).update(__getattr__=attribute, __file__=f"{_LIBRARY}{name}.so")
        return module


class _Unbuilt:
    """A library, a function or an overload: any part of `torch.ops.own.run.default`."""

    def __getattr__(self, name: str) -> "_Unbuilt":
        if name.startswith("__"):
            raise AttributeError(name)
        return _Unbuilt()

    def __call__(self, *_: object, **__: object) -> None:
        pass


def _opener(real: type) -> type:
    def new(kind: type, path: object = None, *_: object, **__: object) -> object:
        return _Unbuilt() if str(path).startswith(_LIBRARY) else object.__new__(kind)

    return type(real.__name__, (real,), {"__new__": new})
