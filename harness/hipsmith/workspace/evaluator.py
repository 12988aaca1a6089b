"""How the task's evaluator times a submission on a GPU. The defaults are amd-mxfp4-mm's."""

from dataclasses import dataclass
from typing import Any

from hipsmith.workspace.document import Node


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
    }
    return Evaluator(**{key: readers[key](item) for key, item in node.fields((), readers).items()})


def _budget(node: Node) -> Budget:
    fields = node.fields(("samples", "seconds"))
    return Budget(fields["samples"].integer(1), fields["seconds"].number())
