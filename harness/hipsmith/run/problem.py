"""The workspace's `reference.py`: it makes each case's inputs and judges each output."""

import contextlib
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch

from hipsmith.errors import CannotJudgeError, HipsmithError, UsageError
from hipsmith.mismatch.comparison import USUAL_TOLERANCE, describe_mismatch
from hipsmith.results import CaseArgs
from hipsmith.run.blame import describe_exception, line_in
from hipsmith.tensors import clone, tensors_in
from hipsmith.workspace import Workspace, format_case

SEED_STEP = 13  # as between the server's ranked calls
KEPT_BYTES = 600 * 2**20


@dataclass
class Fixture:
    """One case's inputs, which only ever leave here as copies, and the reference's output."""

    args: CaseArgs
    inputs: Any
    expected: Any = None  # computed when first needed


def next_case(args: CaseArgs) -> CaseArgs:
    """The same shape with other values."""
    return args | {"seed": int(args["seed"]) + SEED_STEP} if "seed" in args else args


class Problem:
    """Keeps fixtures between submissions, as far as `KEPT_BYTES` allows."""

    def __init__(
        self, workspace: Workspace, context: Callable[[], AbstractContextManager[object]]
    ) -> None:
        self._workspace, self._context = workspace, context
        self._path = workspace.root / "reference.py"
        self._kept: dict[str, Fixture] = {}
        self._room = KEPT_BYTES
        if not self._path.is_file():
            raise UsageError("is missing; every workspace needs one", file=str(self._path))
        sys.path.insert(0, str(workspace.root))
        torch.manual_seed(workspace.seed or 42)
        # Cached bytecode would hide an edit of equal size that is made within a second.
        with self._running("cannot be imported"), mock.patch("sys.dont_write_bytecode", True):
            self._module = importlib.import_module("reference")
        for name in ("generate_input", "check_implementation"):
            if not hasattr(self._module, name):
                raise UsageError(f"defines no function {name}", file=str(self._path))

    def fixture(self, args: CaseArgs, *, keep: bool = True) -> Fixture:
        key = format_case(args)
        if key in self._kept:
            return self._kept[key]
        with self._running(f"cannot make the case {key}"):
            fixture = Fixture(args, self._module.generate_input(**self._seeded(args)))
        size = sum(tensor.nbytes for tensor in tensors_in(fixture.inputs))
        if keep and size <= self._room:
            self._kept[key] = fixture
            self._room -= size
        return fixture

    def check(self, fixture: Fixture, output: Any) -> tuple[bool, str]:
        """The task's own verdict, with our explanation if it is a failure."""
        try:
            with self._context(), self._remembered_reference(fixture) as data:
                verdict = self._module.check_implementation(data, output)
        except HipsmithError:
            raise
        except Exception as error:  # the server's evaluator would end here
            verdict = False, f"check_implementation raised {describe_exception(error)}"
        # Older tasks return only a message, which is empty for a pass.
        good, message = verdict if isinstance(verdict, tuple) else (not verdict, verdict)
        if good:
            return True, str(message or "")
        return False, self._explain(fixture, output) or str(message).replace("\\n", "\n")

    @contextlib.contextmanager
    def preparing(self, cases: list[CaseArgs]) -> Iterator[None]:
        """Compute references on a second thread for as long as the block runs."""
        done = threading.Event()

        def prepare() -> None:
            with contextlib.suppress(HipsmithError):  # raised again when the case's turn comes
                for args in cases:
                    if done.is_set():
                        return
                    fixture = self.fixture(args)
                    if format_case(args) not in self._kept:
                        return
                    self._expected(fixture)

        thread = threading.Thread(target=prepare, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _seeded(self, args: CaseArgs) -> CaseArgs:
        """Mix in task.yml's global seed as the server does."""
        if self._workspace.seed is None or "seed" not in args:
            return args
        total = int(args["seed"]) + self._workspace.seed
        return args | {"seed": int(args["seed"]) + total * (total + 1) // 2}

    def _expected(self, fixture: Fixture) -> Any:
        if fixture.expected is None and hasattr(self._module, "ref_kernel"):
            with self._running(f"cannot compute the case {format_case(fixture.args)}"):
                fixture.expected = self._module.ref_kernel(clone(fixture.inputs))
        return fixture.expected

    @contextlib.contextmanager
    def _remembered_reference(self, fixture: Fixture) -> Iterator[Any]:
        """Yield a copy of the inputs, for which `ref_kernel` answers without computing again."""
        data = clone(fixture.inputs)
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

        with mock.patch.object(self._module, "ref_kernel", remembered):
            yield data

    def _explain(self, fixture: Fixture, output: Any) -> str:
        expected = self._expected(fixture)
        if expected is None:
            return ""
        try:
            return describe_mismatch(output, expected, self._workspace.tolerance or USUAL_TOLERANCE)
        except RuntimeError:  # a dtype that torch cannot convert; the task's message must do
            return ""

    @contextlib.contextmanager
    def _running(self, failure: str) -> Iterator[None]:
        """An exception in the task's code is never the submission's fault."""
        try:
            with self._context():
                yield
        except HipsmithError:
            raise
        except Exception as error:
            lacking = isinstance(error, ImportError | MemoryError | torch.OutOfMemoryError)
            raise (CannotJudgeError if lacking else UsageError)(
                f"{failure}: {describe_exception(error)}",
                file=str(self._path),
                line=line_in(error, self._path),
            ) from error
