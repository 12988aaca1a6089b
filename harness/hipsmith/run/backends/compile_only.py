"""The `compile` back end, for an NVIDIA board where no card is: build every kernel, and run none.

The submission's Python runs on tensors without values, since that is what tells which kernels it
builds. So an exception counts against it only if no value could have caused it.
"""

import contextlib
import functools
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.host import STAND_INS
from hipsmith.host.device.invocation import Abort, Invocation
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.sandbox.server_folder import is_misspelt_name
from hipsmith.host.torch.meta import CudaOnMeta, DryRun, pretend_gpu
from hipsmith.nvidia import extension
from hipsmith.nvidia.tools import Nvcc
from hipsmith.results.record import Finding, KernelUsage
from hipsmith.run.backends.interface import Backend, Call, Machine, import_kernel
from hipsmith.run.backends.selection import compiled_target
from hipsmith.run.options import Options
from hipsmith.run.outcome import describe_exception, line_in
from hipsmith.target import NVIDIA, NVIDIA_TORCH_CUDA
from hipsmith.workspace import Workspace

_FOR_WANT_OF_VALUES = re.compile(r"\b[Mm]eta\b|None")  # an extension's functions return None


class _NeedsValues(CannotJudgeError):
    """An exception of the submission's that a GPU's values might have avoided."""


class CompileBackend(Backend):
    def __init__(self, workspace: Workspace, options: Options) -> None:
        self._root, self._target = workspace.root, compiled_target(workspace)
        self._compiled: list[KernelUsage] = []
        self._has_triton = False
        self._awaits_build = False  # the file has an extension, and has built none yet
        self._calls_may_compile = True  # until one has not, in a file without Triton
        self._invocation: Invocation
        self._kernel: Callable[[Any], Any]

        patches = self.patches = Patches()
        patches.set(torch.version, cuda=NVIDIA_TORCH_CUDA)
        patches.set_item(os.environ, NVIDIA.arch_variable, None)  # only the file's own counts
        pretend_gpu(self._target, patches)
        sys.path.append(str(self._root / STAND_INS))

    def machine(self) -> Machine:
        try:
            versions = {"nvcc": Nvcc.find().version}
        except CannotJudgeError:  # said again if the file needs it
            versions = {}
        target = self._target
        return Machine("compile", "estimated", target.name, versions, target.architecture)

    def preload(self, source: bytes) -> None:
        importlib.import_module("torch._dynamo")  # meta tensors load it, which takes seconds

    @contextlib.contextmanager
    def task(self) -> Iterator[None]:
        with torch.device("meta"), DryRun():
            yield

    def load(self, path: Path, upload: Path | None = None) -> list[Finding]:
        invocation = self._invocation = Invocation(path, time_limit=0)
        sass = self.options.sass
        extension.install(
            self.patches, invocation, self._root, self._target, self._report, sass=sass
        )
        source = path.read_bytes()
        self._has_triton, self._awaits_build = b"triton" in source, b"cpp_extension" in source
        if self._has_triton and importlib.util.find_spec("triton"):
            from hipsmith.nvidia import triton

            triton.connect(self.patches, invocation, self._target, self._report, sass=sass)
        self._kernel = self._run("importing the file", lambda: import_kernel(path, upload))
        return []

    def call(self, data: Any, *, sanitize: bool, timed: bool) -> Call:
        call = Call(None)
        if not self._calls_may_compile:
            return call
        self._calls_may_compile = self._has_triton
        try:
            self._run("custom_kernel", functools.partial(self._kernel, data))
        except _NeedsValues as stop:
            may_build = self._has_triton or self._awaits_build
            if may_build or not _FOR_WANT_OF_VALUES.search(str(stop.__cause__)):
                doubt = "so later kernels may be uncompiled" if may_build else "and may with one"
                message = f"{stop.message}, {doubt}"
                call.findings.append(
                    Finding("environment", "warning", message, stop.file, stop.line)
                )
        return call

    def compiled(self) -> list[KernelUsage]:
        return self._compiled

    def _report(self, kernels: list[KernelUsage]) -> None:
        self._compiled += kernels
        self._calls_may_compile, self._awaits_build = True, False
        self.extend_time_limit()

    def _run(self, what: str, code: Callable[[], Any]) -> Any:
        """Raises what would be raised on a GPU too, and `_NeedsValues` for all else."""
        invocation, path = self._invocation, self._invocation.submission
        try:
            with CudaOnMeta():
                return code()
        except (Exception, Abort, SystemExit) as error:
            line = line_in(error, path)
            if meaning := invocation.meaning_of(error):
                raise meaning from error
            if type(error).__name__ == "OutOfResources":  # Triton's, which is not imported here
                raise SubmissionError(f"Triton: {error}", file=str(path), line=line) from error
            if _is_certain(error, path):
                raise
            if isinstance(error, ImportError):
                message = f"{error}, which the server may have"
                raise CannotJudgeError(message, file=str(path), line=line) from error
            cause = describe_exception(error).partition("\n")[0][:200]
            message = f"{what} stops without a GPU ({cause})"
            raise _NeedsValues(message, file=str(path), line=line) from error
        finally:
            if invocation.failure:  # even if the file caught it
                raise invocation.failure


def _is_certain(error: BaseException, path: Path) -> bool:
    if isinstance(error, SyntaxError):
        return error.filename == str(path)
    is_known = isinstance(error, SubmissionError | ModuleNotFoundError)
    return is_known or is_misspelt_name(error, path)
