"""The watch on torch's dispatcher, where every allocation and every operation passes.

It gives results device memory of their own, and notes what is written, moved and waited for.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import enable_reentrant_dispatch
from torch.utils._python_dispatch import TorchDispatchMode

from hipsmith.host.device.device import Device
from hipsmith.host.torch import placement, work
from hipsmith.host.torch.capture import Capture
from hipsmith.host.torch.cpu_kernels import run_on_cpu
from hipsmith.host.torch.operators import Operation, Overload, new_tensors, operator_of
from hipsmith.host.torch.storages import Storages, mark_written
from hipsmith.host.torch.unwritten import Unwritten
from hipsmith.transfer import Transfer

_Key = torch._C.DispatchKey


@dataclass(frozen=True)
class PythonCall:
    """What the dispatcher cannot see of the call that led to it, where every device is the CPU."""

    name: str = ""
    from_host: bool = True  # where its operands are, and so what it makes on the way
    to_host: bool | None = None  # where its result shall be, if it says so
    pinned: bool = False


class Dispatcher(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, device: Device, storages: Storages) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.call = PythonCall()
        self.stand_in: str | None = None  # the function that is running, and gets all the credit
        self.unwritten, self.capture = Unwritten(storages), Capture(device, storages)
        self._device, self._storages = device, storages

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(
        self, func: Overload, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if set(types) - {torch.Tensor}:  # a subclass, which comes back with plain tensors
            return NotImplemented
        named = kwargs or {}
        if isinstance(func, torch._ops.HigherOrderOperator):  # such as `cond`; it allows no watch
            return func(*args, **named)
        operator = operator_of(func)
        with torch._C.DisableTorchFunction():
            if func.namespace == "aten" and operator.is_composite:
                with self._reentered():  # it gets here whole in inference mode
                    return func._op_dk(_Key.CompositeImplicitAutograd, *args, **named)
            if func.namespace == "aten" and func.is_view and operator.name != "lift_fresh":
                return func(*args, **named)
            operation = Operation(operator, args, named)
            if func.namespace == "aten":
                return self._submit(operation, self.call)
            key = _Key.CPU if self._is_from_host(operation, self.call) else _Key.CUDA
        # An operator from torch.library, which may have a kernel for each device.
        with self._reentered():
            return func.redispatch(torch._C.DispatchKeySet(key), *args, **named)

    def note_host_access(self, tensor: torch.Tensor, *, writes: bool) -> None:
        if self._storages.is_pinned(tensor) and tensor.is_contiguous():
            copies = self._device.async_copies
            if copies.races_with(tensor.data_ptr(), tensor.nbytes, writes=writes):
                access = "writes" if writes else "reads"
                message = f"the host {access} pinned memory before an asynchronous copy has ended"
                self._device.error("race", message, "synchronise first, or drop non_blocking=True")

    @contextlib.contextmanager
    def _reentered(self) -> Iterator[None]:
        """For a kernel that calls other operators. Autograd has already had its turn."""
        with self, enable_reentrant_dispatch(), torch._C._AutoDispatchBelowADInplaceOrView():
            yield

    def _submit(self, operation: Operation, call: PythonCall) -> Any:
        """Do the operation now, or make it part of the graph that is being captured."""
        self._storages.note_reads(operation.read)
        if self.stand_in:
            result = run_on_cpu(operation, self._device)
            if not operation.operator.only_reshapes:
                self._note_writes(self.stand_in, operation.mutated)
            return result
        if self._device.has_own_memory:
            placement.check_operands(operation, self._storages.is_on_host)
        from_host, to_host = self._is_from_host(operation, call), self._is_to_host(operation, call)
        if from_host and to_host:
            return self._run_on_host(operation, call)
        if self._waits(operation, call, from_host, to_host):
            self.capture.synchronize(is_for_host=to_host or not operation.operator.has_outputs)
        if self.capture.is_active and not operation.operator.only_reshapes:
            return self.capture.add(operation, lambda: self._run_on_gpu(operation, call))
        return self._run_on_gpu(operation, call)

    def _is_from_host(self, operation: Operation, call: PythonCall) -> bool:
        if operation.operator.name == "lift_fresh":
            return True
        if operation.operator.takes_device and not operation.read and call.to_host is not None:
            return call.to_host
        tensors = operation.tensors
        return all(map(self._storages.is_on_host, tensors)) if tensors else call.from_host

    def _is_to_host(self, operation: Operation, call: PythonCall) -> bool:
        if operation.mutated:
            return self._storages.is_on_host(operation.mutated[0])
        if operation.operator.name == "lift_fresh":  # an index or a number may stay on the host
            return call.from_host or call.name in ("__getitem__", "__setitem__")
        if operation.operator.takes_device and call.to_host is not None:
            return call.to_host
        return self._is_from_host(operation, call)

    def _crosses_pcie(self, operation: Operation, to_host: bool) -> bool:
        """A CPU scalar travels as a kernel's argument. Any other CPU tensor takes a copy."""
        if operation.operator.name not in work.COPIES or not operation.read:
            return False
        source = operation.read[0]
        is_on_host = operation.operator.name == "lift_fresh" or self._storages.is_on_host(source)
        is_argument = is_on_host and not source.dim() and bool(operation.mutated)
        return is_on_host != to_host and not is_argument

    def _waits(
        self, operation: Operation, call: PythonCall, from_host: bool, to_host: bool
    ) -> bool:
        if self._crosses_pcie(operation, to_host):
            is_pinned = not to_host or call.pinned or self._pinned_among(operation.mutated)
            return not (operation.arguments.get("non_blocking") and is_pinned)
        # On a CPU, one_hot first looks at the values.
        return not from_host and work.needs_values(operation) and call.name != "one_hot"

    def _run_on_host(self, operation: Operation, call: PythonCall) -> Any:
        for tensor in operation.read:
            self.note_host_access(tensor, writes=False)
        for tensor in operation.mutated:
            self.note_host_access(tensor, writes=True)
        result = operation.run()
        # After `set_` or `resize_`, a tensor that was there before has another storage.
        sources = [] if operation.operator.name == "lift_fresh" else operation.tensors
        made = [*new_tensors(result, sources), *operation.mutated]
        self._storages.put_on_host(made, pinned=call.pinned)
        return result

    def _run_on_gpu(self, operation: Operation, call: PythonCall) -> Any:
        operator, storages = operation.operator, self._storages
        if operator.only_reshapes:
            if not operator.name.startswith("resize") or not operation.mutated:
                return run_on_cpu(operation, self._device)
            with storages.growing(operation.mutated[0], self._origin(operation, call)):
                return run_on_cpu(operation, self._device)
        if not operation.operator.has_outputs:
            if work.needs_values(operation) and self.unwritten.read_by_host(operation.read):
                self._device.invocation.garbage_reads.append(self._device.invocation.line())
            return run_on_cpu(operation, self._device)

        to_host = self._is_to_host(operation, call)
        crosses_pcie = self._crosses_pcie(operation, to_host)
        with self._device.async_copies.arrived():
            shadows = self.unwritten.run_shadows(operation)
            if crosses_pcie and operation.arguments.get("non_blocking"):
                result = self._copy_asynchronously(operation, call)
            else:
                result = run_on_cpu(operation, self._device)
        outputs = [result] if operator.name == "lift_fresh" else operation.outputs(result)
        if to_host:
            storages.put_on_host(outputs, pinned=call.pinned)
        elif operator.leaves_unwritten:
            storages.add_unwritten(outputs, self._origin(operation, call))
            return result
        else:
            storages.space_out(outputs[len(operation.mutated) :])
        self._note_launch(operation, call, outputs, crosses_pcie)
        self._note_writes(_label(operation, call), operation.mutated)
        if shadows:
            self.unwritten.mark(outputs, shadows, self._origin(operation, call))
        return result

    def _copy_asynchronously(self, operation: Operation, call: PythonCall) -> Any:
        source, copies = operation.read[0], self._device.async_copies
        if not operation.mutated and call.pinned:  # into a new tensor, which holds nothing yet
            target = torch.zeros_like(source, dtype=operation.arguments.get("dtype"))
            self._storages.put_on_host([target], pinned=True)
            operation = Operation(operator_of(torch.ops.aten.copy_.default), (target, source), {})
        for tensor in self._pinned_among(operation.tensors):
            if tensor.is_contiguous() and tensor.numel():
                copies.add(tensor.data_ptr(), tensor.nbytes, tensor, to_host=tensor is not source)
        return run_on_cpu(operation, self._device)

    def _pinned_among(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        return list(filter(self._storages.is_pinned, tensors))

    def _note_launch(
        self,
        operation: Operation,
        call: PythonCall,
        outputs: list[torch.Tensor],
        crosses_pcie: bool,
    ) -> None:
        if not (size := sum(each.nbytes for each in outputs)):
            return  # torch launches nothing for an empty tensor
        is_on_host = self._storages.is_on_host
        sources = [each for each in operation.read if each.dim() or not is_on_host(each)]
        transfer = work.transfer_of(operation.operator, sources, outputs)
        if crosses_pcie:
            transfer = Transfer(size, size, crosses_pcie=True)
        self._device.invocation.did_outside(_label(operation, call), transfer)

    def _note_writes(self, writer: str, tensors: list[torch.Tensor]) -> None:
        for tensor in tensors:
            if self._storages.is_on_host(tensor):
                continue
            if self.stand_in:
                self._device.invocation.did_outside(writer)
            if allocation := self._storages.find(tensor):
                self._device.written(allocation, writer)
                mark_written(tensor, allocation)

    def _origin(self, operation: Operation, call: PythonCall) -> str:
        return f"from {_label(operation, call)} on line {self._device.invocation.line()}"


def _label(operation: Operation, call: PythonCall) -> str:
    """As the submission spells it, such as `torch.float` and not `_to_copy`."""
    name = call.name or operation.operator.name
    return f"torch.{name.strip('_') if name.startswith('__') else name}"
