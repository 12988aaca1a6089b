"""One case: the evaluator's calls, as far as they differ in kind, and the verdict on them."""

import functools
import gc
import itertools
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hipsmith.results import CaseArgs, CaseResult, Finding
from hipsmith.run.backends.interface import Backend, Call, definition_line
from hipsmith.run.findings import Findings
from hipsmith.run.messages import CALLING, Check, Step
from hipsmith.run.options import Options
from hipsmith.run.worker import accuracy
from hipsmith.run.worker.arguments import Arguments
from hipsmith.run.worker.explainer import Explainer
from hipsmith.run.worker.fixture import LARGE, Fixture
from hipsmith.run.worker.fixtures import Fixtures
from hipsmith.run.worker.state import submission_digest
from hipsmith.workspace import Workspace
from hipsmith.workspace.evaluator import PLAIN, Tensors, Turn

# Work is counted in instructions emulated, and in bytes of input where torch or a GPU does it.
WARM_UP_CALLS, WARM_UP_WORK = 12, 16 * 2**20  # in which a file that tunes itself settles
ROW_WORK = 64 * 2**20
RANKED_CALLS = 110  # the server makes up to a hundred on each case
FIRST_RANKED_WORK, RANKED_WORK = 512 * 2**20, 64 * 2**20  # for one case of a worker, and for others
RANKED_SECONDS = 30
FEWEST_RANKED_CALLS = 28  # that a ranked run of six cases makes

Rounds = list[list[int]]  # for each turn, which of the case's sets of inputs its calls get

