"""Calls a wrong submission again on the emulator, to see where an element came from."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from hipsmith.emulator import Fault, Observer
from hipsmith.mismatch.inputs import Elements, NamedInputs, addresses_of
from hipsmith.mismatch.trace import Sources, Store, Trace
from hipsmith.results.record import Finding
from hipsmith.tensors import refill, tensors_in

Row = NDArray[np.int32]  # the fields of a `Store`


class Emulator(Protocol):
    def observe(self, data: Any, observers: Sequence[Observer]) -> Any:
        """Call the submission once more, in silence. The output, or None if the call fails."""

    def finding(self, fault: Fault) -> Finding:
        """Place a fault at the user's line."""


class Tracer:
    """For one tensor of the output, whose values were `got`.

    Each method makes one call, and gives None unless that call repeats the element in question.
    """

    def __init__(
        self,
        emulator: Emulator,
        inputs: NamedInputs,
        original: Any,
        output: int,
        got: NDArray[np.float32],
    ) -> None:
        self._emulator, self._inputs, self._original = emulator, inputs, original
        self._output, self._got = output, got
        self._memory = [
            (given.data_ptr(), given.nbytes, copy.data_ptr())
            for given, copy in zip(tensors_in(inputs.data), tensors_in(original), strict=True)
        ]
        self._survey = Trace(self._memory)

    def stores(self, flat: int) -> NDArray[np.int32] | None:
        """Who stored each element of the output, as rows of `Store`'s fields."""
        output = self._call([self._survey])
        if output is None or not self._repeats(output, flat):
            return None
        return self._survey.stores(addresses_of(output, np.arange(output.numel())))

    def sources(self, flat: int, store: Row, operands: list[Elements]) -> Sources | None:
        trace = Trace(self._memory)
        trace.follow(Store(*store.tolist()), self._survey)
        output = self._call([trace])
        if output is None or not self._repeats(output, flat):
            return None
        start = int(addresses_of(output, np.array([flat]))[0])
        element = range(start, start + output.element_size())
        return trace.sources(element, self._inputs.terms(operands))

    def responds(self, flat: int, changed: Elements) -> bool | None:
        """Whether an element changes when these inputs do. This confirms what a trace says."""
        output = self._call([], changed)
        return None if output is None else not self._repeats(output, flat)

    def finding(self, row: Row, message: str, advice: str) -> Finding:
        store = Store(*row.tolist())
        launch = self._survey.launches[store.launch]
        return self._emulator.finding(
            Fault(
                *("mismatch", "error", message, advice, launch.kernel.name),
                instruction=launch.kernel.program.instructions[store.instruction],
                workgroup=launch.workgroup_at(store.workgroup),
                wave=store.wave,
                lane=store.lane,
            )
        )

    def _call(
        self, observers: Sequence[Observer], changed: Elements | None = None
    ) -> torch.Tensor | None:
        refill(self._inputs.data, self._original)
        for name, flat in (changed or {}).items():
            self._disturb(name, flat)
        output = self._emulator.observe(self._inputs.data, observers)
        tensors = list(tensors_in(output))[self._output :]
        return tensors[0] if tensors and tensors[0].numel() == self._got.size else None

    def _disturb(self, name: str, flat: NDArray[np.int64]) -> None:
        """Flip a float's sign and a bit of its exponent, and low bits of anything else."""
        tensor = self._inputs.tensors[name]
        memory = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
        offsets = addresses_of(tensor, flat) - tensor.untyped_storage().data_ptr()
        if tensor.element_size() == 1:
            memory[offsets] ^= 0x1B
        elif tensor.is_floating_point():
            memory[offsets + tensor.element_size() - 1] ^= 0x84
        else:
            memory[offsets] ^= 1

    def _repeats(self, output: torch.Tensor, flat: int) -> bool:
        now = output.detach().reshape(-1)[flat].float().item()
        return np.array_equal(now, self._got.flat[flat], equal_nan=True)
