"""Calling a submission on one case's inputs, and the verdict on each output."""

import gc
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipsmith.results import CaseArgs, CaseResult, Finding
from hipsmith.run.backends.interface import Backend, Call, definition_line
from hipsmith.run.findings import Findings
from hipsmith.run.messages import CALLING, Step
from hipsmith.run.options import Options
from hipsmith.run.worker import accuracy
from hipsmith.run.worker.arguments import Arguments
from hipsmith.run.worker.explainer import Explainer
from hipsmith.run.worker.fixture import Fixture
from hipsmith.run.worker.fixtures import Fixtures
from hipsmith.run.worker.state import FileUse, submission_digest
from hipsmith.workspace import Workspace
from hipsmith.workspace.evaluator import Turn

STALE_ADVICE = (
    "Key no cache on a tensor's address, id or shape unless it keeps that tensor alive, and leave "
    "counters and accumulators as the next call needs them. The ranked run makes new inputs "
    "before every call, often where earlier ones were."
)
ROW_ADVICE = (
    "Return a new output from every call, and leave the inputs as they are. This task's evaluator "
    "makes a row of calls before it checks any, and uses the same inputs for every row."
)


@dataclass
class Loaded:
    """A submission in its worker, and what its cases have in common."""

    workspace: Workspace
    options: Options
    backend: Backend
    fixtures: Fixtures
    explainer: Explainer
    announce: Callable[[Step], None]
    path: Path
    file_use: FileUse
    is_warm: bool = False
    kept_state: bool = False  # on the latest large case
    made_ranked_calls: bool = False  # on an earlier case


class CaseCalls:
    def __init__(self, loaded: Loaded, args: CaseArgs) -> None:
        fixture = loaded.fixtures.get(args)
        self.loaded, self.size = loaded, fixture.size
        self.arguments = Arguments(loaded.backend.begin_case(on_gpu=fixture.on_gpu))
        self.case = CaseResult(args, passed=True)
        self.findings = Findings(loaded.workspace.root)
        self.made: list[Call] = []

    @property
    def is_right(self) -> bool:
        return bool(self.case.passed) and not self.findings.errors

    def first(self, turn: Turn, *, timed: bool) -> Call:
        loaded, case, fixture = self.loaded, self.case, self.fixture(0)
        data = self.arguments.give(turn.tensors, fixture)
        call = self.call(timed=timed)
        case.passed, case.message = self.verdict(fixture, call)
        # Other tasks allow several right answers, such as eigenvectors of either sign.
        if case.passed and loaded.workspace.tolerance:
            case.relative_error = accuracy.relative_error(call.output, fixture.expected)
            self._check_completeness(fixture, call, case.relative_error or 0)
        if not case.passed and call.completed:
            loaded.announce(Step("explaining the wrong output"))
            self.findings.add(
                loaded.explainer.explain(loaded.path, call, data, fixture.inputs, fixture.expected)
            )
        call.output = None  # it may be a view of an input, which must be free to go
        return call

    def _check_completeness(self, fixture: Fixture, call: Call, error: float) -> None:
        loaded, place = self.loaded, (str(self.loaded.path), definition_line())
        task, names = loaded.fixtures.task, loaded.workspace.input_names
        if unread := accuracy.unread_input(task, fixture, names, call.read, error):
            self.findings.add([accuracy.never_read(unread, *place)])
        elif error > accuracy.BEYOND_ROUNDING:
            self.findings.add([accuracy.incomplete(*place)])

    def take(
        self,
        turn: Turn,
        rounds: Sequence[int],
        given: str,
        *,
        timed: bool = False,
        sanitize: bool = True,
    ) -> None:
        """A call on the inputs of each round, and only then the checks. The last may be timed."""
        made: list[tuple[Fixture, Call]] = []
        for position, round in enumerate(rounds if self.case.passed else ()):
            self.arguments.give(turn.tensors, fixture := self.fixture(round), position)
            is_last = position == len(rounds) - 1
            made.append((fixture, self.call(timed=timed and is_last, sanitize=sanitize)))
        for fixture, call in made:
            if self.case.passed and (turn.is_checked or not call.completed):
                passed, message = self.verdict(fixture, call)
                if not passed:
                    self.fail(f"right on the first call, but not {given}: {message}")
                if not passed and turn.is_checked:
                    is_row = self.loaded.workspace.evaluator.calls > 1
                    message = f"the output is right on the first call, and wrong {given}"
                    self.report("stale-result", message, ROW_ADVICE if is_row else STALE_ADVICE)
            call.output = None

    def call(self, *, timed: bool = False, sanitize: bool = True, note: str = "") -> Call:
        self.loaded.announce(CALLING)
        sanitize = sanitize and self.loaded.options.sanitize
        call = self.loaded.backend.call(self.arguments.data, sanitize=sanitize, timed=timed)
        self.made.append(call)
        self.findings.add_new(call.findings, note)
        return call

    def verdict(self, fixture: Fixture, call: Call) -> tuple[bool, str]:
        if not call.completed:
            return False, f"a kernel was stopped; see: {self.findings.errors}"
        loaded = self.loaded
        loaded.announce(Step("checking the output"))
        context = loaded.backend.checking(call.output)
        passed, message = loaded.fixtures.task.check(fixture, call.output, context)
        if not passed and loaded.fixtures.retake_notes():
            return self.verdict(fixture, call)
        if not passed:
            loaded.explainer.dump(fixture.args, fixture.inputs, call.output, fixture.expected)
        return passed, message

    def fixture(self, round: int) -> Fixture:
        return self.loaded.fixtures.get(self.case.args, round)

    def state(self) -> Hashable | None:
        """All that the submission keeps between calls, or None if that cannot be seen."""
        self.loaded.announce(Step("looking at what the submission keeps"))
        gc.collect()  # else a tensor in a cycle would count, and might be freed while it is read
        if (device := self.loaded.backend.device_state()) is None:
            return None
        return device, self.loaded.file_use.count, submission_digest()

    def has_changed(self, state: Hashable | None) -> bool:
        return state is None or self.state() != state

    def fail(self, message: str) -> None:
        self.case.passed, self.case.message = False, message

    def report(self, kind: str, message: str, advice: str) -> None:
        place = str(self.loaded.path), definition_line()
        self.findings.add([Finding(kind, "error", message, *place, advice)])
