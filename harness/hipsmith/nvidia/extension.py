"""`load_inline` and `load` that compile for the board's GPU. Their functions do nothing."""

import ctypes
import functools
import inspect
import os
import re
import types
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host.build import flags
from hipsmith.host.build.literals import Literals
from hipsmith.host.build.places import Origin
from hipsmith.host.device.invocation import Invocation
from hipsmith.nvidia.build import check_cpp, compile_cuda
from hipsmith.nvidia.tools import Nvcc
from hipsmith.results.record import KernelUsage
from hipsmith.target import Target

_LIBRARY = "/not-built/"  # what the path of each library starts with
_HEARTBEAT_SECONDS = 10
_OPERATORS = re.compile(r"\bTORCH_LIBRARY(?:_FRAGMENT)?\s*\(\s*(\w+)")
_IMPLICIT_CPP = ["#include <torch/extension.h>"]
_IMPLICIT_CUDA = ["#include <torch/types.h>", "#include <cuda.h>", "#include <cuda_runtime.h>"]


class WrongCallError(SubmissionError):
    kind = "exception"


class Extensions:
    """Takes the place of torch's builders for the rest of the process."""

    def __init__(
        self,
        invocation: Invocation,
        root: Path,
        target: Target,
        report: Callable[[list[KernelUsage]], None],
    ) -> None:
        self._invocation, self._root, self._target, self._report = invocation, root, target, report
        self._literals = Literals(invocation.submission.read_bytes())
        for name, sources in (("load_inline", _inline_sources), ("load", _file_sources)):
            signature = inspect.signature(getattr(cpp_extension, name))
            setattr(cpp_extension, name, functools.partial(self._build, signature, sources))
        vars(ctypes).update(CDLL=_opener(ctypes.CDLL), PyDLL=_opener(ctypes.PyDLL))
        vars(ctypes.cdll).update(_dlltype=ctypes.CDLL)
        try:
            cpp_extension.CUDA_HOME = str(Nvcc.find().toolkit)
        except CannotJudgeError:  # a file that builds nothing needs none
            cpp_extension.CUDA_HOME = None

    def _build(
        self,
        signature: inspect.Signature,
        sources: Callable[[dict[str, Any]], dict[str, str]],
        *arguments: Any,
        **named: Any,
    ) -> Any:
        try:
            bound = signature.bind(*arguments, **named)
        except TypeError as error:
            self._invocation.explain(error, WrongCallError(f"TypeError: {error}"))
            raise
        bound.apply_defaults()
        given = bound.arguments
        texts = sources(given)
        try:
            self._compile(texts, given)
        except HipsmithError as error:
            self._invocation.abort(error)
        for namespace in _OPERATORS.findall("\n".join(texts.values())):
            setattr(torch.ops, namespace.replace("TORCH_EXTENSION_NAME", given["name"]), _Unbuilt())
        if not given["is_python_module"]:
            return f"{_LIBRARY}{given['name']}.so"
        return self._module(given["name"], _listed(given.get("functions")))

    def _compile(self, sources: dict[str, str], given: dict[str, Any]) -> None:
        invocation = self._invocation
        origin = Origin(invocation.submission, self._literals, self._root, invocation.line())
        folders = [f"-I{os.fspath(folder)}" for folder in given["extra_include_paths"] or ()]
        cuda, cpp = (folders + flags.split(given[f"extra_{each}cflags"]) for each in ("cuda_", ""))
        with ThreadPoolExecutor() as pool:
            builds = [
                pool.submit(compile_cuda, name, text, cuda, origin, self._target)
                for name, text in sources.items()
                if name.endswith(".cu")
            ]
            checks = [
                pool.submit(check_cpp, name, text, cpp, origin)
                for name, text in sources.items()
                if not name.endswith(".cu") and text.strip()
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


def _listed(text: str | os.PathLike[str] | Iterable[str] | None) -> list[str]:
    return [os.fspath(text)] if isinstance(text, str | os.PathLike) else list(text or ())


def _inline_sources(given: dict[str, Any]) -> dict[str, str]:
    is_bare = given["no_implicit_headers"]
    main = ([] if is_bare else _IMPLICIT_CPP) + _listed(given["cpp_sources"])
    if given["functions"] is not None:
        bound = "".join(f' m.def("{name}", {name});' for name in _listed(given["functions"]))
        main.append(f'#line 1 "functions"\nPYBIND11_MODULE(module, m) {{{bound} }}')
    sources = {"main.cpp": "\n".join(main)}
    if cuda := _listed(given["cuda_sources"] or None):
        sources["cuda.cu"] = "\n".join(cuda if is_bare else _IMPLICIT_CUDA + cuda)
    return sources


def _file_sources(given: dict[str, Any]) -> dict[str, str]:
    paths = [Path(each) for each in _listed(given["sources"])]
    given["extra_include_paths"] = [
        *(given["extra_include_paths"] or ()),
        *{path.absolute().parent for path in paths},
    ]
    return {path.name: path.read_text(errors="replace") for path in paths}
