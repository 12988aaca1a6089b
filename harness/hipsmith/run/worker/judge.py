"""The judge, which answers a session's requests about one submission on any back end."""

import functools
import gc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import psutil

from hipsmith.errors import HipsmithError, UsageError
from hipsmith.host.sandbox.server_folder import ServerFolder
from hipsmith.results import CaseArgs, Finding
from hipsmith.run.backends.interface import Backend, GpuFault
from hipsmith.run.capabilities import BACKENDS
from hipsmith.run.messages import (
    CALLING,
    IMPORTING,
    Check,
    Confirm,
    Debug,
    Load,
    Profile,
    Reply,
    Request,
    Sample,
    Sanitize,
    Screen,
    Shapes,
    Step,
)
from hipsmith.run.options import Options
from hipsmith.run.outcome import Failure, Outcome, classify
from hipsmith.run.worker.case_calls import CaseCalls, Loaded
from hipsmith.run.worker.case_run import CaseRun
from hipsmith.run.worker.explainer import Explainer
from hipsmith.run.worker.fixtures import Fixtures
from hipsmith.run.worker.samples import Sampler, screen
from hipsmith.run.worker.state import FileUse
from hipsmith.tensors import tensors_in
from hipsmith.workspace import Workspace
from hipsmith.workspace.evaluator import Tensors


class Judge:
    def __init__(
        self, workspace: Workspace, options: Options, backend: Backend, send: Callable[[Step], None]
    ) -> None:
        self._workspace, self._options = workspace, options
        self._backend, self._send = backend, send
        self._capabilities = BACKENDS[options.backend]
        backend.options = options
        backend.extend_time_limit = functools.partial(self._announce, CALLING)
        self._path = Path()
        self._folder: ServerFolder | None = None
        self._loaded: Loaded | HipsmithError  # or why a task that need not run has no inputs
        self._calls: CaseCalls | None = None  # of the latest case
        self._sampler: Sampler | None = None

    def answer(self, request: Request) -> Reply:
        reply, backend = Reply(), self._backend
        try:
            try:
                self._serve(request, reply)
            finally:
                if self._folder:
                    self._folder.raise_if_unjudged()
        except BaseException as error:  # a submission may call sys.exit
            if isinstance(error, UsageError) and backend.is_usable():
                raise
            self._fail(error, reply)
        if isinstance(request, Check) and self._calls:
            reply.findings = [*self._calls.findings, *reply.findings]
        reply.needs_restart = not reply.case.passed and not backend.is_usable()
        reply.compiled = backend.compiled()
        reply.server_build_seconds = backend.server_build_seconds()
        return reply

    def _serve(self, request: Request, reply: Reply) -> None:
        match request:
            case Load():
                reply.findings += self._load(request)
            case Confirm():
                self._announce(Step("building"))
                reply.is_confirmed = self._backend.confirm()
            case Check() if not self._capabilities.runs_kernels:
                reply.findings += self._compile(request.args)
            case Check():
                run = CaseRun(calls := self._begin(request.args))
                run.check(request)
                reply.case, reply.profile = calls.case, run.profile
            case Screen():
                reply.case = screen(self._begin(request.args), request.settings)
            case Sample():
                if self._sampler is None or self._sampler.calls.case.args != request.args:
                    self._sampler = Sampler(self._begin(request.args))
                    self._sampler.sample(ranked=False)  # the server's untimed call
                reply.case = self._sampler.sample(ranked=request.ranked)
            case Profile():
                data = self._inputs(request.args)
                self._announce(Step("profiling"))
                reply.profile = self._backend.profile(data, request.args)
            case Sanitize():
                self._announce(Step("running compute-sanitizer"))
                reply.findings += self._backend.run_sanitizer(request.path, request.cases)
            case Debug():
                data = self._inputs(request.args)
                self._announce(CALLING)
                reply.snapshot = self._backend.debug(data, request.probe)
            case Shapes():
                fixtures = self._import_task([(args, 0) for args in request.cases])
                inputs = (fixtures.get(args).inputs for args in request.cases)
                reply.shapes = [[list(t.shape) for t in tensors_in(each)] for each in inputs]

    def _load(self, request: Load) -> list[Finding]:
        workspace, options, backend = self._workspace, self._options, self._backend
        self._path, backend.in_a_hurry = request.path, request.in_a_hurry
        if request.for_timing:
            options = backend.options = replace(options, sanitize=False)
        wanted = [
            (each.args, round)
            for each in request.upcoming
            for round in range(1 + (each.as_benchmark and options.second_call))
        ]
        try:
            fixtures, explainer = self._import_task(wanted), Explainer(workspace, options, backend)
            files = FileUse(backend.patches)
            self._loaded = Loaded(
                workspace, options, backend, fixtures, explainer, self._announce, self._path, files
            )
        except HipsmithError as error:
            if self._capabilities.runs_kernels:
                raise
            self._loaded = error
        self._folder = ServerFolder(workspace, request.path, backend.patches)
        worker = psutil.Process()
        backend.patches.audit(("os.fork", "os.forkpty"), lambda *_: self._limit_processes(worker))
        self._announce(IMPORTING)
        findings = backend.load(request.path, self._folder.file)
        gc.freeze()  # so that later collections pass over the decoded kernels
        return findings

    def _import_task(self, wanted: list[tuple[CaseArgs, int]]) -> Fixtures:
        return Fixtures(self._workspace, self._backend, self._capabilities, wanted, self._announce)

    def _begin(self, args: CaseArgs) -> CaseCalls:
        if isinstance(self._loaded, HipsmithError):
            raise self._loaded
        self._calls = self._sampler = None  # the last case's tensors go first
        self._calls = CaseCalls(self._loaded, args)
        return self._calls

    def _inputs(self, args: CaseArgs) -> object:
        calls = self._begin(args)
        return calls.arguments.give(Tensors.NEW, calls.fixture(0))

    def _compile(self, args: CaseArgs) -> list[Finding]:
        """Where nothing runs, a call only shows which kernels the file builds."""
        try:
            data = self._inputs(args)
        except HipsmithError as error:
            cause = error.message.partition("\n")[0][:300]
            message = f"custom_kernel was not called: without a GPU, reference.py {cause}"
            return [Finding("environment", "warning", message)]
        self._announce(CALLING)
        return self._backend.call(data, sanitize=False, timed=False).findings

    def _announce(self, step: Step) -> None:
        """A crash or a hang on tensors without values is not held against the file."""
        self._send(step if self._capabilities.runs_kernels else replace(step, is_submission=False))

    def _limit_processes(self, worker: psutil.Process) -> None:
        """The session counts them too, but forks can multiply between two of its looks."""
        most = self._options.most_processes
        if self._folder and len(worker.children(recursive=True)) > most:
            self._folder.cannot_judge(f"room for a submission that has over {most} processes")

    def _missing_here(self, error: BaseException) -> str | None:
        missing = self._backend.missing_here(error)
        return missing or (self._folder.missing_here(error) if self._folder else None)

    def _fail(self, error: BaseException, reply: Reply) -> None:
        backend = self._backend
        if isinstance(error, UsageError):  # the task met a GPU that the submission had broken
            error = GpuFault("the GPU faulted")
        failure = classify(error, self._path, self._missing_here)
        if failure.finding is None:
            failure = Failure(failure.outcome, failure.message + backend.advice())
        if failure.outcome in (Outcome.WRONG, Outcome.TOO_SLOW_HERE):
            reply.findings += backend.findings_so_far()  # which may be the cause
        reply.failure = failure
