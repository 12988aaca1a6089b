"""The workspace's `reference.py`: it makes each case's inputs and judges each output."""

import contextlib
import importlib
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch

from hipsmith.errors import CannotJudgeError, HipsmithError, UsageError
from hipsmith.host.sandbox.patches import replaced
from hipsmith.mismatch.comparison import USUAL_TOLERANCE, describe_mismatch
from hipsmith.results import CaseArgs
from hipsmith.run.outcome import describe_exception, is_out_of_room, line_in
from hipsmith.run.worker.fixture import Fixture
from hipsmith.tensors import clone
from hipsmith.workspace import Workspace, format_case


class Task:
    def __init__(
        self, workspace: Workspace, context: Callable[[], AbstractContextManager[object]]
    ) -> None:
        self._workspace, self._context = workspace, context
        self._path = workspace.root / "reference.py"
        if not self._path.is_file():
            raise UsageError("is missing; every workspace needs one", file=str(self._path))
        sys.path.insert(0, str(workspace.root))
        torch.manual_seed(workspace.seed or 42)
        # Cached bytecode would hide an edit of equal size that is made within a second.
        with self._running("cannot be imported"), replaced(sys, "dont_write_bytecode", True):
            self._module = importlib.import_module("reference")
        sys.path.append(sys.path.pop(sys.path.index(str(workspace.root))))  # let it hide no package
        for name in ("generate_input", "check_implementation"):
            if not hasattr(self._module, name):
                raise UsageError(f"defines no function {name}", file=str(self._path))

    def fixture(self, args: CaseArgs, round: int = 0) -> Fixture:
        """Each round has the next seed, as between the server's ranked calls."""
        step = round * self._workspace.evaluator.seed_step
        if isinstance(seed := args.get("seed"), int):
            args = args | {"seed": seed + step}
        torch.manual_seed((self._workspace.seed or 42) + round)
        with self._running(f"cannot make the case {format_case(args)}") as context:
            inputs = self._module.generate_input(**self._seeded(args))
        return Fixture(args, inputs, on_gpu=getattr(context, "asked_for_gpu", True))

    def check(
        self, fixture: Fixture, output: Any, context: AbstractContextManager[object] | None = None
    ) -> tuple[bool, str]:
        """The task's own verdict, with our explanation if it is a failure."""
        try:
            with self._remembered_reference(fixture) as data, context or self._context():
                verdict = self._module.check_implementation(data, output)
        except HipsmithError:
            raise
        except Exception as error:  # the server's evaluator would end here
            if is_out_of_room(error):
                raise
            verdict = False, f"check_implementation raised {describe_exception(error)}"
        # Older tasks return only a message, which is empty for a pass.
        good, message = verdict if isinstance(verdict, tuple) else (not verdict, verdict)
        if good:
            return True, str(message or "")
        return False, self._explain(fixture, output) or str(message).replace("\\n", "\n")

    def _seeded(self, args: CaseArgs) -> CaseArgs:
        """Mix in task.yml's global seed as the server does."""
        if self._workspace.seed is None or not isinstance(seed := args.get("seed"), int):
            return args
        total = seed + self._workspace.seed
        return args | {"seed": seed + total * (total + 1) // 2}

    def expected(self, fixture: Fixture) -> Any:
        if fixture.expected is None and hasattr(self._module, "ref_kernel"):
            with self._running(f"cannot compute the case {format_case(fixture.args)}"):
                fixture.expected = self._module.ref_kernel(fixture.originals())
        return fixture.expected

    @contextlib.contextmanager
    def _remembered_reference(self, fixture: Fixture) -> Iterator[Any]:
        """Yield a copy of the inputs, for which `ref_kernel` answers without computing again."""
        data = fixture.originals()
        real = getattr(self._module, "ref_kernel", None)
        if real is None:
            yield data
            return

        def remembered(given: Any, *more: Any, **named: Any) -> Any:
            if given is not data or more or named:
                return real(given, *more, **named)
            if fixture.expected is None:
                with self._running(f"cannot compute the case {format_case(fixture.args)}"):
                    fixture.expected = real(data)
            return clone(fixture.expected)

        # GPU MODE's `make_match_reference` keeps the function in a closure.
        closure = getattr(self._module.check_implementation, "__closure__", None) or ()
        cells = [cell for cell in closure if _holds(cell, real)]
        try:
            for cell in cells:
                cell.cell_contents = remembered
            with replaced(self._module, "ref_kernel", remembered):
                yield data
        finally:
            for cell in cells:
                cell.cell_contents = real

    def _explain(self, fixture: Fixture, output: Any) -> str:
        expected = self.expected(fixture)
        if expected is None:
            return ""
        try:
            return describe_mismatch(output, expected, self._workspace.tolerance or USUAL_TOLERANCE)
        except RuntimeError:  # a dtype that torch cannot convert; the task's message must do
            return ""

    @contextlib.contextmanager
    def _running(self, failure: str) -> Iterator[object]:
        """An exception in the task's code is never the submission's fault."""
        try:
            with self._context() as context:
                yield context
        except HipsmithError:
            raise
        except Exception as error:
            is_missing = isinstance(error, ImportError | torch.OutOfMemoryError)
            raise (CannotJudgeError if is_missing or is_out_of_room(error) else UsageError)(
                f"{failure}: {describe_exception(error)}",
                file=str(self._path),
                line=line_in(error, self._path),
            ) from error


def _holds(cell: types.CellType, value: object) -> bool:
    with contextlib.suppress(ValueError):  # it is empty
        return cell.cell_contents is value
    return False