STALE_ADVICE = (
    "Key no cache on a tensor's address, id or shape unless it keeps that tensor alive, and leave "
    "counters and accumulators as the next call needs them. The ranked run makes new inputs "
    "before every call, often where earlier ones were."
)
ROW_ADVICE = (
    "Return a new output from every call, and leave the inputs as they are. This task's evaluator "
    "makes a row of calls before it checks any, and uses the same inputs for every row."
)
TUNING_ADVICE = "Mend or remove that configuration: on the server it may be the fastest."
BYPASSED_TUNER = Finding(
    "environment",
    "warning",
    "later calls bypass autotune, so the output of its other configurations went unchecked",
    advice="to check them, evaluate a copy that launches through the tuner in every call",
)
FEW_CALLS = Finding(
    "environment",
    "warning",
    "each call changes what the file keeps, and the case is too large for many calls",
    advice="to check them, evaluate a small case with --case",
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
    is_warm: bool = False
    kept_state: bool = False  # on the latest large case
    ranked_work: int = FIRST_RANKED_WORK


class CaseRun:
    def __init__(self, loaded: Loaded, args: CaseArgs) -> None:
        self._loaded, self._args = loaded, args
        self._backend, self._evaluator = loaded.backend, loaded.workspace.evaluator
        fixture = loaded.fixtures.get(args)
        self._size = fixture.size
        self.arguments = Arguments(self._backend.begin_case(on_gpu=fixture.on_gpu))
        self.case = CaseResult(args, passed=True)
        self.findings = Findings(loaded.workspace.root)
        self.profile: Any = None
        self._calls: list[Call] = []
        self._samples = itertools.count(2)  # rounds that no check has used

    def check(self, request: Check) -> None:
        options, case = self._loaded.options, self.case
        repeats = request.as_benchmark and options.second_call
        evaluator = self._evaluator
        if repeats and self._size >= LARGE and evaluator.ranked_turn == evaluator.first_turn:
            last = self._large_benchmark(timed=request.timed)
        else:
            turn = evaluator.test_turn if request.as_test else evaluator.first_turn
            last = self._first_call(turn, timed=request.timed and not repeats)
            if repeats and self._is_right:
                last = self._benchmark(timed=request.timed)

        first = self._calls[0]
        case.autotuned = list(dict.fromkeys(each for c in self._calls for each in c.autotuned))
        if self._is_right:
            if set(case.autotuned) != set(last.autotuned):
                self.findings.add([BYPASSED_TUNER])
            self._check_alternatives(last, rounds=1 + repeats)
        later = dict.fromkeys(name for call in self._calls for name in call.kernels)
        case.kernels = first.kernels + [name for name in later if name not in first.kernels]
        once = [f"{name} (first call only)" for name in first.outside if name not in last.outside]
        case.outside = last.outside + once
        if case.passed and self.findings.errors:
            self._fail(f"the output matches this time, but see: {self.findings.errors}")
        if case.passed:
            case.mean_us, case.margin_us, case.partial = last.time_us, last.margin_us, last.partial
            case.scenarios_us, self.profile = last.scenarios_us, last.profile
            case.untested, case.figures = last.untested, last.figures
        elif request.timed and options.profile:  # a wrong kernel has a profile too
            self.profile = last.profile or self._call(sanitize=False, timed=True).profile

    def screen(self, settings: dict[str, int]) -> CaseResult:
        """A time if the output is right. A first call that sets things up is not the one timed."""
        vars(sys.modules["submission"]).update(settings)
        fixture, before = self.fixture(0), self._state()
        for _ in range(2):
            self.arguments.give(self._evaluator.first_turn.tensors, fixture)
            call = self._call(timed=True, sanitize=False)
            passed, message = self._verdict(fixture, call)
            call.output = None
            if not passed or not self._has_changed(before):
                break
        time_us = call.time_us if passed else None
        return CaseResult(self._args, passed, message=message, mean_us=time_us)

    def sample(self, *, ranked: bool) -> CaseResult:
        """Measure one turn of the evaluator's."""
        turn = self._evaluator.ranked_turn if ranked else PLAIN
        if turn.tensors is Tensors.NEW:
            fixtures = [self.fixture(next(self._samples))]
        else:
            fixtures = self._row_of_fixtures
        inputs = [self.arguments.give(turn.tensors, each, at) for at, each in enumerate(fixtures)]
        self._loaded.announce(CALLING)
        outputs, time_us = self._backend.time_calls(inputs)
        for fixture, output in zip(fixtures, outputs if turn.is_checked else (), strict=False):
            passed, message = self._verdict(fixture, Call(output))
            if not passed:
                seed = fixture.args.get("seed")
                message = f"wrong in a ranked call, with seed {seed}: {message}"
                return CaseResult(self._args, False, message=message)
        if time_us is None:
            del inputs, outputs
            return self.sample(ranked=ranked)
        return CaseResult(self._args, True, mean_us=time_us)

    @functools.cached_property
    def _row_of_fixtures(self) -> list[Fixture]:
        if self._evaluator.calls > 1:
            self.arguments.forget_row()
        return [self.fixture(round) for round in range(self._evaluator.calls_for(self._size))]

    @property
    def _is_right(self) -> bool:
        return bool(self.case.passed) and not self.findings.errors

    def _first_call(self, turn: Turn, *, timed: bool) -> Call:
        loaded, case, fixture = self._loaded, self.case, self.fixture(0)
        data = self.arguments.give(turn.tensors, fixture)
        call = self._call(timed=timed)
        case.passed, case.message = self._verdict(fixture, call)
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
        loaded, place = self._loaded, (str(self._loaded.path), definition_line())
        task, names = loaded.fixtures.task, loaded.workspace.input_names
        if unread := accuracy.unread_input(task, fixture, names, call.read, error):
            self.findings.add([accuracy.never_read(unread, *place)])
        elif error > accuracy.BEYOND_ROUNDING:
            self.findings.add([accuracy.incomplete(*place)])

    def _large_benchmark(self, *, timed: bool) -> Call:
        """The later calls of a file that keeps nothing are like its first, so they are spared."""
        loaded, turn, before = self._loaded, self._evaluator.first_turn, self._state()
        is_timed = timed and not loaded.kept_state
        if loaded.kept_state:  # while this process holds none of the case's memory yet
            loaded.fixtures.prepare(self._args, 1)
        first = self._first_call(turn, timed=is_timed)
        loaded.kept_state = bool(first.autotuned) or self._has_changed(before)
        if self._is_right and loaded.kept_state:
            return self._benchmark(timed=timed)
        if self._is_right and timed and not is_timed:
            self._take(turn, [0], "with new tensors", timed=True, sanitize=False)
        return self._calls[-1]

    def _benchmark(self, *, timed: bool) -> Call:
        """The calls that follow a benchmark's first. The one returned is like those that score."""
        if timed and self._loaded.options.same_tensors:
            return self._call(timed=True)
        follow = self._single_calls if self._evaluator.calls == 1 else self._rows
        turns, last = follow(timed=timed), self._calls[-1]
        return self._go_on(turns, last, timed=timed) if turns and self._is_right else last

    def _single_calls(self, *, timed: bool) -> Rounds:
        """Returns the rounds for further turns, if these calls changed what the file keeps."""
        ranked, before, is_small = self._evaluator.ranked_turn, self._state(), self._size < LARGE
        if is_small:
            self._warm_up()
        self._take(ranked, [0], "with new tensors", sanitize=is_small)
        has_changed = self._has_changed(before)
        self._take(ranked, [1], "with other inputs where the first ones were", timed=timed)
        return [[0], [1]] if has_changed else []

    def _rows(self, *, timed: bool) -> Rounds:
        """The same, for an evaluator that checks a row of calls after its last."""
        evaluator = self._evaluator
        length = min(evaluator.calls_for(self._size), max(ROW_WORK // self._work(), 2))
        # Only the last call gets other values, so it shows in any output that it overwrites.
        self._take(evaluator.first_turn, [0] * (length - 1) + [1], "in a row of calls")
        rounds = [0, 1][:length]
        self._take(evaluator.ranked_turn, rounds, "on the inputs as the task made them")
        before = self._state()
        self._take(evaluator.ranked_turn, rounds, "on the same inputs again", timed=timed)
        return [rounds] if self._has_changed(before) else []

    def _warm_up(self) -> None:
        """The evaluator does not check these calls, so a file may overwrite its inputs."""
        work = 0
        for _ in range(1 if self._loaded.is_warm else WARM_UP_CALLS):
            if work < WARM_UP_WORK and self.case.passed:
                self._take(PLAIN, [0], "on the same tensors again")
                work += self._work(self._calls[-1])
        self._loaded.is_warm = True

    def _go_on(self, turns: Rounds, last: Call, *, timed: bool) -> Call:
        """Each call changes what the file keeps, so make as many as a ranked run, within means."""
        loaded, rounds = self._loaded, itertools.cycle(turns)
        count = min(RANKED_CALLS, loaded.ranked_work // self._work()) // len(turns[0])
        is_first, loaded.ranked_work = loaded.ranked_work == FIRST_RANKED_WORK, RANKED_WORK
        end = time.monotonic() + RANKED_SECONDS

        def take(*, timed: bool) -> list[Call]:
            if not self._is_right or time.monotonic() > end:
                return []
            given = f"on call {len(self._calls) + 1} of this case"
            self._take(
                self._evaluator.ranked_turn, next(rounds), given, timed=timed, sanitize=False
            )
            return self._calls[-1:]

        kinds = Counter(_kind(call) for _ in range(count) for call in take(timed=False))
        is_seen = self._backend.device_state() is not None  # else nothing is known to change
        if is_first and is_seen and self._is_right and len(self._calls) < FEWEST_RANKED_CALLS:
            self.findings.add([FEW_CALLS])
        if last.time_us is None or not kinds.keys() - {_kind(last)}:
            return last
        # Some calls do other work than others, and the server reports their mean.
        examples = {_kind(last): last}
        for _ in range(count):
            if kinds.keys() - examples.keys():
                examples |= {_kind(call): call for call in take(timed=True) if call.time_us}
        return _mean([examples[kind] for kind in kinds.elements() if kind in examples] or [last])

    def _check_alternatives(self, last: Call, *, rounds: int) -> None:
        """Call again under each configuration that the server's autotuner may pick instead.

        The rounds' inputs take turns, or a kept output would hide what a call fails to write.
        """
        for choice, round in zip(last.alternatives, itertools.cycle(range(rounds)), strict=False):
            self.arguments.give(Tensors.NEW, fixture := self.fixture(round))
            call = self._call(note=f", with {choice}")
            passed, message = self._verdict(fixture, call)
            call.output = None
            if passed and not call.autotuned:
                self.findings.add([BYPASSED_TUNER])
                break
            if not passed:
                self._fail(f"with {choice}, which autotune may pick: {message}")
            if not passed and not self.findings.errors:
                self._report("autotune", f"the output is wrong with {choice}", TUNING_ADVICE)
            if self.findings.errors:
                break

    def _take(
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
            made.append((fixture, self._call(timed=timed and is_last, sanitize=sanitize)))
        for fixture, call in made:
            if self.case.passed and (turn.is_checked or not call.completed):
                passed, message = self._verdict(fixture, call)
                if not passed:
                    self._fail(f"right on the first call, but not {given}: {message}")
                if not passed and turn.is_checked:
                    advice = ROW_ADVICE if self._evaluator.calls > 1 else STALE_ADVICE
                    message = f"the output is right on the first call, and wrong {given}"
                    self._report("stale-result", message, advice)
            call.output = None

    def _call(self, *, timed: bool = False, sanitize: bool = True, note: str = "") -> Call:
        self._loaded.announce(CALLING)
        sanitize = sanitize and self._loaded.options.sanitize
        call = self._backend.call(self.arguments.data, sanitize=sanitize, timed=timed)
        self._calls.append(call)
        self.findings.add_new(call.findings, note)
        return call

    def _verdict(self, fixture: Fixture, call: Call) -> tuple[bool, str]:
        if not call.completed:
            return False, f"a kernel was stopped; see: {self.findings.errors}"
        loaded = self._loaded
        loaded.announce(Step("checking the output"))
        context = self._backend.checking(call.output)
        passed, message = loaded.fixtures.task.check(fixture, call.output, context)
        if not passed and loaded.fixtures.retake_notes():
            return self._verdict(fixture, call)
        if not passed:
            loaded.explainer.dump(fixture.args, fixture.inputs, call.output, fixture.expected)
        return passed, message

    def fixture(self, round: int) -> Fixture:
        return self._loaded.fixtures.get(self._args, round)

    def _state(self) -> Hashable | None:
        """All that the submission keeps between calls, or None if that cannot be seen."""
        self._loaded.announce(Step("looking at what the submission keeps"))
        gc.collect()  # else a tensor in a cycle would count, and might be freed while it is read
        if (device := self._backend.device_state()) is None:
            return None
        return device, submission_digest()

    def _has_changed(self, state: Hashable | None) -> bool:
        return state is None or self._state() != state

    def _work(self, call: Call | None = None) -> int:
        """By default, that of the first call."""
        call = call or self._calls[0]
        is_emulated = call.kernels and not call.outside
        return max(call.instructions + (0 if is_emulated else self._size), 1)

    def _fail(self, message: str) -> None:
        self.case.passed, self.case.message = False, message

    def _report(self, kind: str, message: str, advice: str) -> None:
        place = str(self._loaded.path), definition_line()
        self.findings.add([Finding(kind, "error", message, *place, advice)])


def _kind(call: Call) -> Hashable:
    return tuple(call.kernels), tuple(call.outside)


def _mean(calls: list[Call]) -> Call:
    first, mean = calls[0], statistics.fmean
    return replace(
        first,
        outside=list(dict.fromkeys(name for call in calls for name in call.outside)),
        untested=list(dict.fromkeys(name for call in calls for name in call.untested)),
        partial=any(call.partial for call in calls),
        time_us=mean(call.time_us or 0 for call in calls),
        margin_us=first.margin_us and mean(call.margin_us or 0 for call in calls),
        scenarios_us={
            name: mean(call.scenarios_us.get(name, call.time_us or 0) for call in calls)
            for name in first.scenarios_us
        },
    )
