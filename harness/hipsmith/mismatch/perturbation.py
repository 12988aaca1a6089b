"""Calls a wrong submission again with some inputs changed, to see which elements respond.

Unlike a trace, this sees through whatever torch or a stand-in does with the inputs.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from hipsmith.emulator import Fault, Observer
from hipsmith.mismatch.inputs import Elements, NamedInputs, addresses_of
from hipsmith.mismatch.wording import Indices, Mask
from hipsmith.results.record import Finding
from hipsmith.tensors import refill, tensors_in


class Emulator(Protocol):
    def observe(self, data: Any, observers: Sequence[Observer]) -> Any:
        """Call the submission once more, in silence. The output, or None if the call fails."""

    def finding(self, fault: Fault) -> Finding:
        """Place a fault at the user's line."""


class Rerun:
    """For one tensor of the output, whose values were `got`."""

    def __init__(
        self,
        emulator: Emulator,
        inputs: NamedInputs,
        original: Any,
        output: int,
        got: NDArray[np.float32],
    ) -> None:
        self.emulator, self.inputs, self.original = emulator, inputs, original
        self._output, self._got = output, got

    def call(
        self, observers: Sequence[Observer] = (), changed: Elements | None = None
    ) -> torch.Tensor | None:
        refill(self.inputs.data, self.original)
        for name, flat in (changed or {}).items():
            self._perturb(name, flat)
        output = self.emulator.observe(self.inputs.data, observers)
        tensors = list(tensors_in(output))[self._output :]
        return tensors[0] if tensors and tensors[0].numel() == self._got.size else None

    def repeats(self, output: torch.Tensor, elements: Sequence[int]) -> Mask:
        now = output.detach().reshape(-1)[list(elements)].float().numpy()
        before = self._got.ravel()[list(elements)]
        same: Mask = (now == before) | (np.isnan(now) & np.isnan(before))
        return same

    def responds(self, flat: int, changed: Elements) -> bool | None:
        """Whether an element changes when these inputs do."""
        output = self.call(changed=changed)
        return None if output is None else not self.repeats(output, [flat])[0]

    def _perturb(self, name: str, flat: Indices) -> None:
        """Flip a float's sign and a bit of its exponent, and low bits of anything else."""
        tensor = self.inputs.tensors[name]
        memory = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
        offsets = addresses_of(tensor, flat) - tensor.untyped_storage().data_ptr()
        if tensor.element_size() == 1:
            memory[offsets] ^= 0x1B
        elif tensor.is_floating_point():
            memory[offsets + tensor.element_size() - 1] ^= 0x84
        else:
            memory[offsets] ^= 1
