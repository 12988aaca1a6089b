"""Weighs the evidence on a wrong output, and names a pattern only where it fits."""

import dataclasses
import functools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hipsmith.mismatch.comparison import ALL_ZEROS, Comparison
from hipsmith.mismatch.dependence import Dependence, judge_sources
from hipsmith.mismatch.extent import DENSE, find_region, find_rounding
from hipsmith.mismatch.inputs import Elements, NamedInputs
from hipsmith.mismatch.permuted import find_permutation, find_transposition
from hipsmith.mismatch.scaled import find_scaling
from hipsmith.mismatch.terms import find_unread_terms
from hipsmith.mismatch.wording import Mask
from hipsmith.results.record import Finding, Pattern

if TYPE_CHECKING:  # they need the emulator, which a machine with a GPU may lack
    from hipsmith.mismatch.perturbation import Rerun
    from hipsmith.mismatch.tracer import Tracer

LAUNCH, WAVE = 0, 2  # columns of `Tracer.stores`
MOST_OF_OUTPUT = 0.8

ADVICE: dict[Pattern | None, str] = {
    "permuted": "check the indices of the store, and which rows and columns each lane loads",
    "scaled": "check the bias of the scales, and what the accumulator starts from",
    "unread-input": "check the loop's bounds and step, and that every partial sum is added",
    "wrong-input": "check the addresses of the loads, in global memory and in LDS",
    "region": "check the grid's size, and the guards at the edges of a tile",
    "rounding": "check each conversion's rounding and scale, and the precision of partial sums",
    "zeros": "check that the work is done at all, and that this is the tensor it goes to",
    None: "`hipsmith debug --at FILE:LINE` shows the operands of any line",
}


