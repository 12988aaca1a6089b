"""Triton's compiler, run in child processes: several at once, and where LLVM may safely abort."""

import contextlib
import faulthandler
import functools
import os
import pickle
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait
from typing import Any

import triton

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.host.build.places import Place
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.triton.cache import KernelCache, NotCachedError
from hipsmith.host.triton.errors import back_end_error, front_end_error
from hipsmith.host.triton.progress import Progress
from hipsmith.host.triton.sources import PythonSources, Starts
from hipsmith.results.record import Finding
from hipsmith.target import Target
from hipsmith.toolchain import load_code_object
from hipsmith.toolchain.cache import require_room

Job = Callable[[], Any]

_OUTPUT_LIMIT = 2**20


@dataclass
class _Failure:
    explained: HipsmithError
    raised: Exception | None = None  # what the submission may catch; None if the process would end


class _Deferred(BaseException):
    """Leaves a launch whose kernel is to be compiled along with others."""


class Compiler:
    """Takes the place of `triton.compile`. A child builds into the cache, and the caller reads."""

    def __init__(
        self,
        patches: Patches,
        invocation: Callable[[], Invocation],
        cache: KernelCache,
        starts: Starts,
        target: Target,
    ) -> None:
        self._invocation, self._cache = invocation, cache
        self._starts, self._target = starts, target
        self.assembly: dict[bytes, str] = {}  # the text of each code object
        self._original = triton.compiler.compile
        self._failures: dict[str, _Failure] = {}  # from `compile_together`, not yet raised
        self._deferred: dict[str, Job] | None = None
        for module in (triton, triton.compiler, triton.compiler.compiler):
            patches.set(module, compile=self.compile)

    def compile(self, *arguments: Any, **named: Any) -> Any:
        if caveat := self._caveat():
            self._invocation().add_once(caveat)
        compiled = self._result(functools.partial(self._original, *arguments, **named))
        self.assembly[compiled.kernel] = compiled.asm.get("amdgcn", "")
        return compiled

    def _result(self, job: Job) -> Any:
        try:
            with self._cache.lookup_only():
                return job()
        except NotCachedError as miss:
            key = miss.key
        if self._deferred is not None:
            self._deferred[key] = job
            raise _Deferred
        if key not in self._failures:
            self._run({key: job}, None)
        if (failure := self._failures.pop(key, None)) is None:
            return job()
        try:
            require_room()
        except CannotJudgeError as error:
            self._invocation().abort(error)
        if caveat := self._caveat():  # a call that ends in an error leaves no other finding
            failure.explained.message += f" ({caveat.message})"
        if failure.raised is None:
            self._invocation().abort(failure.explained)
        self._invocation().explain(failure.raised, failure.explained)
        raise failure.raised

    def compile_together(self, name: str, warmups: Iterable[Job]) -> None:
        """Build what each of `warmups` would, in parallel. Their errors come when they are run."""
        jobs = self._deferred = {}
        try:
            for warmup in warmups:
                with contextlib.suppress(_Deferred, Exception):
                    warmup()
        finally:
            self._deferred = None
        self._run(jobs, Progress(f"compiling the configurations of {name}", len(jobs)))

    def _build(self, job: Job) -> None:
        """Disassemble too, which then runs in parallel. Loading meets any error of that again."""
        compiled = job()
        with contextlib.suppress(CannotJudgeError):
            assembly = compiled.asm.get("amdgcn", "")
            _ = load_code_object(compiled.kernel, self._target, assembly=assembly).statements

    def _caveat(self) -> Finding | None:
        ours, theirs = triton.__version__, self._target.software and self._target.software.triton
        if not theirs or ours.split(".")[:2] == theirs.split(".")[:2]:
            return None
        message = f"Triton is {ours} here and {theirs} on the server"
        advice = f"code, errors and times may differ; run pip install triton=={theirs}"
        return Finding("environment", "warning", message, advice=advice)

    def _run(self, jobs: dict[str, Job], progress: Progress | None) -> None:
        invocation = self._invocation()
        sources = PythonSources(Place(str(invocation.submission), invocation.line()))
        waiting, running = list(jobs), list[_Child]()
        with invocation.untimed():
            while waiting or running:
                while waiting and len(running) < len(os.sched_getaffinity(0)):
                    key = waiting.pop(0)
                    job = functools.partial(self._build, jobs[key])
                    running.append(_Child(key, job, self._starts, sources))
                ready = wait([child.channel for child in running])
                child = next(each for each in running if each.channel in ready)
                running.remove(child)
                if failure := child.finish():
                    self._failures[child.key] = failure
                if progress:
                    progress.advance()


class _Child:
    """A fork, so that it compiles with whatever the submission has set or patched."""

    def __init__(self, key: str, job: Job, starts: Starts, sources: PythonSources) -> None:
        self.key, self._sources = key, sources
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.channel, theirs = Pipe(duplex=False)
        sys.stdout.flush()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads
            self._pid = os.fork()
        if self._pid == 0:
            try:
                faulthandler.disable()
                os.dup2(self._output.fileno(), 2)
                theirs.send(self._attempt(job, starts))
                sys.stdout.flush()
            finally:
                os._exit(0)
        theirs.close()

    def finish(self) -> _Failure | None:
        with self.channel, self._output:
            try:
                failure: _Failure | None = self.channel.recv()
            except EOFError:
                return self._death(os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1]))
            os.waitpid(self._pid, 0)
            if failure is None:
                sys.stderr.write(self._printed())
            return failure

    def _attempt(self, job: Job, starts: Starts) -> _Failure | None:
        try:
            job()
        except HipsmithError as error:
            return _Failure(error)
        except (OSError, MemoryError) as error:
            return _Failure(CannotJudgeError(f"Triton's compiler cannot run here: {error!r}"))
        except Exception as error:
            explained = front_end_error(error, starts, self._sources) or back_end_error(
                self._printed(), f"{type(error).__name__}: {error}", self._sources
            )
            return _Failure(explained, _portable(error))
        return None

    def _death(self, code: int) -> _Failure:
        if code in (-signal.SIGKILL, -signal.SIGTERM):
            return _Failure(
                CannotJudgeError("Triton's compiler was killed, as when memory runs out")
            )
        ending = f"crashed with {signal.Signals(-code).name}" if code < 0 else "ended the process"
        return _Failure(back_end_error(self._printed(), f"the compiler {ending}", self._sources))

    def _printed(self) -> str:
        return os.pread(self._output.fileno(), _OUTPUT_LIMIT, 0).decode(errors="replace")


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(str(error))
    return error
