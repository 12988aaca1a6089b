"""The `compile` back end, for an NVIDIA board where no card is: build every kernel, and run none.

The submission's Python runs on tensors without values, since that is what tells which kernels it
builds. So an exception counts against it only if no value could have caused it.
"""

import ast
import contextlib
import importlib
import importlib.util
import os
import re
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host import STAND_INS
from hipsmith.host.device.invocation import Abort, Invocation
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.sandbox.server_folder import ServerFolder
from hipsmith.host.torch.meta import CudaOnMeta, DryRun, pretend_gpu
from hipsmith.nvidia.extension import Extensions
from hipsmith.nvidia.tools import Nvcc
from hipsmith.results.record import CaseArgs, CaseResult, Finding, KernelUsage
from hipsmith.run.backends.interface import Machine, import_kernel
from hipsmith.run.backends.selection import compiled_target
from hipsmith.run.messages import Check, Load, Reply, Request, Start, Step
from hipsmith.run.worker.blame import describe_exception, line_in
from hipsmith.target import NVIDIA, NVIDIA_TORCH_CUDA
from hipsmith.workspace import Workspace

_FOR_WANT_OF_VALUES = re.compile(r"\b[Mm]eta\b|None")  # an extension's functions return None


def describe_machine(workspace: Workspace) -> Machine:
    target = compiled_target(workspace)
    try:
        versions = {"nvcc": Nvcc.find().version}
    except CannotJudgeError:  # said again if the file needs it
        versions = {}
    return Machine("compile", "estimated", target.name, versions, target.architecture)


class CompileJudge:
    """Answers a session's requests about one submission. No case gets a verdict."""

    def __init__(self, start: Start, announce: Callable[[Step], None]) -> None:
        self._workspace, self._announce = start.workspace, announce
        self._target = compiled_target(start.workspace)
        self._reply = Reply(CaseResult({}, None))
        self._has_triton = False
        self._awaits_build = False  # the file has an extension, and has built none yet
        self._calls_may_compile = True  # until one has not, in a file without Triton
        self._reference: types.ModuleType | None = None
        self._folder: ServerFolder | None = None
        self._invocation: Invocation
        self._kernel: Callable[[Any], Any]

    def answer(self, request: Request) -> Reply:
        reply = self._reply = Reply(CaseResult({}, None))
        self._announce(Step("compiling", is_submission=False))
        try:
            if isinstance(request, Load):
                self._load(request.path)
                reply.case.passed = not self._invocation.failure
            elif isinstance(request, Check) and self._calls_may_compile:
                self._calls_may_compile = self._has_triton
                self._call(request.args)
        except (Exception, Abort, SystemExit) as error:
            self._blame(self._invocation.failure or error, is_import=isinstance(request, Load))
        else:
            if self._invocation.failure:  # which the file caught
                self._blame(self._invocation.failure, is_import=False)
        return reply

    def _load(self, path: Path) -> None:
        invocation = self._invocation = Invocation(path, time_limit=0)
        root = self._workspace.root
        sys.dont_write_bytecode = True
        sys.path += [str(root), str(root / STAND_INS)]
        os.environ.pop(NVIDIA.arch_variable, None)  # only the file's own setting reaches the server
        Extensions(invocation, root, self._target, self._report)
        pretend_gpu(self._target, patches := Patches())
        vars(torch.version).update(cuda=NVIDIA_TORCH_CUDA)
        source = path.read_bytes()
        self._has_triton, self._awaits_build = b"triton" in source, b"cpp_extension" in source
        if self._has_triton and importlib.util.find_spec("triton"):
            from hipsmith.nvidia import triton

            triton.connect(patches, invocation, self._target, self._report)
        with contextlib.suppress(Exception), DryRun():  # said when it is called
            self._reference = importlib.import_module("reference")
        self._folder = ServerFolder(self._workspace, path)
        with CudaOnMeta():
            self._kernel = import_kernel(path, self._folder.file)

    def _call(self, args: CaseArgs) -> None:
        try:
            with torch.device("meta"), DryRun():
                reference = self._reference or importlib.import_module("reference")
                data = reference.generate_input(**args)
        except Exception as error:
            message = f"custom_kernel was not called: generate_input {_needs_gpu(error)}"
            self._reply.findings.append(Finding("environment", "warning", message))
            return
        with CudaOnMeta():
            self._kernel(data)

    def _report(self, kernels: list[KernelUsage]) -> None:
        self._reply.compiled += kernels
        self._calls_may_compile, self._awaits_build = True, False
        self._announce(Step("compiling", is_submission=False))  # each build gets the whole limit

    def _blame(self, error: BaseException, *, is_import: bool) -> None:
        reply, path = self._reply, self._invocation.submission
        file, line = str(path), line_in(error, path)
        meaning = self._invocation.meaning_of(error) or _meaning_of(error, path)
        if (
            isinstance(error, ModuleNotFoundError)
            and self._folder
            and not self._folder.excuse(error)
        ):
            meaning = _exception(error)  # it asked for a file that is not uploaded
        if isinstance(meaning, SubmissionError):
            if meaning.file:
                file, line = meaning.file, meaning.line
            reply.findings.append(Finding(meaning.kind, "error", meaning.message, file, line))
            reply.case.passed = False
            reply.case.message = meaning.message.partition("\n")[0]
        elif meaning and (is_import or error is self._invocation.failure):
            reply.case.passed, reply.cannot_judge = None, str(meaning)
        elif isinstance(error, ImportError) and line:
            reply.cannot_judge = f"{file}:{line}: {error}, which the server may have"
        elif is_import:
            reply.cannot_judge = f"{file}:{line}: importing the file {_needs_gpu(error)}"
        elif self._has_triton or self._awaits_build:
            message = f"custom_kernel {_needs_gpu(error)}, so later kernels may be uncompiled"
            reply.findings.append(Finding("environment", "warning", message, file, line))
        elif not _FOR_WANT_OF_VALUES.search(str(error)):
            message = f"custom_kernel {_needs_gpu(error)}, and may do so with one"
            reply.findings.append(Finding("environment", "warning", message, file, line))


def _needs_gpu(error: BaseException) -> str:
    cause = describe_exception(error).partition("\n")[0]
    return f"stops without a GPU ({cause[:200]})"


def _meaning_of(error: BaseException, path: Path) -> HipsmithError | None:
    """The failures that would happen on a GPU too."""
    if isinstance(error, HipsmithError):
        return error
    if type(error).__name__ == "OutOfResources":  # Triton's, which is not imported here
        return SubmissionError(f"Triton: {error}")
    is_own = isinstance(error, SyntaxError) and error.filename == str(path)
    if is_own or (type(error) is NameError and _is_bound_nowhere(error.name, path)):
        return _exception(error, "rule" if is_own else "exception")
    return None


def _exception(error: BaseException, kind: str = "exception") -> SubmissionError:
    failure = SubmissionError(describe_exception(error))
    failure.kind = kind
    return failure


def _is_bound_nowhere(name: str | None, path: Path) -> bool:
    """Else an import that failed only here may be what left it unbound."""
    bound: set[object] = set()
    used = False
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            used |= node.id == name
        else:
            words = (getattr(node, key, None) for key in ("id", "name", "asname"))
            bound.update(word.partition(".")[0] for word in words if isinstance(word, str))
    return used and not bound & {name, "*"}
