"""Finds the terms that a wrong sum leaves out, by changing the inputs.

Elements that share no part of an operand can each test another term in the same call.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from hipsmith.mismatch.inputs import Elements

if TYPE_CHECKING:
    from hipsmith.mismatch.perturbation import Rerun

MOST_CALLS, MOST_WITNESSES = 12, 256
CONFIRMATIONS = 3  # a change may be lost in the output's rounding

Operands = Callable[[int], list[Elements]]  # of an element, by its flat index


def find_unread_terms(
    rerun: "Rerun", operands_of: Operands, element: int, others: Iterable[int]
) -> Elements:
    """The inputs of the terms on which `element` does not depend. `others` are wrong too."""
    operands = operands_of(element)
    counts = {len(flat) if flat.ndim == 2 else 0 for each in operands for flat in each.values()}
    if len(counts) != 1 or not (terms := counts.pop()):
        return {}
    candidates = {
        each: operands_of(each) for each in (element, *itertools.islice(others, MOST_WITNESSES))
    }
    witnesses = max((dict(_apart(candidates, side)) for side in range(len(operands))), key=len)
    suspects, calls = list(range(terms)), 0
    for turn in range(CONFIRMATIONS):
        order = np.roll(list(witnesses), turn).tolist()
        silent: list[int] = []
        for start in range(0, len(suspects), len(order)):
            tests = dict(zip(order, suspects[start:], strict=False))
            changed = _united(
                {name: flat[term] for name, flat in witnesses[each].items()}
                for each, term in tests.items()
            )
            if (calls := calls + 1) > MOST_CALLS or (output := rerun.call(changed=changed)) is None:
                return {}
            silent += itertools.compress(tests.values(), rerun.repeats(output, list(tests)))
        suspects = silent

    if not suspects or len(suspects) == terms:
        return {}
    every_form = _united({name: flat[suspects] for name, flat in each.items()} for each in operands)
    if rerun.responds(element, every_form) is not False:
        return {}
    first_forms = (next(iter(each.items())) for each in operands)
    return {name: flat[suspects].ravel() for name, flat in first_forms}


def _apart(candidates: dict[int, list[Elements]], side: int) -> Iterator[tuple[int, Elements]]:
    """The elements whose operand `side` begins where no earlier one's does, with that operand."""
    seen = set()
    for element, operands in candidates.items():
        if (start := int(next(iter(operands[side].values())).flat[0])) not in seen:
            seen.add(start)
            yield element, operands[side]


def _united(parts: Iterable[Elements]) -> Elements:
    lists: dict[str, list[np.ndarray]] = {}
    for name, flat in (item for part in parts for item in part.items()):
        lists.setdefault(name, []).append(flat.ravel())
    return {name: np.unique(np.concatenate(each)) for name, each in lists.items()}
