"""Times that are taken apart from a case's check: a GPU's samples, and a tuner's first look."""

import functools
import itertools
import sys

from hipsmith.results import CaseResult
from hipsmith.run.backends.interface import Call
from hipsmith.run.messages import CALLING
from hipsmith.run.worker.case_calls import CaseCalls
from hipsmith.run.worker.fixture import Fixture
from hipsmith.workspace.evaluator import PLAIN, Tensors


class Sampler:
    def __init__(self, calls: CaseCalls) -> None:
        self.calls, self._evaluator = calls, calls.loaded.workspace.evaluator
        self._rounds = itertools.count(2)  # that no check has used

    def sample(self, *, ranked: bool) -> CaseResult:
        """Measure one turn of the evaluator's."""
        calls = self.calls
        turn = self._evaluator.ranked_turn if ranked else PLAIN
        if turn.tensors is Tensors.NEW:
            fixtures = [calls.fixture(next(self._rounds))]
        else:
            fixtures = self._row_of_fixtures
        inputs = [calls.arguments.give(turn.tensors, each, at) for at, each in enumerate(fixtures)]
        calls.loaded.announce(CALLING)
        outputs, time_us = calls.loaded.backend.time_calls(inputs)
        for fixture, output in zip(fixtures, outputs if turn.is_checked else (), strict=False):
            passed, message = calls.verdict(fixture, Call(output))
            if not passed:
                seed = fixture.args.get("seed")
                message = f"wrong in a ranked call, with seed {seed}: {message}"
                return CaseResult(calls.case.args, False, message=message)
        if time_us is None:
            del inputs, outputs
            return self.sample(ranked=ranked)
        return CaseResult(calls.case.args, True, mean_us=time_us)

    @functools.cached_property
    def _row_of_fixtures(self) -> list[Fixture]:
        if self._evaluator.calls > 1:
            self.calls.arguments.forget_row()
        return list(map(self.calls.fixture, range(self._evaluator.calls_for(self.calls.size))))


def screen(calls: CaseCalls, settings: dict[str, int]) -> CaseResult:
    """A time if the output is right. A first call that sets things up is not the one timed."""
    vars(sys.modules["submission"]).update(settings)
    fixture, before = calls.fixture(0), calls.state()
    for _ in range(2):
        calls.arguments.give(calls.loaded.workspace.evaluator.first_turn.tensors, fixture)
        call = calls.call(timed=True, sanitize=False)
        passed, message = calls.verdict(fixture, call)
        call.output = None
        if not passed or not calls.has_changed(before):
            break
    time_us = call.time_us if passed else None
    return CaseResult(calls.case.args, passed, message=message, mean_us=time_us)
