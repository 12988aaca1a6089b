"""Guard bands around a card's tensors, and poison in its fresh memory.

Poison is bytes of 0xFF: a NaN in every floating-point type, so garbage that is used shows in the
output. In a band every other byte is a mark of the tensor's, or a kernel that copies past two ends
would leave no trace. From 16 bits on, that is still a NaN.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from hipsmith.host.sandbox.patches import Patches
from hipsmith.results import Finding

BAND = 2**16  # bytes on either side
POISON = 0xFF
_MARKS = range(0xF1, POISON)
_MOST_HELD = 2**30  # bytes of new tensors, before those that are gone are inspected and freed
_ADVICE = "Mask or bound the store. On the server it lands in whatever lies there."


@dataclass(frozen=True)
class _Guarded:
    memory: torch.Tensor  # both bands, and the storage between them
    storage: Any  # a weak reference to that
    name: str
    line: int | None  # at which it was made
    mark: int

    def overruns(self) -> Iterator[str]:
        intact = self.memory.new_full((BAND,), POISON)
        intact[::2] = self.mark
        for band, side in ((self.memory[:BAND], "start"), (self.memory[-BAND:], "end")):
            if len(written := (band != intact).nonzero()):
                reach = BAND - int(written[0]) if side == "start" else int(written[-1]) + 1
                distance = f"up to {reach + reach % 2:,} bytes"
                yield f"a kernel writes {distance} beyond the {side} of {self.name}"
                band.copy_(intact)


class Guards(TorchDispatchMode):
    """While it is entered, every new tensor on the card is moved between two bands."""

    supports_higher_order_operators = True

    def __init__(self, submission: Path) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._submission = str(submission)
        self._guarded: list[_Guarded] = []
        self._findings: dict[tuple[int | None, str], Finding] = {}
        self._held = 0
        self._marks = itertools.cycle(_MARKS)

    @classmethod
    def hide_from_dynamo(cls, patches: Patches) -> None:
        """Once a file imports it. Torch would import it for us at once, which takes seconds."""

        def hide(dynamo: Any) -> None:
            patches.set(cls, __torch_dispatch__=dynamo.disable(cls.__torch_dispatch__))

        patches.after_import("torch._dynamo", hide)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would run the function uncompiled

    def adopt(self, tensors: list[tuple[str, torch.Tensor]]) -> None:
        """Move these named tensors between bands. Those that share memory go on sharing it."""
        known = {each.storage.cdata for each in self._guarded}
        moved: dict[torch.UntypedStorage, torch.UntypedStorage] = {}
        for name, tensor in tensors:
            if _is_plain(tensor) and (old := tensor.untyped_storage())._cdata not in known:
                if old not in moved:
                    moved[old] = self._between_bands(old, name).copy_(old)
                known.add(moved[old]._cdata)
                _rehouse(tensor, moved[old])

    def findings(self) -> list[Finding]:
        """What has been overrun since the last time."""
        self._inspect(self._guarded)
        found, self._findings = self._findings, {}
        return list(found.values())

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        given = [each for each in tree_leaves((args, kwargs)) if _is_plain(each)]
        result = _resizing(func, args, kwargs or {}, given)
        if torch.cuda.is_current_stream_capturing():
            return result  # or the graph would replay the poisoning in every call
        old = {each.untyped_storage().data_ptr() for each in given}

        def guarded(tensor: torch.Tensor) -> torch.Tensor:
            if _is_plain(tensor) and (contents := tensor.untyped_storage()).data_ptr() not in old:
                kind = str(tensor.dtype).removeprefix("torch.")
                storage = self._between_bands(contents, f"a {list(tensor.shape)} {kind} tensor")
                is_empty = "empty" in str(func)
                _rehouse(tensor, storage if is_empty else storage.copy_(contents))
            return tensor

        return tree_map_only(torch.Tensor, guarded, result)

    def _between_bands(self, like: torch.UntypedStorage, name: str) -> torch.UntypedStorage:
        if self._held > _MOST_HELD:
            self._inspect([each for each in self._guarded if each.storage.expired()])
        size = like.nbytes()
        memory = torch.full((size + 2 * BAND,), POISON, dtype=torch.uint8, device=like.device)
        memory[:BAND:2] = memory[-BAND::2] = mark = next(self._marks)
        storage: torch.UntypedStorage = memory.untyped_storage()[BAND : BAND + size]
        weak = StorageWeakRef(storage)  # type: ignore[no-untyped-call]
        self._guarded.append(_Guarded(memory, weak, name, self._line(), mark))
        self._held += len(memory)
        return storage

    def _inspect(self, chosen: list[_Guarded]) -> None:
        torch.cuda.synchronize()
        with torch.inference_mode():  # in which they may have been made
            for each in chosen:
                for message in each.overruns():
                    place = self._submission, each.line
                    finding = Finding("out-of-bounds", "error", message, *place, _ADVICE)
                    self._findings.setdefault((each.line, each.name), finding)
        gone = {id(each) for each in chosen if each.storage.expired()}
        self._guarded, self._held = [each for each in self._guarded if id(each) not in gone], 0

    def _line(self) -> int | None:
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_filename != self._submission:
            frame = frame.f_back
        return frame.f_lineno if frame else None


def _is_plain(tensor: Any) -> bool:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or not tensor.is_cuda:
        return False
    is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)
    return is_dense and tensor.untyped_storage().nbytes() > 0


def _rehouse(tensor: torch.Tensor, storage: torch.UntypedStorage) -> None:
    with torch.no_grad():
        tensor.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def _resizing(func: Any, args: Any, kwargs: dict[str, Any], given: list[torch.Tensor]) -> Any:
    """A storage between bands cannot grow, so a tensor that has to leaves them."""
    layouts = [(each.storage_offset(), each.shape, each.stride()) for each in given]
    try:
        return func(*args, **kwargs)
    except RuntimeError as error:
        if "not resizable" not in str(error):  # torch tells this only in words
            raise
    outputs = tree_leaves(kwargs) if func._schema.arguments[-1].is_out else args[:1]
    for tensor, layout in zip(given, layouts, strict=True):
        if any(tensor is each for each in outputs):
            tensor.set_(tensor.untyped_storage().clone(), *layout)  # type: ignore[no-untyped-call]
    return func(*args, **kwargs)
