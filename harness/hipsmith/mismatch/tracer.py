"""Calls a wrong submission again on the emulator, to see where an element came from."""

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Fault
from hipsmith.mismatch.inputs import Elements, addresses_of
from hipsmith.mismatch.perturbation import Rerun
from hipsmith.mismatch.trace import Sources, Store, Trace
from hipsmith.results.record import Finding
from hipsmith.tensors import tensors_in

Row = NDArray[np.int32]  # the fields of a `Store`


class Tracer:
    """Each method makes one call, and gives None unless that repeats the element in question."""

    def __init__(self, rerun: Rerun) -> None:
        self._rerun = rerun
        pairs = zip(tensors_in(rerun.inputs.data), tensors_in(rerun.original), strict=True)
        self._memory = [(given.data_ptr(), given.nbytes, copy.data_ptr()) for given, copy in pairs]
        self._survey = Trace(self._memory)

    def stores(self, flat: int) -> NDArray[np.int32] | None:
        """Who stored each element of the output, as rows of `Store`'s fields."""
        output = self._rerun.call([self._survey])
        if output is None or not self._rerun.repeats(output, [flat])[0]:
            return None
        return self._survey.stores(addresses_of(output, np.arange(output.numel())))

    def sources(self, flat: int, store: Row, operands: list[Elements]) -> Sources | None:
        trace = Trace(self._memory)
        trace.follow(Store(*store.tolist()), self._survey)
        output = self._rerun.call([trace])
        if output is None or not self._rerun.repeats(output, [flat])[0]:
            return None
        start = int(addresses_of(output, np.array([flat]))[0])
        element = range(start, start + output.element_size())
        return trace.sources(element, self._rerun.inputs.terms(operands))

    def finding(self, row: Row, message: str, advice: str) -> Finding:
        store = Store(*row.tolist())
        launch = self._survey.launches[store.launch]
        return self._rerun.emulator.finding(
            Fault(
                *("mismatch", "error", message, advice, launch.kernel.name),
                instruction=launch.kernel.program.instructions[store.instruction],
                workgroup=launch.workgroup_at(store.workgroup),
                wave=store.wave,
                lane=store.lane,
            )
        )
