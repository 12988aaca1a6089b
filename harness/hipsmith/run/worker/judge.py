"""Inside the worker: calling a submission as the evaluator does, and deciding if it was right."""

import functools
import itertools
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from hipsmith.errors import CannotJudgeError, SubmissionError, UsageError
from hipsmith.host import STAND_INS
from hipsmith.host.libraries.checkouts import advice_on_paths
from hipsmith.host.sandbox.server_folder import ServerFolder
from hipsmith.results import CaseResult, Finding
from hipsmith.run.backends.interface import Backend, Call, definition_line
from hipsmith.run.messages import Check, Debug, Draw, Load, Reply, Request, Sample, Start, Step
from hipsmith.run.worker.blame import describe_exception, lack_behind, line_in
from hipsmith.run.worker.explainer import Explainer
from hipsmith.run.worker.fixture import Fixture
from hipsmith.run.worker.fixture_cache import FixtureCache
from hipsmith.run.worker.inputs import Inputs
from hipsmith.run.worker.problem import Problem
from hipsmith.tensors import tensors_in

# The evaluator warms up on its first benchmark. A file that tunes itself settles meanwhile.
WARM_UP_CALLS = 12
WARM_UP_WORK = 16 * 2**20  # instructions emulated, and bytes of input to torch's own work

STALE_ADVICE = (
    "Key no cache on a tensor's address, id or shape unless it keeps that tensor alive, and leave "
    "counters and accumulators as the next call needs them. The ranked run makes new inputs "
    "before every call, often where earlier ones were."
)
TUNING_ADVICE = "Mend or remove that configuration: on the server it may be the fastest."
BYPASSED_TUNER = Finding(
    "environment",
    "warning",
    "later calls bypass autotune, so the output of its other configurations went unchecked",
    advice="to check them, evaluate a copy that launches through the tuner in every call",
)


