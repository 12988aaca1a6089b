"""Inside the worker: calling a submission on a case, and deciding whether it was right."""

import errno
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hipsmith.errors import CannotJudgeError, SubmissionError, UsageError
from hipsmith.results import CaseArgs, CaseResult, Finding
from hipsmith.run.backend import Backend, Call, definition_line
from hipsmith.run.blame import describe_exception, line_in
from hipsmith.run.explainer import Explainer
from hipsmith.run.messages import Check, Debug, Load, Reply, Request, Sample, Start, Step
from hipsmith.run.problem import Fixture, Problem, next_case
from hipsmith.tensors import refill

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
STALE_ADVICE = (
    "Keep no result or converted input between calls, and leave counters and accumulators as "
    "the next call needs them. The ranked run changes the inputs before every call."
)


class Judge:
    """Answers a session's requests about one submission."""

    def __init__(self, start: Start, backend: Backend, announce: Callable[[Step], None]) -> None:
        self._options, self._backend, self._announce = start.options, backend, announce
        self._problem = Problem(start.workspace, backend.task)
        self._explainer = Explainer(start.workspace, start.options, backend)
        self._path = Path()
        self._args: CaseArgs = {}  # of the latest call
        self._data: Any = None  # the tensors that it was given

    def answer(self, request: Request) -> Reply:
        reply = Reply(CaseResult({}, passed=True))
        try:
            match request:
                case Load():
                    self._load(request, reply)
                case Check():
                    self._check(request, reply)
                case Sample():
                    self._sample(request, reply)
                case Debug():
                    self._fill(request.args)
                    self._announce(Step("running custom_kernel", is_submission=True))
                    reply.snapshot = self._backend.debug(self._data, request.probe)
        except UsageError:
            if self._backend.is_usable():
                raise
            reply.case.passed, reply.case.message = False, "the GPU faulted"
        except BaseException as error:  # a submission may call sys.exit
            self._blame(error, reply)
        reply.needs_restart = not reply.case.passed and not self._backend.is_usable()
        return reply

    def _load(self, request: Load, reply: Reply) -> None:
        self._path, self._data = request.path, None
        # A GPU's references take no time, and would disturb a graph that the import captures.
        upcoming = request.upcoming if self._options.backend == "emu" else []
        if self._options.second_call:
            upcoming = [each for args in upcoming for each in (args, next_case(args))]
        with self._problem.preparing(upcoming):
            self._announce(Step("being imported", is_submission=True))
            reply.findings += self._backend.load(request.path)
            self._announce(Step("computing the reference", is_submission=False))

    def _check(self, request: Check, reply: Reply) -> None:
        case, twice = reply.case, self._options.second_call
        self._data = None
        fixture = self._fill(request.args)
        first = self._call(
            reply, sanitize=self._options.sanitize, timed=request.timed and not twice
        )
        case.kernels, case.outside = first.kernels, first.outside
        case.passed, case.message = self._verdict(fixture, first)
        if not case.passed and first.completed:
            self._announce(Step("explaining the wrong output", is_submission=False))
            reply.findings += self._explainer.explain(
                self._path, first, self._data, fixture.inputs, fixture.expected
            )
        last = first
        if case.passed and twice:
            # The second call is the one to time, since the server too skips one-off set-up.
            fixture = self._fill(next_case(request.args))
            last = self._call(reply, sanitize=False, timed=request.timed)
            once = [
                f"{name} (first call only)" for name in first.outside if name not in last.outside
            ]
            case.outside = last.outside + once
            case.passed, message = self._verdict(fixture, last)
            if not case.passed:
                case.message = f"right on the first call, but on the second: {message}"
                reply.findings.append(self._stale_result())

        errors = sorted({each.kind for each in reply.findings if each.severity == "error"})
        if case.passed and errors:
            case.passed = False
            case.message = f"the output matches this time, but see: {', '.join(errors)}"
        if case.passed:
            case.mean_us, case.partial = last.time_us, last.partial
            case.scenarios_us, reply.profile = last.scenarios_us, last.profile
        elif request.timed and self._options.profile:  # a wrong kernel has a profile too
            reply.profile = last.profile or self._call(reply, sanitize=False, timed=True).profile

    def _sample(self, request: Sample, reply: Reply) -> None:
        if not request.ranked:
            reply.case.mean_us = self._call(reply, sanitize=False, timed=True).time_us
            return
        self._data = None
        fixture = self._fill(next_case(self._args), keep=False)
        call = self._call(reply, sanitize=False, timed=True)
        reply.case.mean_us = call.time_us
        reply.case.passed, message = self._verdict(fixture, call)
        reply.case.message = (
            f"wrong in a ranked call, with seed {self._args.get('seed')}: {message}"
        )

    def _fill(self, args: CaseArgs, *, keep: bool = True) -> Fixture:
        """Put a case's inputs into the submission's tensors, or into new ones if it has none."""
        self._announce(Step("making the inputs", is_submission=False))
        fixture = self._problem.fixture(args, keep=keep)
        self._args = args
        self._data = refill(self._data, fixture.inputs)
        return fixture

    def _call(self, reply: Reply, *, sanitize: bool, timed: bool) -> Call:
        self._announce(Step("running custom_kernel", is_submission=True))
        call = self._backend.call(self._data, sanitize=sanitize, timed=timed)
        # The second call repeats what the first one found; only new kinds of fault count.
        known = {(each.kind, each.file, each.line) for each in reply.findings}
        reply.findings += [
            each for each in call.findings if (each.kind, each.file, each.line) not in known
        ]
        return call

    def _verdict(self, fixture: Fixture, call: Call) -> tuple[bool, str]:
        if not call.completed:
            kinds = sorted({each.kind for each in call.findings if each.severity == "error"})
            return False, f"a kernel was stopped; see: {', '.join(kinds)}"
        self._announce(Step("checking the output", is_submission=False))
        passed, message = self._problem.check(fixture, call.output)
        if not passed:
            self._explainer.dump(fixture.args, fixture.inputs, call.output, fixture.expected)
        return passed, message

    def _stale_result(self) -> Finding:
        return Finding(
            "stale-result",
            "error",
            "the output is wrong once the same tensors are refilled with other inputs",
            file=str(self._path),
            line=definition_line(),
            advice=STALE_ADVICE,
        )

    def _blame(self, error: BaseException, reply: Reply) -> None:
        """Lay an exception at the submission's door, unless it shows that something lacks here."""
        file, line = str(self._path), line_in(error, self._path)
        if isinstance(error, CannotJudgeError):
            reply.cannot_judge = str(error)
        elif isinstance(error, ModuleNotFoundError):
            reply.cannot_judge = f"{file}:{line}: the Python module {error.name} is not installed"
        elif isinstance(error, MemoryError) or getattr(error, "errno", None) in FULL_DISK:
            reply.cannot_judge = f"this machine ran out of room: {describe_exception(error)}"
        elif isinstance(error, SubmissionError):
            if error.file:
                file, line = error.file, error.line
            reply.findings.append(Finding(error.kind, "error", error.message, file, line))
        elif line is not None or isinstance(error, SyntaxError):
            is_unreadable = isinstance(error, SyntaxError) and error.filename in (
                None,
                str(self._path),
            )
            kind = "rule" if is_unreadable else "exception"
            reply.findings.append(Finding(kind, "error", describe_exception(error), file, line))
        else:
            traceback.print_exception(error)
            reply.cannot_judge = f"hipsmith itself failed with {describe_exception(error)}"

        reply.case.passed = None if reply.cannot_judge else False
        reply.case.message = "" if reply.cannot_judge else reply.findings[-1].message.split("\n")[0]
