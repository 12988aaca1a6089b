"""Which calls check a case: the evaluator's, as far as they differ in kind."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from hipsmith.results import Finding
from hipsmith.run.backends.interface import Call
from hipsmith.run.messages import Check
from hipsmith.run.worker.case_calls import CaseCalls
from hipsmith.run.worker.fixture import LARGE
from hipsmith.workspace.evaluator import PLAIN, Tensors

# Work is counted in instructions emulated, and in bytes of input where torch or a GPU does it.
WARM_UP_CALLS, WARM_UP_WORK = 12, 16 * 2**20  # in which a file that tunes itself settles
ROW_WORK = 64 * 2**20
RANKED_CALLS = 110  # the server makes up to a hundred on each case
FIRST_RANKED_WORK, RANKED_WORK = 512 * 2**20, 64 * 2**20  # for one case of a worker, and for others
RANKED_SECONDS = 30
FEWEST_RANKED_CALLS = 28  # that a ranked run of six cases makes

Rounds = list[list[int]]  # for each turn, which of the case's sets of inputs its calls get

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
    "each call may change what the file keeps, and the case is too large for many calls",
    advice="to check them, evaluate a small case with --case",
)


class CaseRun:
    def __init__(self, calls: CaseCalls) -> None:
        self._calls, self._loaded = calls, calls.loaded
        self._evaluator = calls.loaded.workspace.evaluator
        self.profile: Any = None

    def check(self, request: Check) -> None:
        calls, options, case = self._calls, self._loaded.options, self._calls.case
        repeats = request.as_benchmark and options.second_call
        evaluator = self._evaluator
        if repeats and calls.size >= LARGE and evaluator.ranked_turn == evaluator.first_turn:
            last = self._large_benchmark(timed=request.timed)
        else:
            turn = evaluator.test_turn if request.as_test else evaluator.first_turn
            last = calls.first(turn, timed=request.timed and not repeats)
            if repeats and calls.is_right:
                last = self._benchmark(timed=request.timed)

        first = calls.made[0]
        case.autotuned = list(dict.fromkeys(each for c in calls.made for each in c.autotuned))
        if calls.is_right:
            if set(case.autotuned) != set(last.autotuned):
                calls.findings.add([BYPASSED_TUNER])
            self._check_alternatives(last, rounds=1 + repeats)
        later = dict.fromkeys(name for call in calls.made for name in call.kernels)
        case.kernels = first.kernels + [name for name in later if name not in first.kernels]
        once = [f"{name} (first call only)" for name in first.outside if name not in last.outside]
        case.outside = last.outside + once
        if case.passed and calls.findings.errors:
            calls.fail(f"the output matches this time, but see: {calls.findings.errors}")
        if case.passed:
            case.mean_us, case.margin_us, case.partial = last.time_us, last.margin_us, last.partial
            case.scenarios_us, self.profile = last.scenarios_us, last.profile
            case.untested, case.figures = last.untested, last.figures
        elif request.timed and options.profile:  # a wrong kernel has a profile too
            self.profile = last.profile or calls.call(sanitize=False, timed=True).profile

    def _large_benchmark(self, *, timed: bool) -> Call:
        """The later calls of a file that keeps nothing are like its first, so they are spared."""
        calls = self._calls
        loaded, turn, before = self._loaded, self._evaluator.first_turn, calls.state()
        is_timed = timed and not loaded.kept_state
        if loaded.kept_state:  # while this process holds none of the case's memory yet
            loaded.fixtures.prepare(calls.case.args, 1)
        first = calls.first(turn, timed=is_timed)
        loaded.kept_state = bool(first.autotuned) or calls.has_changed(before)
        if calls.is_right and loaded.kept_state:
            return self._benchmark(timed=timed)
        if calls.is_right and timed and not is_timed:
            calls.take(turn, [0], "with new tensors", timed=True, sanitize=False)
        return calls.made[-1]

    def _benchmark(self, *, timed: bool) -> Call:
        """The calls that follow a benchmark's first. The one returned is like those that score."""
        calls = self._calls
        if timed and self._loaded.options.same_tensors:
            return calls.call(timed=True)
        follow = self._single_calls if self._evaluator.calls == 1 else self._rows
        turns, last = follow(timed=timed), calls.made[-1]
        return self._ranked_run(turns, last, timed=timed) if turns and calls.is_right else last

    def _single_calls(self, *, timed: bool) -> Rounds:
        """Returns the rounds for further turns, if these calls changed what the file keeps."""
        calls = self._calls
        ranked, before, is_small = self._evaluator.ranked_turn, calls.state(), calls.size < LARGE
        if is_small:
            self._warm_up()
        calls.take(ranked, [0], "with new tensors", sanitize=is_small)
        has_changed = calls.has_changed(before)
        calls.take(ranked, [1], "with other inputs where the first ones were", timed=timed)
        return [[0], [1]] if has_changed else []

    def _rows(self, *, timed: bool) -> Rounds:
        """The same, for an evaluator that checks a row of calls after its last."""
        calls, evaluator = self._calls, self._evaluator
        length = min(evaluator.calls_for(calls.size), max(ROW_WORK // self._work(), 2))
        # Only the last call gets other values, so it shows in any output that it overwrites.
        calls.take(evaluator.first_turn, [0] * (length - 1) + [1], "in a row of calls")
        rounds = [0, 1][:length]
        calls.take(evaluator.ranked_turn, rounds, "on the inputs as the task made them")
        before = calls.state()
        calls.take(evaluator.ranked_turn, rounds, "on the same inputs again", timed=timed)
        return [rounds] if calls.has_changed(before) else []

    def _warm_up(self) -> None:
        """The evaluator does not check these calls, so a file may overwrite its inputs."""
        calls = self._calls
        work = 0
        for _ in range(1 if self._loaded.is_warm else WARM_UP_CALLS):
            if work < WARM_UP_WORK and calls.case.passed:
                calls.take(PLAIN, [0], "on the same tensors again")
                work += self._work(calls.made[-1])
        self._loaded.is_warm = True

    def _ranked_run(self, turns: Rounds, last: Call, *, timed: bool) -> Call:
        """Each call changes what the file keeps, so make as many as a ranked run, within means."""
        calls = self._calls
        loaded, rounds = self._loaded, itertools.cycle(turns)
        is_first, loaded.made_ranked_calls = not loaded.made_ranked_calls, True
        work = FIRST_RANKED_WORK if is_first else RANKED_WORK
        count = min(RANKED_CALLS, work // self._work()) // len(turns[0])
        end = time.monotonic() + RANKED_SECONDS

        def take(*, timed: bool) -> list[Call]:
            if not calls.is_right or time.monotonic() > end:
                return []
            given = f"on call {len(calls.made) + 1} of this case"
            calls.take(
                self._evaluator.ranked_turn, next(rounds), given, timed=timed, sanitize=False
            )
            return calls.made[-1:]

        kinds = Counter(_kind(call) for _ in range(count) for call in take(timed=False))
        is_seen = self._loaded.backend.device_state() is not None  # else nothing is known to change
        if is_first and is_seen and calls.is_right and len(calls.made) < FEWEST_RANKED_CALLS:
            calls.findings.add([FEW_CALLS])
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
        calls = self._calls
        for choice, round in zip(last.alternatives, itertools.cycle(range(rounds)), strict=False):
            calls.arguments.give(Tensors.NEW, fixture := calls.fixture(round))
            call = calls.call(note=f", with {choice}")
            passed, message = calls.verdict(fixture, call)
            call.output = None
            if passed and not call.autotuned:
                calls.findings.add([BYPASSED_TUNER])
                break
            if not passed:
                calls.fail(f"with {choice}, which autotune may pick: {message}")
            if not passed and not calls.findings.errors:
                calls.report("autotune", f"the output is wrong with {choice}", TUNING_ADVICE)
            if calls.findings.errors:
                break

    def _work(self, call: Call | None = None) -> int:
        """By default, that of the first call."""
        call = call or self._calls.made[0]
        is_emulated = call.kernels and not call.outside
        return max(call.instructions + (0 if is_emulated else self._calls.size), 1)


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