class Judge:
    """Answers a session's requests about one submission. The first is a `Load`."""

    def __init__(self, start: Start, backend: Backend, announce: Callable[[Step], None]) -> None:
        self._workspace, self._options = start.workspace, start.options
        self._backend, self._announce = backend, announce
        self._explainer = Explainer(start.workspace, start.options, backend)
        running = Step("running custom_kernel", is_submission=True)
        backend.extend_time_limit = functools.partial(announce, running)
        self._path = Path()
        self._problem: Problem
        self._cache: FixtureCache | None = None
        self._folder: ServerFolder | None = None
        self._draw = Draw({})  # of the latest call
        self._inputs = Inputs(None)
        self._row: list[tuple[Fixture, object]] = []  # the inputs of one sample of several calls
        self._is_warm = False

    def answer(self, request: Request) -> Reply:
        reply = Reply(CaseResult({}, passed=True))
        try:
            try:
                self._serve(request, reply)
            finally:
                if self._folder:
                    self._folder.raise_lack()
        except UsageError:
            if self._backend.is_usable():
                raise
            reply.case.passed, reply.case.message = False, "the GPU faulted"
        except BaseException as error:  # a submission may call sys.exit
            self._blame(error, reply)
        reply.needs_restart = not reply.case.passed and not self._backend.is_usable()
        return reply

    def _serve(self, request: Request, reply: Reply) -> None:
        match request:
            case Load():
                self._load(request, reply)
            case Check():
                self._check(request, reply)
            case Sample():
                self._sample(request, reply)
            case Debug():
                self._begin_case(Draw(request.args))
                self._announce(Step("running custom_kernel", is_submission=True))
                reply.snapshot = self._backend.debug(self._inputs.data, request.probe)

    def _load(self, request: Load, reply: Reply) -> None:
        self._path = request.path
        self._announce(Step("importing the task", is_submission=False))
        make_problem = functools.partial(Problem, self._workspace, self._backend.task)
        if self._options.backend == "emu":  # a GPU makes its references in no time
            rounds = [(each, range(1 + self._repeats(each))) for each in request.upcoming]
            draws = [Draw(each.args, number) for each, numbers in rounds for number in numbers]
            self._cache = FixtureCache(self._workspace, draws, make_problem)
        self._problem = make_problem()
        self._folder = ServerFolder(self._workspace, request.path)
        self._announce(Step("being imported", is_submission=True))
        reply.findings += self._backend.load(request.path, self._folder.file)

    def _repeats(self, request: Check) -> bool:
        return request.repeated and self._options.second_call

    def _check(self, request: Check, reply: Reply) -> None:
        case, repeats = reply.case, self._repeats(request)
        fixture = self._begin_case(Draw(request.args))
        calls = [first := self._call(reply, timed=request.timed and not repeats)]
        case.passed, case.message = self._verdict(fixture, first)
        if not case.passed and first.completed:
            self._announce(Step("explaining the wrong output", is_submission=False))
            reply.findings += self._explainer.explain(
                self._path, first, self._inputs.data, fixture.inputs, fixture.expected
            )
        first.output = None  # it may be a view of an input, which must be free to go
        if case.passed and repeats and not _errors(reply.findings):
            calls += self._repeat(fixture, reply, timed=request.timed)

        last = calls[-1]
        case.autotuned = list(dict.fromkeys(each for call in calls for each in call.autotuned))
        if case.passed and not _errors(reply.findings):
            if set(case.autotuned) != set(last.autotuned):
                reply.findings.append(BYPASSED_TUNER)
            self._check_alternatives(last, reply, rounds=1 + repeats)
        later = dict.fromkeys(name for call in calls for name in call.kernels)
        case.kernels = first.kernels + [name for name in later if name not in first.kernels]
        once = [f"{name} (first call only)" for name in first.outside if name not in last.outside]
        case.outside = last.outside + once
        if case.passed and (errors := _errors(reply.findings)):
            case.passed = False
            case.message = f"the output matches this time, but see: {errors}"
        if case.passed:
            case.mean_us, case.margin_us, case.partial = last.time_us, last.margin_us, last.partial
            case.scenarios_us, reply.profile = last.scenarios_us, last.profile
        elif request.timed and self._options.profile:  # a wrong kernel has a profile too
            reply.profile = last.profile or self._call(reply, sanitize=False, timed=True).profile

    def _repeat(self, fixture: Fixture, reply: Reply, *, timed: bool) -> list[Call]:
        """The calls that follow a benchmark's first, as far as they differ in kind.

        The last is like those that are scored. Its tensors lie where the first call's did, and
        hold other values.
        """
        if timed and self._options.same_tensors:
            return [self._call(reply, timed=True)]
        case, calls = reply.case, self._call_with_same_tensors(reply)
        if not calls[-1].completed:
            case.passed, message = self._verdict(fixture, calls[-1])
            case.message = f"right on the first call, but on the same tensors again {message}"
        for is_last in (False, True):
            if not case.passed:
                break
            if is_last:
                fixture = self._fetch(self._draw._replace(round=1))
            self._inputs.renew(fixture)
            calls.append(call := self._call(reply, timed=timed and is_last))
            case.passed, message = self._verdict(fixture, call)
            call.output = None
            if not case.passed:
                given = "other inputs where the first ones were" if is_last else "new tensors"
                case.message = f"right on the first call, but not with {given}: {message}"
                reply.findings.append(self._stale_result(given))
        return calls

    def _check_alternatives(self, last: Call, reply: Reply, *, rounds: int) -> None:
        """Call again under each configuration that the server's autotuner may pick instead.

        The rounds' inputs take turns, or a kept output would hide what a call fails to write.
        """
        case, draw = reply.case, self._draw
        fixtures = itertools.cycle(self._fetch(draw._replace(round=at)) for at in range(rounds))
        for choice in last.alternatives:
            fixture = next(fixtures)
            self._inputs.renew(fixture)
            known = len(reply.findings)
            case.passed, message = self._verdict(fixture, call := self._call(reply, timed=False))
            if case.passed and not call.autotuned:
                reply.findings.append(BYPASSED_TUNER)
                break
            call.output = None
            reply.findings[known:] = [
                replace(each, message=f"{each.message}, with {choice}")
                for each in reply.findings[known:]
            ]
            if not case.passed:
                case.message = f"with {choice}, which autotune may pick: {message}"
            if not case.passed and not _errors(reply.findings):
                place = str(self._path), definition_line()
                message = f"the output is wrong with {choice}"
                reply.findings.append(Finding("autotune", "error", message, *place, TUNING_ADVICE))
            if _errors(reply.findings):
                break

    def _call_with_same_tensors(self, reply: Reply) -> list[Call]:
        """The evaluator does not check these calls, so a file may overwrite its inputs."""
        calls: list[Call] = []
        size, work = sum(each.nbytes for each in tensors_in(self._inputs.data)), 0
        while len(calls) < (1 if self._is_warm else WARM_UP_CALLS) and work < WARM_UP_WORK:
            calls.append(call := self._call(reply, timed=False))
            call.output = None
            if not call.completed:
                break
            work += call.instructions + (size if call.outside else 0)
        self._is_warm = True
        return calls

    def _sample(self, request: Sample, reply: Reply) -> None:
        if self._workspace.evaluator.calls > 1:
            return self._sample_row(request, reply)
        if not request.ranked:
            reply.case.mean_us = self._call(reply, sanitize=False, timed=True).time_us
            return
        fixture = self._fetch(self._draw._replace(round=self._draw.round + 1))
        self._inputs.renew(fixture)
        call = self._call(reply, sanitize=False, timed=True)
        reply.case.mean_us = call.time_us
        reply.case.passed, message = self._verdict(fixture, call)
        seed = fixture.args.get("seed")
        reply.case.message = f"wrong in a ranked call, with seed {seed}: {message}"

    def _sample_row(self, request: Sample, reply: Reply) -> None:
        """Such an evaluator keeps its sets of inputs for all samples, in a ranked run too."""
        if not self._row:
            size = sum(each.nbytes for each in tensors_in(self._inputs.data))
            for number in range(self._workspace.evaluator.calls_for(size)):
                fixture = self._fetch(self._draw._replace(round=number))
                self._row.append((fixture, fixture.copy()))
        self._announce(Step("running custom_kernel", is_submission=True))
        outputs, reply.case.mean_us = self._backend.time_calls([data for _, data in self._row])
        for (fixture, _), output in zip(self._row, outputs if request.ranked else (), strict=False):
            passed, message = self._verdict(fixture, Call(output))
            if not passed:
                reply.case.passed = False
                reply.case.message = f"wrong in a row of {len(outputs)} ranked calls: {message}"
                return

    def _begin_case(self, draw: Draw) -> Fixture:
        self._row = []
        self._inputs = Inputs(None)  # the last case's go first
        fixture = self._fetch(draw)
        self._inputs = Inputs(self._backend.begin_case(fixture))
        self._inputs.renew(fixture)
        return fixture

    def _fetch(self, draw: Draw) -> Fixture:
        self._announce(Step("making the inputs", is_submission=False))
        self._draw = draw
        return (self._cache and self._cache.get(draw)) or self._problem.fixture(*draw)

    def _call(self, reply: Reply, *, timed: bool, sanitize: bool = True) -> Call:
        self._announce(Step("running custom_kernel", is_submission=True))
        sanitize = sanitize and self._options.sanitize
        call = self._backend.call(self._inputs.data, sanitize=sanitize, timed=timed)
        # Later calls repeat what the first one found; only new kinds of fault count.
        known = set(map(_identity, reply.findings))
        reply.findings += [each for each in call.findings if _identity(each) not in known]
        return call

    def _verdict(self, fixture: Fixture, call: Call) -> tuple[bool, str]:
        if not call.completed:
            return False, f"a kernel was stopped; see: {_errors(call.findings)}"
        self._announce(Step("checking the output", is_submission=False))
        context = self._backend.checking(call.output)
        passed, message = self._problem.check(fixture, call.output, context)
        if not passed:
            self._explainer.dump(fixture.args, fixture.inputs, call.output, fixture.expected)
        return passed, message

    def _stale_result(self, given: str) -> Finding:
        message = f"the output is right on the first call, and wrong with {given}"
        place = str(self._path), definition_line()
        return Finding("stale-result", "error", message, *place, STALE_ADVICE)

    def _blame(self, error: BaseException, reply: Reply) -> None:
        """Lay an exception at the submission's door, unless it shows that something lacks here."""
        file, line = str(self._path), line_in(error, self._path)
        if isinstance(error, CannotJudgeError):
            reply.cannot_judge = str(error)
        elif isinstance(error, SubmissionError):
            if error.file:
                file, line = error.file, error.line
            reply.findings.append(Finding(error.kind, "error", error.message, file, line))
        elif lack := self._lack_behind(error):
            reply.cannot_judge = f"{file}:{line}: {lack}" if line else lack
        elif line is not None or isinstance(error, SyntaxError):
            is_unreadable = isinstance(error, SyntaxError) and error.filename in (None, file)
            kind = "rule" if is_unreadable else "exception"
            earlier = self._backend.findings_so_far()
            reply.findings += [each for each in earlier if each not in reply.findings]
            reply.findings.append(Finding(kind, "error", describe_exception(error), file, line))
        else:
            traceback.print_exception(error)
            reply.cannot_judge = f"hipsmith itself failed with {describe_exception(error)}"

        if reply.cannot_judge and self._options.backend == "emu":
            reply.cannot_judge += advice_on_paths(self._workspace.root / STAND_INS, self._path)
        reply.case.passed = None if reply.cannot_judge else False
        reply.case.message = "" if reply.cannot_judge else reply.findings[-1].message.split("\n")[0]

    def _lack_behind(self, error: BaseException) -> str | None:
        if isinstance(error, torch.OutOfMemoryError) and self._options.backend == "gpu":
            return f"this GPU has no room, where the server's may: {describe_exception(error)}"
        return lack_behind(error) or (self._folder.excuse(error) if self._folder else None)


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.kind, finding.severity, finding.file, finding.line


def _errors(findings: list[Finding]) -> str:
    return ", ".join(sorted({each.kind for each in findings if each.severity == "error"}))