class Mismatch:
    """One wrong tensor of an output. Without a rerun, its values are all the evidence."""

    def __init__(
        self,
        comparison: Comparison,
        output: int,
        inputs: NamedInputs,
        rerun: "Rerun | None" = None,
        tracer: "Tracer | None" = None,
    ) -> None:
        self._comparison, self._output, self._inputs = comparison, output, inputs
        self._rerun, self._tracer = rerun, tracer
        wrong = comparison.wrong
        self._element = comparison.typical(wrong)
        self._stores = tracer.stores(self._element) if tracer else None
        if self._stores is not None and (self._stores[:, LAUNCH] < 0).all():
            self._stores = None  # torch made the output
        self._unstored: Mask = np.zeros_like(wrong)
        if self._stores is not None:
            self._unstored = wrong & (self._stores[:, LAUNCH] < 0).reshape(wrong.shape)
            if (stored := wrong & ~self._unstored).any():
                self._element = comparison.typical(stored)

    def finding(self, file: str, line: int | None) -> Finding:
        """At the line that stored a wrong element, if that is known, or else at the one given."""
        with np.errstate(all="ignore"):
            pattern, message = self._explain()
        if self._tracer is None or self._stores is None:
            return Finding(
                "mismatch", "error", message, file, line, ADVICE[pattern], pattern=pattern
            )
        element = self._element
        if self._unstored.flat[element]:
            stored = np.flatnonzero(self._stores[:, LAUNCH] >= 0)
            element = int(stored[np.argmin(np.abs(stored - element))])
            message += f"; this line stored the nearest element that was, {self._name(element)}"
        elif self._name(element) not in message:
            message += f"; this line stored {self._name(element)}"
        found = self._tracer.finding(self._stores[element], message, ADVICE[pattern])
        return dataclasses.replace(found, count=self._comparison.count, pattern=pattern)

    def _explain(self) -> tuple[Pattern | None, str]:
        comparison, wrong = self._comparison, self._comparison.wrong
        if np.array_equal(self._unstored, wrong):
            where = find_region(wrong) or f"{comparison.count:,} elements"
            return "region", _join(ALL_ZEROS * comparison.is_all_zeros, f"no kernel stored {where}")
        if comparison.is_all_zeros:
            found = self._traced_dependence()
            return "zeros", _join(
                ALL_ZEROS, f"{self._name(self._element)} {found.text}" if found else ""
            )
        if mapping := find_permutation(comparison) or find_transposition(comparison):
            return "permuted", f"the values are right but misplaced: {mapping}"
        if scaling := find_scaling(comparison):
            return "scaled", scaling

        region, dependence = self._region(), self._traced_dependence()
        if dependence and dependence.is_odd:
            # An index that is a little off in the first row is often plainly wrong in the last.
            self._element = comparison.typical(wrong & ~self._unstored, last=True)
            dependence = self._traced_dependence()
        if dependence is None and not comparison.blank[wrong].all():
            dependence = self._unread_terms()
        traced = f"{self._name(self._element)} {dependence.text}" if dependence else ""
        confined = f"the errors lie in {region}" if region else ""
        # Where a whole operand is masked off, the fault is in the guard and not in an address.
        if dependence and dependence.pattern and not (region and dependence.lacks_operand):
            return dependence.pattern, _join(traced, confined)
        is_right = bool(dependence and dependence.is_right)
        if dependence and dependence.is_odd:
            return None, _join(traced, confined)
        if rounding := find_rounding(comparison, inputs_are_right=is_right):
            return "rounding", _join(rounding, traced)
        # A stride that is wrong spares row 0, which makes no region of the other rows.
        if region and (wrong.mean() <= MOST_OF_OUTPUT or comparison.blank[wrong].all()):
            return "region", _join(confined, traced)
        unfit = f"{comparison.count:,} of {wrong.size:,} elements are wrong, in no known pattern"
        hint = ", so look at the arithmetic" if is_right else ""
        return None, _join(unfit, confined, traced + hint)

    def _region(self) -> str | None:
        wrong = self._comparison.wrong
        shape = find_region(wrong)
        share = None if self._stores is None else _share_of_wave(self._stores, wrong.ravel())
        return f"{share}: {shape}" if share and shape else share or shape

    def _traced_dependence(self) -> Dependence | None:
        tracer, element = self._tracer, self._element
        if self._rerun is None or tracer is None or self._stores is None:
            return None
        operands = self._operands(element)
        sources = tracer.sources(element, self._stores[element], operands)
        if sources is None:
            return None
        responds = functools.partial(self._rerun.responds, element)
        is_nan = bool(np.isnan(self._comparison.got.flat[element]))
        return judge_sources(sources, self._inputs, operands, responds, is_nan=is_nan)

    def _unread_terms(self) -> Dependence | None:
        """Where a trace ends at what torch wrote, or there is none."""
        if self._rerun is None:
            return None
        others = map(int, np.flatnonzero(self._comparison.wrong))
        unread = find_unread_terms(self._rerun, self._operands, self._element, others)
        text = f"never depends on {self._inputs.describe(unread)}"
        return Dependence(text, "unread-input") if unread else None

    def _operands(self, flat: int) -> list[Elements]:
        return self._inputs.needed_by(self._output, self._comparison.index(flat)) or []

    def _name(self, flat: int) -> str:
        names = getattr(self._inputs.hook, "OUTPUTS", ())
        default = f"output {self._output}" if self._output else "output"
        name = names[self._output] if self._output < len(names) else default
        return f"{name}{list(self._comparison.index(flat))}"


def _share_of_wave(stores: NDArray[np.int32], wrong: Mask) -> str | None:
    waves = np.unique(stores[wrong, WAVE])
    if len(waves) != 1 or waves[0] < 0:
        return None
    share = stores[:, WAVE] == waves[0]
    if share.all() or wrong.sum() < DENSE * share.sum():
        return None
    return f"the share that wave {waves[0]} of each workgroup stores"


def _join(*parts: str) -> str:
    return "; ".join(filter(None, parts))
