"""How a task's official evaluator calls and times a submission. The defaults are amd-mxfp4-mm's.

This is the only description of it: the judge takes these turns on every back end.
"""

import enum
from dataclasses import dataclass
from typing import Any

from hipsmith.workspace.document import Node


class Tensors(enum.Enum):
    """What a call is given."""

    CLONES = enum.auto()  # dense, and without Python attributes; gone after the call
    NEW = enum.auto()  # what `generate_input` has just returned
    SAME = enum.auto()  # those of the turn before, as the submission left them


@dataclass(frozen=True)
class Turn:
    """One call, or a row of them if the evaluator has `calls`. Any check follows the last."""

    tensors: Tensors
    is_checked: bool


PLAIN = Turn(Tensors.SAME, is_checked=False)  # a sample of the warm-up, or of a run not ranked


@dataclass(frozen=True)
class Budget:
    """When a case ends even if its mean is not yet precise."""

    samples: int
    seconds: float  # the samples' sum


@dataclass(frozen=True)
class Evaluator:
    clock: str = "events"  # or "host", which waits for the GPU before and after the call
    flush_gib: float | None = None  # written before each sample; None: scaled to the card
    flush_with: str = "randn"  # or "fill", which ends sooner and so hides less of the host's work
    calls: int = 1  # in one sample, each on inputs of its own
    calls_gib: float | None = None  # fewer calls if their inputs would be larger than this
    precision: float = 0.001  # the standard error, over the mean, at which a case ends
    benchmark: Budget = Budget(1000, 50)
    ranked: Budget = Budget(100, 30)
    seed_step: int = 13  # from one set of a case's inputs to the next
    tests_on_clones: bool = True
    first_on_clones: bool = False  # a benchmark's first call gets clones; a row always does

    @property
    def test_turn(self) -> Turn:
        """Always a single call."""
        return Turn(Tensors.CLONES if self.tests_on_clones else Tensors.NEW, is_checked=True)

    @property
    def first_turn(self) -> Turn:
        """Of each benchmark, before any is timed."""
        on_clones = self.first_on_clones or self.calls > 1
        return Turn(Tensors.CLONES if on_clones else Tensors.NEW, is_checked=True)

    @property
    def ranked_turn(self) -> Turn:
        return Turn(Tensors.SAME if self.calls > 1 else Tensors.NEW, is_checked=True)

    def calls_for(self, input_bytes: int) -> int:
        if self.calls_gib is None:
            return self.calls
        return max(1, min(self.calls, int(self.calls_gib * 2**30) // max(input_bytes, 1)))


def read_evaluator(node: Node) -> Evaluator:
    readers: dict[str, Any] = {
        "clock": lambda item: item.choice(("events", "host")),
        "flush_gib": Node.number,
        "flush_with": lambda item: item.choice(("randn", "fill")),
        "calls": lambda item: item.integer(1, 1000),
        "calls_gib": Node.number,
        "precision": Node.number,
        "benchmark": _budget,
        "ranked": _budget,
        "seed_step": lambda item: item.integer(0),
        "tests_on_clones": Node.boolean,
        "first_on_clones": Node.boolean,
    }
    return Evaluator(**{key: readers[key](item) for key, item in node.fields((), readers).items()})


def _budget(node: Node) -> Budget:
    fields = node.fields(("samples", "seconds"))
    return Budget(fields["samples"].integer(1), fields["seconds"].number())
